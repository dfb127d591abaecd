"""Builtins that spread elements apart, or reduce windows, along any axes."""

from collections.abc import Sequence
from typing import Any

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import ModelError, ShapeError
from vkops._model.operators import integers
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call

# By the schema's names, the op that combines two values; and by that, the one for many.
_FUNCTIONS = {"ADD": "add", "MUL": "multiply", "MINIMUM": "minimum", "MAXIMUM": "maximum"}
_FUNCTIONS |= {"ALL": "minimum", "ANY": "maximum"}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max"}


def dilate(call: Call, x: Tensor, factors: Array, fill: Tensor) -> Tensor:
    return spread(x, integers("the dilations", factors, x.ndim), [(0, 0)] * x.ndim, fill)


def spread(x: Tensor, factors: Sequence[int], edges: Sequence[Any], fill: Tensor) -> Tensor:
    """`x` with its elements `factors` apart, and `fill` between and around them.

    `edges` say how much comes before and after along each axis; where negative, they crop.
    """
    if not len(factors) == len(edges) == x.ndim or min(factors, default=1) < 1:
        raise ShapeError(f"dilations {factors} and edges {edges} do not suit shape {x.shape}")
    for axis, (factor, (before, after)) in enumerate(zip(factors, edges, strict=True)):
        if (factor, before, after) != (1, 0, 0):
            size = x.shape[axis]
            span = max((size - 1) * factor + 1, 0)
            places = vk.arange(max(span + before + after, 0)) - before
            inside = (places >= 0) & (places < span) & (places % factor == 0)
            x = x if size else vk.pad(x, [(0, int(each == axis)) for each in range(x.ndim)])
            inside = inside.reshape(places.size, *[1] * (x.ndim - 1 - axis))
            x = vk.where(inside, vk.take(x, places // factor, axis), fill.reshape(()))
    return x


def reduce_window(
    call: Call, x: Tensor, start: Tensor, sizes: Array, strides: Array, dilations: Array
) -> Tensor:
    name = call.enum("ReduceFunction", "ReduceWindowFunction")
    if name not in _FUNCTIONS:
        raise ModelError("it names no function")
    geometry = (integers("a window's sizes", each) for each in (sizes, strides, dilations))
    return reduced_windows(_FUNCTIONS[name], x, start, *geometry)


def reduced_windows(op: str, x: Tensor, start: Tensor, *geometry: Sequence[int]) -> Tensor:
    """Axis by axis. `geometry` is the windows' sizes, strides and dilations."""
    if any(len(each) != x.ndim or min(each, default=1) < 1 for each in geometry):
        raise ShapeError(f"sizes, strides and dilations {geometry} do not suit shape {x.shape}")
    for axis, (size, stride, dilation) in enumerate(zip(*geometry, strict=True)):
        if (size, stride) != (1, 1):
            firsts = vk.arange(0, max(x.shape[axis] - (size - 1) * dilation, 0), stride)
            windows = vk.take(x, firsts[:, None] + vk.arange(size) * dilation, axis)
            x = getattr(vk, _REDUCTIONS[op])(windows, axis + 1).astype(x.dtype)
    result: Tensor = getattr(vk, op)(x, start.reshape(()))
    return result
