"""Quantization parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import Shape, real
from vkops._dtypes import INT32, QUANTIZED_DTYPES, Array, DType, as_dtype, integer_range
from vkops._errors import DTypeError, QuantError

_SMALLEST_SCALE = float(np.finfo(np.float32).smallest_subnormal)


@dataclass(frozen=True, slots=True, init=False, repr=False)
class Quant:
    """How stored integers stand for real values: `real = scale * (stored - zero_point)`.

    Scales are rounded to float32. A sequence of scales with `axis` is per channel; the zero
    point may then be a sequence too.
    """

    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...]
    axis: int | None

    def __init__(
        self,
        scale: float | Sequence[float] | Array,
        zero_point: int | Sequence[int] | Array = 0,
        axis: int | None = None,
    ) -> None:
        with np.errstate(over="ignore"):
            scales = _vector("scale", scale, "iuf").astype(np.float32).tolist()
        zero_points = _vector("zero_point", zero_point, "iu").tolist()
        for value in scales:
            if not 0 < value < math.inf:
                raise QuantError(f"a scale must be positive and finite in float32, not {value}")
        if axis is None and len(scales) > 1:
            raise QuantError(f"{len(scales)} scales need the axis that they run along")
        if axis is not None and np.ndim(scale) == 0:
            raise QuantError("axis needs a sequence of scales, one per channel")
        if axis is not None and (isinstance(axis, bool) or not isinstance(axis, int | np.integer)):
            raise QuantError(f"axis must be an integer, not {axis!r}")
        if len(zero_points) not in (1, len(scales)):
            raise QuantError(f"{len(zero_points)} zero points do not fit {len(scales)} scales")
        shared = len(set(zero_points)) == 1
        object.__setattr__(self, "scale", scales[0] if axis is None else tuple(scales))
        object.__setattr__(self, "zero_point", zero_points[0] if shared else tuple(zero_points))
        object.__setattr__(self, "axis", None if axis is None else int(axis))

    @classmethod
    def from_range(cls, low: float, high: float, dtype: DTypeLike) -> "Quant":
        """Spread [low, high], widened to include 0, over all the values of `dtype`."""
        low, high = real("low", low), real("high", high)
        if not -math.inf < low <= high < math.inf:
            raise QuantError(f"from_range needs finite low <= high, not ({low}, {high})")
        lowest, highest = integer_range(quantized_dtype(dtype))
        low, high = min(low, 0.0), max(high, 0.0)
        if low == high:
            return cls(1.0)
        scale = max((high - low) / (highest - lowest), _SMALLEST_SCALE)
        return cls(scale, min(math.floor(lowest - low / scale + 0.5), highest))

    def __repr__(self) -> str:
        if isinstance(self.scale, float):
            return f"Quant({np.float32(self.scale)!s}, zero_point={self.zero_point})"
        scales, zero_points = (
            np.array2string(values, separator=", ", threshold=6, max_line_width=200)
            for values in (np.array(self.scale, np.float32), np.array(self.zero_point))
        )
        return f"Quant({scales}, zero_point={zero_points}, axis={self.axis})"


def _vector(name: str, value: object, kinds: str) -> Array:
    try:
        array = np.atleast_1d(np.asarray(value))
    except ValueError:
        array = np.array([])
    if array.dtype.kind not in kinds or array.ndim != 1 or array.size == 0:
        wanted = "a number" if "f" in kinds else "an integer"
        raise QuantError(f"{name} must be {wanted} or a sequence of them, not {value!r}")
    return array


def quantized_dtype(dtype: DTypeLike | None) -> DType:
    """`dtype`, which must be one that quantized arithmetic works on."""
    found = as_dtype(dtype)
    if found not in QUANTIZED_DTYPES:
        raise DTypeError(f"quantized values are uint8, int8 or int16, not {found}")
    return found


def as_quant(name: str, quant: object) -> Quant:
    """`quant`, which must be a Quant."""
    if not isinstance(quant, Quant):
        raise QuantError(f"{name} must be a vk.Quant(scale, zero_point), not {quant!r}")
    return quant


def per_tensor(name: str, quant: object) -> tuple[float, int]:
    """The one scale and zero point of `quant`."""
    found = as_quant(name, quant)
    if isinstance(found.scale, tuple) or isinstance(found.zero_point, tuple):
        raise QuantError(f"{name} must have one scale, not one per channel; dequantize first")
    return found.scale, found.zero_point


def channels(quant: Quant) -> tuple[Array, Array]:
    """The float32 scales and int32 zero points, as vectors of the same length."""
    scales = np.atleast_1d(np.array(quant.scale, np.float32))
    return scales, np.broadcast_to(np.array(quant.zero_point, np.int32), scales.shape)


def fitted(quant: Quant, shape: Shape, dtype: DType) -> Quant:
    """`quant` checked against a tensor's shape and dtype, with its axis counted from the front."""
    if dtype not in (*QUANTIZED_DTYPES, INT32):
        raise DTypeError(f"only uint8, int8, int16 and int32 can be quantized, not {dtype}")
    lowest, highest = integer_range(dtype)
    for zero_point in np.atleast_1d(quant.zero_point).tolist():
        if not lowest <= zero_point <= highest:
            raise QuantError(f"zero point {zero_point} is outside {dtype}'s [{lowest}, {highest}]")
    if quant.axis is None:
        return quant
    if not -len(shape) <= quant.axis < len(shape):
        raise QuantError(f"quantization axis {quant.axis} is out of range for shape {shape}")
    count = np.size(quant.scale)
    if count != shape[quant.axis]:
        raise QuantError(f"{count} scales do not fit axis {quant.axis} of shape {shape}")
    return quant if quant.axis >= 0 else replace(quant, axis=quant.axis + len(shape))
