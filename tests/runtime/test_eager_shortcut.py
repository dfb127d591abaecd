"""An eager op whose plan is cached is recorded by one native call."""

import contextlib
import signal

import numpy as np
import pytest
from isolation import isolated
from workloads import assert_nothing_leaked

import vkops as vk
from vkops._runtime.launch import Launch
from vkops.testing import assert_matches, reference

WIDE = np.arange(2**17, dtype=np.int32).reshape(2, -1)
PIXELS = np.arange(12, dtype=np.float32).reshape(1, 2, 2, 3)


@pytest.mark.parametrize(
    ("op", "array", "argument", "holds"),
    [
        ("add", WIDE, 3, None),
        ("reshape", WIDE, (4, -1), None),
        ("sum", WIDE, None, "_fresh"),
        ("resize", PIXELS, (4, 4), "_tables"),
    ],
)
def test_a_repeated_op_needs_no_python_to_run(lavapipe, monkeypatch, op, array, argument, holds):
    device = lavapipe._without()
    x = vk.asarray(array, device=device)
    getattr(vk, op)(x, argument)
    assert holds is None or any(getattr(launch, holds) for launch in device._launches.values())
    monkeypatch.delattr(Launch, "run")
    result = getattr(vk, op)(x, argument)
    assert_matches(result, getattr(reference, op)(array, argument))
    assert result.device is device
    assert all(hasattr(result, slot) for slot in vk.Tensor.__slots__)


def test_results_that_outgrow_the_pool_stay_apart(lavapipe):
    x = vk.asarray(WIDE)
    results = [x := x + 1 for _ in range(9)]
    assert [each[0, 0].item() for each in results] == list(range(1, 10))


def test_operands_on_two_devices_never_find_a_plan(lavapipe):
    x, elsewhere = vk.asarray([1]), vk.asarray([1], device=lavapipe._without())
    assert (x + x).item() == 2
    with pytest.raises(vk.ArgumentError, match="to_device"):
        x + elsewhere


@isolated
def test_ctrl_c_among_repeated_ops_loses_no_memory(lavapipe):
    x = vk.asarray(WIDE)
    vk.sum(x + x)
    in_use = x.device.memory_stats().in_use

    def repeat_for_ever(delay):
        signal.setitimer(signal.ITIMER_REAL, delay)
        while True:
            vk.sum(x + x)

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for delay in np.geomspace(1e-5, 1e-2, 20):
        with contextlib.suppress(KeyboardInterrupt):
            repeat_for_ever(delay)
    assert x.sum().item() == WIDE.sum()
    assert_nothing_leaked(x.device, in_use)
