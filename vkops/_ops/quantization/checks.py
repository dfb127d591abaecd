"""What ops ask of quantized operands, and the quantization of their results."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from vkops._arguments import Shape
from vkops._dtypes import DType
from vkops._errors import DTypeError, QuantError
from vkops._quant import Quant, as_quant, channels, fitted, per_tensor, quantized_dtype
from vkops._spec import Spec


def refuse_out_quant(out_quant: Quant | None) -> None:
    if out_quant is not None:
        raise QuantError("out_quant needs quantized operands; use vk.quantize on plain values")


def require_both_quantized(a: Spec, b: Spec) -> None:
    if a.quant is None or b.quant is None:
        plain = a if a.quant is None else b
        raise QuantError(
            f"one operand is quantized and the other is plain {plain.dtype}; "
            "use vk.quantize on the plain one, or vk.dequantize on the other"
        )


def quantized_output(
    a: Spec, b: Spec, shape: Shape, out_quant: Quant | None, *, keeps_range: bool
) -> Spec:
    """The result's spec, where at least one operand is quantized."""
    require_both_quantized(a, b)
    if a.dtype != b.dtype:
        raise DTypeError(f"quantized {a.dtype} and {b.dtype} do not mix; use vk.requantize on one")
    if out_quant is None and keeps_range and a.quant == b.quant:
        out_quant = a.quant
    if out_quant is None:
        raise QuantError("quantized operands need out_quant=vk.Quant(scale, zero_point)")
    return Spec(shape, quantized_dtype(a.dtype), as_quant("out_quant", out_quant))


def quantized_result(x: Spec, out_quant: Quant | None, default: Quant | None = None) -> Spec:
    """The result's spec, for a quantized `x`."""
    per_tensor("x", x.quant)
    quant = default if out_quant is None else as_quant("out_quant", out_quant)
    if quant is None:
        raise QuantError("a quantized operand needs out_quant=vk.Quant(scale, zero_point)")
    per_tensor("out_quant", quant)
    return Spec(x.shape, quantized_dtype(x.dtype), quant)


def check_quants(x: Spec, out_quant: Quant | None = None, dtype: DType | None = None) -> None:
    """Refuse a per-channel `x`, and an `out_quant` that a result of `dtype` cannot have."""
    if x.quant is not None:
        per_tensor("x", x.quant)
    if out_quant is None:
        return
    if x.quant is None:
        raise QuantError(
            f"out_quant is for quantized tensors, not plain {x.dtype}; use vk.quantize"
        )
    per_tensor("out_quant", out_quant)
    fitted(out_quant, (), quantized_dtype(x.dtype if dtype is None else dtype))


def require_plain(*operands: Spec) -> None:
    if any(operand.quant for operand in operands):
        raise QuantError("an operand is quantized; pass vk.dequantize(x), or x.stored")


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
