"""Products, and variances that do not cancel."""

import numpy as np
import pytest
from compiled import dispatches
from harness import check, refused

import vkops as vk
from vkops.testing._case import random_array

CLOSE = {"ulp": 4}
AXES = [None, 0, 2, (0, 2), ()]


def test_integer_products_wrap(lavapipe):
    x = random_array(np.random.default_rng(0), (70, 3, 301), "int32") | 1
    for axis in AXES:
        check(lavapipe, "prod", x, axis)
    check(lavapipe, "prod", x.astype(np.uint8), 2, keepdims=True)
    check(lavapipe, "prod", x % 5, 1, "bool")


def test_float_products(planned):
    x = np.random.default_rng(0).lognormal(0, 0.1, (70, 3, 301)).astype(np.float32)
    for axis in AXES[1:3]:
        check(planned, "prod", x, axis, tolerance={"rtol": 3e-6})


@pytest.mark.parametrize(
    ("factors", "product"),
    [
        (range(1000), 0),
        ([2.0**100] * 500 + [-(2.0**-100)] * 500 + [3], 3),
        ([1e30, -1e30], -np.inf),
        ([1e-30, 1e-30], 0),
        ([np.inf, 0], np.nan),
        ([np.nan, 1], np.nan),
        ([], 1),
    ],
)
def test_only_the_whole_product_overflows(driver, factors, product):
    np.testing.assert_equal(vk.prod(np.float32(factors)).item(), product)


def test_a_large_mean_costs_no_accuracy(device):
    x = (np.random.default_rng(0).standard_normal((70, 3, 301)) + 3e6).astype(np.float32)
    for axis in AXES:
        check(device, "var", x, axis, tolerance=CLOSE)


def test_large_integers_and_halves(lavapipe):
    check(lavapipe, "var", np.int32([2**31 - 1, 2**31 - 2, 2**31 - 6]), tolerance=CLOSE)
    check(lavapipe, "std", np.int32([2**31 - 1, -(2**31)]), tolerance=CLOSE)
    check(lavapipe, "std", np.float16([60_000, -60_000]), tolerance=CLOSE)


def test_a_constant_has_no_variance(lavapipe):
    assert not vk.std(np.full((7, 1001), 0.1, np.float32), 1).numpy().any()


@pytest.mark.parametrize("x", [[], [1], [1, 2], [1, np.inf], [np.nan, 1], [3e38, -3e38]])
def test_too_few_or_odd_values(lavapipe, x):
    check(lavapipe, "var", np.float32(x), ddof=2 if x == [1, 2] else 1)


def test_the_correction(lavapipe):
    x = vk.asarray([[1.0, 2.0, 6.0]])
    assert x.var(1, ddof=1, keepdims=True).tolist() == [[7]]
    assert vk.var(x, correction=vk.asarray(2)).item() == np.var(x, ddof=2).item() == 14
    assert dispatches(lambda x, lost: vk.std(x, correction=lost), x, vk.asarray(1)) <= 3
    refused(vk.ArgumentError, "give one", "var", x, ddof=1, correction=1)
    refused(vk.DTypeError, "not int32", "std", x, dtype="int32")
    refused(vk.QuantError, "dequantize", "prod", vk.quantize(x, vk.Quant(0.1), "int8"))
