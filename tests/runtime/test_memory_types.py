"""Which memory is used for what, and how much of it."""

import gc

import numpy as np
import pytest
from validation_layer import validated
from workloads import assert_equal, use_staging

import vkops as vk
from vkops._runtime import staging
from vkops._runtime.pool import MemoryTypes

AMD = [(0, 1, 1), (2, 6, 0), (3, 7, 1), (5, 14, 0), (7, 193, 1)]


@pytest.mark.parametrize(
    ("offered", "unified", "expected"),
    [
        (AMD, False, (0, 5, 5, False, False)),
        (AMD, True, (3, 5, 5, True, False)),  # the host would read its memory uncached
        ([(0, 1, 0), (2, 6, 1), (3, 7, 2), (5, 14, 1)], True, (0, 5, 5, False, False)),  # a window
        ([(0, 0, 1), (1, 1, 0), (3, 6, 1), (4, 14, 1)], False, (1, 4, 4, False, False)),  # NVIDIA
        ([(0, 7, 0), (1, 15, 0), (2, 11, 0)], True, (1, 1, 1, True, True)),  # Adreno
        ([(0, 7, 0), (1, 11, 0)], True, (0, 0, 1, True, False)),  # cached, or else coherent
        ([(2, 17, 0), (3, 7, 0)], True, (3, 3, 3, True, False)),  # one is for images
        ([(0, 1, 0), (1, 6, 0)], True, (0, 1, 1, False, False)),
    ],
)
def test_the_choice(offered, unified, expected):
    *types, writes, reads = MemoryTypes.best(offered, unified=unified)
    assert (*(each.number for each in types), writes, reads) == expected


def read_back_as_if_not_coherent():
    staging._COHERENT = 0
    use_staging()
    for size in (1, 257, staging.CHUNK_BYTES - 1, staging.CHUNK_BYTES + 5):
        array = np.arange(size).astype(np.uint8)
        assert_equal(vk.asarray(array), array)


def test_memory_that_is_not_coherent_is_invalidated_within_the_rules(lavapipe):
    assert validated(read_back_as_if_not_coherent, device=lavapipe) == ""


def test_the_pool_stays_within_the_heap(lavapipe, monkeypatch):
    gc.collect()  # or the pool would find room in other tests' garbage
    lavapipe.empty_cache()
    pool, most = lavapipe._backend.pool, lavapipe.memory_stats().reserved + 2**24
    assert pool._room() > 2**24
    monkeypatch.setattr(pool, "_capped", True)
    monkeypatch.setattr(pool, "_room", lambda: most - lavapipe.memory_stats().reserved)
    kept = vk.ones(10 * 2**20, "uint8")
    with pytest.raises(vk.OutOfMemoryError, match=r"the device has [\d,]+ free; delete tensors"):
        vk.ones(10 * 2**20, "uint8")
    cycle = [kept]
    cycle.append(cycle)
    del kept, cycle
    assert vk.ones(12 * 2**20, "uint8")[-1].item() == 1
