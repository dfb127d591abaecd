"""Running sums and products, on both ways of sharing lines out: a CPU's and a GPU's."""

import numpy as np
import pytest
from compiled import dispatches
from harness import check, refused, run

import vkops as vk
from ci.as_gpu import as_gpu
from vkops._capabilities import Capabilities
from vkops._kernels.dispatch import Input
from vkops._ops.math.cumulative import _check_scan
from vkops.testing._case import random_array

SHAPES = [
    ((1,), 0),
    ((700, 3), 1),
    ((5, 128), 1),
    ((3, 1025), 1),
    ((70_001,), 0),
    ((2, 40_000), 1),
    ((2, 4099, 3), 1),
    ((700, 70), 0),
]


def integers(shape, dtype="int32"):
    return random_array(np.random.default_rng(0), shape, dtype)


def test_every_way_of_cutting_lines(planned):
    for shape, axis in SHAPES:
        check(planned, "cumsum", integers(shape), axis)
        check(planned, "cumulative_sum", integers(shape), axis=axis, include_initial=True)


@pytest.mark.lavapipe_only
def test_chunks_of_chunks(lavapipe):
    x = integers((600_000, 2), "uint8")
    assert len(vk.compile(vk.cumsum).explain(x, 0)) == 5
    check(lavapipe, "cumsum", x, 0)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16"])
def test_narrow_results_share_words(lavapipe, dtype):
    x = np.random.default_rng(0).integers(0, 300, (7, 333)) // 290
    for axis in (None, 0, 1):
        check(as_gpu(lavapipe), "cumsum", x.astype(dtype), axis, dtype)


def test_float_sums_stay_accurate_and_equal_lines_agree(planned):
    x = np.tile(np.random.default_rng(0).random(100_001, np.float32), (3, 1))
    sums = check(planned, "cumsum", x, 1, tolerance={"ulp": 8}).numpy()
    assert (sums == sums[0]).all()


def test_halves_accumulate_in_float32(lavapipe):
    assert check(lavapipe, "cumsum", np.ones(5001, np.float16)).numpy()[-1] == 5000


def test_nan_and_infinity_reach_only_later_elements(planned):
    x = np.ones(30_000, np.float32)
    x[[9_000, 21_000]] = np.inf, -np.inf
    check(planned, "cumsum", x)


def test_partial_products_neither_overflow_nor_vanish(planned):
    x = np.tile(np.float32([2.0**100, 2.0**100, -(2.0**-100), 2.0**-100]), 8000)
    check(planned, "cumprod", x)
    assert not run(planned, "cumprod", np.arange(32_000, dtype=np.float32)).numpy().any()
    check(planned, "cumprod", np.float32([2, np.inf, -1, 0, 5] * 6400))


def test_integer_products_wrap(lavapipe):
    check(lavapipe, "cumulative_prod", integers(3000) | 1, include_initial=True)


@pytest.mark.parametrize("op", ["cumulative_sum", "cumulative_prod"])
def test_empty_and_rank_0(lavapipe, op):
    for initial in (False, True):
        check(lavapipe, op, np.zeros((3, 0, 2), np.float32), axis=1, include_initial=initial)
        check(lavapipe, op, np.zeros((0, 2), np.int8), axis=1, include_initial=initial)
        check(lavapipe, op, np.array(5, np.int32), include_initial=initial)


def test_64_bit_sums_carry_between_words_and_chunks(planned):
    check(planned, "cumsum", integers(70_001, "int64"))
    check(planned, "cumsum", integers((3001, 3)), 0, "int64")


@pytest.mark.parametrize(
    ("shape", "axis", "most"),
    [((2**31 - 1,), 0, 3), ((2**26,), 0, 3), ((4096, 4096), 1, 1), ((2**25, 32), 0, 5)],
)
def test_a_gpu_reads_the_data_at_most_twice(shape, axis, most):
    task = _check_scan(vk.Spec(shape, "uint8"), "sum", axis, "uint8", False)
    steps = task.dispatches(Capabilities())
    assert len(steps) <= most
    assert sum(step.buffers[0] == Input(0) for step in steps) <= 2


def test_compiled(lavapipe):
    assert dispatches(lambda x: vk.cumsum(x, 1), vk.asarray(integers((5, 9)))) == 1


def test_diff(lavapipe):
    x = integers((4, 9), "int16")
    check(lavapipe, "diff", x, 3)
    check(lavapipe, "diff", x, 9, 0)
    check(lavapipe, "diff", x, 0, prepend=1)
    check(lavapipe, "diff", x, axis=0, prepend=7, append=x[:2])


def test_refusals(lavapipe):
    x = np.ones((2, 3), np.float32)
    refused(vk.ArgumentError, "name one, or use cumsum", "cumulative_sum", x)
    refused(vk.ShapeError, "axis 2 is out of range", "cumprod", x, 2)
    refused(vk.DTypeError, "astype", "cumsum", x, dtype="int32")
    refused(vk.QuantError, "dequantize", "cumsum", vk.quantize(x, vk.Quant(0.1), "int8"))
    refused(vk.ArgumentError, "n must be at least 0", "diff", x, -1)
