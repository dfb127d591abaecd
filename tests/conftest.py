"""Devices and public data for the tests. docs/ci.md lists the variables."""

import functools
import importlib.util
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import vkops as vk
from ci.as_gpu import as_gpu
from ci.imitations import MODELS, imitating
from ci.imitations.indices import stray_indices
from vkops._capabilities import Trait
from vkops._compiler.recording import Recording

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

pytest.register_assert_rewrite("harness", "nnapi")


# For a machine with no software driver: its GPU also stands in where any one device will do.
GPU_ONLY = bool(os.environ.get("VKOPS_TEST_GPU_ONLY"))


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    long = bool(os.environ.get("VKOPS_TEST_LONG"))
    wanted = {"slow": long or config.getoption("slow"), "long": long}
    items[:] = [
        item for item in items if all(wanted.get(m.name, True) for m in item.iter_markers())
    ]
    for item in items:
        if "public_data" in item.fixturenames:
            item.add_marker("public_data")
    if GPU_ONLY:
        items[:] = [item for item in items if not _needs_software_driver(item)]


def _needs_software_driver(item):
    knows_its_limits = "lavapipe" in item.fixturenames and item.path.parent.name == "runtime"
    is_marked = item.get_closest_marker("lavapipe_only") is not None
    return knows_its_limits or is_marked or "swiftshader" in item.fixturenames


def missing(what):
    """Skip for want of a tool or of data, unless this run must have them all."""
    if os.environ.get("VKOPS_TEST_REQUIRE_ALL"):
        pytest.fail(f"{what} is required")
    pytest.skip(f"{what} is missing")


@functools.cache
def named_device(name):
    hardware, _, kernels = name.partition("-")
    if name == "lavapipe" and GPU_ONLY:
        return named_device("gpu")
    if kernels == "portable":
        return named_device(hardware)._without("all")
    if kernels == "as-gpu":
        return as_gpu(named_device(hardware))
    if kernels.removeprefix("as-") in MODELS:
        if GPU_ONLY:  # an imitation stores to the host's addresses, on which a GPU would fault
            pytest.skip("only lavapipe can imitate a GPU")
        return imitating(named_device(hardware), kernels.removeprefix("as-"))
    if kernels.startswith("worst"):
        device = named_device(hardware + kernels.removeprefix("worst"))
        return device._with(traits=device._capabilities.traits | {Trait.WORST_CASE})
    for device in vk.devices():
        text = {"lavapipe": "llvmpipe", "swiftshader": "SwiftShader"}.get(hardware)
        if text in device.name if text else device.kind != "cpu":
            return device
    return missing(hardware)


def device_names():
    """VKOPS_TEST_DEVICES, or both software drivers and any GPU; fast kernels on and off."""
    if chosen := os.environ.get("VKOPS_TEST_DEVICES"):
        return chosen.split(",")
    gpu = ["gpu", "gpu-portable"] if vk.devices()[0].kind != "cpu" else []
    return gpu if GPU_ONLY else [*gpu, "lavapipe", "lavapipe-portable", "swiftshader"]


@pytest.fixture(autouse=True)
def _no_index_strays():
    """Only an imitation of a GPU checks them."""
    yield
    assert stray_indices() == []


@pytest.fixture(autouse=True)
def _no_fault_is_left():
    """An error that the device found belongs to this test, and not to the next that waits."""
    yield
    vk.synchronize()


@pytest.fixture(params=device_names())
def device(request):
    with named_device(request.param) as device:
        yield device


@pytest.fixture(params=[name for name in device_names() if "portable" not in name])
def driver(request):
    """Each driver once, for tests in which features make no difference."""
    with named_device(request.param) as device:
        yield device


@pytest.fixture(params=[*device_names(), "cpu rules"])
def planned(request):
    """Each device under the rules for GPUs, and one under its own."""
    own = request.param == "cpu rules"
    with named_device(device_names()[0]) if own else as_gpu(named_device(request.param)) as device:
        yield device


@pytest.fixture
def traces(monkeypatch):
    """Grows by one for each trace. A function cannot count its own: that would be a change."""
    made, trace = [], Recording.trace
    monkeypatch.setattr(Recording, "trace", lambda *given: made.append(0) or trace(*given))
    return made


@pytest.fixture
def lavapipe():
    with named_device("lavapipe") as device:
        yield device


@pytest.fixture
def swiftshader():
    with named_device("swiftshader") as device:
        yield device


@pytest.fixture(scope="session")
def needs_glslang():
    shutil.which("glslang") or missing("glslang")


@pytest.fixture(scope="session")
def needs_debian():
    """For Mesa's GPU drivers and ggml, which are fetched from there."""
    os.environ.get("VKOPS_TEST_GPU_COMPILERS") or missing("Debian's package of GPU drivers")


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("VKOPS_TEST_DATA")
    if not folder:
        missing("the folder of public test data, which VKOPS_TEST_DATA names,")
    if not Path(folder).is_dir():
        pytest.fail(f"VKOPS_TEST_DATA is {folder}, which is no folder")
    return Path(folder)


@pytest.fixture(scope="session")
def google_quantizer():
    """Google's ai-edge-quantizer package, which ci/with_tools.py provides."""
    if importlib.util.find_spec("ai_edge_quantizer") is None:
        missing("ai-edge-quantizer")
    return importlib.import_module("ai_edge_quantizer")
