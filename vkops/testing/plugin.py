"""A pytest plug-in. Opt in from conftest.py: `pytest_plugins = ["vkops.testing.plugin"]`."""

import contextlib
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from vkops._capabilities import Trait
from vkops._errors import DeviceError, VkopsError
from vkops._runtime import device as discovery
from vkops._runtime.device import Device, default_device, devices, find_device
from vkops.testing._guards import guarded
from vkops.testing._validation import Layer

_CHOSEN = pytest.StashKey[list[Device]]()
_LAYER = pytest.StashKey[Layer]()
_CHECKS = {
    "--vk-guards": "run ops in dirty memory between guards, and fail a test in which a kernel "
    "writes outside its outputs or leaves some of them unwritten.",
    "--vk-validation": "run under Vulkan's validation layer, and fail a test that draws a message.",
    "--vk-worst-arithmetic": "give every kernel the worst arithmetic that Vulkan allows a GPU.",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("vkops")
    group.addoption(
        "--vk-device",
        action="append",
        default=[],
        metavar="DEVICE",
        help="run the tests that use vk_device on this device: an index, part of a name, or 'all'. "
        "Repeat it, or use commas, for several. Default: VKOPS_DEVICE, else the best device.",
    )
    for option, summary in _CHECKS.items():
        group.addoption(option, action="store_true", help=summary)


def pytest_configure(config: pytest.Config) -> None:
    choices = [choice for text in config.getoption("vk_device") for choice in _split(text)]
    for option, prepare in (
        ("--vk-validation", _load_layer),  # first, as it must be there when devices are found
        ("--vk-worst-arithmetic", _spoil_arithmetic),
        ("--vk-guards", lambda config: default_device()),
    ):
        if config.getoption(option):
            with _blaming(option):
                prepare(config)
    with _blaming("--vk-device"):
        found = [device for choice in choices for device in _matching(choice)]
    config.stash[_CHOSEN] = list(dict.fromkeys(found))


def pytest_report_header(config: pytest.Config) -> list[str]:
    checks = " ".join(filter(config.getoption, _CHECKS))
    lines = [f"vkops device: {device.name}" for device in config.stash[_CHOSEN]]
    return lines + [f"vkops checks: {checks}"] * bool(checks)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    chosen = metafunc.config.stash[_CHOSEN]
    if chosen and "vk_device" in metafunc.fixturenames:
        # Without the part in brackets, which holds the driver's version.
        names = [device.name.partition("(")[0].strip().replace(" ", "-") for device in chosen]
        metafunc.parametrize("vk_device", chosen, ids=names, indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    config = item.config
    with contextlib.ExitStack() as checks:
        if _LAYER in config.stash:
            checks.callback(_fail_on_messages, config.stash[_LAYER])
        if config.getoption("vk_guards"):
            for device in dict.fromkeys([default_device(), *config.stash[_CHOSEN]]):
                checks.enter_context(guarded(device))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    yield
    if _LAYER in item.config.stash:  # so that none is blamed on the next test
        _fail_on_messages(item.config.stash[_LAYER])


@pytest.fixture
def vk_device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """Each device that --vk-device chose, made the default for the test."""
    device: Device = getattr(request, "param", None) or default_device()
    with device:
        yield device
    discovery.synchronize()  # so that a failure of pending work is blamed on this test


@contextlib.contextmanager
def _blaming(option: str) -> Iterator[None]:
    try:
        yield
    except VkopsError as error:
        raise pytest.UsageError(f"{option}: {error}") from None


def _load_layer(config: pytest.Config) -> None:
    if discovery._found:
        raise DeviceError("a device is in use already; move that from conftest.py to a fixture")
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # the layer keeps its log open
    config.add_cleanup(folder.cleanup)
    layer = config.stash[_LAYER] = Layer(Path(folder.name))
    with pytest.MonkeyPatch.context() as environment:
        for name, value in layer.variables().items():
            environment.setenv(name, value)
        devices()
    layer.require_loaded()
    for device in devices():
        if Trait.ADDRESSES in device._capabilities.traits:
            layer.check_indices(device)


def _fail_on_messages(layer: Layer) -> None:
    __tracebackhide__ = True
    discovery.synchronize()
    if messages := layer.messages():
        more = f"\n\nand {len(messages) - 1} more" * (len(messages) > 1)
        pytest.fail(f"validation says:\n{messages[0]}{more}", pytrace=False)


def _spoil_arithmetic(config: pytest.Config) -> None:
    """The devices themselves, so that tensors from any fixture or module go together."""
    for device in devices():
        traits = device._capabilities.traits | {Trait.WORST_CASE}
        device._capabilities = replace(device._capabilities, traits=traits)
        device._launches.clear()


def _split(text: str) -> list[str]:
    # A whole name, such as "llvmpipe (LLVM 23.1.3, 256 bits)", has commas of its own.
    return [text] if "(" in text else text.split(",")


def _matching(choice: str) -> list[Device]:
    return devices() if choice.strip() == "all" else [find_device(choice)]
