"""sum, mean, max, min, any, all, argmax and argmin."""

import numpy as np
import pytest
from conftest import named_device
from harness import check, refused, run
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

import vkops as vk
from vkops._capabilities import Capabilities
from vkops._kernels.pieces import pieces
from vkops._kernels.reduce.reduction import passes
from vkops._ops.reductions import check_sum
from vkops.testing import Quantized, assert_matches
from vkops.testing._case import random_array
from vkops.testing._cases.along_axes import reduce_cases

# Around each change of kernel, team size and number of passes.
LENGTHS = [1, 2, 7, 8, 9, 32, 33, 64, 65, 257, 1024, 1025, 2049, 8192, 8193]
EXTREMES = ["max", "min", "argmax", "argmin"]
ONES = np.ones((2, 3), np.float32)
QUANTIZED = Quantized(np.ones((2, 3), np.int8), vk.Quant(0.5))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_every_op_on_every_dtype(driver, rng):
    for case in reduce_cases(rng):
        check(driver, case.op, *case.args, tolerance=case.tolerance, **case.kwargs)


@pytest.mark.parametrize(
    ("op", "dtype"), [("sum", "int16"), ("argmax", "uint8"), ("min", "float16")]
)
def test_lengths_at_each_kernel_edge(device, rng, op, dtype):
    for length in LENGTHS:
        for outer, inner in ((5, 1), (3, 3), (2, 4)):
            check(device, op, random_array(rng, (outer, length, inner), dtype), axis=1)
    check(device, op, random_array(rng, (1031, 21), dtype), axis=1)


@given(shape=array_shapes(min_dims=0, max_dims=6, min_side=0, max_side=9), data=st.data())
def test_any_set_of_axes(device, shape, data):
    order = data.draw(st.permutations(range(len(shape))))
    axes = tuple(axis - len(shape) * (axis % 2) for axis in order[data.draw(st.integers(0, 3)) :])
    x = random_array(np.random.default_rng(1), shape, "int16")
    check(device, "sum", x, axis=axes, keepdims=data.draw(st.booleans()))


@pytest.mark.parametrize("axis", [(0, 2), (1, 3), (0, 2, 3), None, ()])
def test_states_pass_between_separate_axes(driver, rng, axis):
    x = random_array(rng, (5, 3, 70, 11), "int32")
    check(driver, "mean", x, axis=axis, tolerance={"ulp": 3})
    check(driver, "max", x, axis=axis)


def test_float_sums_are_trees_and_repeat(driver, rng):
    x = rng.uniform(0.5, 1, 2**21 + 3).astype(np.float32)  # summed in order, 100s of ulp off
    for values, axis in ((x, None), (x[2:].reshape(-1, 3), 0), (x[3:].reshape(-1, 8192), 1)):
        first = check(driver, "sum", values, axis, tolerance={"ulp": 4})
        assert_matches(vk.sum(values, axis), first, bitwise=True)


def test_equal_rows_have_equal_sums(driver, rng):
    x = np.tile(random_array(rng, 1001, "float32"), (7, 1))
    assert len(set(run(driver, "sum", x, axis=1).tolist())) == 1


def test_long_sums_outlast_a_driver_loop_limit(driver):
    assert run(driver, "sum", np.ones((100_000, 1), np.float32), axis=0).tolist() == [100_000]


def test_float16_accumulates_in_float32(driver):
    x = np.full(70_000, 1, np.float16)
    assert run(driver, "mean", x).item() == 1
    assert run(driver, "sum", x).item() == np.inf
    assert run(driver, "sum", x, dtype="float32").item() == 70_000


def test_more_workgroups_than_one_grid_axis_holds(lavapipe, rng):
    x = random_array(rng, (65_536 * 1024 + 5, 1), "uint8")
    assert_matches(vk.max(x, axis=1), x[:, 0])


def test_the_largest_tensors_plan_short_loops_and_small_grids():
    for shape, axis in [((2**31 - 1,), 0), ((2**18 - 1, 8192), 1), ((2**20, 2047), 0)]:
        task = check_sum(vk.Spec(shape, "uint8"), axis, "uint8", False, None)
        for each in task.dispatches(Capabilities()):
            assert max(max(p.grid) for p in pieces(each.workgroups, 1, Capabilities())) <= 65_535
        assert all(step.length / step.left <= 8192 for step in passes(shape, (axis,)))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_nan_infinity_and_signed_zero(driver, dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    values = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, tiny, -tiny], dtype)
    pairs = np.stack(np.meshgrid(values, values), -1).reshape(-1, 2)
    for op in [*EXTREMES, "any", "all"]:
        check(driver, op, pairs, axis=1)
        check(driver, op, np.repeat(pairs, 19, axis=1), axis=1)
    check(driver, "sum", pairs, axis=1, tolerance={"atol": 2e-38})


@pytest.mark.parametrize("op", ["argmax", "argmin"])
def test_ties_go_to_the_first_index_across_passes(driver, op):
    x = np.full((40_000, 3), 7, np.uint8)
    x[[1251, 1252, 39_999], 0] = x[[39_998, 39_999], 1] = 255 if op == "argmax" else 0
    assert run(driver, op, x, axis=0).tolist() == [1251, 39_998, 0]
    assert run(driver, op, x, keepdims=True).tolist() == [[3 * 1251]]
    assert run(driver, op, np.full(9, 0 if op == "argmax" else 255, np.uint8)).item() == 0


def test_integer_sums_wrap_and_means_do_not(driver):
    for value, dtype in ((2**31 - 1, "int32"), (-(2**31), "int32"), (2**32 - 1, "uint32")):
        x = np.full(1000, value, dtype)
        check(driver, "sum", x)
        check(driver, "mean", x, tolerance={"ulp": 3})
    assert run(driver, "mean", np.array([2**30 + 1, -(2**30)], np.int32)).item() == 0.5


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float16", "bool"])
def test_sum_takes_a_dtype(lavapipe, rng, dtype):
    x = rng.integers(0, 200, (6, 5), np.uint8) * (np.arange(5) > 0)
    assert_matches(run(lavapipe, "sum", x, 0, dtype), np.sum(x, 0, dtype))


def test_truth_is_of_real_values(driver):
    x = Quantized(np.array([[-3, -3], [-3, 0], [0, 0]], np.int8), vk.Quant(0.5, -3))
    assert run(driver, "any", x, axis=1).tolist() == [False, True, True]
    assert run(driver, "all", x, axis=1).tolist() == [False, False, True]


def test_empty_axes(driver):
    x = np.zeros((0, 5), np.float32)
    for op, value in {"sum": 0, "mean": np.nan, "any": False, "all": True}.items():
        np.testing.assert_array_equal(check(driver, op, x, axis=0).numpy(), np.full(5, value))
    quantized = Quantized(x.astype(np.int8), vk.Quant(0.5, 3))
    assert check(driver, "mean", quantized).numpy() == 3
    for op in EXTREMES:
        assert check(driver, op, x, axis=1).shape == (0,)
        refused(vk.ShapeError, "no elements along", op, x, axis=0)


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_rank_zero(lavapipe, axis):
    for op in ("sum", "max", "argmin"):
        check(lavapipe, op, np.array(2.5, np.float32), axis=axis, keepdims=True)


@pytest.mark.parametrize(
    ("error", "pattern", "op", "x", "kwargs"),
    [
        (vk.ShapeError, "axis 2 is out of range", "sum", ONES, {"axis": 2}),
        (vk.ShapeError, "twice", "max", ONES, {"axis": (1, -1)}),
        (vk.ArgumentError, "integer", "mean", ONES, {"axis": 1.0}),
        (vk.ArgumentError, "integer", "argmax", ONES, {"axis": (0, 1)}),
        (vk.ArgumentError, "keepdims", "any", ONES, {"keepdims": "no"}),
        (vk.DTypeError, "imaginary parts", "sum", ONES * 1j, {"dtype": "float32"}),
        (vk.DTypeError, "astype", "sum", ONES, {"dtype": "int32"}),
        (vk.DTypeError, "astype", "mean", ONES, {"dtype": "int32"}),
        (vk.DTypeError, "uint8, int8 or int16", "mean", QUANTIZED, {"dtype": "float32"}),
        (vk.QuantError, "out_quant", "sum", QUANTIZED, {}),
        (vk.QuantError, "vk.quantize", "sum", ONES, {"out_quant": vk.Quant(1)}),
        (vk.QuantError, "must be a vk.Quant", "mean", QUANTIZED, {"out_quant": 0.5}),
        (vk.QuantError, "zero point 200", "mean", QUANTIZED, {"out_quant": vk.Quant(1, 200)}),
        (
            vk.QuantError,
            "dequantize",
            "max",
            Quantized(QUANTIZED.stored, vk.Quant([1, 2], 0, 0)),
            {},
        ),
    ],
)
def test_bad_input(lavapipe, error, pattern, op, x, kwargs):
    refused(error, pattern, op, x, **kwargs)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_float_sum_has_the_same_bits_under_any_rules(lavapipe, rng, dtype):
    gpus = [named_device(f"lavapipe-as-{model}") for model in ("nvidia", "adreno")]
    for shape, axis in [((200_001,), 0), ((33, 1025), 1), ((300, 70), 0)]:
        x = random_array(rng, shape, dtype)
        first, *others = (run(each, "sum", x, axis) for each in (lavapipe, *gpus))
        for other in others:
            assert_matches(other, first.numpy(), bitwise=True)
