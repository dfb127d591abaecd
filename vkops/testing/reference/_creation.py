"""References of the ops that make tensors, and that change their dtype or quantization.

Those that take `device` ignore it.
"""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from vkops._arguments import ShapeLike
from vkops._dtypes import Array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value, aligned
from vkops.testing.reference._fixed_point import away, centred, rescale, split_ratio, to_stored
from vkops.testing.reference._rules import (
    is_float,
    is_integer,
    scale_and_zero,
    value_range,
)


@np.errstate(all="ignore")
def astype(x: ArrayLike, dtype: DTypeLike, *, overflow: str = "wrap") -> Array:
    x, dtype = np.asarray(x), np.dtype(dtype)
    if is_integer(dtype) and (is_float(x.dtype) or overflow == "saturate"):
        x = np.nan_to_num(x.astype(np.float64)) if is_float(x.dtype) else x
        exact = x.astype(object if dtype.itemsize == 8 else np.float64)
        x = np.asarray(np.clip(exact, *value_range(dtype)), exact.dtype)
    return np.asarray(x).astype(dtype)


@np.errstate(all="ignore")
def quantize(
    x: ArrayLike, quant: Quant, dtype: DTypeLike, *, rounding: str = "litert"
) -> Quantized:
    x = np.asarray(x).astype(np.float32)
    scales, zero_points = aligned(quant, x.shape)
    stored = (np.rint if rounding == "onnx" else away)(np.nan_to_num(x / scales)) + zero_points
    limits = ml_dtypes.iinfo(dtype)
    return Quantized(np.asarray(np.clip(stored, limits.min, limits.max), dtype), quant)


@np.errstate(all="ignore")
def dequantize(x: Quantized, dtype: DTypeLike = "float32") -> Array:
    scales, zero_points = aligned(x.quant, x.stored.shape)
    held = np.float64 if np.dtype(dtype) == np.float64 else np.float32
    steps = x.stored.astype(held) - zero_points.astype(held)
    return np.asarray(steps * scales).astype(dtype)


def requantize(x: Quantized, quant: Quant, dtype: DTypeLike | None = None) -> Quantized:
    ratio = scale_and_zero(x.quant)[0] / scale_and_zero(quant)[0]
    return to_stored(
        rescale(centred(x), *split_ratio(ratio)), quant, x.dtype if dtype is None else dtype
    )


def _stored(values: Any, dtype: DTypeLike | None, quant: Quant | None) -> Value:
    if dtype is None:
        return np.asarray(values)
    return astype(values, dtype) if quant is None else quantize(values, quant, dtype)


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    device: object = None,
) -> Value:
    return _stored(np.full(shape, fill_value), dtype, quant)


def zeros(shape: ShapeLike, dtype: DTypeLike | None = None, **options: Any) -> Value:
    return full(shape, 0.0, dtype, **options)


def ones(shape: ShapeLike, dtype: DTypeLike | None = None, **options: Any) -> Value:
    return full(shape, 1.0, dtype, **options)


def full_like(
    x: Any,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    quant: Quant | None = None,
    device: object = None,
) -> Value:
    x = x if isinstance(x, Quantized) else np.asarray(x)
    dtype = x.dtype if dtype is None else dtype
    if quant is None and isinstance(x, Quantized) and x.dtype == dtype:
        quant = x.quant
    return full(x.shape if shape is None else shape, fill_value, dtype, quant=quant)


def zeros_like(x: Any, dtype: DTypeLike | None = None, **options: Any) -> Value:
    return full_like(x, 0, dtype, **options)


def ones_like(x: Any, dtype: DTypeLike | None = None, **options: Any) -> Value:
    return full_like(x, 1, dtype, **options)


def arange(
    start: float = 0,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    device: object = None,
) -> Value:
    start, stop = (0, start) if stop is None else (start, stop)
    integers = quant is None and dtype is not None and not is_float(np.dtype(dtype))
    return _stored(np.arange(start, stop, step, dtype=np.int64 if integers else None), dtype, quant)


def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: object = None,
) -> Value:
    values = np.linspace(start, stop, num, endpoint)
    wanted = np.dtype(dtype)
    return astype(values if is_float(wanted) else np.floor(values), wanted)


empty, empty_like = zeros, zeros_like
