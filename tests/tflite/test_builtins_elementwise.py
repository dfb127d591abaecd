"""Elementwise builtins, each as a one-op model against LiteRT's reference kernels."""

import numpy as np
import pytest
from model_files import Const, agree, like

import vkops as vk
from vkops.testing import Quantized
from vkops.testing._case import random_array, random_quant, random_quantized

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
ACTIVATIONS = ["NONE", "RELU", "RELU_N1_TO_1", "RELU6"]
COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
NEAR = {"ulp": 8, "atol": 1e-6}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def every_value(dtype, quant):
    return Quantized(np.arange(256 ** np.dtype(dtype).itemsize).astype(dtype), quant)


def nonzero(rng, shape, dtype="int32"):
    return (rng.integers(1, 10, shape) * rng.choice([-1, 1], shape)).astype(dtype)


@cases("builtin", ["ADD", "SUB", "MUL", "DIV"])
@cases("dtype", ["float32", "int32"])
def test_arithmetic(rng, builtin, dtype):
    a, b = (
        (random_array(rng, (3, 1, 37), "float32") * 9).astype(dtype),
        nonzero(rng, (5, 37), dtype),
    )
    for activation in ACTIVATIONS:
        agree(builtin, [a, b], fused_activation_function=activation, tolerance={"ulp": 2})


def test_integer_division_truncates():
    a = np.array([7, -7, 7, -7, 6, 0, -(2**31), 2**31 - 1], np.int32)
    (result,) = agree("DIV", [a, Const(np.array([2, 2, -2, -2, -3, -5, 3, -2], np.int32))])
    assert result.tolist()[:4] == [3, -3, -3, 3]


@cases("builtin", ["ADD", "SUB", "MUL"])
@cases("dtype", ["uint8", "int8", "int16"])
def test_quantized_arithmetic(rng, builtin, dtype):
    for activation in ACTIVATIONS:
        a, b = random_quantized(rng, (40, 37), dtype), random_quantized(rng, 37, dtype)
        result = dtype, random_quant(rng, dtype)
        agree(builtin, [a, Const(b)], result, fused_activation_function=activation)


@cases("builtin", ["ADD", "SUB"])
@cases("pot", [True, False])
def test_int16_honours_pot_scale(rng, builtin, pot):
    for exponents in [(-12, -12, -12), (-13, -12, -12), (-12, -15, -12), (-21, -12, -12)]:
        quants = [vk.Quant(2.0**exponent) for exponent in exponents]
        a, b = (Quantized(random_array(rng, 4001, "int16"), quant) for quant in quants[:2])
        for activation in ("NONE", "RELU6"):
            options = {"pot_scale_int16": pot, "fused_activation_function": activation}
            agree(builtin, [a, b], ("int16", quants[2]), **options)


def test_quantized_division_and_squared_difference(rng):
    a = Quantized(rng.integers(64, 128, 500).astype("int8"), vk.Quant(0.11, -3))
    b = Quantized(nonzero(rng, 500, "int8"), vk.Quant(0.7))
    agree("DIV", [a, b], ("int8", vk.Quant(0.09, 2)))
    agree("SQUARED_DIFFERENCE", [a, b], ("int8", vk.Quant(1.7, -128)))


@cases("builtin", ["FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "ADD_N"])
@cases("dtype", ["float32", "int32"])
def test_other_arithmetic(rng, builtin, dtype):
    a = (rng.integers(-400, 400, (5, 37)) / 4).astype(dtype)
    agree(builtin, [a, nonzero(rng, (5, 37), dtype), a][: 3 if builtin == "ADD_N" else 2])


def test_power(rng):
    agree("POW", [np.abs(random_array(rng, 50, "float32")), 1.7], tolerance=NEAR)
    agree("POW", [nonzero(rng, 50), np.abs(nonzero(rng, 50))])


@cases("builtin", ["MAXIMUM", "MINIMUM"])
def test_extremes_ignore_scales(rng, builtin):
    a, b = (random_quantized(rng, 300, "int8") for _ in range(2))
    agree(builtin, [a, b], ("int8", random_quant(rng, "int8")))


@cases("builtin", COMPARISONS)
def test_comparisons(rng, builtin):
    for dtype in ("float32", "int32", "int64"):
        agree(builtin, [nonzero(rng, (9, 1), dtype), nonzero(rng, 30, dtype)], "bool")
    for dtype, scales in [("int8", (0.05, 0.031)), ("uint8", (0.001, 0.002))]:
        a, b = (every_value(dtype, vk.Quant(scale, 7)) for scale in scales)
        agree(builtin, [Quantized(a.stored[:, None], a.quant), b], "bool")


def test_logic(rng):
    a, b = random_array(rng, (5, 9), "bool"), random_array(rng, 9, "bool")
    agree("LOGICAL_AND", [a, b])
    agree("LOGICAL_OR", [a, b])
    agree("LOGICAL_NOT", [a])
    for dtype in ("int32", "uint8"):
        x = random_array(rng, 50, dtype)
        agree("BITWISE_XOR", [x, random_array(rng, 50, dtype)])
        agree("RIGHT_SHIFT", [x, rng.integers(0, 8, 50).astype(dtype)])


def test_select(rng):
    a, b = random_array(rng, (2, 5, 5), "float32")
    for shape in [(5, 5), (5,), ()]:
        agree("SELECT", [random_array(rng, shape, "bool"), a, b], "float32")
    agree("SELECT_V2", [random_array(rng, 5, "bool"), a, 1.5], "float32")
    q = random_quantized(rng, (5, 5), "int8")
    agree("SELECT_V2", [random_array(rng, 5, "bool"), q, Quantized(~q.stored, q.quant)], like(q))


def test_cast(rng):
    x = np.abs(random_array(rng, 50, "float32"))
    for source, target in [("float32", "int64"), ("uint8", "float32"), ("int32", "bool")]:
        agree("CAST", [x.astype(source)], target)
    agree("CAST", [random_array(rng, 50, "int32")], "uint8")
    agree("CAST", [random_quantized(rng, 50, "int8")], "float32")


@cases("dtype", ["uint8", "int8", "int16"])
def test_quantize_and_dequantize(rng, dtype):
    q = random_quantized(rng, 300, dtype)
    agree("QUANTIZE", [random_array(rng, 300, "float32")], like(q))
    agree("QUANTIZE", [q], ("int8", random_quant(rng, "int8")))
    agree("DEQUANTIZE", [q], "float32")


def test_dequantize_weights(rng):
    agree("DEQUANTIZE", [Const(random_array(rng, (3, 5), "float16"))], "float32")
    w = Quantized(random_array(rng, (3, 5), "int8"), vk.Quant([0.1, 0.2, 0.3], axis=0))
    agree("DEQUANTIZE", [Const(w)], "float32")


@cases(("low", "high", "bits"), [(-3.1, 4.7, 8), (0.5, 6.0, 4), (-2.0, -0.1, 16)])
def test_fake_quant(rng, low, high, bits):
    x = random_array(rng, 500, "float32")
    agree("FAKE_QUANT", [x], min=low, max=high, num_bits=bits, tolerance=NEAR)


def test_bucketize():
    x = np.array([[-1, 0, 0.5], [2, 2.5, 9]], np.float32)
    agree("BUCKETIZE", [x], "int32", boundaries=[0, 2, 3])


POSITIVE = ["SQRT", "RSQRT", "LOG"]
CLAMPS = ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"]
EXACT = ["ABS", "NEG", "SIGN", "SQUARE", "FLOOR", "CEIL", "ROUND", *CLAMPS]
SMOOTH = ["EXP", "SIN", "COS", "TANH", "LOGISTIC", "HARD_SWISH", "GELU", "ELU", *POSITIVE]


@cases("builtin", EXACT + SMOOTH)
def test_float_functions(rng, builtin):
    x = np.append(random_array(rng, 300, "float32"), np.float32([0.5, 1.5, -2.5, -1e-5, 30, -30]))
    x = np.abs(x) if builtin in POSITIVE else x
    agree(builtin, [x], tolerance=NEAR if builtin in SMOOTH else None)


def test_float_functions_with_options(rng):
    x = random_array(rng, (2, 3, 5, 7), "float32")
    agree("GELU", [x], approximate=True, tolerance=NEAR)
    agree("LEAKY_RELU", [x], alpha=0.2)
    agree("PRELU", [x, Const(random_array(rng, (1, 1, 7), "float32"))])


@cases("builtin", ["ABS", "NEG", "SIGN"])
def test_integer_functions(rng, builtin):
    agree(builtin, [nonzero(rng, 50)])


@cases(
    ("builtin", "dtype"),
    [
        *((name, dtype) for name in [*CLAMPS, "HARD_SWISH"] for dtype in ("uint8", "int8")),
        *((name, "int16") for name in ("RELU", "RELU6", "ABS")),
        *((name, "int8") for name in ("ABS", "EXP", "GELU", "ELU")),
    ],
)
def test_quantized_functions(rng, builtin, dtype):
    for _ in range(20):
        x = every_value(dtype, random_quant(rng, dtype))
        agree(builtin, [x], (dtype, random_quant(rng, dtype)))


@cases("builtin", POSITIVE)
def test_quantized_functions_of_positive_values(rng, builtin):
    for _ in range(20):
        x = every_value("int8", vk.Quant(rng.uniform(0.01, 0.1), -128))
        agree(builtin, [x], ("int8", random_quant(rng, "int8")))


@cases(("builtin", "scale", "offset"), [("LOGISTIC", 1 / 256, 0), ("TANH", 1 / 128, 128)])
@cases("dtype", ["uint8", "int8"])
def test_quantized_functions_of_fixed_range(rng, builtin, scale, offset, dtype):
    result = dtype, vk.Quant(scale, np.iinfo(dtype).min + offset)
    for _ in range(10):
        agree(builtin, [every_value(dtype, random_quant(rng, dtype))], result)


@cases("dtype", ["uint8", "int8", "int16"])
def test_quantized_leaky_relu(rng, dtype):
    for alpha in (0.01, 0.1, 0.2, 0.3, 1.5, -0.5) * 3:
        x = every_value(dtype, random_quant(rng, dtype))
        agree("LEAKY_RELU", [x], (dtype, random_quant(rng, dtype)), alpha=alpha)


@cases("dtype", ["uint8", "int8"])
def test_quantized_prelu(rng, dtype):
    for _ in range(10):
        x = random_quantized(rng, (1, 9, 9, 16), dtype)
        alpha = Quantized(random_array(rng, (1, 1, 16), dtype), vk.Quant(0.004, 5))
        agree("PRELU", [x, Const(alpha)], (dtype, random_quant(rng, dtype)))
