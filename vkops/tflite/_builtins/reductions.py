"""Builtins that reduce, scan or normalize along axes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import vkops as vk
from vkops._arguments import axis_index
from vkops._dtypes import Array, integer_range
from vkops._errors import LimitError, ModelError, ShapeError
from vkops._tensor import Tensor
from vkops.tflite._builtins.arithmetic import truncated_quotient
from vkops.tflite._builtins.call import Call, integer, integers

Reducer = Callable[[Call, Tensor, Array], Any]

MAX_TOP_K = 256  # each takes dispatches of its own
_SMALLEST_NORM = 1e-6


def _over(call: Call, x: Tensor, axes: Array) -> dict[str, Any]:
    """The keywords of a reduction. The file may name an axis twice."""
    named = {axis_index(axis, x.ndim) for axis in integers("the axes", axes)} if x.ndim else ()
    return {"axis": tuple(sorted(named)), "keepdims": bool(call.option("KeepDims"))}


def reduction(op: str) -> Reducer:
    return lambda call, x, axes: getattr(call.ops, op)(x, **_over(call, x, axes))


def extreme_at(op: str) -> Reducer:
    return lambda call, x, axis: getattr(call.ops, op)(x, integer("the axis", axis))


def sum_(call: Call, x: Tensor, axes: Array) -> Any:
    return call.ops.sum(x, dtype=call.dtype, out_quant=call.quant, **_over(call, x, axes))


def mean(call: Call, x: Tensor, axes: Array) -> Any:
    over = _over(call, x, axes)
    if call.dtype.kind == "f" or call.quant is not None:
        return call.ops.mean(x, out_quant=call.quant, **over)
    count = math.prod(x.shape[axis] for axis in over["axis"])
    return call.ops.astype(truncated_quotient(call, call.ops.sum(x, **over), count), call.dtype)


def product(call: Call, x: Tensor, axes: Array) -> Any:
    """Multiply one half of an axis by the other, until one element is left."""
    if call.quant is not None:
        raise ModelError("vkops lacks a quantized product over axes")
    ops, over = call.ops, _over(call, x, axes)
    for axis in over["axis"]:
        while (size := x.shape[axis]) != 1:
            if size % 2 or not size:
                x = ops.pad(x, _widths(x, axis, 0, 2 - size % 2), constant_values=1)
            x = ops.multiply(*ops.split(x, 2, axis))
    return x if over["keepdims"] else ops.squeeze(x, over["axis"])


def cumsum(call: Call, x: Tensor, axis: Array) -> Any:
    """Add the tensor to itself shifted by 1, then 2, 4 and so on."""
    index = axis_index(integer("the axis", axis), x.ndim)
    size = x.shape[index]

    def shifted(x: Tensor, by: int) -> Any:
        if call.option("Reverse"):
            return call.ops.pad(call.ops.split(x, [by], index)[1], _widths(x, index, 0, by))
        return call.ops.pad(call.ops.split(x, [size - by], index)[0], _widths(x, index, by, 0))

    if call.option("Exclusive") and size:
        x = shifted(x, 1)
    for bit in range(max(size - 1, 0).bit_length()):
        x = call.ops.add(x, shifted(x, 2**bit))
    return x


def _widths(x: Tensor, axis: int, before: int, after: int) -> list[tuple[int, int]]:
    return [(before, after) if each == axis else (0, 0) for each in range(x.ndim)]


def top_k(call: Call, x: Tensor, k: Array) -> list[Tensor]:
    """Take the largest of what is left, k times. Of equal values the first comes first."""
    count = integer("k", k)
    if not x.ndim or not 1 <= count <= x.shape[-1]:
        raise ShapeError(f"shape {x.shape} has no top {count} along its last axis")
    if count > MAX_TOP_K:
        raise LimitError(f"k is {count:,}, past the limit of {MAX_TOP_K}")
    lowest = np.array(-math.inf if x.dtype.kind == "f" else integer_range(x.dtype)[0], x.dtype)
    left, places = vk.ones(x.shape, "bool"), vk.arange(x.shape[-1])
    values, indices = [], []
    for _ in range(count):
        values.append(vk.max(vk.where(left, x, lowest), -1, keepdims=True))
        indices.append(vk.argmax(left & (x == values[-1]), -1, keepdims=True))
        left &= places != indices[-1]
    return [vk.concatenate(values, -1), vk.concatenate(indices, -1, dtype=call.results[-1].dtype)]


def softmax(call: Call, x: Tensor) -> Tensor:
    return vk.softmax(x, beta=call.option("Beta"), dtype=call.dtype, out_quant=call.quant)


def log_softmax(call: Call, x: Tensor) -> Tensor:
    x = _real(x)
    below = x - vk.max(x, -1, keepdims=True)
    return _as_declared(call, below - vk.log(vk.sum(vk.exp(below), -1, keepdims=True)))


def l2_normalization(call: Call, x: Tensor) -> Tensor:
    least = _SMALLEST_NORM if x.quant is None else 1.0
    x = x if x.quant is None else _real(x.with_quant(vk.Quant(1, x.quant.zero_point)))
    norm = vk.sqrt(vk.sum(x * x, -1, keepdims=True))
    return _as_declared(call, vk.divide(x, vk.maximum(norm, least), activation=call.activation))


def local_response_normalization(call: Call, x: Tensor) -> Tensor:
    if x.ndim != 4 or call.option("Radius") < 0:
        raise ShapeError(f"shape {x.shape} is no image, or the radius is negative")
    channels = x.shape[3]
    radius = min(call.option("Radius"), channels)
    squares = (x * x).reshape(1, math.prod(x.shape[:3]), channels, 1)
    window = vk.ones((1, 1, 2 * radius + 1, 1), x.dtype)
    sums = vk.conv2d(squares, window, padding="same").reshape(x.shape)
    energy = sums * call.option("Alpha") + call.option("Bias")
    return vk.multiply(x, energy ** -float(call.option("Beta")))


def _real(x: Tensor) -> Tensor:
    return x if x.quant is None else vk.dequantize(x)


def _as_declared(call: Call, x: Tensor) -> Tensor:
    return x if call.quant is None else vk.quantize(x, call.quant, call.dtype)
