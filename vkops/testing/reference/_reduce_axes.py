"""References for NumPy's reductions. Floats are summed in float64 and rounded once."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._dtypes import Array
from vkops._quant import Quant, per_tensor
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._fixed_point import bit_length, centred, rescale, split, to_stored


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
    x = np.asarray(x)
    usual = {"f": x.dtype, "u": np.dtype("uint32")}.get(x.dtype.kind, np.dtype("int32"))
    result = usual if dtype is None else np.dtype(dtype)
    if result.kind == "b":
        return any(x, axis, keepdims=keepdims)
    with np.errstate(all="ignore"):
        return _total(x, axis, keepdims).astype(result)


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
        total = _total(values, axis, keepdims)
        count = values.size // (total.size or 1)
        if isinstance(x, Quantized):
            return _rescaled(total, count or 1, x, out_quant or x.quant, dtype)
        usual = values.dtype if values.dtype.kind == "f" else np.float32
        return np.asarray(total / count).astype(usual if dtype is None else dtype)


def max(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _extreme(np.max, x, axis, keepdims)


def min(x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _extreme(np.min, x, axis, keepdims)


def any(x: Value, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.asarray(np.any(_ordered(x), _axes(axis), keepdims=keepdims))


def all(x: Value, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.asarray(np.all(_ordered(x), _axes(axis), keepdims=keepdims))


def argmax(x: Value, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.asarray(np.argmax(_ordered(x), axis, keepdims=keepdims), np.int32)


def argmin(x: Value, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.asarray(np.argmin(_ordered(x), axis, keepdims=keepdims), np.int32)


def excess_bits(total: Array) -> Array:
    """How far an int64 must be shifted right to fit int32."""
    return np.asarray(bit_length(np.where(total < 0, ~total, total) >> 31))


def _axes(axis: Any) -> Any:
    return tuple(axis) if np.ndim(axis) else axis


def _ordered(x: Value) -> Array:
    """Numbers with the order and the zeros of x's real values."""
    return centred(x) if isinstance(x, Quantized) else np.asarray(x)


def _total(x: Array, axis: Any, keepdims: bool) -> Array:
    exact = np.float64 if x.dtype.kind == "f" else np.int64
    return np.asarray(np.sum(x, _axes(axis), exact, keepdims=keepdims))


def _extreme(pick: Callable[..., Any], x: Value, axis: Any, keepdims: bool) -> Value:
    if isinstance(x, Quantized):
        return Quantized(pick(x.stored, _axes(axis), keepdims=keepdims), x.quant)
    return np.asarray(pick(x, _axes(axis), keepdims=keepdims))


def _rescaled(
    total: Array, count: int, x: Quantized, quant: Quant, dtype: DTypeLike | None
) -> Quantized:
    """LiteRT's MEAN, which for a count of 1 is its SUM. A total past int32 drops its low bits."""
    fraction, power = math.frexp(per_tensor("x", x.quant)[0] / per_tensor("out_quant", quant)[0])
    mantissa, carry = map(int, split(fraction))
    headroom = int(np.clip(31 + power + carry, 0, count.bit_length() - 1))
    dropped = excess_bits(total)
    exponent = power + carry - headroom + dropped
    multiplier = np.where(exponent < -31, 0, (mantissa << headroom) // count)
    steps = rescale(np.asarray(total >> dropped), multiplier, np.maximum(exponent, -31))
    return to_stored(steps, quant, x.dtype if dtype is None else dtype)
