"""A pytest plug-in. Opt in from conftest.py: `pytest_plugins = ["vkops.testing.plugin"]`."""

from collections.abc import Iterator

import pytest

from vkops._errors import VkopsError
from vkops._runtime.device import Device
from vkops._runtime.discovery import default_device, devices, find_device

_CHOSEN = pytest.StashKey[list[Device]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("vkops").addoption(
        "--vk-device",
        action="append",
        default=[],
        metavar="DEVICE",
        help="run the tests that use vk_device on this device: an index, part of a name, or 'all'. "
        "Repeat it, or use commas, for several. Default: VKOPS_DEVICE, else the best device.",
    )


def pytest_configure(config: pytest.Config) -> None:
    choices = [choice for text in config.getoption("vk_device") for choice in _split(text)]
    try:
        found = [device for choice in choices for device in _matching(choice)]
    except VkopsError as error:
        raise pytest.UsageError(f"--vk-device: {error}") from None
    config.stash[_CHOSEN] = list(dict.fromkeys(found))


def pytest_report_header(config: pytest.Config) -> list[str]:
    return [f"vkops device: {device.name}" for device in config.stash[_CHOSEN]]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    chosen = metafunc.config.stash[_CHOSEN]
    if chosen and "vk_device" in metafunc.fixturenames:
        # Without the part in brackets, which holds the driver's version.
        names = [device.name.partition("(")[0].strip().replace(" ", "-") for device in chosen]
        metafunc.parametrize("vk_device", chosen, ids=names, indirect=True)


@pytest.fixture
def vk_device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """Each device that --vk-device chose, made the default for the test."""
    device: Device = getattr(request, "param", None) or default_device()
    with device:
        yield device
    device.synchronize()  # so that a failure of pending work is blamed on this test


def _split(text: str) -> list[str]:
    # A whole name, such as "llvmpipe (LLVM 23.1.3, 256 bits)", has commas of its own.
    return [text] if "(" in text else text.split(",")


def _matching(choice: str) -> list[Device]:
    return devices() if choice.strip() == "all" else [find_device(choice)]
