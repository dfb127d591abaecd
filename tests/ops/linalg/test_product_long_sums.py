"""int16 activations: 64-bit sums, against LiteRT's reference kernels."""

from dataclasses import replace

import harness
import numpy as np
import pytest
from product_tools import KERNELS, check, forced, with_options
from test_product_litert import OPS, as_litert_takes_it, litert_result, random_layer

import vkops as vk
from ci.as_gpu import as_gpu
from vkops.testing import Quantized, assert_matches
from vkops.testing._case import SIXTEEN_BY_EIGHT, Case, Kind, random_case

BOTH_LONG = Kind("int16", "int16", quantized=True)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compare(device, case):
    result = check(device, case)
    assert_matches(result.numpy(), litert_result(case, result.shape, "reference"))


def lopsided(case):
    """Every term is large and positive, so that the sums pass 32 bits."""
    x, w = (
        Quantized(each.stored | np.iinfo(each.dtype).min // 2, each.quant) for each in case.args
    )
    largest = (
        2.0 ** (8 * (x.stored.itemsize + w.stored.itemsize) - 4) * w.stored.size / len(w.stored)
    )
    scale = largest * x.quant.scale * np.max(w.quant.scale) / 2**15
    return with_options(replace(case, args=(x, w)), out_quant=vk.Quant(scale))


@pytest.mark.parametrize("op", OPS)
def test_layers(driver, rng, op):
    for turn in range(6):
        case = as_litert_takes_it(rng, random_layer(rng, op, SIXTEEN_BY_EIGHT), turn % 3 == 0)
        compare(driver, with_options(case, activation=[None, "relu6"][turn % 2]))


@pytest.mark.parametrize("op", ["linear", "conv2d", "conv2d_transpose"])
def test_an_int32_bias_asks_for_int32_sums(lavapipe, rng, op):
    case = as_litert_takes_it(rng, random_layer(rng, op, SIXTEEN_BY_EIGHT), False)
    compare(lavapipe, with_options(case, activation=None, bias=case.kwargs["bias"].astype("i4")))


@pytest.mark.parametrize("rounding", ["litert", "onnx"])
def test_sums_past_32_bits(driver, rng, rounding):
    case = lopsided(random_case(rng, "linear", SIXTEEN_BY_EIGHT, (16, 8192), (32, 8192), (32,)))
    case = with_options(case, activation=None, rounding=rounding, bias=case.kwargs["bias"] << 9)
    (compare if rounding == "litert" else check)(driver, case)


@pytest.mark.parametrize("kernel", ["portable", "vector"])
@pytest.mark.parametrize("kind", [SIXTEEN_BY_EIGHT, BOTH_LONG], ids=["16x8", "16x16"])
def test_kernels_of_gpus(lavapipe, rng, kernel, kind):
    case = lopsided(random_case(rng, "conv2d", kind, (1, 5, 5, 512), (6, 3, 3, 512), (6,)))
    with forced(lavapipe, KERNELS[kernel]) as device:
        check(device, case)


def test_the_largest_terms(lavapipe):
    for dtype, zero_point in [("int8", 0), ("int8", 127), ("int16", 0)]:
        x = Quantized(np.full((1, 4096), -(2**15), "int16"), vk.Quant(1))
        w = Quantized(np.full((4, 4096), np.iinfo(dtype).min, dtype), vk.Quant(1, zero_point))
        result = harness.check(as_gpu(lavapipe), "linear", x, w, out_quant=vk.Quant(2**28))
        assert result.numpy()[0, 0] == {0: 64, 127: 128}[zero_point] << 8 * (dtype == "int16")


def test_depthwise_with_int16_weights(lavapipe, rng):
    check(
        lavapipe, random_case(rng, "depthwise_conv2d", BOTH_LONG, (1, 5, 5, 8), (1, 3, 3, 8), (8,))
    )


@pytest.mark.parametrize(
    "kind", [Kind("int16", "int8", quantized=True), BOTH_LONG], ids=["16x8", "16x16"]
)
def test_matmul(driver, rng, kind):
    case = random_case(rng, "matmul", kind, (2, 9, 600), (2, 600, 24), None)
    compare(driver, as_litert_takes_it(rng, case, False))


@pytest.mark.parametrize("op", ["linear", "conv2d"])
def test_sums_beside_every_kind_of_tie(lavapipe, op):
    shape = (1, 16) if op == "linear" else (1, 1, 1, 16)
    x = Quantized(np.zeros(shape, np.int16), vk.Quant(1))
    w = Quantized(np.zeros((384, *shape[1:]), np.int8), vk.Quant(1))
    sliding = {} if op == "linear" else {"stride": (1, 1), "dilation": (1, 1), "padding": "valid"}
    for step in (0.25, 6, 98, 1_000_002, 16_000_006, 3 * 2**29):
        ties = (np.arange(-64, 64) * 515 + 0.5) * step
        bias = (ties.astype(np.int64)[:, None] + [-1, 0, 1]).ravel()
        keywords = {"bias": bias, "out_quant": vk.Quant(step), "activation": None, **sliding}
        compare(lavapipe, case := Case(op, "", (x, w), keywords))
        check(lavapipe, with_options(case, rounding="onnx"))


def test_extreme_ratios_saturate_or_vanish(lavapipe):
    x, w = (Quantized(np.zeros((1, 1), each), vk.Quant(1)) for each in ("int16", "int8"))
    w, bias = Quantized(w.stored.repeat(5, 1), w.quant), np.array([0, 1, -1, 2**46, -(2**46)])
    for scale in (1e-30, 2.0**-14, 2.0**-12, 1e30):
        harness.check(lavapipe, "matmul", x, w, bias=bias, out_quant=vk.Quant(scale))
