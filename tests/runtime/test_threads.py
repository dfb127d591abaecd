"""Threads that share a device."""

import gc
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import random_program
import workloads
from isolation import LONG, isolated
from validation_layer import validated

import vkops as vk


def in_eight_threads(work):
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


def share_a_compiled_function():
    # A long run has more kinds of views than a function keeps traces.
    warnings.filterwarnings("ignore", ".* traces compiled_steps anew")
    compiled = vk.compile(random_program.compiled_steps)
    in_eight_threads(lambda seed: random_program.run(seed, 10_000 if LONG else 250, compiled))


def test_eight_threads_share_a_device_and_a_compiled_function(lavapipe):
    assert validated(share_a_compiled_function, device=lavapipe) == ""


@isolated
def test_eight_threads_transfer_replay_and_empty_the_cache(driver):
    device, compiled = vk.default_device(), vk.compile(workloads.zigzag)

    def work(number):
        large = np.full(3 * 2**19 + number, number, np.int32)
        for step in range(40):
            small = workloads.SQUARE * number + step
            workloads.assert_equal(compiled(small), workloads.zigzag(small))
            if step % 8 == number:
                workloads.assert_equal(vk.asarray(large), large)
                assert device.memory_stats().staging <= 2 * 32 * 2**20  # twice while it is freed
                device.empty_cache()

    in_eight_threads(work)
    compiled._traces.clear()
    gc.collect()
    workloads.assert_nothing_leaked(device)
