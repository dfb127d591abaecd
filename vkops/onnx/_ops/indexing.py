"""Gathers, scatters, and ops that select by value.

Where a result's size depends on the values, the host waits for it.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import vkops as vk
from vkops._dtypes import Array, at_least_float32, is_float, is_unsigned
from vkops._errors import ShapeError
from vkops._model.operators import Visit, integer
from vkops._ops.creation.ranges import positions
from vkops._ops.sorting import true_places
from vkops._tensor import Tensor
from vkops.onnx._ops.table import along, axis_of, chosen, lined_up, row


@row("Gather", on_host=True)
def gather(visit: Visit, x: Any, indices: Any, *, axis: int) -> Any:
    axis, known = axis_of(axis, x.ndim), visit.known[1]
    if known is not None and known.ndim == 0:  # a slice can be read in place
        return x[along(axis, integer("indices", known))]
    return visit.ops.take(x, indices if known is None else known, axis)


@row("GatherElements")
def gather_elements(visit: Visit, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    index = [slice(size) for size in indices.shape]
    index[axis] = slice(None)
    return vk.take_along_axis(x[tuple(index)], indices, axis=axis)


@row("GatherND")
def gather_nd(visit: Visit, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    if not batch_dims:
        return vk.gather_nd(x, indices)
    batches = _places(indices.shape[:-1])[: axis_of(batch_dims, indices.ndim)]
    return x[(*batches, *_coordinates(indices, x.ndim))]


def _places(shape: tuple[int, ...]) -> list[Tensor]:
    """Each element's coordinates, as tensors that broadcast together."""
    return [lined_up(positions(size), axis, len(shape)) for axis, size in enumerate(shape)]


def _coordinates(indices: Tensor, rank: int) -> list[Tensor]:
    if indices.shape[-1] > rank:
        raise ShapeError(f"indices of shape {indices.shape} have too many entries for {rank} axes")
    return [indices[..., axis] for axis in range(indices.shape[-1])]


@row("ScatterElements", "Scatter")
def scatter_elements(
    visit: Visit, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str = "none"
) -> Tensor:
    index = _places(indices.shape)
    index[axis] = indices
    return _scattered(x, tuple(index), updates, reduction)


@row("ScatterND")
def scatter_nd(
    visit: Visit, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none"
) -> Tensor:
    return _scattered(x, tuple(_coordinates(indices, x.ndim)), updates, reduction)


def _scattered(x: Tensor, index: tuple[Tensor, ...], updates: Tensor, reduction: str) -> Tensor:
    return chosen("reduction", reduction, _REDUCTIONS)(x, index, updates)


def _assigned(x: Tensor, index: Any, updates: Tensor) -> Tensor:
    result = vk.copy(x)
    result[index] = updates
    return result


def _combined(function: Any, x: Tensor, index: Any, updates: Any) -> Tensor:
    result = vk.copy(x)
    function.at(result, index, updates)
    return result


_added = functools.partial(_combined, vk.add)


def _averaged(x: Tensor, index: Any, updates: Tensor) -> Tensor:
    whole = "uint64" if is_unsigned(x.dtype) else "int64"
    wide = at_least_float32(x.dtype) if is_float(x.dtype) else whole
    totals, counts = (
        _added(x.astype(wide), index, updates),
        _added(vk.ones(x.shape, "uint32"), index, 1),
    )
    # The format rounds this mean down, though ReduceMean truncates.
    return (totals / counts.astype(wide) if is_float(x.dtype) else totals // counts).astype(x.dtype)


_REDUCTIONS: dict[str, Callable[[Tensor, Any, Tensor], Tensor]] = {
    "none": _assigned,
    "add": _added,
    "mean": _averaged,
    "mul": functools.partial(_combined, vk.multiply),
    "max": functools.partial(_combined, vk.maximum),
    "min": functools.partial(_combined, vk.minimum),
}


@row("TensorScatter")
def tensor_scatter(
    visit: Visit,
    cache: Tensor,
    update: Tensor,
    starts: Tensor | None = None,
    *,
    axis: int,
    mode: str,
) -> Tensor:
    axis = axis_of(axis, cache.ndim)
    index = _places(update.shape[: axis + 1])
    if starts is not None:
        index[axis] = index[axis] + lined_up(starts, 0, axis + 1)
    if chosen("mode", mode, {"linear": False, "circular": True}):
        index[axis] = index[axis] % cache.shape[axis]
    return _assigned(cache, tuple(index), update)


@row("ReverseSequence")
def reverse_sequence(
    visit: Visit, x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int
) -> Tensor:
    times = lined_up(positions(x.shape[time_axis]), time_axis, 2)
    ends = lined_up(lengths.astype("int32"), batch_axis, 2)
    sources = vk.where(times < ends, ends - 1 - times, times)
    rest = math.prod(x.shape[2:])
    taken = vk.take_along_axis(x.reshape(*x.shape[:2], rest), sources[..., None], axis=time_axis)
    return taken.reshape(x.shape)


@row("TopK", static=(1,))
def top_k(visit: Visit, x: Tensor, k: Array, *, axis: int, largest: int = 1) -> list[Tensor]:
    return list(vk.top_k(x, integer("k", k), axis, bool(largest)))


@row("NonZero")
def nonzero(visit: Visit, x: Tensor) -> Tensor:
    return vk.stack(vk.nonzero(x if x.ndim else x[None]))[: x.ndim]


@row("Compress")
def compress(visit: Visit, x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    return vk.take(x, true_places(condition), axis)


@row("Unique")
def unique(visit: Visit, x: Tensor, *, sorted: int, axis: int | None = None) -> list[Tensor]:
    _, firsts, inverse, counts = vk.unique_all(x.ravel() if axis is None else _ranks(x, axis))
    if not sorted:
        order = vk.argsort(firsts)
        firsts, inverse, counts = firsts[order], vk.argsort(order)[inverse], counts[order]
    return [vk.take(x, firsts, axis), firsts, inverse, counts]


def _ranks(x: Tensor, axis: int) -> Tensor:
    """Numbers that compare as the slices along `axis` do. Each round merges pairs of columns."""
    x = vk.moveaxis(x, axis, 0)
    keys = x.reshape(len(x), math.prod(x.shape[1:]))
    while keys.shape[1] > 1:
        ranks = vk.unique_inverse(keys)[1]
        ranks = vk.pad(ranks, [(0, 0), (0, ranks.shape[1] % 2)])
        keys = ranks[:, ::2] * keys.size + ranks[:, 1::2]
    return keys.sum(1)


@row("NonMaxSuppression", static=(2, 3, 4))
def non_max_suppression(
    visit: Visit,
    boxes: Tensor,
    scores: Tensor,
    most: Array | None = None,
    iou: Array | None = None,
    least: Array | None = None,
    *,
    center_point_box: int,
) -> Tensor:
    if center_point_box:
        centres, halves = boxes[..., :2], boxes[..., 2:] / 2
        boxes = vk.concatenate([centres - halves, centres + halves], -1)
    wanted = 0 if most is None else integer("max_output_boxes_per_class", most)
    picks, _ = vk.non_max_suppression(
        boxes[:, None],
        scores,
        max_outputs=max(min(wanted, scores.shape[-1]), 0),
        iou_threshold=0 if iou is None else iou.item(),
        score_threshold=None if least is None else least.item(),
    )
    images, classes, places = vk.nonzero(picks >= 0)
    return vk.stack([images, classes, picks[images, classes, places]], 1)
