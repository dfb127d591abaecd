"""Plain binary ops against their references."""

import numpy as np
import pytest
from harness import USUAL_DTYPES, check, defined, run
from samples import FLUSHED, all_halves, every_exponent, pairs

import vkops as vk
from vkops.testing import assert_matches
from vkops.testing._cases.elementwise import BINARY_OPS, binary_tolerance

INTEGER_OPS = [op for op in BINARY_OPS if op != "divide"]


@pytest.mark.parametrize("op", BINARY_OPS)
def test_every_dtype(device, op):
    for dtype in USUAL_DTYPES:
        if dtype != "bool" or op not in ("subtract", "squared_difference"):
            tolerance = binary_tolerance(op, dtype) | {"atol": FLUSHED}
            check(device, op, *defined(op, *pairs(dtype)), tolerance=tolerance)


@pytest.mark.parametrize("op", INTEGER_OPS)
def test_saturation_is_of_the_exact_result(driver, op):
    for operands, output in (
        ("int8", None),
        ("int32", None),
        ("uint32", None),
        ("uint32", "int32"),
        ("int32", "uint32"),
    ):
        check(driver, op, *defined(op, *pairs(operands)), overflow="saturate", dtype=output)


@pytest.mark.parametrize(
    ("op", "a", "b", "output"),
    [
        ("add", "uint8", "uint8", "int16"),
        ("multiply", "int16", "int16", "int32"),
        ("subtract", "uint8", "uint8", "float32"),
        ("add", "bool", "bool", "uint8"),
        ("add", "int32", "int32", "int8"),
        ("multiply", "float16", "float16", "float32"),
        ("add", "float32", "float32", "float16"),
        ("add", "uint8", "int8", None),
        ("maximum", "uint16", "int8", None),
        ("minimum", "uint32", "uint8", None),
        ("multiply", "int8", "float16", None),
        ("subtract", "float16", "int16", None),
        ("add", "bool", "float32", None),
    ],
)
def test_mixed_dtypes_and_widening(driver, op, a, b, output):
    check(driver, op, *pairs(a, b), dtype=output)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int16", "uint32"])
def test_activations(driver, dtype):
    for activation in ("none", "relu", "relu1", "relu6", (-2.5, 3.7), [2, 1e300]):
        check(driver, "add", *pairs(dtype), activation=activation)


@pytest.mark.parametrize("op", BINARY_OPS)
def test_floats_of_every_exponent(driver, op):
    a = every_exponent()
    nearby = np.random.default_rng(1).uniform(-1, 1, a.size).astype(np.float32) * np.abs(a)
    nearby[np.abs(nearby) < FLUSHED] = 1
    for b in (np.random.default_rng(2).permutation(a), nearby):
        check(driver, op, a, b, tolerance=binary_tolerance(op, a.dtype) | {"atol": FLUSHED})


@pytest.mark.parametrize("op", ["add", "multiply", "maximum", "floor_divide"])
def test_all_halves_round_once_and_keep_subnormals(driver, op):
    check(driver, op, all_halves(), np.random.default_rng(0).permutation(all_halves()))


def test_power_keeps_its_accuracy_up_to_overflow(driver):
    rng = np.random.default_rng(0)
    base = np.concatenate([rng.uniform(0.5, 2, 50_000), 1 + rng.normal(0, 1e-4, 10_000)])
    exponent = rng.uniform(-125, 127, base.size) / np.log2(base)
    operands = base.astype(np.float32), exponent.astype(np.float32)
    check(driver, "power", *operands, tolerance={"ulp": 8, "atol": FLUSHED})


@pytest.mark.parametrize(("real", "whole"), [(np.float32, np.int32), (np.float64, np.int64)])
def test_values_that_builtins_get_wrong(driver, real, whole):
    nan, inf, lowest = np.nan, np.inf, np.iinfo(whole).min
    assert vk.power(real([-2, 0, 3, 2]), real([3, 0, 2, 10])).tolist() == [-8, 1, 9, 1024]
    assert np.isnan(vk.maximum(real([nan, 1]), real([1, nan])).numpy()).all()
    assert np.isnan(vk.minimum(real([nan, 1]), real([1, nan])).numpy()).all()
    x = vk.asarray([inf], real)
    assert np.isnan([(x * 0.0).item(), (x - x).item()]).all()
    assert ((vk.asarray(1.0, real) + 1e20) - 1e20).item() == 0
    floors = vk.floor_divide(whole([7, -7, 5, lowest]), whole([-2, 2, 0, -1]))
    assert floors.tolist() == [-4, -4, 0, lowest]
    assert vk.floor_divide(real(1), 0.1).item() == 9


@pytest.mark.parametrize("op", ["add", "subtract", "multiply", "divide", "floor_divide", "power"])
def test_signs_of_zero_follow_numpy(driver, op):
    a, b = pairs("float32")
    with np.errstate(all="ignore"):
        expected = getattr(np, op)(a, b)
    zero = (expected == 0) & (np.arange(a.size) < 24 * 24)
    assert_matches(run(driver, op, a, b).numpy()[zero], expected[zero], bitwise=True)


@pytest.mark.parametrize(
    ("dtype", "scalar", "result"),
    [
        ("uint8", 3, "uint8"),
        ("uint8", 0.5, "float64"),
        ("float16", 0.1, "float16"),
        ("bool", 2, "int64"),
        ("bool", True, "bool"),
        ("uint32", 2**32 - 1, "uint32"),
        ("float16", np.float32(0.1), "float32"),
        ("float32", np.float64(0.5), "float64"),
    ],
)
def test_python_scalars_take_the_tensors_dtype(lavapipe, dtype, scalar, result):
    x = pairs(dtype)[0]
    assert check(lavapipe, "add", x, scalar).dtype == result
    assert check(lavapipe, "add", scalar, x).dtype == result


def test_scalars_beyond_the_dtype(lavapipe):
    x = vk.asarray([0, 200], "uint8")
    assert (x / 400).tolist() == [0, 0.5]
    assert vk.add(x, 300, dtype="int16").tolist() == [300, 500]
    assert_matches(vk.add(x, -5, overflow="saturate"), np.uint8([0, 195]))
    assert_matches(vk.subtract(300, x, overflow="saturate"), np.uint8([255, 100]))


def test_scalars_are_told_apart_by_type_and_bits(lavapipe):
    x = vk.asarray([1], "int8")
    assert [(x * scalar).dtype for scalar in (1, 1.0, True)] == ["int8", "float64", "int8"]
    assert [np.signbit((x * zero).item()) for zero in (0.0, -0.0)] == [False, True]


def test_operators(lavapipe):
    a = np.float32([1, 2, 4])
    x = vk.asarray(a)
    assert_matches(
        [x + 1, 1 - x, x * x, 8 / x, x // 2, 2**x], [a + 1, 1 - a, a * a, 8 / a, a // 2, 2**a]
    )
