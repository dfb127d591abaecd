"""The StableHLO ops that LiteRT has kernels for, and the builtins that are modelled on them.

Converters write them for JAX and PyTorch.
"""

import math
from collections.abc import Sequence
from typing import Any

import vkops as vk
from vkops._arguments import axis_index, axis_indices
from vkops._dtypes import Array
from vkops._errors import ModelError, ShapeError
from vkops._model.operators import integers
from vkops._ops.creation.ranges import positions
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call
from vkops.tflite._builtins.indexing import combined_at

_COMBINERS = {"ADD": "add", "MUL": "multiply", "MULTIPLY": "multiply"}

# By the schema's names, the op that combines two values; and by that, the one for many.
_FUNCTIONS = {"ADD": "add", "MUL": "multiply", "MINIMUM": "minimum", "MAXIMUM": "maximum"}
_REDUCTIONS: dict[str, Any] = {"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max"}
_COMBINERS |= dict.fromkeys(("MAXIMUM", "LOGICAL_OR"), "maximum")
_COMBINERS |= dict.fromkeys(("MINIMUM", "LOGICAL_AND"), "minimum")


def pad(call: Call, x: Tensor, fill: Tensor) -> Tensor:
    gaps, *edges = (
        _each_axis(call, name, x, 0)
        for name in ("InteriorPadding", "EdgePaddingLow", "EdgePaddingHigh")
    )
    return spread(x, [gap + 1 for gap in gaps], list(zip(*edges, strict=True)), fill)


def reduce_window(call: Call, x: Tensor, start: Tensor) -> Tensor:
    if (op := _combiner(call)) is None:
        raise ModelError("its subgraph has no op")
    edges = _each_axis(call, "Padding", x, 0, 2)
    pairs = list(zip(edges[::2], edges[1::2], strict=True))
    padded = spread(x, _each_axis(call, "BaseDilations", x, 1), pairs, start)
    names = "WindowDimensions", "WindowStrides", "WindowDilations"
    return reduced_windows(op, padded, start, *(_each_axis(call, name, x, 1) for name in names))


def _each_axis(call: Call, name: str, x: Tensor, usual: int, count: int = 1) -> list[int]:
    values: list[int] = call.options.get(name) or [usual] * count * x.ndim
    if len(values) != count * x.ndim:
        raise ShapeError(f"the option {name}, {values[:20]}, does not suit shape {x.shape}")
    return values


def _combiner(call: Call) -> str | None:
    """The op that the subgraph consists of; None if it has none."""
    ops = [node.op.removeprefix("STABLEHLO_") for node in call.visit.node.subgraphs[0].nodes]
    if len(ops) > 1 or not set(ops) <= set(_COMBINERS):
        raise ModelError(f"its subgraph must be one of {', '.join(_COMBINERS)}, not {ops[:5]}")
    return _COMBINERS[ops[0]] if ops else None


def gather(call: Call, x: Tensor, indices: Tensor) -> Tensor:
    sizes = _each_axis(call, "SliceSizes", x, 1)
    if not all(0 <= size <= extent for size, extent in zip(sizes, x.shape, strict=True)):
        raise ShapeError(f"slices of shape {sizes} do not fit shape {x.shape}")
    starts = _starts(call, "StartIndexMap", x, indices)
    starts = [vk.clip(starts[axis], 0, x.shape[axis] - sizes[axis]) for axis in range(x.ndim)]
    kept = _window_axes(call, "CollapsedSliceDims", x)
    return vk.take(x, _places(call, "OffsetDims", x, starts, {axis: sizes[axis] for axis in kept}))


def scatter(call: Call, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    own = axis_indices(call.options.get("UpdateWindowDims", ()), updates.ndim)
    sizes = zip(_window_axes(call, "InsertedWindowDims", x), own, strict=False)
    starts = _starts(call, "ScatterDimsToOperandDims", x, indices)
    window = {axis: updates.shape[each] for axis, each in sizes}
    places = _places(call, "UpdateWindowDims", x, starts, window)
    if places.shape != updates.shape:
        raise ShapeError(f"its updates have shape {updates.shape}, not {places.shape}")
    flat = (each.reshape(-1) for each in (x, places, updates))
    return combined_at(_combiner(call), *flat).reshape(x.shape)


def _window_axes(call: Call, left_out: str, x: Tensor) -> list[int]:
    return sorted({*range(x.ndim)} - {*axis_indices(call.options.get(left_out, ()), x.ndim)})


def _starts(call: Call, mapping: str, x: Tensor, indices: Tensor) -> list[Tensor]:
    """Where the windows start along each axis of `x`."""
    axis = axis_index(call.option("IndexVectorDim"), indices.ndim + 1)
    indices = vk.astype(indices, "int32", overflow="saturate")
    parts = [indices] if axis == indices.ndim else vk.unstack(indices, axis=axis)
    axes = axis_indices(call.options.get(mapping, ()), x.ndim)
    if not parts or len(parts) != len(axes) or not x.ndim:
        raise ShapeError(f"indices of shape {indices.shape} are not for the axes {axes}")
    given = dict(zip(axes, parts, strict=True))
    return [given.get(each, vk.zeros_like(parts[0])) for each in range(x.ndim)]


def _places(
    call: Call, option: str, x: Tensor, starts: Sequence[Tensor], window: dict[int, int]
) -> Tensor:
    """The flat index in `x` of each element of each window; -1 where it is outside.

    `window` has a size for some axes of `x`, and `option` says where those are in the result.
    """
    rank = starts[0].ndim + len(window)
    own = axis_indices(call.options.get(option, ()), rank)
    if len(own) != len(window):
        raise ShapeError(f"the option {option}, {own}, does not suit {len(window)} axes")
    at, places, inside = (
        dict(zip(window, own, strict=True)),
        vk.asarray(0, "int32"),
        vk.asarray(True),
    )
    for axis, start in enumerate(starts):
        index = vk.expand_dims(start, own)
        if axis in window:
            index = index + positions(window[axis]).reshape(
                window[axis], *[1] * (rank - 1 - at[axis])
            )
        inside = inside & (index >= 0) & (index < x.shape[axis])
        places = places + index * math.prod(x.shape[axis + 1 :])
    return vk.where(inside, places, -1)


_FUNCTIONS |= {"ALL": "minimum", "ANY": "maximum"}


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
            places = positions(max(span + before + after, 0)) - before
            inside = (places >= 0) & (places < span) & (places % factor == 0)
            x = x if size else vk.pad(x, [(0, int(each == axis)) for each in range(x.ndim)])
            inside = inside.reshape(places.size, *[1] * (x.ndim - 1 - axis))
            x = vk.where(inside, vk.take(x, places // factor, axis, mode="clip"), fill.reshape(()))
    return x


def builtin_reduce_window(
    call: Call, x: Tensor, start: Tensor, sizes: Array, strides: Array, dilations: Array
) -> Tensor:
    name = call.enum("ReduceFunction", "ReduceWindowFunction")
    if name not in _FUNCTIONS:
        raise ModelError("it names no function")
    geometry = (integers("a window's sizes", each) for each in (sizes, strides, dilations))
    return reduced_windows(_FUNCTIONS[name], x, start, *geometry)


def reduced_windows(op: str, x: Tensor, start: Tensor, *geometry: Sequence[int]) -> Tensor:
    """`geometry` is the windows' sizes, strides and dilations."""
    if any(len(each) != x.ndim or min(each, default=1) < 1 for each in geometry):
        raise ShapeError(f"sizes, strides and dilations {geometry} do not suit shape {x.shape}")
    sizes, strides, dilations = geometry
    x = vk.reduce_window(x, _REDUCTIONS[op], sizes, stride=strides, dilation=dilations)
    result: Tensor = getattr(vk, op)(x, start.reshape(()))
    return result
