"""The table of smooth functions, the functions of two floats, and the tests for closeness."""

import inspect

import numpy as np
import pytest
from harness import check, refused, run
from samples import all_halves, edge_values, every_exponent, pairs

import vkops as vk
from vkops._dtypes import DTYPES
from vkops._ops.math.special import ROWS
from vkops.testing import Quantized, assert_matches, reference
from vkops.testing._cases.elementwise import FLOAT_PAIRS, binary_tolerance, unary_tolerance

cases = pytest.mark.parametrize
UNARY = [*ROWS, "trunc", "rint"]


def assert_same_signs(result, expected):
    numbers = ~np.isnan(expected)
    assert_matches(np.signbit(result.numpy())[numbers], np.signbit(expected)[numbers])


def float32_samples():
    rng = np.random.default_rng(0)
    dense = [rng.uniform(-reach, reach, 10_000) for reach in (1.1, 3, 11, 105, 12_000)]
    near_one = 1 + np.outer([1, -1], 10 ** rng.uniform(-7, 0, 2000)).ravel()
    quarter_turns = np.arange(7600) * np.pi / 2
    return np.concatenate([every_exponent(16), *dense, near_one, quarter_turns], dtype=np.float32)


@cases("op", UNARY)
def test_float32_from_every_exponent(driver, op):
    x = float32_samples()
    x = x[~(np.isfinite(x) & (abs(x) > 12_000))] if op == "tan" else x
    result = check(driver, op, x, tolerance=unary_tolerance(op, x.dtype))
    assert_same_signs(result, getattr(reference, op)(x))


@pytest.mark.slow
@cases("op", UNARY)
def test_every_float16(driver, op):
    check(driver, op, all_halves(), tolerance=unary_tolerance(op, np.dtype("float16")))


def test_the_tangent_of_a_large_angle_is_that_of_one_close_by(driver):
    x = every_exponent(16)
    x = x[np.isfinite(x) & (abs(x) > 12_000)]
    found, exact = vk.tan(x).numpy().astype(float), np.tan(x.astype(float))
    assert abs(np.arctan(found) - np.arctan(exact)).max() < 2e-7


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_whole_logarithms_are_exact(driver, real):
    assert vk.log10(real(10.0 ** np.arange(-9, 30))).tolist() == list(range(-9, 30))
    assert vk.log2(real(2.0 ** np.arange(-126, 128))).tolist() == list(range(-126, 128))


@cases("op", ROWS)
def test_a_row_fills_its_own_tables(lavapipe, op):
    x = np.arange(256).astype("int8")
    if op != "reciprocal":
        check(lavapipe, op, x)
    check(lavapipe, op, Quantized(x, vk.Quant(0.03, 5)), out_quant=vk.Quant(0.021))


def test_what_numpy_would_truncate_is_refused(lavapipe):
    with pytest.raises(vk.DTypeError, match="write 1 / x"):
        vk.reciprocal([1, 2])
    with pytest.raises(ValueError, match="use a float exponent"):
        vk.power([1, 2], vk.asarray([2, -1])).numpy()


@cases("op", [*sorted(ROWS.keys() - {"reciprocal"}), "rint", *FLOAT_PAIRS])
def test_every_dtype_gives_the_float_that_exp_does(op):
    for spec in (vk.Spec(3, dtype) for dtype in DTYPES):
        status = vk.validate(getattr(vk, op), *[spec] * (1 + (op in FLOAT_PAIRS)))
        assert status.output == vk.validate(vk.exp, spec).output


def test_rows_whose_codes_share_a_bit_with_other_ops_fuse(lavapipe):
    def chain(x):
        return vk.erf(vk.tan(x) + 1) / vk.log1p(vk.cosh(x)) - vk.sinh(x) ** x

    x = vk.linspace(0, 3, 99, dtype="float32")
    assert_matches(vk.compile(chain)(x), chain(x), bitwise=True)


@cases("dtype", ["float32", "float16"])
@cases("op", FLOAT_PAIRS)
def test_functions_of_two_floats(driver, op, dtype):
    a, b = pairs(dtype)
    if dtype == "float32":
        wide = every_exponent(8)
        a, b = np.r_[a, wide, wide], np.r_[b, wide[::-1], np.roll(wide, 1)]
    result = check(driver, op, a, b, tolerance=binary_tolerance(op, a.dtype))
    if op != "logaddexp":
        assert_same_signs(result, getattr(reference, op)(a, b))


def test_nextafter_reaches_subnormals(driver):
    assert run(driver, "nextafter", np.float32([0, 1e-45]), -1.0).view("int32").tolist() == [
        1 - 2**31,
        0,
    ]


@cases("dtype", ["float16", "bfloat16", "int8", "uint8", "int64"])
def test_signbit(lavapipe, dtype):
    x = np.array([-1, -0.0, 0, 127]).astype(int if "int" in dtype else float).astype(dtype)
    assert_matches(vk.signbit(vk.asarray(x, dtype)), reference.signbit(x))


@cases("equal_nan", [False, True])
def test_isclose_is_numpys(driver, equal_nan):
    x = edge_values("float32")
    check(driver, "isclose", x, x[:, None], rtol=0.3, atol=0.2, equal_nan=equal_nan)


def test_integers_are_close_by_their_exact_distance(lavapipe):
    x = np.int32([2**31 - 1, 2**31 - 2, 2**31 - 3, -(2**31)])
    assert vk.isclose(x, 2**31 - 1, rtol=0, atol=1).tolist() == [True, True, False, False]


def test_whole_tensors_compare(lavapipe):
    x = vk.asarray([1, np.nan])
    for compare in (vk.allclose, vk.array_equal):
        assert [bool(compare(x, x, equal_nan=each)) for each in (False, True)] == [False, True]
    assert not vk.array_equal([1, 1], 1)
    assert vk.allclose(vk.quantize([1.0], vk.Quant(0.5), "int8"), 1)


def test_refusals():
    x = Quantized(np.ones(2, np.int8), vk.Quant(0.5))
    refused(vk.QuantError, "needs out_quant", "erf", x)
    refused(vk.QuantError, "vk.dequantize", "hypot", x, x)
    refused(vk.DTypeError, "parentheses", "invert", np.float32([1]))
    refused(vk.ArgumentError, "rtol must be a real", "isclose", x.stored, 1, "tight")


ALIASES = """absolute arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_invert
bitwise_left_shift bitwise_right_shift degrees mod pow radians true_divide""".split()


@cases("name", ALIASES)
def test_an_alias_means_what_numpys_does(lavapipe, name):
    x = np.int32([1, 3]) if "bitwise" in name else np.float32([0.5, 1])
    operands = (x, x[::-1])[: getattr(np, name).nin]
    with np.errstate(all="ignore"):
        assert_matches(getattr(vk, name)(*operands), getattr(np, name)(*operands), ulp=8)


@cases("name", ["add", "pow", "erf", "zeros", "astype"])
def test_help_shows_a_short_signature(name):
    assert len(str(inspect.signature(getattr(vk, name)))) < 250
