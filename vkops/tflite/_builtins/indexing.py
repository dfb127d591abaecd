"""Builtins that slice and gather."""

import math
from typing import Any

import vkops as vk
from vkops._arguments import axis_index
from vkops._dtypes import Array
from vkops._errors import ShapeError
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call, integers

_MASKS = ("NewAxisMask", "EllipsisMask", "ShrinkAxisMask", "BeginMask", "EndMask")


def slice_(call: Call, x: Tensor, begin: Array, size: Array) -> Tensor:
    starts, sizes = integers("begin", begin, x.ndim), integers("size", size, x.ndim)
    index = []
    for start, count, extent in zip(starts, sizes, x.shape, strict=True):
        stop = extent if count == -1 else start + count
        if not 0 <= start <= stop <= extent:
            raise ShapeError(f"size {sizes} from {starts} is out of range for shape {x.shape}")
        index.append(slice(start, stop))
    return x[tuple(index)]


def strided_slice(call: Call, x: Tensor, begin: Array, end: Array, strides: Array) -> Tensor:
    starts = integers("begin", begin)
    stops, steps = integers("end", end, len(starts)), integers("strides", strides, len(starts))
    index: list[Any] = []
    for place, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        new, ellipsis, shrink, open_start, open_stop = (call.option(m) >> place & 1 for m in _MASKS)
        if ellipsis or new:
            index.append(... if ellipsis else None)
        elif shrink:
            index.append(0 if open_start else start)
        elif call.option("Offset") and not open_stop:  # `end` counts from the start
            first = 0 if open_start else start
            index.append(slice(first, None if first < 0 <= first + stop else first + stop, step))
        else:
            index.append(slice(None if open_start else start, None if open_stop else stop, step))
    return x[tuple(index)]


def gather(call: Call, x: Tensor, indices: Tensor) -> Any:
    axis, batch_rank = axis_index(call.option("Axis"), x.ndim), call.option("BatchDims")
    if not batch_rank:
        return call.ops.take(x, _checkable(call, 1, indices), axis)
    batch_rank += indices.ndim if batch_rank < 0 else 0
    batch = x.shape[:batch_rank]
    if not 0 <= batch_rank <= min(axis, indices.ndim) or indices.shape[:batch_rank] != batch:
        raise ShapeError(
            f"shapes {x.shape} and {indices.shape} do not share {batch_rank} axes before {axis}"
        )
    # Make the axes up to `axis` one, and give each index the offset of its own stretch of it.
    outer, extent, picks = x.shape[:axis], x.shape[axis], indices.shape[batch_rank:]
    ops = call.ops
    offsets = ops.reshape(ops.arange(math.prod(outer)) * extent, outer + (1,) * len(picks))
    places = ops.reshape(indices, batch + (1,) * (axis - batch_rank) + picks)
    rows = ops.reshape(x, (math.prod(outer) * extent, *x.shape[axis + 1 :]))
    return ops.take(rows, offsets + ops.clip(ops.astype(places, "int32"), 0, max(extent - 1, 0)), 0)


def gather_nd(call: Call, x: Tensor, indices: Tensor) -> Any:
    return call.ops.gather_nd(x, _checkable(call, 1, indices))


def embedding_lookup(call: Call, indices: Tensor, table: Tensor) -> Tensor:
    if table.quant is not None and call.dtype.kind == "f":
        if table.quant.axis == 0:  # each row has its own scale, which a gather cannot carry
            table = vk.dequantize(table)
        else:
            return vk.dequantize(vk.take(table, _checkable(call, 0, indices), 0))
    return vk.take(table, _checkable(call, 0, indices), 0)


def _checkable(call: Call, place: int, indices: Tensor) -> Tensor | Array:
    """Indices from the host are checked, where those on a device are only clamped."""
    known = call.known[place]
    return indices if known is None else known


def dynamic_update_slice(call: Call, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    fits = update.ndim == x.ndim and all(map(int.__le__, update.shape, x.shape))
    if not fits or starts.shape != (x.ndim,):
        raise ShapeError(f"shape {update.shape} at {starts.shape} starts does not fit {x.shape}")
    if not update.size:
        return x
    inside: Any = True
    for axis, (extent, size) in enumerate(zip(x.shape, update.shape, strict=True)):
        if size < extent:
            places = vk.arange(extent) - vk.clip(starts[axis], 0, extent - size)
            update = vk.take(update, places, axis)
            covered = (places >= 0) & (places < size)
            inside = covered.reshape(-1, *[1] * (x.ndim - 1 - axis)) & inside
    return vk.where(inside, update, x)
