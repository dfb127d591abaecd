"""Each limit, from just below and from just above."""

import dataclasses
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from isolation import LONG

import vkops as vk
from vkops._capabilities import Trait
from vkops._runtime.device import Device, _backends
from vkops._spec import MAX_BYTES, MAX_ELEMENTS, MAX_RANK


def assert_refused_at_once(device, pattern, use):
    """Nothing is allocated on the device, and little on the host."""
    before = device.memory_stats().reserved
    tracemalloc.start()
    try:
        with pytest.raises(vk.LimitError, match=pattern):
            use()
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
    assert device.memory_stats().reserved <= before + 2**18  # one block, for a scalar operand


def phantom(shape, dtype):
    """An array of any size that takes no memory."""
    return np.broadcast_to(np.ones((), dtype), shape)


def test_rank(driver):
    array = np.arange(2**MAX_RANK, dtype=np.int32).reshape((2,) * MAX_RANK)
    x = vk.asarray(array)
    np.testing.assert_array_equal((x.T + x).numpy(), array.T + array)
    for use in (lambda: vk.asarray(array[None]), lambda: x[None], lambda: vk.stack([x, x])):
        assert_refused_at_once(driver, "rank 11 is past the limit of 10", use)


@pytest.mark.parametrize(
    ("dtype", "most"),
    [("uint8", MAX_ELEMENTS), ("float16", MAX_BYTES // 2), ("float32", MAX_BYTES // 4)],
)
def test_elements_and_bytes(lavapipe, dtype, most):
    assert vk.validate(vk.add, vk.Spec((most,), dtype), 1)
    assert "past the limit" in vk.validate(vk.add, vk.Spec((most + 1,), dtype), 1).reason
    assert_refused_at_once(lavapipe, "past the limit", lambda: vk.asarray(phantom(most + 1, dtype)))


ASTRONOMIC = {
    "broadcast to 2**32": lambda x: x.reshape(-1, 1) + x,
    "broadcast_to": lambda x: vk.broadcast_to(x, (2**70, x.size)),
    "pad to 2**32": lambda x: vk.pad(x, (0, 2**32 - x.size)),
    "pad": lambda x: vk.pad(x, 10**30, "reflect"),
    "tile": lambda x: vk.tile(x, 2**48),
    "matmul": lambda x: x.reshape(-1, 1) @ x.reshape(1, -1),
    "resize": lambda x: vk.resize(x.reshape(1, 256, 256, 1), (2**15, 2**16)),
    "empty": lambda x: x[:0].reshape(0, 2**31),
    "empty, with other axes too long for NumPy": lambda x: x[:0].reshape(0, *[MAX_ELEMENTS] * 3),
    "float64 data": lambda x: vk.asarray(phantom((2**20, 2**20), np.float64)),
    "bool data": lambda x: vk.asarray(phantom(2**32, bool)),
    "compiled": lambda x: vk.compile(lambda x: (x.reshape(-1, 1) * x)[0])(x),
}


@pytest.mark.parametrize("name", ASTRONOMIC)
def test_astronomic_sizes(lavapipe, name):
    x = vk.asarray(np.ones(2**16, np.float32))
    assert_refused_at_once(lavapipe, "past the limit", lambda: ASTRONOMIC[name](x))


def test_the_range_of_a_binding(lavapipe):
    """With no addresses, contiguous elementwise ops and transfers pass it in windows."""
    lavapipe = lavapipe._with(traits=lavapipe._capabilities.traits - {Trait.ADDRESSES})
    most = lavapipe.limits.max_buffer_range // 4
    array = np.arange(most + 1, dtype=np.int32)
    x = vk.asarray(array, device=lavapipe)
    assert np.array_equal(vk.copy(x).numpy(), array)
    assert np.array_equal((x + x).numpy(), array + array)
    assert vk.asarray(array[:most])[:: -(2**20)].tolist() == array[:most][:: -(2**20)].tolist()
    assert_refused_at_once(lavapipe, "shaders reach 134,217,728", lambda: x[::-2].copy())


@pytest.fixture
def small(lavapipe, monkeypatch):
    """Lavapipe, opened again as if one allocation could not pass a million bytes and a few."""
    limits = dataclasses.replace(lavapipe.limits, max_allocation_bytes=1_000_005)
    lavapipe.synchronize()
    lavapipe.memory_stats()
    monkeypatch.delitem(_backends, lavapipe._adapter)
    capabilities = dataclasses.replace(lavapipe._capabilities, limits=limits)
    with Device(lavapipe._adapter, capabilities) as device:
        yield device


def test_the_size_of_an_allocation(small):
    x = vk.asarray(phantom(1_000_000, np.int8))
    assert ((x + x).numpy() == 2).all()
    for use in (
        lambda: vk.asarray(phantom(1_000_001, np.int8)),
        lambda: vk.pad(x, (0, 1)),
        lambda: vk.compile(lambda x: vk.concatenate([x, x])[::4])(x),
    ):
        assert_refused_at_once(small, "past this device's 1,000,000 for one tensor", use)


if LONG:

    @pytest.mark.parametrize("dtype", ["uint8", "float32"])
    def test_the_largest_tensor(lavapipe, dtype):
        nbytes = min(MAX_BYTES, lavapipe.limits.max_allocation_bytes // 16 * 16)
        size = min(nbytes // np.dtype(dtype).itemsize, MAX_ELEMENTS)
        result = (vk.asarray(phantom(size, dtype)) + 1).numpy()
        assert (result.size, result.min(), result.max()) == (size, 2, 2)
        lavapipe.empty_cache()


def test_the_docs_state_the_limits():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")
    assert all(f"| {limit:,} " in page for limit in (MAX_RANK, MAX_ELEMENTS, MAX_BYTES))
