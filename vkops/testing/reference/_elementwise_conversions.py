"""References of the changes of dtype and of quantization."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from vkops._dtypes import Array, integer_range
from vkops._quant import Quant, per_tensor
from vkops.testing._values import Quantized, aligned
from vkops.testing.reference._fixed_point import away, centred, rescale, split, to_stored


@np.errstate(all="ignore")
def astype(x: ArrayLike, dtype: DTypeLike, *, overflow: str = "wrap") -> Array:
    x, dtype = np.asarray(x), np.dtype(dtype)
    if dtype.kind in "iu" and (x.dtype.kind == "f" or overflow == "saturate"):
        x = np.clip(np.nan_to_num(x.astype(np.float64)), *integer_range(dtype))
    return np.asarray(x).astype(dtype)


@np.errstate(all="ignore")
def quantize(x: ArrayLike, quant: Quant, dtype: DTypeLike) -> Quantized:
    x = np.asarray(x).astype(np.float32)
    scales, zero_points = aligned(quant, x.ndim)
    stored = away(np.nan_to_num(x / scales)) + zero_points
    return Quantized(astype(stored, dtype), quant)


@np.errstate(all="ignore")
def dequantize(x: Quantized, dtype: DTypeLike = "float32") -> Array:
    scales, zero_points = aligned(x.quant, x.stored.ndim)
    steps = x.stored.astype(np.float32) - zero_points.astype(np.float32)
    return np.asarray(steps * scales).astype(dtype)


def requantize(x: Quantized, quant: Quant, dtype: DTypeLike | None = None) -> Quantized:
    ratio = per_tensor("x", x.quant)[0] / per_tensor("quant", quant)[0]
    return to_stored(rescale(centred(x), *split(ratio)), quant, x.dtype if dtype is None else dtype)
