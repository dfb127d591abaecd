"""The arithmetic that the references of all products share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import activation_bounds
from vkops._dtypes import Array, integer_range, promote
from vkops._quant import Quant, channels, per_tensor
from vkops.testing._values import Quantized, Value, aligned
from vkops.testing.reference._fixed_point import away, rescale, split, to_stored


def terms(x: Value, w: Value) -> tuple[Array, Array]:
    """The numbers that are multiplied: float64, or int64 less any zero point."""
    x_terms, w_terms = _centred(x), _centred(w)
    dtype = np.float64 if "f" in (x_terms.dtype.kind, w_terms.dtype.kind) else np.int64
    return x_terms.astype(dtype), w_terms.astype(dtype)


def _centred(value: Value) -> Array:
    if not isinstance(value, Quantized):
        return np.asarray(value)
    return np.asarray(value.stored - aligned(value.quant, value.stored.ndim)[1])


def multiplied(a: Array, b: Array) -> Array:
    """a @ b. NumPy's integer product is slow, so it goes through float64 where that is exact."""
    if a.dtype.kind == "f":
        with np.errstate(all="ignore"):
            return np.asarray(a @ b)
    if int(np.abs(a).max(initial=0)) * int(np.abs(b).max(initial=0)) * a.shape[-1] >= 2**53:
        return np.asarray(a @ b)
    return np.asarray(a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64)


def finished(
    sums: Array,
    x: Value,
    w: Value,
    bias: Value | None,
    *,
    axes: Sequence[int] | None = None,
    in_float64: bool = False,
    activation: Any = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: str = "litert",
) -> Value:
    """The result for `sums`, whose last axis is the channels', with its axes put in order."""
    low, high = activation_bounds(activation)
    axes = range(sums.ndim) if axes is None else axes
    if bias is not None:
        with np.errstate(all="ignore"):
            sums = np.asarray(sums + _centred(bias))
    if sums.dtype.kind == "f":
        dtype = promote(*(_centred(each).dtype for each in (x, w))) if dtype is None else dtype
        with np.errstate(all="ignore"):
            clamped = np.clip(sums.astype(np.float32), np.float32(low), np.float32(high))
            return np.asarray(clamped).astype(dtype).transpose(axes)
    sums = sums.astype(np.int32).astype(np.int64)
    if not (isinstance(x, Quantized) and isinstance(w, Quantized)):
        clamped = np.clip(np.clip(sums, np.ceil(low), np.floor(high)), -(2**31), 2**31 - 1)
        return np.asarray(clamped).astype(np.int32).astype(dtype or np.int32).transpose(axes)
    assert out_quant is not None
    dtype = x.dtype if dtype is None else dtype
    x_scale, w_scale, scale = (
        channels(quant)[0].squeeze() for quant in (x.quant, w.quant, out_quant)
    )
    if rounding == "xnnpack":
        stored = _as_xnnpack(sums, x_scale, w_scale, out_quant, dtype, (low, high))
    else:
        ratio = x_scale.astype(np.float64) * w_scale / scale
        steps = away(sums * ratio) if in_float64 else rescale(sums, *split(ratio))
        stored = to_stored(steps, out_quant, dtype, activation).stored
    return Quantized(stored.transpose(axes), out_quant)


def _as_xnnpack(
    sums: Array,
    x_scale: Array,
    w_scale: Array,
    quant: Quant,
    dtype: DTypeLike,
    bounds: Sequence[float],
) -> Array:
    scale, zero_point = np.array(per_tensor("out_quant", quant), np.float32)
    lowest, highest = integer_range(np.dtype(dtype))
    with np.errstate(all="ignore"):
        steps = np.where(sums, np.rint(sums.astype(np.float32) * (x_scale * w_scale / scale)), 0)
        low, high = np.rint(np.array(bounds, np.float32) / scale + zero_point)
    return np.asarray(np.clip(np.clip(steps + zero_point, low, high), lowest, highest)).astype(
        dtype
    )
