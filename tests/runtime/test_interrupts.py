"""Ctrl-C, and Python code that runs in the middle of ours: signal handlers and finalizers."""

import gc
import itertools
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest
import workloads
from isolation import isolated
from workloads import SQUARE, assert_equal, assert_nothing_leaked, zigzag

import vkops as vk
from vkops._runtime import staging


def at_point(point, action, work):
    """Do `work`, with `action` at one of the runtime's points where Python handles signals.

    Those are the starts of functions and the ends of calls. Returns whether it came to that one.
    """
    points = itertools.count()

    def watch(frame, event, function):
        relevant = event in ("call", "c_return") and "_runtime" in frame.f_code.co_filename
        # An exception in a generator that is being closed is only printed.
        if relevant and not frame.f_code.co_flags & 0x20 and next(points) == point:
            action()

    sys.setprofile(watch)
    try:
        work()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return next(points) > point


def interrupt():
    raise KeyboardInterrupt


def use_the_device():
    assert_equal(vk.asarray(-SQUARE).T, -SQUARE.T)


def empty_the_cache():
    vk.default_device().empty_cache()


@pytest.mark.parametrize("action", ["interrupt", "use_the_device", "empty_the_cache"])
@pytest.mark.parametrize("staged", [False, True])
@isolated
def test_at_every_point_of_staging_and_the_pool(lavapipe, action, staged):
    if staged:
        workloads.use_staging()
    staging.CHUNK_BYTES = 64  # so that a small array goes round the chunks
    array = np.arange(90, dtype=np.int32).reshape(9, 10)
    device, compiled, kept = vk.default_device(), vk.compile(zigzag), vk.asarray(array)

    def work():
        assert_equal(compiled(vk.asarray(array).T), zigzag(array.T))
        device.empty_cache()

    work()
    use_the_device()
    device.empty_cache()
    in_use = device.memory_stats().in_use
    for point in itertools.count():
        if not at_point(point, globals()[action], work):
            break
        assert_equal(kept, array)
        assert_nothing_leaked(device, in_use)
    assert point > 100
    other = threading.Thread(target=work)  # it would hang on a lock that was left held
    other.start()
    other.join()


@isolated
def test_at_every_point_of_opening_a_device(lavapipe):
    from test_faults import unopened_device

    vk.devices()
    for point in itertools.count():
        with unopened_device() as device:
            if not at_point(point, interrupt, device.memory_stats):
                break
            assert_equal(vk.asarray(SQUARE), SQUARE)
        gc.collect(1)
    assert point > 5


def slow_work(seconds):
    """A compiled call that keeps the device busy for about that long, and its operand."""
    device = vk.default_device()._with(work_limit=2**50)  # in pieces, the call itself would wait
    x = vk.eye(512 if device.kind == "cpu" else 4096, dtype="float32", device=device)
    durations = []
    for _ in range(3):
        start = time.perf_counter()
        (x @ x)[0, 0].item()
        durations.append(time.perf_counter() - start)

    def power(x):
        result = x
        for _ in range(max(int(seconds / min(durations)), 4)):
            result = result @ x
        return result

    compiled = vk.compile(power)
    compiled.explain(x)
    return compiled, x


@isolated
def test_ctrl_c_ends_a_wait_before_the_work_ends(driver):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    compiled, x = slow_work(1.5)
    start, result = time.perf_counter(), compiled(x)
    for wait in (vk.synchronize, result.numpy):
        threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            wait()
    interrupted = time.perf_counter()
    assert_equal(result, np.eye(len(x)))
    assert interrupted - start < time.perf_counter() - interrupted
    workloads.chain()


@isolated
def test_a_signal_handler_may_read_a_tensor_during_a_wait(lavapipe):
    compiled, x = slow_work(0.3)
    other, seen = vk.asarray(SQUARE), []
    signal.signal(signal.SIGALRM, lambda *_: seen.append(other.numpy()))
    result = compiled(x)
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    assert_equal(result, np.eye(len(x)))
    np.testing.assert_array_equal(seen, [SQUARE])
