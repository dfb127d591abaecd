"""Carries a per-channel quantization from a layout op's operand to its output."""

import math
from collections.abc import Sequence
from dataclasses import replace

from vkops._arguments import Shape
from vkops._errors import QuantError
from vkops._quant import Quant, channels
from vkops._spec import Spec


def channel_axis(x: Spec) -> int | None:
    """The axis that `x`'s scales run along, if it has one."""
    return None if x.quant is None else x.quant.axis


def followed(x: Spec, shape: Sequence[int], origins: Sequence[int | None]) -> Spec:
    """The output's spec. `origins` names the axis of `x` that each of its axes is, unchanged."""
    axis = channel_axis(x)
    if x.quant is None or axis is None:
        return Spec(shape, x.dtype, x.quant)
    if x.quant.block_size:
        if tuple(shape) == x.shape:  # only ops that keep the order of the elements get here
            return x
        raise QuantError(
            f"scales in blocks cannot follow shape {x.shape} to {tuple(shape)}; dequantize first, "
            "or move the integers alone with .stored"
        )
    if axis in origins:
        return Spec(shape, x.dtype, replace(x.quant, axis=origins.index(axis)))
    if x.shape[axis] == 1:
        scales, zero_points = channels(x.quant)
        return Spec(shape, x.dtype, Quant(scales[0], zero_points[0]))
    raise QuantError(
        f"axis {axis} of shape {x.shape} has a scale per channel, and the result of shape "
        f"{tuple(shape)} would not keep that axis as it is; dequantize first, or move the "
        "integers alone with .stored"
    )


def resized(x: Spec, shape: Sequence[int]) -> Spec:
    """The output's spec, where axes line up at the end and keep their order unless they grow."""
    new_axes = len(shape) - x.ndim
    kept = [axis if size == shape[new_axes + axis] else None for axis, size in enumerate(x.shape)]
    return followed(x, shape, [None] * new_axes + kept)


def reshaped(x: Spec, shape: Shape) -> Spec:
    """The spec of `x`'s elements, in the same order, in another shape."""
    axis = channel_axis(x)
    if axis is None:
        return Spec(shape, x.dtype, x.quant)
    place = x.shape[axis], math.prod(x.shape[axis + 1 :])
    places = [(size, math.prod(shape[index + 1 :])) for index, size in enumerate(shape)]
    return followed(x, shape, [axis if other == place else None for other in places])


def sliced(x: Spec, ranges: Sequence[range]) -> Spec:
    """The spec of these ranges of `x`'s axes, with the scales of the channels that are kept."""
    shape = tuple(map(len, ranges))
    if x.quant is None or x.quant.axis is None:
        return Spec(shape, x.dtype, x.quant)
    scales, zero_points = channels(x.quant)
    kept = list(ranges[x.quant.axis])
    if not kept:  # there are no elements, and a Quant needs a scale
        return Spec(shape, x.dtype, Quant(scales[0], zero_points[0]))
    return Spec(shape, x.dtype, Quant(scales[kept], zero_points[kept], x.quant.axis))
