"""References of the changes of dtype and of quantization."""

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from vkops._dtypes import Array
from vkops._quant import Quant
from vkops.testing._values import Quantized, aligned
from vkops.testing.reference._fixed_point import away, centred, rescale, split, to_stored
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
    steps = x.stored.astype(np.float32) - zero_points.astype(np.float32)
    return np.asarray(steps * scales).astype(dtype)


def requantize(x: Quantized, quant: Quant, dtype: DTypeLike | None = None) -> Quantized:
    ratio = scale_and_zero(x.quant)[0] / scale_and_zero(quant)[0]
    return to_stored(rescale(centred(x), *split(ratio)), quant, x.dtype if dtype is None else dtype)
