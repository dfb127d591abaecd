"""Small pieces of work that check their own results."""

import numpy as np

import vkops as vk
from vkops._runtime.staging import CHUNK_BYTES

SQUARE = np.arange(64, dtype=np.int32).reshape(8, 8)
OUT_OF_HOST_MEMORY, OUT_OF_DEVICE_MEMORY, DEVICE_LOST, UNKNOWN = -1, -2, -4, -13


def zigzag(x):
    """Works on arrays too. Compiled, it has enough dispatches to be replayed as a sequence."""
    for step in (1, 2, 3):
        x = (x + step).T
    return x


def assert_equal(tensor, array):
    actual = tensor.numpy()
    assert actual.shape == array.shape
    assert (actual == array).all()


def chain():
    x = vk.asarray(0)
    for _ in range(3):
        x = x + 1
    assert x.item() == 3


def use_staging():
    """From now on, as a discrete GPU does. It is for a process of the test's own."""
    staging = vk.default_device()._backend.staging
    staging._types = staging._types._replace(writes_directly=False, reads_directly=False)


def direct_transfers():
    """Into memory that queued work still reads, and into memory that it has finished with."""
    for turn in range(4):
        doubled = vk.asarray(SQUARE + turn) * 2
        other = vk.asarray(-SQUARE)  # in the slot that the product reads
        assert_equal(doubled, (SQUARE + turn) * 2)
        assert_equal(other, -SQUARE)


def transfers(chunks=6):
    """Both ways in one submission, then enough bytes to go round the staging chunks."""
    use_staging()
    assert_equal(vk.asarray(SQUARE), SQUARE)
    array = np.arange(chunks * CHUNK_BYTES // 4 + 5, dtype=np.int32)
    assert_equal(vk.asarray(array), array)


def replays():
    compiled, x = vk.compile(zigzag), vk.asarray(SQUARE)
    for _ in range(3):
        assert_equal(compiled(compiled(x) + 1), zigzag(zigzag(SQUARE) + 1))


def profile():
    assert all(each.seconds >= 0 for each in vk.compile(zigzag).profile(SQUARE))


def assert_nothing_leaked(device, in_use=0):
    device.empty_cache()
    stats = device.memory_stats()
    assert (stats.in_use, stats.staging) == (in_use, 0), stats
    assert in_use or (stats.reserved, stats.allocations) == (0, 0), stats
