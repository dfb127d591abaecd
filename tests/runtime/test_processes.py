"""Exit and fork."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings

import numpy as np
import pytest
import workloads
from isolation import isolated, python
from workloads import SQUARE, assert_equal, zigzag

import vkops as vk
from vkops._runtime.forks import opening
from vkops._spec import interning

PRELUDE = """
import atexit, itertools, threading, time, numpy as np, vkops as vk
def work():
    x = vk.asarray(np.eye(128, dtype=np.float32))
    for _ in range(8):
        x = x @ x
    x.device._backend.stream.flush()
    return x
def daemon(step):
    began = threading.Event()
    def loop():
        for count in itertools.count():
            step(count)
            began.set()
    threading.Thread(target=loop, daemon=True).start()
    began.wait()
"""
ENDINGS = {
    "a tensor in a global": "x = vk.asarray([1]) + 1",
    "running work": "x = work()",
    "work from an exit handler": "atexit.register(work); vk.asarray([1])",
    "a finalizer that reads": (
        "class Late:\n def __del__(self): self.x.numpy()\n"
        "late = Late(); late.x = work(); late.cycle = late"
    ),
    "running work on a lost device": (
        "x = work(); vk._native.inject_fault('vkQueueSubmit', -1, 1)\n"
        "try: x.numpy()\nexcept vk.DeviceLostError: pass"
    ),
    "daemon threads that wait": "for _ in range(3): daemon(lambda _: work().numpy())",
    "daemon threads whose plans' keys run Python": (
        "x = vk.asarray(np.ones(4, np.int8)); x.reshape(2, 2); quant = vk.Quant(1)\n"
        "for _ in range(3): daemon(lambda _: x.reshape([2, 2]).with_quant(quant))"
    ),
    "a daemon thread that builds kernels": (
        "x = vk.asarray(np.ones((9, 9), np.int8))\n"
        "ops = itertools.product([vk.add, vk.multiply, vk.maximum], ['i1', 'i2', 'i4', 'f4'])\n"
        "ops = itertools.cycle(ops)\n"
        "def build(_):\n op, dtype = next(ops); op(x, x, dtype=dtype)\n"
        "daemon(build)"
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_exit_is_clean(driver, ending):
    code = f"{PRELUDE}\n{ENDINGS[ending]}\nraise SystemExit(7)"
    result = python(code, device=driver, env={"MESA_SHADER_CACHE_DISABLE": "true"})
    assert (result.returncode, result.stderr) == (7, "")


def in_forked_child(function):
    """The child ends as a program does, through the interpreter's and the libraries' clean-up."""
    warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside threads
    child = os.fork()
    if not child:
        signal.alarm(60)
        function()
        sys.exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def assert_refused(*uses):
    for use in uses:
        with pytest.raises(vk.DeviceError, match="spawn"):
            use()


@isolated
def test_a_forked_child_is_refused_and_harms_nothing(driver):
    device, compiled = vk.default_device(), vk.compile(zigzag)
    live = [compiled(SQUARE), vk.asarray(SQUARE) + 1]  # the last upload is not yet submitted

    def child():
        x = live[1]
        assert_refused(x.numpy, lambda: x + 1, lambda: x * x, lambda: compiled(x), vk.synchronize)
        assert_refused(device.empty_cache, x.T.copy)
        for other in vk.devices():
            assert_refused(lambda other=other: vk.asarray(-SQUARE, device=other))
        assert vk.validate(vk.add, x.spec, x.spec)
        live.clear()

    in_forked_child(child)
    assert_equal(live[0], zigzag(SQUARE))
    assert_equal(live[1], SQUARE + 1)
    workloads.replays()


@pytest.mark.parametrize("staged", [False, True])
@isolated
def test_a_forked_child_does_not_write_to_mapped_memory(lavapipe, staged):
    """On a GPU that memory is shared with the parent, or not mapped at all."""
    if staged:
        workloads.use_staging()
    memory = vk.asarray(-SQUARE)._storage.memory.region.mapped()
    if staged:
        memory = vk.default_device()._backend.staging._uploads[-1].memory
    before = memory.copy()

    def child():
        assert_refused(lambda: vk.asarray(SQUARE))
        assert (memory == before).all()

    in_forked_child(child)


@isolated
def test_a_fork_while_another_thread_holds_every_lock(lavapipe):
    device, x = vk.default_device(), vk.asarray(SQUARE)
    staging, holding, forked = device._backend.staging, threading.Event(), threading.Event()
    kept = staging._upload_lock, staging._download_lock, device._launches._lock

    def hold():
        with contextlib.ExitStack() as stack:
            for lock in (*kept, device._scalars._lock):
                stack.enter_context(lock)
            with opening, interning:  # a fork waits for these
                holding.set()
                time.sleep(0.2)
            forked.wait()

    def child():
        assert_refused(x.numpy, lambda: x + 5, x.T.copy, device.empty_cache)
        assert_refused(lambda: vk.asarray(np.ones((3, 11)), device=device._without()))

    threading.Thread(target=hold, daemon=True).start()
    holding.wait()
    in_forked_child(child)
    forked.set()
    workloads.chain()


@isolated
def test_importing_and_validating_leave_forking_free(driver):
    spec = vk.Spec((2,), "int8")
    assert vk.validate(vk.add, spec, spec)
    vk.compile(zigzag)
    vk.synchronize()
    in_forked_child(workloads.chain)
    workloads.chain()


@isolated
def test_a_spawned_child_works(lavapipe):
    workloads.chain()
    child = multiprocessing.get_context("spawn").Process(target=workloads.chain)
    child.start()
    child.join()
    assert child.exitcode == 0
