"""Quantized ops against LiteRT's reference kernels, and against real numbers where it has none."""

import itertools

import numpy as np
import pytest
from harness import check
from oracle import all_pairs, assert_same_as, draw_quant, oracle, values

import vkops as vk
from vkops.testing import Quantized, assert_matches
from vkops.testing._case import random_array
from vkops.testing._cases.elementwise import QUANTIZED_OPS
from vkops.testing._values import on_device

ACTIVATIONS = {None: "NONE", "relu": "RELU", "relu1": "RELU_N1_TO_1", "relu6": "RELU6"}
BUILTINS = {"add": "ADD", "subtract": "SUB", "multiply": "MUL", "divide": "DIV"}
ROUNDS = 24


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
@pytest.mark.parametrize("op", ["add", "subtract", "multiply"])
def test_all_pairs_equal_litert(device, op, dtype):
    rng = np.random.default_rng(0)
    options = {} if op == "multiply" else {"pot_scale_int16": False}
    for _, activation in zip(range(ROUNDS), itertools.cycle(ACTIVATIONS)):
        a, b = all_pairs(rng, dtype, draw_quant(rng, dtype), draw_quant(rng, dtype))
        quant = draw_quant(rng, dtype, 0.2 if op == "multiply" else 0.1)
        options["fused_activation_function"] = ACTIVATIONS[activation]
        expected = oracle(BUILTINS[op], (a, b), dtype, quant, **options)
        assert_same_as(expected, device, op, a, b, activation=activation, out_quant=quant)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_divide_equals_litert_wherever_its_shift_is_defined(device, dtype):
    rng = np.random.default_rng(0)
    for _, activation in zip(range(ROUNDS), itertools.cycle(ACTIVATIONS)):
        a, b = all_pairs(rng, dtype, draw_quant(rng, dtype), draw_quant(rng, dtype))
        quant = draw_quant(rng, dtype)
        top, bottom = (x.stored.astype(int) - x.quant.zero_point for x in (a, b))
        top *= np.sign(bottom)
        headroom = 31 - np.frexp(np.where(top < 0, -top - 1, top))[1]
        exponent = np.frexp(a.quant.scale / (b.quant.scale * quant.scale))[1]
        defined = (bottom != 0) & (headroom + np.frexp(bottom)[1] - 1 - exponent <= 31)
        a, b = (Quantized(x.stored[defined], x.quant) for x in (a, b))
        options = {"fused_activation_function": ACTIVATIONS[activation]}
        expected = oracle("DIV", (a, b), dtype, quant, **options)
        assert_same_as(expected, device, "divide", a, b, activation=activation, out_quant=quant)


def test_squared_difference_equals_litert(device):
    rng = np.random.default_rng(0)
    for _ in range(ROUNDS):
        a, b = all_pairs(rng, "int8", draw_quant(rng, "int8"), draw_quant(rng, "int8"))
        quant = draw_quant(rng, "int8", 0.5)
        expected = oracle("SQUARED_DIFFERENCE", (a, b), "int8", quant)
        assert_same_as(expected, device, "squared_difference", a, b, out_quant=quant)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
@pytest.mark.parametrize("op", ["maximum", "minimum"])
def test_extremes_at_one_scale_equal_litert(device, op, dtype):
    rng = np.random.default_rng(0)
    quant = draw_quant(rng, dtype)
    a, b = all_pairs(rng, dtype, quant, quant)
    assert_same_as(oracle(op.upper(), (a, b), dtype, quant), device, op, a, b)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_quantize_and_dequantize_equal_litert_at_and_beside_ties(device, dtype):
    rng = np.random.default_rng(0)
    for _ in range(ROUNDS):
        quant = draw_quant(rng, dtype)
        stored = Quantized(values(rng, dtype), quant)
        assert_same_as(
            oracle("DEQUANTIZE", [stored], "float32", None), device, "dequantize", stored
        )
        ties = (stored.real() + quant.scale / 2).astype(np.float32)
        x = (ties.view(np.int32)[:, None] + np.arange(-20, 21, dtype=np.int32)).view(np.float32)
        assert_same_as(oracle("QUANTIZE", [x], dtype, quant), device, "quantize", x, quant, dtype)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *itertools.product(["uint8", "int8"], repeat=2),
        ("int8", "int16"),
        ("int16", "int8"),
        ("int16", "int16"),
    ],
)
def test_requantize_equals_litert(device, source, target):
    rng = np.random.default_rng(0)
    for _ in range(ROUNDS):
        x, quant = Quantized(values(rng, source), draw_quant(rng, source)), draw_quant(rng, target)
        assert_same_as(
            oracle("QUANTIZE", [x], target, quant), device, "requantize", x, quant, target
        )


def real_result(op, a, b, quant):
    function = getattr(np, op, lambda x, y: (x - y) ** 2)
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(function(a.real(), b.real()) / quant.scale)
    info = np.iinfo(a.dtype)
    return Quantized(
        np.clip(np.round(steps) + quant.zero_point, info.min, info.max).astype(a.dtype), quant
    )


EXTREME_SCALES = [
    (0.02, 0.03, 0.05),
    (1, 1, 1),
    (1, 1, 1e-9),
    (1, np.nextafter(np.float32(1), 2), 2**-23),
    (1e20, 1e-10, 1e-10),
    (1e-10, 1e20, 3e-12),
    (1e-30, 1e-30, 1e30),
    (3e38, 1e-45, 1e-45),
]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
@pytest.mark.parametrize("op", QUANTIZED_OPS)
def test_any_scales_stay_within_one_step_and_agree_across_drivers(lavapipe, swiftshader, op, dtype):
    rng = np.random.default_rng(0)
    zero_points = (-32768, 32767, 9) if dtype == "int16" else (100, 3, 9)
    for scales in EXTREME_SCALES:
        a_quant, b_quant, quant = map(vk.Quant, scales, zero_points)
        a, b = all_pairs(rng, dtype, a_quant, b_quant)
        first, second = (
            getattr(vk, op)(*on_device((a, b), d), out_quant=quant) for d in (lavapipe, swiftshader)
        )
        assert_matches(first, second)
        assert_matches(first, real_result(op, a, b, quant), steps=1)


def test_division_where_litert_is_wrong_or_fails(driver):
    one = vk.Quant(1, 0)
    a, b = (vk.asarray(v, "int8", quant=one) for v in ([1, 0, 5, -5, 0], [100, 100, 0, 0, 0]))
    assert vk.divide(a, b, out_quant=vk.Quant(1, 7)).tolist() == [7, 7, 127, -128, 7]


@pytest.mark.parametrize("op", ["add", "maximum"])
def test_broadcasting_with_a_clamp(device, op):
    rng = np.random.default_rng(0)
    a, b = (
        Quantized(random_array(rng, shape, "int8"), draw_quant(rng, "int8"))
        for shape in ((2, 1) * 5, (1, 3) * 5)
    )
    check(device, op, a, b, out_quant=vk.Quant(0.1, -5), activation=(-1.5, 2.25))
