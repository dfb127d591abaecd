"""Builtins that write by indices. As in reading, an index out of range stops nothing."""

import math
from collections.abc import Callable

import vkops as vk
from vkops._dtypes import Array, DType, integer_range, is_float
from vkops._errors import ShapeError
from vkops._model.operators import integer, integers
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call


def scatter_nd(call: Call, indices: Tensor, updates: Tensor, shape: Array) -> Tensor:
    """The sums of the updates, and zeros elsewhere."""
    result = vk.zeros(integers("the shape", shape), updates.dtype)
    vk.add_at(result, _coordinates(indices, result), updates)
    return result


def sparse_to_dense(
    call: Call, indices: Tensor, shape: Array, values: Tensor, default: Tensor
) -> Tensor:
    result = vk.broadcast_to(default.reshape(()), integers("the shape", shape))
    rows = indices if indices.ndim > 1 else indices.reshape(-1, 1)
    result[_coordinates(rows, result)] = values
    return result


def _coordinates(indices: Tensor, target: Tensor) -> tuple[Tensor, ...]:
    if not indices.ndim or not 0 < indices.shape[-1] <= target.ndim:
        raise ShapeError(f"indices of shape {indices.shape} do not suit shape {target.shape}")
    return tuple(vk.unstack(indices, axis=-1))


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
    places = vk.where((rows < 0) | (rows >= count), -1, rows * width + vk.arange(width))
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
    places = vk.where(places < 0, x.size, places)
    result = vk.pad(x, [(0, 1)])
    if op == "add":
        vk.add_at(result, places, values)
        return result[:-1]
    if op is not None:
        order = vk.argsort(places)
        places, values = vk.take(places, order), vk.take(values, order)
        # Each takes in all before it that have its place, and the last of those is the one kept.
        for gap in (2**bit for bit in range(max(values.size - 1, 0).bit_length())):
            both = getattr(vk, op)(values[gap:], values[:-gap])
            later = vk.where(places[gap:] == places[:-gap], both, values[gap:])
            values = vk.concatenate([values[:gap], later])
        values = getattr(vk, op)(vk.take(result, places), values)
    result[places] = values
    return result[:-1]
