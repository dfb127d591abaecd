"""Quantized unary ops against LiteRT, and against real numbers where it has no kernel."""

import ctypes
from ctypes.util import find_library

import numpy as np
import pytest
from harness import check
from oracle import all_pairs, assert_same_as, draw_quant, oracle

import vkops as vk
from vkops._dtypes import integer_range
from vkops._kernels.elementwise import tables
from vkops._kernels.elementwise.tables import tabulate
from vkops.testing import Quantized, assert_matches, reference
from vkops.testing._cases.elementwise import EXACT_UNARY_OPS, SMOOTH_OPS

BYTES, SIGNED, ALL = ("uint8", "int8"), ("int8", "int16"), ("uint8", "int8", "int16")
KERNELS = {  # the builtin: our op, its further arguments, and the dtypes that LiteRT takes
    "ABS": ("abs", (), SIGNED),
    "EXP": ("exp", (), SIGNED),
    "LOG": ("log", (), SIGNED),
    "SQRT": ("sqrt", (), SIGNED),
    "RSQRT": ("rsqrt", (), SIGNED),
    "RELU": ("relu", (), ALL),
    "RELU6": ("relu6", (), ALL),
    "RELU_N1_TO_1": ("clip", (-1, 1), BYTES),
    "RELU_0_TO_1": ("clip", (0, 1), BYTES),
    "HARD_SWISH": ("hard_swish", (), BYTES),
    "GELU": ("gelu", (), ALL),
}


def every_value(dtype, quant, lowest=None):
    low, high = integer_range(np.dtype(dtype))
    return Quantized(np.arange(low if lowest is None else lowest, high + 1).astype(dtype), quant)


def rounds(dtype):
    return range(6 if dtype == "int16" else 60)


@pytest.mark.parametrize(
    ("builtin", "dtype"), [(name, dtype) for name, row in KERNELS.items() for dtype in row[2]]
)
def test_every_value_equals_litert(driver, builtin, dtype):
    op, extra, _ = KERNELS[builtin]
    rng = np.random.default_rng(0)
    for _ in rounds(dtype):
        quant, out_quant = draw_quant(rng, dtype), draw_quant(rng, dtype)
        if builtin == "HARD_SWISH" and quant.scale >= 128 * out_quant.scale:
            continue  # LiteRT refuses the model
        x = every_value(dtype, quant, quant.zero_point if "SQRT" in builtin else None)
        expected = oracle(builtin, [x], dtype, out_quant)
        assert_same_as(expected, driver, op, x, *extra, out_quant=out_quant)


@pytest.mark.parametrize("dtype", BYTES)
def test_approximate_gelu_equals_litert(driver, dtype):
    rng = np.random.default_rng(0)
    for _ in rounds(dtype):
        x, quant = every_value(dtype, draw_quant(rng, dtype)), draw_quant(rng, dtype)
        expected = oracle("GELU", [x], dtype, quant, approximate=True)
        assert_same_as(expected, driver, "gelu", x, True, out_quant=quant)


def test_int16_approximate_gelu_differs_from_litert_only_by_the_c_librarys_tanh(monkeypatch):
    """LiteRT calls tanhf, whose last bit depends on the platform. Ours is correctly rounded."""
    tanhf = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)(
        ("tanhf", ctypes.CDLL(find_library("m")))
    )
    rng = np.random.default_rng(0)
    for _ in range(12):
        x, quant = every_value("int16", draw_quant(rng, "int16")), draw_quant(rng, "int16")
        expected = oracle("GELU", [x], "int16", quant, approximate=True)
        assert_matches(
            check(vk.default_device(), "gelu", x, True, out_quant=quant), expected, steps=1
        )
        with monkeypatch.context() as patch:
            patch.setattr(tables, "_tanh", np.vectorize(tanhf, otypes=[np.float32]))
            specs = (vk.Spec((), "int16", each) for each in (x.quant, quant))
            assert_matches(tabulate(tables.approximate_gelu, *specs)[x.stored], expected.stored)


@pytest.mark.parametrize("dtype", ALL)
@pytest.mark.parametrize(("op", "builtin"), [("sigmoid", "LOGISTIC"), ("tanh", "TANH")])
def test_fixed_ranges_equal_litert_by_default(driver, op, builtin, dtype):
    rng = np.random.default_rng(0)
    nearly_powers_of_two = [vk.Quant(2.0**n * near) for n in (-12, -11) for near in (1, 1.0005)]
    for quant in [draw_quant(rng, dtype) for _ in rounds(dtype)] + nearly_powers_of_two:
        x = every_value(dtype, quant)
        out_quant = vk.validate(getattr(vk, op), vk.Spec((), dtype, quant)).output.quant
        assert_same_as(oracle(builtin, [x], dtype, out_quant), driver, op, x)


@pytest.mark.parametrize("dtype", ALL)
def test_prelu_equals_litert(lavapipe, dtype):
    rng = np.random.default_rng(0)
    for _ in range(12):
        x, alpha = all_pairs(rng, dtype, draw_quant(rng, dtype), draw_quant(rng, dtype, 0.01))
        if dtype == "int16":  # LiteRT's slopes are then int8
            alpha = Quantized(alpha.stored.astype("int8"), vk.Quant(alpha.quant.scale * 256))
        quant = draw_quant(rng, dtype)
        expected = oracle("PRELU", [x, alpha], dtype, quant)
        assert_same_as(expected, lavapipe, "prelu", x, alpha, out_quant=quant)


@pytest.mark.parametrize("dtype", ALL)
@pytest.mark.parametrize("op", EXACT_UNARY_OPS + SMOOTH_OPS)
def test_within_a_step_of_the_real_result(driver, op, dtype):
    """int16 has a zero point here, which none of LiteRT's int16 kernels take."""
    fine = 256 if dtype == "int16" else 1
    x, quant = every_value(dtype, vk.Quant(0.047 / fine, 77)), vk.Quant(0.031 / fine, 40)
    result = check(driver, op, x, out_quant=quant)
    real = np.maximum(x.real(), 0) if op == "log" else x.real()
    expected = reference.quantize(getattr(reference, op)(real), quant, dtype)
    assert_matches(result, expected, steps=1)


@pytest.mark.parametrize("dtype", SIGNED)
@pytest.mark.parametrize("op", ["abs", "square", "relu6", *SMOOTH_OPS])
def test_extreme_scales(lavapipe, op, dtype):
    for scale, out_scale in [(1e-35, 1e25), (1e25, 1e-35), (1e20, 1e20), (100, 1e-3)]:
        x = Quantized(np.array([-128, -1, 0, 1, 127], dtype), vk.Quant(scale))
        check(lavapipe, op, x, out_quant=vk.Quant(out_scale))


def test_clamps_keep_the_quantization_by_default(driver):
    x = every_value("int8", vk.Quant(0.1, -20))
    assert check(driver, "relu6", x).numpy().tolist() == np.clip(x.stored, -20, 40).tolist()
    for bounds in [(None, 1.5), (-2, None), (3, 1), (-1e9, 1e9)]:
        assert check(driver, "clip", x, *bounds).quant == x.quant


def test_prelu_with_int16_zero_points_does_not_overflow(driver):
    rng = np.random.default_rng(0)
    x, alpha = all_pairs(rng, "int16", vk.Quant(1e-4, 32767), vk.Quant(1e-5, -32768))
    quant = vk.Quant(2e-4, 9)
    result = check(driver, "prelu", x, alpha, out_quant=quant, tolerance={"steps": 1})
    real = reference.prelu(x.real(), alpha.real())
    assert_matches(result, reference.quantize(real, quant, "int16"), steps=1)
