"""Quantization parameters."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from vkops._arguments import Shape, is_array, real
from vkops._dtypes import (
    FOUR_BIT_DTYPES,
    INT32,
    QUANTIZED_DTYPES,
    Array,
    DType,
    as_dtype,
    integer_range,
    is_float,
    is_integer,
)
from vkops._errors import DTypeError, QuantError

_SMALLEST_SCALE = float(np.finfo(np.float32).smallest_subnormal)


@dataclass(frozen=True, slots=True, init=False, repr=False, eq=False)
class Quant:
    """How stored integers stand for real values: `real = scale * (stored - zero_point)`.

    Args:
        scale: one number, or with `axis` a sequence with one for each channel. Scales are rounded
            to float32.
        zero_point: one integer, or one for each scale.
        axis: the axis that the channels, or the blocks, run along.
        block_size: so many neighbours along `axis` share a scale, as in ONNX. `scale` then has the
            tensor's shape, but for one entry for each block along `axis`; the last block may be
            short. These scales may also be zero or negative, and stay read-only arrays.

    >>> vk.Spec((2, 64), "int4", vk.Quant(np.ones((2, 2)), axis=1, block_size=32)).nbytes
    64
    """

    scale: float | tuple[float, ...] | Array
    zero_point: int | tuple[int, ...] | Array
    axis: int | None
    block_size: int | None
    _key: Hashable = field(init=False)

    def __init__(
        self,
        scale: ArrayLike,
        zero_point: ArrayLike = 0,
        axis: int | None = None,
        block_size: int | None = None,
    ) -> None:
        axis, block_size = _whole("axis", axis), _whole("block_size", block_size)
        if block_size is None:
            values = key = _per_channel(scale, zero_point, axis)
        else:
            values, key = _per_block(scale, zero_point, axis, block_size)
        fields = *values, axis, block_size, (key, axis, block_size)
        for name, value in zip(self.__dataclass_fields__, fields, strict=True):
            object.__setattr__(self, name, value)

    @classmethod
    def from_range(
        cls,
        low: ArrayLike,
        high: ArrayLike,
        dtype: DTypeLike,
        *,
        axis: int | None = None,
        symmetric: bool = False,
        block_size: int | None = None,
    ) -> Quant:
        """Spread [low, high], widened to include 0, over all the values of `dtype`.

        With `axis`, `low` and `high` are arrays or tensors with a value for each channel, or with
        `block_size` too, for each block. `symmetric` puts the zero point in the middle, which is 0
        for a signed dtype, and the larger of `-low` and `high` at the highest value.

        >>> vk.Quant.from_range([-127, 0], [1, 254], "int8", axis=0, symmetric=True).scale
        (1.0, 2.0)
        """
        lowest, highest = integer_range(weight_dtype(dtype))
        lows, highs = _ranges(low, high)
        if symmetric:
            middle = (lowest + highest + 1) // 2
            spans, steps = np.maximum(-lows, highs), highest - middle
        else:
            spans, steps = highs - lows, highest - lowest
        scales = np.where(spans > 0, np.maximum(spans / steps, _SMALLEST_SCALE), 1.0)
        nearest = np.minimum(np.floor(lowest - lows / scales + 0.5), highest)
        zero_points = np.asarray(middle if symmetric else np.where(spans > 0, nearest, 0), np.int64)
        if block_size is None and scales.size == max(scales.shape, default=0):  # as keepdims leaves
            scales, zero_points = scales.ravel(), zero_points.ravel()
        return cls(scales, zero_points, axis, block_size)

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Quant) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        if isinstance(self.scale, float):
            return f"Quant({np.float32(self.scale)!s}, zero_point={self.zero_point})"
        if self.block_size is not None:
            zero = self.zero_point if isinstance(self.zero_point, int) else "<one for each>"
            return (
                f"Quant(<{np.shape(self.scale)} scales>, zero_point={zero}, axis={self.axis}, "
                f"block_size={self.block_size})"
            )
        scales, zero_points = (
            np.array2string(values, separator=", ", threshold=6, max_line_width=200)
            for values in (np.array(self.scale, np.float32), np.array(self.zero_point))
        )
        return f"Quant({scales}, zero_point={zero_points}, axis={self.axis})"


def _whole(name: str, value: object) -> int | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise QuantError(f"{name} must be an integer, not {value!r}")
    return int(value)


def _per_channel(scale: Any, zero_point: Any, axis: int | None) -> tuple[Any, Any]:
    with np.errstate(over="ignore"):
        scales = _numbers("scale", scale, whole=False).astype(np.float32).tolist()
    zero_points = _numbers("zero_point", zero_point, whole=True).tolist()
    for value in scales:
        if not 0 < value < math.inf:
            raise QuantError(f"a scale must be positive and finite in float32, not {value}")
    if axis is None and len(scales) > 1:
        raise QuantError(f"{len(scales)} scales need the axis that they run along")
    if axis is not None and np.ndim(scale) == 0:
        raise QuantError("axis needs a sequence of scales, one per channel")
    if len(zero_points) not in (1, len(scales)):
        raise QuantError(f"{len(zero_points)} zero points do not fit {len(scales)} scales")
    shared = len(set(zero_points)) == 1
    return (
        scales[0] if axis is None else tuple(scales),
        zero_points[0] if shared else tuple(zero_points),
    )


def _per_block(
    scale: Any, zero_point: Any, axis: int | None, block_size: int
) -> tuple[tuple[Any, Any], Any]:
    """The scales and the zero points, and their key. There can be millions, so they share bytes."""
    if axis is None or block_size < 1:
        raise QuantError("block_size must be at least 1, and needs the axis that blocks run along")
    with np.errstate(over="ignore"):
        scales = _numbers("scale", scale, whole=False, any_rank=True).astype(np.float32)
    if not np.isfinite(scales).all():
        raise QuantError(
            f"a scale must be finite in float32, not {scales[~np.isfinite(scales)][0]}"
        )
    zeros = _numbers("zero_point", zero_point, whole=True, any_rank=True)
    if zeros.size > 1 and zeros.shape != scales.shape:
        raise QuantError(f"zero points of shape {zeros.shape} do not fit scales of {scales.shape}")
    scale_bytes = scales.tobytes()
    scales = np.frombuffer(scale_bytes, np.float32).reshape(scales.shape)
    if (zero := int(zeros.min())) == int(zeros.max()):
        return (scales, zero), (scales.shape, scale_bytes, zero)
    if max(-zero, int(zeros.max())) > integer_range(INT32)[1]:
        raise QuantError("a zero point is past 32 bits; it must be a value of the tensor's dtype")
    zero_bytes = zeros.astype(np.int32).tobytes()
    zeros = np.frombuffer(zero_bytes, np.int32).reshape(scales.shape)
    return (scales, zeros), (scales.shape, scale_bytes, zero_bytes)


def _numbers(name: str, value: object, *, whole: bool, any_rank: bool = False) -> Array:
    try:
        array = np.atleast_1d(np.asarray(value))
    except ValueError:
        array = np.array([])
    fitting = is_integer(array.dtype) or (is_float(array.dtype) and not whole)
    if not fitting or array.size == 0 or not (any_rank or array.ndim == 1):
        wanted = "an integer" if whole else "a number"
        hint = "; scales of several axes need block_size" * (fitting and array.ndim > 1)
        raise QuantError(f"{name} must be {wanted} or a sequence of them, not {value!r}{hint}")
    return array.astype(FOUR_BIT_DTYPES.get(array.dtype, array.dtype), copy=False)


def _ranges(low: Any, high: Any) -> tuple[Array, Array]:
    """The ends of each range as float64, widened to include 0."""
    lows, highs = (
        np.asarray(each, np.float64)
        if is_array(each) or isinstance(each, list | tuple)
        else np.array(real(name, each))
        for name, each in (("low", low), ("high", high))
    )
    if lows.shape != highs.shape and lows.ndim and highs.ndim:
        raise QuantError(f"low and high need one shape, not {lows.shape} and {highs.shape}")
    lows, highs = np.broadcast_arrays(lows, highs)
    if (wrong := ~(np.isfinite(lows) & np.isfinite(highs) & (lows <= highs))).any():
        raise QuantError(
            f"from_range needs finite low <= high, not ({lows[wrong][0]}, {highs[wrong][0]})"
        )
    return np.minimum(lows, 0.0), np.maximum(highs, 0.0)


def weight_dtype(dtype: DTypeLike | None) -> DType:
    """`dtype`, which must be one that real values can be rounded to."""
    found = as_dtype(dtype)
    return found if found in FOUR_BIT_DTYPES else quantized_dtype(found)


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
    if not (isinstance(found.scale, float) and isinstance(found.zero_point, int)):
        raise QuantError(f"{name} must have one scale, not one per channel; dequantize first")
    return found.scale, found.zero_point


def channels(quant: Quant) -> tuple[Array, Array]:
    """The float32 scales and int32 zero points, of one shape: vectors, unless in blocks."""
    scales = np.atleast_1d(np.asarray(quant.scale, np.float32))
    return scales, np.broadcast_to(np.asarray(quant.zero_point, np.int32), scales.shape)


def fitted(quant: Quant, shape: Shape, dtype: DType) -> Quant:
    """`quant` checked against a tensor's shape and dtype, with its axis counted from the front."""
    if dtype not in (*FOUR_BIT_DTYPES, *QUANTIZED_DTYPES, INT32):
        raise DTypeError(
            f"only uint4, int4, uint8, int8, int16 and int32 can be quantized, not {dtype}"
        )
    lowest, highest = integer_range(dtype)
    for zero_point in (np.min(quant.zero_point), np.max(quant.zero_point)):
        if not lowest <= zero_point <= highest:
            raise QuantError(f"zero point {zero_point} is outside {dtype}'s [{lowest}, {highest}]")
    if quant.axis is None:
        return quant
    if not -len(shape) <= quant.axis < len(shape):
        raise QuantError(f"quantization axis {quant.axis} is out of range for shape {shape}")
    if quant.block_size is not None:
        blocks = list(shape)
        blocks[quant.axis] = -(-shape[quant.axis] // quant.block_size)
        if np.shape(quant.scale) != tuple(blocks):
            raise QuantError(
                f"blocks of {quant.block_size} along axis {quant.axis} of shape {shape} need "
                f"scales of shape {tuple(blocks)}, not {np.shape(quant.scale)}"
            )
    elif (count := np.size(quant.scale)) != shape[quant.axis]:
        raise QuantError(f"{count} scales do not fit axis {quant.axis} of shape {shape}")
    return quant if quant.axis >= 0 else replace(quant, axis=quant.axis + len(shape))
