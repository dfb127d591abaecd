"""Devices and public data for the tests. docs/ci.md lists the variables."""

import functools
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import vkops as vk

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


def missing(what):
    """Skip for want of a tool, unless this run must have them all."""
    if os.environ.get("VKOPS_TEST_REQUIRE_ALL"):
        pytest.fail(f"{what} is required")
    pytest.skip(f"{what} is not installed")


@functools.cache
def named_device(name):
    hardware, _, kernels = name.partition("-")
    if kernels == "portable":
        return named_device(hardware)._without("all")
    if kernels == "as-gpu":
        from harness import as_gpu  # once its asserts are registered for rewriting

        return as_gpu(named_device(hardware))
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
    return [*gpu, "lavapipe", "lavapipe-portable", "swiftshader"]


@pytest.fixture(params=device_names())
def device(request):
    with named_device(request.param) as device:
        yield device


@pytest.fixture(params=[name for name in device_names() if "portable" not in name])
def driver(request):
    """Each driver once, for tests in which features make no difference."""
    with named_device(request.param) as device:
        yield device


@pytest.fixture
def lavapipe():
    with named_device("lavapipe") as device:
        yield device


@pytest.fixture
def swiftshader():
    with named_device("swiftshader") as device:
        yield device


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("VKOPS_TEST_DATA"):
        pytest.skip("VKOPS_TEST_DATA does not name the folder of public test data")
    return Path(os.environ["VKOPS_TEST_DATA"])
