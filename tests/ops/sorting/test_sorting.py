"""sort, argsort, top_k and searchsorted. Few distinct values show whether an order is stable."""

import numpy as np
import pytest
from compiled import dispatches
from harness import USUAL_DTYPES, check, refused

import vkops as vk
from ci.as_gpu import as_gpu
from vkops._capabilities import Capabilities
from vkops._dtypes import INT64, is_float
from vkops._ops.sorting import _LONGEST_MERGED, _check_top_k
from vkops.testing._case import random_array

BITWISE = {"bitwise": True}
LONG = _LONGEST_MERGED + 1001


def tied(shape, dtype="float32"):
    """Values from a pool that has the dtype's oddest ones."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    pool = random_array(rng, 300, dtype)
    if is_float(dtype):
        pool[:6] = np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf
        pool.view(f"u{dtype.itemsize}")[6:9] = 1, 2, 256**dtype.itemsize - 1
    elif dtype.name != "bool":
        pool[:4] = np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1
    return rng.choice(pool[: max(np.prod(shape) // 8, 12)], shape)


def test_short_lines(device):
    for length in (1, 2, 3, 8, 21, 100, 1024):
        check(device, "sort", tied((3001 // length, length)), tolerance=BITWISE)
        check(device, "argsort", tied((2, length, 37 if length < 1000 else 3)), 1, descending=True)


def test_lines_that_are_merged(device):
    for shape, axis in [((2, 1025), 1), ((4097, 2), 0), ((_LONGEST_MERGED,), 0)]:
        check(device, "argsort", tied(shape), axis)


def test_radix_sort(planned):
    check(planned, "argsort", tied((2, LONG)), descending=True)
    check(planned, "sort", random_array(np.random.default_rng(0), LONG, "float32"))
    check(planned, "argsort", np.zeros((LONG, 2), np.float32), 0)


@pytest.mark.parametrize("dtype", USUAL_DTYPES, ids=str)
@pytest.mark.parametrize("length", [99, pytest.param(LONG, marks=pytest.mark.long)])
def test_every_dtype_keeps_its_bits(lavapipe, dtype, length):
    for descending in (False, True):
        x = tied((3, length), dtype)
        check(as_gpu(lavapipe), "sort", x, descending=descending, tolerance=BITWISE)
        check(as_gpu(lavapipe), "argsort", x, descending=descending)


@pytest.mark.slow
def test_a_radix_sort_of_narrow_elements(lavapipe):
    check(as_gpu(lavapipe), "sort", tied((3, LONG), "float16"), descending=True, tolerance=BITWISE)
    check(as_gpu(lavapipe), "argsort", tied((3, LONG), "int8"))


def test_nan_is_last_both_ways_and_the_zeros_tie(lavapipe):
    x = [np.nan, 0.0, -1, -0.0, np.inf]
    assert vk.argsort(x).tolist() == [2, 1, 3, 4, 0]
    assert vk.argsort(x, descending=True).tolist() == [4, 1, 3, 2, 0]
    assert vk.top_k(x, 4).indices.tolist() == [0, 4, 1, 3]
    assert vk.top_k(x, 5, largest=False).indices.tolist() == [2, 1, 3, 4, 0]


def test_top_k_for_any_k(device):
    for length, counts in [(5, (0, 1, 5)), (100, (3, 9, 64, 65)), (5001, (1, 50, 1500, 5001))]:
        for k in counts:
            check(device, "top_k", tied((3, length)), k, tolerance=BITWISE)
    check(device, "top_k", tied((2, 4100, 3)), 20, 1, False, tolerance=BITWISE)


@pytest.mark.parametrize(("length", "k"), [(20_001, 3000), (270_001, 7)])
def test_top_k_with_several_merges(lavapipe, length, k):
    check(lavapipe._without("all"), "top_k", tied(length), k, tolerance=BITWISE)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "int64"])
def test_top_k_selects_the_first_of_equal_elements(planned, dtype):
    x = tied((2, 9001), dtype)
    x[1] = x[1, 0]
    first, *_ = _check_top_k(vk.Spec(x.shape, dtype), 40, 1, True, INT64).dispatches(
        planned._capabilities
    )
    assert first.shader == "sort/select"
    for largest in (True, False):
        check(planned, "top_k", x, 40, 1, largest, tolerance=BITWISE)


@pytest.mark.parametrize("length", [1, 32_000, 2**24, 2**31 - 1])
def test_top_k_takes_at_most_four_dispatches(length):
    for k in (1, length // 2 + 1, length):
        task = _check_top_k(vk.Spec((length,), "uint8"), k, 0, True, INT64)
        assert len(task.dispatches(Capabilities())) <= 4


def test_empty_and_flattened(lavapipe):
    for op in ("sort", "argsort"):
        check(lavapipe, op, np.zeros((3, 0), np.float32))
        check(lavapipe, op, np.zeros((0, LONG), np.float32))
        check(lavapipe, op, tied((4, 5)), None)
    assert vk.argsort(3.0).tolist() == [0]


def test_compiled(lavapipe):
    x = vk.asarray(tied((2, 32_000)))
    assert dispatches(lambda x: vk.top_k(x, 50), x) == 2
    assert dispatches(lambda x: vk.top_k(x, 50).indices, x) == 2
    assert dispatches(vk.argsort, x) == 12
    assert vk.top_k([1, 2, 3], vk.asarray(2)).values.tolist() == [3, 2]


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(device, side):
    for length in (0, 1, 2, 777):
        check(device, "searchsorted", np.sort(tied(length)), tied((5, 61)), side)


def test_searchsorted_takes_other_dtypes_scalars_and_a_sorter(lavapipe):
    x = np.uint8([200, 3, 7, 7])
    for values in (7, -1, 300, 6.5, np.int16([-4, 7, 201])):
        check(lavapipe, "searchsorted", x, values, sorter=np.int32([1, 2, 3, 0]))


def test_refusals(lavapipe):
    x = tied((2, 3))
    refused(vk.ShapeError, "no top 4 along axis 1", "top_k", x, 4)
    refused(vk.ArgumentError, "k must be at least 0", "top_k", x, -1)
    refused(vk.ShapeError, "axis 2 is out of range", "sort", x, 2)
    refused(vk.ArgumentError, "kind must be one of", "argsort", x, kind="bubble")
    refused(vk.ShapeError, "must be a vector", "searchsorted", x, 1)
    refused(vk.ArgumentError, "side must be one of", "searchsorted", x[0], 1, "up")
    refused(vk.ShapeError, "sorter has shape", "searchsorted", x[0], 1, sorter=np.int32([0]))
    channels = vk.quantize(x, vk.Quant([1, 2], axis=0), "int8")
    refused(vk.QuantError, "channel", "sort", channels)
