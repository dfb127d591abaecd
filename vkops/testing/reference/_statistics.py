"""References for histograms, order statistics, and the reductions that pass over NaN."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._dtypes import Array
from vkops.testing._values import Quantized, Value
from vkops.testing.reference import _reductions
from vkops.testing.reference._reductions import folded, mean
from vkops.testing.reference._rules import common_dtype, is_float


def bincount(
    x: Array, weights: Any = None, minlength: int = 0, *, length: int | None = None
) -> Array:
    bins = max(int(x.max(initial=0)) + bool(x.size) if length is None else length, minlength)
    inside = (x >= 0) & (x.astype(np.float64) < bins)
    sums = np.bincount(x[inside].astype(int), None if weights is None else weights[inside], bins)
    return sums.astype(np.int64 if weights is None else np.float64)


def histogram(
    x: Value, bins: Any = 10, range: Any = None, density: bool = False, weights: Any = None
) -> tuple[Array, Array]:
    values = x.real().astype(np.float32) if isinstance(x, Quantized) else x
    if np.ndim(bins):
        edges = np.asarray(bins)
    else:
        usual = values.dtype if is_float(values.dtype) else np.float64
        spanned = values.astype(np.float32 if np.dtype(usual).itemsize < 8 else float)
        edges = np.histogram_bin_edges(spanned, bins, range).astype(usual)
    if is_float(values.dtype) or is_float(edges.dtype):
        values, exact = values.astype(np.float64), edges.astype(np.float64)
    else:
        values, exact = values.astype(object), edges.astype(object)
    wide = None if weights is None else weights.astype(np.float64)
    counts = np.histogram(values, exact, density=density, weights=wide)[0]
    summed = np.int64 if weights is None else weights.dtype
    return counts.astype(np.float64 if density else summed), edges


def median(x: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _like_mean(np.median, x, axis=axis, keepdims=keepdims)


def quantile(x: Array, q: Any, axis: Any = None, **options: Any) -> Array:
    if options.get("method") in ("lower", "higher", "nearest"):
        exact = x.astype(np.float64) if is_float(x.dtype) else x
        return np.asarray(np.quantile(exact, q, axis, **options)).astype(x.dtype)
    is_weak = type(q) in (int, float) or not is_float(x.dtype)
    dtype = None if is_weak else common_dtype(x.dtype, np.asarray(q) * 1.0)
    return _like_mean(np.quantile, x, dtype, q=q, axis=axis, **options)


def percentile(x: Array, q: Any, axis: Any = None, **options: Any) -> Array:
    return quantile(x, q / 100 if type(q) in (int, float) else np.divide(q, 100), axis, **options)


def nansum(x: Array, axis: Any = None, dtype: DTypeLike | None = None, **options: Any) -> Array:
    return folded(np.nansum, x, dtype, axis=axis, **options)


def nanmean(x: Value, axis: Any = None, dtype: DTypeLike | None = None, **options: Any) -> Value:
    if isinstance(x, Quantized):
        return mean(x, axis, dtype, **options)
    return _like_mean(np.nanmean, x, dtype, axis=axis, **options)


def nanmax(x: Value, axis: Any = None, **options: Any) -> Value:
    if isinstance(x, Quantized) or not is_float(x.dtype):
        return _reductions.max(x, axis, **options)
    return _like_mean(np.nanmax, x, axis=axis, **options)


def nanmin(x: Value, axis: Any = None, **options: Any) -> Value:
    if isinstance(x, Quantized) or not is_float(x.dtype):
        return _reductions.min(x, axis, **options)
    return _like_mean(np.nanmin, x, axis=axis, **options)


def _like_mean(
    function: Callable[..., Any], x: Array, dtype: DTypeLike | None = None, **options: Any
) -> Array:
    """In float64, and then in the dtype of a mean."""
    usual = x.dtype if is_float(x.dtype) else np.float64
    with warnings.catch_warnings(action="ignore"):
        wide = np.asarray(function(x.astype(np.float64), **options))
    return wide.astype(usual if dtype is None else dtype)
