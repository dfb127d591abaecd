"""Submissions and barriers."""

import numpy as np
from workloads import SQUARE, assert_equal, zigzag

import vkops as vk


def test_small_ops_share_submissions(driver):
    stream, x = driver._backend.stream, vk.asarray(SQUARE)
    vk.synchronize()
    before = stream.submissions
    for _ in range(1000):
        x = x + 1
    assert_equal(x, SQUARE + 1000)
    assert stream.submissions - before <= 20


def test_heavy_ops_start_without_a_wait(lavapipe):
    stream, x = lavapipe._backend.stream, vk.asarray(np.zeros(2**23, np.int32))
    vk.synchronize()
    before = stream.submissions
    x + x
    assert stream.submissions == before + 1


def test_waiting_for_nothing_submits_nothing(driver):
    stream = driver._backend.stream
    vk.synchronize()
    before = stream.submissions
    vk.synchronize()
    assert stream.submissions == before


def test_barriers_only_where_ranges_conflict(driver):
    stream, x = driver._backend.stream, vk.asarray(SQUARE)

    def barriers(work):
        stream.timestamp()  # it records a barrier, so that earlier work does not count
        before = stream.barriers
        work()
        return stream.barriers - before

    def reuse_a_slot_that_is_being_read():
        result = inputs.pop().T.copy()
        return result, x + x

    assert barriers(lambda: [x + x for _ in range(20)]) == 0  # neighbours in one block
    assert barriers(lambda: [x + x + x + x]) == 2
    assert barriers(lambda: [(x + x).shape for _ in range(3)]) == 2  # one slot, written thrice
    inputs = [x + x]
    assert barriers(reuse_a_slot_that_is_being_read) == 1


def test_a_replay_keeps_its_place_among_eager_ops(driver):
    compiled, x, expected = vk.compile(zigzag), vk.asarray(SQUARE), SQUARE
    for _ in range(100):
        x, expected = compiled(x) + 1, zigzag(expected) + 1
    assert_equal(x, expected)
