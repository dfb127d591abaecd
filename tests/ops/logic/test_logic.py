"""Comparisons, logical and bitwise ops, and where."""

import numpy as np
import pytest
from harness import check, refused
from oracle import all_pairs, draw_quant
from samples import all_halves, edge_values, every_exponent, pairs

import vkops as vk
from vkops.testing import Quantized
from vkops.testing._cases.elementwise import BITWISE_OPS, COMPARISONS, LOGICAL_OPS, VALUE_TESTS

MIXES = [
    ("float32", "float32"),
    ("float16", "float16"),
    ("int32", "int32"),
    ("uint32", "uint16"),
    ("int8", "uint8"),
    ("bool", "int16"),
    ("int32", "float16"),
]
BITWISE = {"bitwise": True}


@pytest.mark.parametrize("dtypes", MIXES, ids="-".join)
def test_comparisons_and_logical_ops(driver, dtypes):
    a, b = pairs(*dtypes)
    for op in COMPARISONS + LOGICAL_OPS:
        check(driver, op, a, b)


@pytest.mark.parametrize("op", VALUE_TESTS)
def test_tests_of_one_value(driver, op):
    for x in (every_exponent(), all_halves(), edge_values("int32")):
        check(driver, op, x)


def test_neighbouring_float16_values_differ(driver):
    x = all_halves()
    for op in COMPARISONS:
        check(driver, op, x, np.roll(x, 1))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint32"])
def test_comparing_with_a_number_outside_the_dtype(lavapipe, dtype):
    x = edge_values(dtype)
    for number in (-1, 1, 255, 300, 2**32, -(2**40), 0.5, np.uint16(256)):
        for op in ("equal", "less", "greater_equal"):
            check(lavapipe, op, x, number)
            check(lavapipe, op, number, x)
    assert vk.less(x, 10**400).numpy().all()
    check(lavapipe, "logical_and", x, 300)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_quantized_comparisons_are_exact(driver, dtype):
    rng = np.random.default_rng(0)
    next_up = float(np.nextafter(np.float32(0.1), 1))
    scales = [(0.1, 0.1), (0.1, next_up), (0.5, 1.5), (1e-45, 3e38), (1, 2**-16), (2**-17, 1)]
    quants = [(vk.Quant(s, 3), vk.Quant(t, 3)) for s, t in scales]
    for a_quant, b_quant in [*quants, (draw_quant(rng, dtype), draw_quant(rng, dtype))]:
        a, b = all_pairs(rng, dtype, a_quant, b_quant)
        for op in COMPARISONS:
            check(driver, op, a, b)


def test_quantized_values_compare_with_real_numbers_and_other_dtypes(driver):
    x = Quantized(np.arange(256).astype("uint8"), vk.Quant(0.1, 100))
    for op in COMPARISONS:
        for number in (0, 0.1, 0.2, 0.3, -7.25, 1e30, 1e300, -np.inf, np.nan, np.float32(0.4)):
            check(driver, op, x, number)
            check(driver, op, number, x)
        check(driver, op, x, Quantized(np.arange(-99, 157, dtype="int16"), vk.Quant(0.1, 1)))


def test_a_quantized_value_is_true_unless_it_is_the_zero_point(driver):
    x = Quantized(np.array([0, 5, 9], "int8"), vk.Quant(0.5, 5))
    assert check(driver, "logical_not", x).tolist() == [False, True, False]
    assert check(driver, "logical_or", x, False).tolist() == [True, False, True]
    assert check(driver, "where", x, 1, 2).tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    "dtypes",
    [("bool", "bool"), ("int8", "uint8"), ("int32", "int32"), ("uint32", "uint32")],
    ids=str,
)
def test_bitwise_ops(driver, dtypes):
    a, b = pairs(*dtypes)
    b[1000:] = np.arange(1003) % 40
    for op in BITWISE_OPS:
        check(driver, op, a, b)
    check(driver, "invert", a)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_where_keeps_every_bit(driver, dtype):
    rng = np.random.default_rng(0)
    x, y = rng.integers(256, size=(2, 4 * 4001), dtype=np.uint8).view(dtype)
    check(driver, "where", rng.random(x.size) < 0.5, x, y, tolerance=BITWISE)


def test_where_broadcasts_and_promotes(driver):
    condition = edge_values("float32").reshape(-1, 1, 1)
    check(driver, "where", condition, edge_values("int8")[:, None], edge_values("float16"))
    assert check(driver, "where", condition, 1, 0).dtype == "int64"
    assert check(driver, "where", condition, 1, 0.5).dtype == "float64"
    assert check(driver, "where", condition, 7, edge_values("uint8")).dtype == "uint8"


def test_where_on_quantized_values(driver):
    rng = np.random.default_rng(0)
    x, y = all_pairs(rng, "int8", vk.Quant(0.1, -3), vk.Quant(0.07, 11))
    condition = rng.random(x.shape) < 0.5
    assert check(driver, "where", condition, x, x).quant == x.quant
    check(driver, "where", condition, x, y, out_quant=vk.Quant(0.2, 5))
    assert set(check(driver, "where", False, x, 1.0).numpy().flat) == {7}
    check(driver, "where", condition, -np.inf, y, out_quant=x.quant)


def test_where_that_requantizes_over_ten_axes(lavapipe):
    rng = np.random.default_rng(0)
    x = Quantized(rng.integers(-99, 99, (2, 1) * 5, "int8"), vk.Quant(0.1, -3))
    y = Quantized(rng.integers(-99, 99, (1, 2) * 5, "int8"), vk.Quant(0.07, 11))
    check(lavapipe, "where", y, x, y, out_quant=vk.Quant(0.2))
    check(lavapipe, "prelu", x, y, out_quant=vk.Quant(0.2))
    check(lavapipe, "less", x, y)


PLAIN = np.ones(2, np.int8)
QUANTIZED = Quantized(PLAIN, vk.Quant(0.5))


@pytest.mark.parametrize(
    ("error", "pattern", "op", "args"),
    [
        (vk.ShapeError, "broadcast", "less", (PLAIN, [1, 2, 3])),
        (vk.ShapeError, "broadcast", "where", ([True] * 3, PLAIN, 0)),
        (vk.DTypeError, "NoneType", "equal", (PLAIN, None)),
        (vk.DTypeError, "parentheses", "bitwise_and", (PLAIN, 0.5)),
        (vk.DTypeError, "not float16", "invert", (PLAIN.astype("float16"),)),
        (vk.DTypeError, "300 does not fit", "where", (True, PLAIN, 300)),
        (vk.QuantError, "vk.quantize", "equal", (QUANTIZED, PLAIN)),
        (vk.QuantError, "vk.quantize", "where", (True, QUANTIZED, PLAIN)),
        (vk.QuantError, "out_quant", "where", (True, QUANTIZED, Quantized(PLAIN, vk.Quant(1)))),
        (vk.QuantError, "per channel", "less", (Quantized(PLAIN, vk.Quant([1, 2], axis=0)), 0)),
        (vk.QuantError, "stored", "left_shift", (QUANTIZED, 1)),
    ],
)
def test_refusals(error, pattern, op, args):
    refused(error, pattern, op, *args)
