"""Dtypes, overflow, special values, and the life of packed weights."""

from unittest import mock

import harness
import numpy as np
import pytest
from costs import memory_baseline
from product_tools import check, with_options

import vkops as vk
from vkops._kernels.products.weights import Packing
from vkops.testing import Quantized
from vkops.testing._case import KINDS, Kind, random_case


def test_ones_at_every_subgroup_size(device):
    ones = vk.asarray(np.ones((33, 33), np.float32))
    assert (ones @ ones).tolist() == [[33] * 33] * 33


def test_lists_are_operands(lavapipe):
    assert vk.matmul([[1, 2], [3, 4]], [1, -1], bias=10).tolist() == [9, 9]
    assert vk.linear([1.0, 2.0], [[1, 2], [3, -4]], [0.5, 1], activation="relu").tolist() == [
        5.5,
        0,
    ]


@pytest.mark.parametrize(
    ("x", "w", "result"),
    [
        ("float16", "float32", "float32"),
        ("int8", "float16", "float16"),
        ("float16", "int16", "float32"),
        ("float16", "int32", "float64"),
        ("uint8", "int8", "int32"),
        ("int16", "uint8", "int32"),
    ],
)
def test_mixed_dtypes(lavapipe, x, w, result):
    case = random_case(np.random.default_rng(0), "matmul", Kind(x, w), (5, 7), (7, 9), (9,))
    assert check(lavapipe, case).dtype == result


def test_float16_sums_in_float32(device):
    ones = np.ones((1, 4099), np.float16)
    assert harness.run(device, "linear", ones, ones, dtype="float32").item() == 4099
    assert harness.run(device, "linear", ones, ones).item() == 4100
    assert harness.run(device, "linear", 20 * ones, ones).item() == np.inf


def test_integer_sums_wrap_and_narrow(lavapipe):
    big = np.array([[2**30, 2**30, 3]], np.int32)
    ones = np.ones((1, 3), np.int32)
    assert harness.check(lavapipe, "linear", big, ones).item() == 3 - 2**31
    assert harness.check(lavapipe, "linear", big, ones, dtype="int8").item() == 3
    saturated = harness.check(lavapipe, "linear", big, ones, dtype="int8", activation=(-128, 127))
    assert saturated.item() == -128


def test_nan_and_infinity_stay_in_their_row_and_column(device):
    a, b = np.ones((5, 7), np.float32), np.ones((7, 9), np.float32)
    a[1, 0], a[3, 6], b[0, 2], b[6, 8] = np.nan, np.inf, -np.inf, 0
    result = harness.check(device, "matmul", a, b).numpy()
    assert np.isfinite(result).sum() == 3 * 8
    assert np.isnan(harness.check(device, "matmul", a, b, activation="relu6").numpy()[1]).all()


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_quantized_output_dtypes(lavapipe, dtype):
    rng = np.random.default_rng(0)
    case = random_case(rng, "linear", KINDS["quantized int8"], (5, 7), (9, 7), (9,))
    scale = case.kwargs["out_quant"].scale / (200 if dtype == "int16" else 1)
    case = with_options(case, dtype=dtype, out_quant=vk.Quant(scale, 120))
    assert check(lavapipe, case).dtype == dtype


@pytest.mark.parametrize(
    ("op", "rounding"), [("linear", "litert"), ("matmul", "litert"), ("linear", "xnnpack")]
)
def test_extreme_scales_and_sums(driver, op, rounding):
    sums = np.array([0, 1, -1, 3, -3, 2**24 + 1, 2**31 - 1, -(2**31)], np.int32)
    for scale in (1e-30, 2**-17, 2**-16, 2**-14, 0.7, 1, 1.5, 300, 1e30):
        x = Quantized(np.zeros((8, 8), np.int8), vk.Quant(scale))
        harness.check(driver, op, x, x, bias=sums, out_quant=vk.Quant(2, 5), rounding=rounding)


def test_a_quantized_bias_equals_a_plain_one(lavapipe):
    rng = np.random.default_rng(0)
    case = random_case(rng, "linear", KINDS["per-channel int8"], (5, 7), (9, 7), (9,))
    x, w = case.args
    scales = np.float32(x.quant.scale) * np.float32(w.quant.scale)
    bias = Quantized(case.kwargs["bias"], vk.Quant(scales, axis=0))
    assert check(lavapipe, with_options(case, bias=bias)).tolist() == check(lavapipe, case).tolist()


def test_weights_are_packed_once_and_freed_with_the_tensor(lavapipe):
    x = vk.asarray(np.ones((4, 512), np.int8))
    before = memory_baseline(lavapipe)
    w = vk.asarray(np.ones((256, 512), np.int8))
    with mock.patch.object(Packing, "__hash__", autospec=True, side_effect=id) as looked_up:
        assert (vk.linear(x, w).numpy() == 512).all()
        first = looked_up.call_count
        assert (vk.linear(x, w, activation=(0, 9)).numpy() == 9).all()
        assert looked_up.call_count == first > 0
    assert lavapipe.memory_stats().in_use >= before + 2 * w.nbytes
    del w
    lavapipe.synchronize()
    assert lavapipe.memory_stats().in_use == before


def test_one_weight_tensor_serves_every_op(lavapipe):
    rng = np.random.default_rng(0)
    w, x = rng.integers(-9, 9, (6, 3, 3, 3), np.int8), rng.integers(-9, 9, (1, 5, 5, 6), np.int8)
    shared = vk.asarray(w)
    for op, channels, keywords in (
        ("conv2d", 3, {}),
        ("conv2d", 6, {"groups": 2}),
        ("conv2d_transpose", 3, {"stride": 2}),
        ("conv2d_transpose", 3, {"stride": 3}),
    ):
        expected = getattr(vk.testing.reference, op)(x[..., :channels], w, **keywords)
        vk.testing.assert_matches(getattr(vk, op)(x[..., :channels], shared, **keywords), expected)
