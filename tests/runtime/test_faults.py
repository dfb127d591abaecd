"""Failures injected at the table of Vulkan calls."""

import contextlib
import gc
import itertools
import resource
import threading
from pathlib import Path

import numpy as np
import pytest
import workloads
from isolation import call, isolated
from validation_layer import validated
from workloads import (
    DEVICE_LOST,
    OUT_OF_DEVICE_MEMORY,
    OUT_OF_HOST_MEMORY,
    SQUARE,
    UNKNOWN,
    assert_equal,
    assert_nothing_leaked,
    zigzag,
)

import vkops as vk
from vkops._native import inject_fault
from vkops._runtime.device import _backends

ALWAYS = 2**30
# After a failure in these, recorded work may never have run.
FATAL_CALLS = {"vkEndCommandBuffer", "vkResetFences", "vkQueueSubmit", "vkWaitForFences"}
OPENING_CALLS = {"vkCreateDevice", "vkCreateDescriptorSetLayout", "vkCreatePipelineLayout"}
CALLS = {
    *FATAL_CALLS,
    *OPENING_CALLS,
    *("vkCreateBuffer", "vkAllocateMemory", "vkBindBufferMemory", "vkMapMemory"),
    *("vkCreateDescriptorPool", "vkAllocateDescriptorSets"),
    *("vkCreateShaderModule", "vkCreatePipelineCache", "vkCreateComputePipelines"),
    *("vkCreateCommandPool", "vkAllocateCommandBuffers", "vkBeginCommandBuffer", "vkCreateFence"),
    *("vkCreateQueryPool", "vkGetQueryPoolResults"),
}


def stop_faults():
    """Returns how many calls were still to fail."""
    return inject_fault("", 0, 0)


@contextlib.contextmanager
def unopened_device():
    """The default hardware, opened anew on first use and destroyed afterwards."""
    device = vk.default_device()._without()
    with device:
        yield device
    if backend := _backends.pop(device._adapter, None):
        backend.stream.reclaim = lambda: None  # the collector cannot see that cycle
    device._opened = None
    device._launches.clear()
    device._scalars.clear()


def every_kind_of_call(live):
    live.append(vk.asarray(SQUARE))
    compiled = vk.compile(lambda x: x.T.copy().T.copy())
    live.append(live[0].T.copy().T.copy())
    live.append(compiled(live[1]))
    compiled.profile(live[2])
    assert_equal(live[2], SQUARE)
    workloads.use_staging()
    live.append(vk.asarray(SQUARE))
    assert_equal(live[3], SQUARE)


def outcomes(function, result, count):
    """Fail each call of `function` in turn, on a fresh device. Yields the error's class or None."""
    for skip in itertools.count():
        with unopened_device() as device:
            live, error = [], None
            inject_fault(function, result, count, skip)
            try:
                every_kind_of_call(live)
            except vk.VkopsError as raised:
                error = type(raised)
            if stop_faults() == count:
                assert error is None
                return
            if error is vk.DeviceLostError:
                for use in (device.synchronize, workloads.chain, *(each.numpy for each in live)):
                    with pytest.raises(vk.DeviceLostError):
                        use()
            else:
                for tensor in live:
                    assert_equal(tensor, SQUARE)
                every_kind_of_call([])
        gc.collect(1)
        yield error


def sweep(result, count):
    for function in sorted(CALLS):
        if function in FATAL_CALLS:
            expected = {vk.DeviceLostError}
        elif result == UNKNOWN:
            expected = {vk.DeviceError}
        elif count == ALWAYS or function in ("vkCreateDevice", "vkGetQueryPoolResults"):
            expected = {vk.OutOfMemoryError}
        else:  # the second try succeeds, but a device that is being opened has nothing to free
            expected = {None, vk.OutOfMemoryError} if function in OPENING_CALLS else {None}
        found = set(outcomes(function, result, count))
        if count == ALWAYS:
            found.discard(None)  # waiting can free a sequence, so that none need be made
        assert found == expected, (function, found)
    gc.collect()


def test_a_failure_of_any_call_leaks_and_misuses_nothing(lavapipe):
    assert validated(sweep, device=lavapipe, result=UNKNOWN, count=1) == ""


@pytest.mark.parametrize("count", [1, ALWAYS], ids=["once", "lasting"])
def test_a_shortage_of_memory_in_any_call_is_survived(lavapipe, count):
    call(sweep, device=lavapipe, result=OUT_OF_HOST_MEMORY, count=count)


@pytest.mark.parametrize("result", [OUT_OF_DEVICE_MEMORY, OUT_OF_HOST_MEMORY])
@isolated
def test_out_of_memory_empties_the_pool_and_tries_again(driver, result):
    device, array = vk.default_device(), np.arange(2**18, dtype=np.int32)
    x = vk.asarray(array)
    vk.tile(x, 16)
    assert device.memory_stats().reserved >= 16 * x.nbytes
    inject_fault("vkAllocateMemory", result, 1)
    twice = vk.tile(x, 2)
    assert stop_faults() == 0
    assert device.memory_stats().reserved == 3 * x.nbytes

    inject_fault("vkAllocateMemory", result, ALWAYS)
    with pytest.raises(vk.OutOfMemoryError, match=r"^tile: no room for 3,145,728 .*delete tensors"):
        vk.tile(x, 3)
    if device.kind == "cpu":  # whose memory the host reads with no staging
        assert_equal(x, array)
    workloads.use_staging()
    with pytest.raises(vk.OutOfMemoryError):
        x.numpy()  # no room for staging either
    stop_faults()
    assert_equal(x, array)
    assert_equal(twice, np.tile(array, 2))
    assert_equal(vk.tile(x, 3), np.tile(array, 3))


@isolated
def test_out_of_memory_frees_what_plans_and_replays_hold(lavapipe):
    device, x = vk.default_device(), vk.asarray(np.zeros((1, 2, 2, 1), np.float32))
    before = device.memory_stats().in_use
    vk.resize(x * 2, (1000, 3))
    workloads.replays()
    gc.collect()
    assert device.memory_stats().in_use > before
    inject_fault("vkAllocateMemory", OUT_OF_DEVICE_MEMORY, ALWAYS)
    with pytest.raises(vk.OutOfMemoryError):
        vk.asarray(np.zeros(2**20, np.int8))
    stats = device.memory_stats()
    assert (stats.in_use, stats.allocations, stats.staging) == (before, 1, 0)


def run_short_of_address_space():
    x = vk.asarray(np.ones(2**20, np.int32))
    big = vk.tile(x, (30, 1))
    assert ((x + x).numpy() == 2).all()
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 2**26, hard))
    with pytest.raises(vk.OutOfMemoryError, match="host has no room"):
        big.numpy()
    with pytest.raises(vk.OutOfMemoryError, match="no room for 125,829,120"):
        big + big
    assert ((x + x).numpy() == 2).all()


def test_a_real_shortage_on_the_software_drivers(lavapipe, swiftshader):
    for device in (lavapipe, swiftshader):
        # After a failure, malloc would spend the room that is left on another arena.
        call(run_short_of_address_space, device=device, env={"MALLOC_ARENA_MAX": 1})


@pytest.mark.parametrize(
    ("function", "result"),
    [("vkQueueSubmit", OUT_OF_DEVICE_MEMORY), ("vkWaitForFences", DEVICE_LOST)],
)
@isolated
def test_a_lost_device_never_gives_stale_data(driver, function, result):
    device, compiled, x = vk.default_device(), vk.compile(zigzag), vk.asarray(SQUARE)
    empty = vk.asarray(SQUARE[:0])
    assert_equal(compiled(x) + 1, zigzag(SQUARE) + 1)
    stale = x + 1
    inject_fault(function, result, 1)
    uses = [stale.numpy, x.numpy, empty.numpy, vk.synchronize, device.empty_cache]
    uses += [lambda: x + 1, lambda: x * x, lambda: compiled(x), lambda: vk.asarray(SQUARE)]
    for use in uses:
        with pytest.raises(vk.DeviceLostError, match="restart the process"):
            use()
    with contextlib.suppress(vk.DeviceLostError):
        assert "[" not in repr(stale)
    assert (stale.shape, stale.device) == ((8, 8), device)
    for other in vk.devices():
        if other is not device:
            assert vk.asarray([1], device=other).tolist() == [1]


@isolated
def test_losing_the_device_releases_every_waiting_thread(lavapipe):
    x, lost, started = vk.asarray(np.ones(2**16, np.int32)), [], threading.Barrier(5)

    def read_until_lost():
        started.wait()
        try:
            while True:
                assert ((x + x).numpy() == 2).all()
        except vk.DeviceLostError as error:
            lost.append(error)

    threads = [threading.Thread(target=read_until_lost) for _ in range(4)]
    for thread in threads:
        thread.start()
    inject_fault("vkQueueSubmit", DEVICE_LOST, 1, 50)
    started.wait()
    for thread in threads:
        thread.join()
    assert len(lost) == 4


@pytest.mark.parametrize(
    ("result", "error"), [(UNKNOWN, "DeviceError"), (OUT_OF_HOST_MEMORY, "OutOfMemoryError")]
)
@isolated
def test_a_failed_pipeline_names_its_kernel(driver, result, error):
    x = vk.asarray(SQUARE)
    inject_fault("vkCreateComputePipelines", result, ALWAYS)
    with pytest.raises(getattr(vk, error), match=r"^add: could not build the kernel elementwise/"):
        x + x
    stop_faults()
    assert_equal(x + x, SQUARE * 2)
    del x
    assert_nothing_leaked(vk.default_device())


@isolated
def test_a_failed_search_for_devices_can_be_repeated():
    inject_fault("vkEnumeratePhysicalDevices", UNKNOWN, ALWAYS)
    with pytest.raises(vk.NoDeviceError):
        vk.devices()
    stop_faults()
    workloads.chain()
