"""Builtins that slice, gather and scatter."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import vkops as vk
from vkops._arguments import axis_index
from vkops._dtypes import INT8, INT32, UINT8, Array, DType, integer_range, is_float, promote
from vkops._errors import IndexRangeError, ShapeError
from vkops._model.operators import integer, integers
from vkops._ops.creation.ranges import positions
from vkops._ops.sorting import order_of
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call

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
    offsets = ops.reshape(
        ops.arange(math.prod(outer), dtype=INT32) * extent, outer + (1,) * len(picks)
    )
    places = ops.reshape(indices, batch + (1,) * (axis - batch_rank) + picks)
    rows = ops.reshape(x, (math.prod(outer) * extent, *x.shape[axis + 1 :]))
    is_inside = (places >= 0) & (places < extent)
    return ops.take(rows, ops.where(is_inside, offsets + ops.astype(places, "int32"), len(rows)), 0)


def gather_nd(call: Call, x: Tensor, indices: Tensor) -> Any:
    return call.ops.gather_nd(x, _checkable(call, 1, indices))


def embedding_lookup(call: Call, indices: Tensor, table: Tensor) -> Tensor:
    rows = _checkable(call, 0, indices)
    if (quant := table.quant) is None or not is_float(call.dtype):
        return vk.take(table, rows, 0)
    if table.dtype == UINT8 and not np.any(quant.zero_point):  # as old converters marked int8
        table = table.stored.astype(INT8).with_quant(quant)
    if table.ndim == 2:
        return vk.embedding(table, rows, dtype=call.dtype)
    if quant.axis == 0:  # each row has its own scale, which a gather cannot carry
        return vk.take(vk.dequantize(table, call.dtype), rows, 0)
    return vk.dequantize(vk.take(table, rows, 0), call.dtype)


def _checkable(call: Call, place: int, indices: Tensor) -> Tensor | Array:
    """Indices from the host are checked at once."""
    if (known := call.known[place]) is None:
        return _from_the_start(indices)
    if (known < 0).any():
        raise IndexRangeError(f"index {known.min()} is out of range")
    return known


def _from_the_start(indices: Tensor) -> Tensor:
    """The format has no index from the end. As unsigned, a negative one is out of range."""
    whole = indices.astype(promote(indices.dtype, INT32))
    return whole.view(f"u{whole.itemsize}")


def dynamic_update_slice(call: Call, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    fits = update.ndim == x.ndim and all(map(int.__le__, update.shape, x.shape))
    if not fits or starts.shape != (x.ndim,):
        raise ShapeError(f"shape {update.shape} at {starts.shape} starts does not fit {x.shape}")
    if not update.size:
        return x
    partial = [axis for axis in range(x.ndim) if update.shape[axis] < x.shape[axis]]
    index: list[Any] = [slice(None)] * x.ndim
    for axis in range(partial[0], partial[-1] + 1) if partial else ():
        size = update.shape[axis]
        places = vk.clip(starts[axis], 0, x.shape[axis] - size) + positions(size)
        index[axis] = places.reshape(size, *[1] * (partial[-1] - axis))
    result = +x.stored
    result[tuple(index)] = update.stored
    return result.with_quant(x.quant)


def where(call: Call, condition: Tensor) -> Tensor:
    return vk.argwhere(condition)


def unique(call: Call, x: Tensor) -> list[Tensor]:
    """The distinct values in the order of their first places, and each element's among them."""
    values, firsts, ranks = vk.unique(x, return_index=True, return_inverse=True)
    order = order_of(firsts)
    return [vk.take(values, order), vk.take(order_of(order), ranks)]


def reverse_sequence(call: Call, x: Tensor, lengths: Tensor) -> Tensor:
    time, batch = (axis_index(call.option(name), x.ndim) for name in ("SeqDim", "BatchDim"))
    if time == batch or lengths.shape != (x.shape[batch],):
        raise ShapeError(f"lengths of shape {lengths.shape} do not suit axis {batch} of {x.shape}")
    steps, ends = positions(x.shape[time]), lengths[:, None]
    sources = vk.where(steps < ends, ends - 1 - steps, steps)
    rows = vk.moveaxis(x, (batch, time), (0, 1))
    return vk.moveaxis(rows[positions(len(rows))[:, None], sources], (0, 1), (batch, time))


def hashtable_lookup(call: Call, wanted: Tensor, keys: Tensor, rows: Tensor) -> list[Tensor]:
    """The row of each key, or zeros; and which were found. The keys are in order."""
    places = vk.searchsorted(keys, wanted)
    found = vk.take(keys, places, mode="clip") == wanted
    picked = vk.take(rows, places, 0, mode="clip")
    each = found.reshape(*found.shape, *[1] * (rows.ndim - 1))
    return [vk.where(each, picked, vk.zeros_like(picked)), found.astype(UINT8)]


def scatter_nd(call: Call, indices: Tensor, updates: Tensor, shape: Array) -> Tensor:
    """The sums of the updates, and zeros elsewhere."""
    result = vk.zeros(integers("the shape", shape), updates.dtype)
    vk.add_at(result, _coordinates(indices, result), updates)
    return result


def sparse_to_dense(
    call: Call, indices: Tensor, shape: Array, values: Tensor, default: Tensor
) -> Tensor:
    result = vk.array(vk.broadcast_to(default.reshape(()), integers("the shape", shape)))
    rows = indices if indices.ndim > 1 else indices.reshape(-1, 1)
    result[_coordinates(rows, result)] = values
    return result


def _coordinates(indices: Tensor, target: Tensor) -> tuple[Tensor, ...]:
    if not indices.ndim or not 0 < indices.shape[-1] <= target.ndim:
        raise ShapeError(f"indices of shape {indices.shape} do not suit shape {target.shape}")
    return tuple(vk.unstack(_from_the_start(indices), axis=-1))


def segment_sum(call: Call, x: Tensor, segments: Tensor) -> Tensor:
    """The segments are in order, so the last tells how many there are."""
    known = segments if call.known[1] is None else call.known[1]
    count = int(known.reshape(-1)[-1].item()) + 1 if known.size else 0
    return _by_segment("add", x, segments, count)


def unsorted_segments(op: str) -> Callable[[Call, Tensor, Tensor, Array], Tensor]:
    return lambda call, x, segments, count: _by_segment(
        op, x, segments, integer("the count", count)
    )


def _by_segment(op: str, x: Tensor, segments: Tensor, count: int) -> Tensor:
    if x.shape[: segments.ndim] != segments.shape or count < 0:
        raise ShapeError(f"{count} segments of shape {segments.shape} do not suit shape {x.shape}")
    inner = x.shape[segments.ndim :]
    width, rows = math.prod(inner), segments.reshape(segments.size, 1)
    places = vk.where((rows < 0) | (rows >= count), -1, rows * width + positions(width))
    start = vk.full(count * width, _neutral(op, x.dtype), x.dtype)
    return combined_at(op, start, places.reshape(-1), x.reshape(-1)).reshape(count, *inner)


def _neutral(op: str, dtype: DType) -> float:
    """For a maximum or a minimum, LiteRT's is finite."""
    if op in ("add", "multiply"):
        return int(op == "multiply")
    if not is_float(dtype):
        return integer_range(dtype)[op == "minimum"]
    return float(vk.finfo(dtype).max) * (1 if op == "minimum" else -1)


def combined_at(op: str | None, x: Tensor, places: Tensor, values: Tensor) -> Tensor:
    """A vector with `values` brought in by the op of that name, or else in place of its own.

    Those whose place is negative are left out.
    """
    result, places = vk.pad(x, (0, 1)), vk.where(places < 0, x.size, places)
    if op is None:
        result[places] = values
    else:
        getattr(vk, op).at(result, places, values)
    return result[:-1]
