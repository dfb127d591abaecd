"""Gathers and scatters."""

import functools
import math
from collections.abc import Callable
from typing import Any

import vkops as vk
from vkops._dtypes import is_float, is_unsigned
from vkops._errors import ShapeError
from vkops._model.operators import Visit, integer
from vkops._tensor import Tensor
from vkops.onnx._ops.table import along, axis_of, chosen, lined_up, row


@row("Gather", on_host=True)
def gather(visit: Visit, x: Any, indices: Any, *, axis: int) -> Any:
    axis, known = axis_of(axis, x.ndim), visit.known[1]
    if known is not None and known.ndim == 0:  # a slice can be read in place
        return x[along(axis, integer("indices", known))]
    return visit.ops.take(x, indices, axis)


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
    return [lined_up(vk.arange(size), axis, len(shape)) for axis, size in enumerate(shape)]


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


def _added(x: Tensor, index: Any, updates: Any) -> Tensor:
    result = vk.copy(x)
    vk.add_at(result, index, updates)
    return result


def _averaged(x: Tensor, index: Any, updates: Tensor) -> Tensor:
    wide = "float32" if is_float(x.dtype) else "uint64" if is_unsigned(x.dtype) else "int64"
    totals, counts = (
        _added(x.astype(wide), index, updates),
        _added(vk.ones(x.shape, "uint32"), index, 1),
    )
    return (totals / counts if is_float(x.dtype) else totals // counts).astype(x.dtype)


def _combined(function: str, x: Tensor, index: Any, updates: Tensor) -> Tensor:
    """Each element's updates are sorted into a run, whose last one takes in all the others."""
    combine, places = getattr(vk, function), vk.arange(x.size).reshape(x.shape)[index].ravel()
    order = vk.argsort(places)
    places, values = places[order], updates.ravel()[order]
    for step in (2**power for power in range(max(places.size - 1, 0).bit_length())):
        merged = combine(values[step:], values[:-step])
        merged = vk.where(places[step:] == places[:-step], merged, values[step:])
        values = vk.concatenate([values[:step], merged])
    return _assigned(x.ravel(), places, combine(x.ravel()[places], values)).reshape(x.shape)


_REDUCTIONS: dict[str, Callable[[Tensor, Any, Tensor], Tensor]] = {
    "none": _assigned,
    "add": _added,
    "mean": _averaged,
    "mul": functools.partial(_combined, "multiply"),
    "max": functools.partial(_combined, "maximum"),
    "min": functools.partial(_combined, "minimum"),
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
    times = lined_up(vk.arange(x.shape[time_axis]), time_axis, 2)
    ends = lined_up(lengths.astype("int32"), batch_axis, 2)
    sources = vk.where(times < ends, ends - 1 - times, times)
    rest = math.prod(x.shape[2:])
    taken = vk.take_along_axis(x.reshape(*x.shape[:2], rest), sources[..., None], axis=time_axis)
    return taken.reshape(x.shape)
