"""References of reductions and running totals. Floats are folded widely and rounded once."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._dtypes import BOOL, INT64, UINT64, Array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._fixed_point import (
    bit_length,
    centred,
    rescale,
    split_ratio,
    to_stored,
)
from vkops.testing.reference._rules import is_float, is_unsigned, scale_and_zero


def sum(
    x: Value,
    axis: Any = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out_quant: Quant | None = None,
) -> Value:
    if isinstance(x, Quantized):
        assert out_quant is not None
        return _rescaled(_total(centred(x), axis, keepdims), 1, x, out_quant, dtype)
    return folded(np.sum, x, dtype, axis=_axes(axis), keepdims=keepdims)


def prod(
    x: Array, axis: Any = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    return folded(np.prod, x, dtype, axis=_axes(axis), keepdims=keepdims)


def folded(fold: Callable[..., Any], x: Array, dtype: DTypeLike | None, **options: Any) -> Array:
    """A sum or a product in 64 bits, and then in the result's dtype."""
    x = np.asarray(x)
    usual = x.dtype if is_float(x.dtype) else UINT64 if is_unsigned(x.dtype) else INT64
    result = usual if dtype is None else np.dtype(dtype)
    floats = np.longdouble if result.itemsize == 8 else np.float64
    exact = BOOL if result == BOOL else floats if is_float(result) else np.int64
    with np.errstate(all="ignore"):
        return np.asarray(fold(x.astype(exact), dtype=exact, **options)).astype(result)


def var(
    x: Array,
    axis: Any = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
) -> Array:
    x = np.asarray(x)
    usual = x.dtype if is_float(x.dtype) else np.float64
    with warnings.catch_warnings(action="ignore"):
        wide = x.astype(np.longdouble).var(_axes(axis), ddof=correction or ddof, keepdims=keepdims)
        return np.asarray(wide, np.float64).astype(usual if dtype is None else dtype)


def std(x: Array, axis: Any = None, dtype: DTypeLike | None = None, **options: Any) -> Array:
    root = np.sqrt(var(x, axis, np.float64, **options))
    return np.asarray(root).astype(var(x, axis, dtype, **options).dtype)


def mean(
    x: Value,
    axis: Any = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out_quant: Quant | None = None,
) -> Value:
    values = centred(x) if isinstance(x, Quantized) else np.asarray(x)
    with np.errstate(all="ignore"):
        may_wrap = values.itemsize == 8 and not isinstance(x, Quantized)
        total = _total(values.astype(np.float64) if may_wrap else values, axis, keepdims)
        count = values.size // (total.size or 1)
        if isinstance(x, Quantized):
            return _rescaled(total, count or 1, x, out_quant or x.quant, dtype)
        usual = values.dtype if is_float(values.dtype) else np.float64
        return np.asarray(total / count).astype(usual if dtype is None else dtype)


def max(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _extreme(np.max, x, axis, keepdims)


def min(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _extreme(np.min, x, axis, keepdims)


def any(x: Value, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.asarray(np.any(ordered(x), _axes(axis), keepdims=keepdims))


def all(x: Value, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.asarray(np.all(ordered(x), _axes(axis), keepdims=keepdims))


def argmax(x: Value, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.asarray(np.argmax(ordered(x), axis, keepdims=keepdims), np.int64)


def argmin(x: Value, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.asarray(np.argmin(ordered(x), axis, keepdims=keepdims), np.int64)


def excess_bits(total: Array) -> Array:
    """How far an int64 must be shifted right to fit int32."""
    return np.asarray(bit_length(np.where(total < 0, ~total, total) >> 31))


def _axes(axis: Any) -> Any:
    return tuple(axis) if np.ndim(axis) else axis


def ordered(x: Value) -> Array:
    """Numbers with the order and the zeros of x's real values."""
    return centred(x) if isinstance(x, Quantized) else np.asarray(x)


def _total(x: Array, axis: Any, keepdims: bool) -> Array:
    floats = np.longdouble if x.itemsize == 8 else np.float64
    exact = floats if is_float(x.dtype) else np.int64
    return np.asarray(np.sum(x, _axes(axis), exact, keepdims=keepdims))


def _extreme(pick: Callable[..., Any], x: Value, axis: Any, keepdims: bool) -> Value:
    if isinstance(x, Quantized):
        return Quantized(pick(x.stored, _axes(axis), keepdims=keepdims), x.quant)
    return np.asarray(pick(x, _axes(axis), keepdims=keepdims))


def _rescaled(
    total: Array, count: int, x: Quantized, quant: Quant, dtype: DTypeLike | None
) -> Quantized:
    """LiteRT's MEAN, which for a count of 1 is its SUM. A total past int32 drops its low bits."""
    fraction, power = math.frexp(scale_and_zero(x.quant)[0] / scale_and_zero(quant)[0])
    mantissa, carry = map(int, split_ratio(fraction))
    headroom = int(np.clip(31 + power + carry, 0, count.bit_length() - 1))
    dropped = excess_bits(total)
    exponent = power + carry - headroom + dropped
    multiplier = np.where(exponent < -31, 0, (mantissa << headroom) // count)
    steps = rescale(np.asarray(total >> dropped), multiplier, np.maximum(exponent, -31))
    return to_stored(steps, quant, x.dtype if dtype is None else dtype)


def cumulative_sum(
    x: Array, *, axis: Any = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Array:
    return cumsum(_after(0, x, axis) if include_initial else x, axis, dtype)


def cumulative_prod(
    x: Array, *, axis: Any = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Array:
    return cumprod(_after(1, x, axis) if include_initial else x, axis, dtype)


def cumsum(x: Array, axis: Any = None, dtype: DTypeLike | None = None) -> Array:
    return folded(np.cumsum, x, dtype, axis=axis)


def cumprod(x: Array, axis: Any = None, dtype: DTypeLike | None = None) -> Array:
    return folded(np.cumprod, x, dtype, axis=axis)


def diff(x: Array, n: int = 1, axis: int = -1, **ends: Any) -> Array:
    with np.errstate(all="ignore"):
        return np.diff(x, n, axis, **ends)


def nonzero(x: Value, *, size: int | None = None, fill_value: Any = None) -> tuple[Array, ...]:
    return tuple(argwhere(x, size=size, fill_value=fill_value).T)


def flatnonzero(x: Value, *, size: int | None = None, fill_value: Any = None) -> Array:
    return nonzero(ordered(x).ravel(), size=size, fill_value=fill_value)[0]


def argwhere(x: Value, *, size: int | None = None, fill_value: Any = None) -> Array:
    found = np.argwhere(ordered(x))[:size]
    result = np.zeros((len(found) if size is None else size, found.shape[1]), np.int64)
    result[: len(found)], result[len(found) :] = found, 0 if fill_value is None else fill_value
    return result


def count_nonzero(x: Value, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.asarray(np.count_nonzero(ordered(x), axis, keepdims=keepdims), np.int64)


def _after(initial: int, x: Array, axis: Any) -> Array:
    return np.insert(np.atleast_1d(x), 0, initial, axis)
