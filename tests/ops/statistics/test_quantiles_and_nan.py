"""Order statistics, and the reductions that pass over NaN."""

import numpy as np
import pytest
from harness import check, refused

import vkops as vk
from vkops.testing import assert_matches

CLOSE = {"ulp": 4, "atol": 1e-6}
X = np.random.default_rng(0).standard_normal((4, 7, 6), np.float32)


def test_any_axes(lavapipe):
    for axis in (None, 0, 1, (2, 0), ()):
        check(lavapipe, "median", X, axis, tolerance=CLOSE)
        check(lavapipe, "quantile", X, [[0, 0.37, 1]], axis, keepdims=True, tolerance=CLOSE)


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "midpoint", "nearest"])
def test_methods(lavapipe, method):
    shares = [0, 10, 25, 50, 75, 99, 100]
    check(lavapipe, "percentile", X, shares, 1, method=method, tolerance=CLOSE)
    check(
        lavapipe, "percentile", np.int8(X * 40), shares, 1, method=method, tolerance={"atol": 1e-5}
    )


def test_nan_spreads_and_infinity_does_not(lavapipe):
    x = [[1, np.nan, 2], [1, np.inf, 2], [np.inf] * 3]
    for middle in (vk.median(x, 1), vk.quantile(x, 0.5, 1)):
        assert_matches(middle, np.array([np.nan, 2, np.inf]))
    assert (
        vk.quantile([-np.inf, 0, np.inf], [0.1, 0.4, 0.6, 0.9]).tolist()
        == [-np.inf] * 2 + [np.inf] * 2
    )


def test_no_elements(lavapipe):
    assert_matches(vk.median(X[:0], 0), np.full((7, 6), np.nan, np.float32))
    assert vk.quantile(X[:0], [0.5], 1).shape == (1, 0, 6)
    refused(vk.ShapeError, "no elements", "quantile", X[:0], 0.5)


def test_shares_in_a_tensor_are_inputs(lavapipe):
    compiled = vk.compile(vk.percentile)
    for q in (30.0, 99.5, 100.0):
        assert_matches(compiled(X, vk.asarray(q)), np.percentile(X, np.array(q)), atol=1e-5)


@pytest.mark.parametrize("op", ["nansum", "nanmean", "nanmin", "nanmax"])
def test_nan_is_passed_over(lavapipe, op):
    x = np.where(X > 0.5, np.nan, X)
    x[0, 0], x[1, 0], x[2, 0, 1:] = np.nan, -np.inf, np.inf
    check(lavapipe, op, x, 2, keepdims=True, tolerance=CLOSE)


def test_a_mean_of_halves_does_not_overflow(lavapipe):
    assert vk.nanmean(np.float16([60_000, np.nan, 60_000])).item() == 60_000


def test_refusals(lavapipe):
    refused(vk.ArgumentError, "from 0 to 1,", "quantile", X, 50)
    refused(vk.ArgumentError, "from 0 to 100", "percentile", X, [np.nan])
    refused(vk.ArgumentError, "method must be one of", "quantile", X, 0.5, method="hazen")
    refused(vk.QuantError, "dequantize", "median", vk.quantize(X, vk.Quant(0.1), "int8"))
