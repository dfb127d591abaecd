"""Ops that turn, shift, repeat, delete and insert elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from vkops._arguments import ShapeLike, axis_index, axis_indices, integer, integers, is_array
from vkops._dtypes import BOOL, FLOAT32, INT32
from vkops._errors import ArgumentError, IndexRangeError, ShapeError
from vkops._kernels.index_map import Axis, IndexMap
from vkops._kernels.layout.remap import remap
from vkops._kernels.task import Task
from vkops._ops.checks import require
from vkops._ops.creation.basic import ones, zeros_like
from vkops._ops.creation.from_data import array
from vkops._ops.creation.ranges import arange, positions
from vkops._ops.decorators import array_op, op
from vkops._ops.engine import apply, takes_complex
from vkops._ops.indexing.take import check_index_dtype, host_indices, taken
from vkops._ops.logic import where
from vkops._ops.manipulation.joining import concatenate, split
from vkops._ops.manipulation.shape import (
    axes_of_rank,
    broadcast_to,
    expand_dims,
    moveaxis,
    swapaxes,
)
from vkops._ops.math.cumulative import cumsum
from vkops._ops.operands import as_tensor, awaited, device_of
from vkops._ops.quantization.checks import resized, sliced
from vkops._ops.sorting import argsort, flatnonzero, searchsorted
from vkops._ops.views import Viewed, view_of
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@array_op
def flip(x: TensorLike, axis: int | Sequence[int] | None = None) -> Tensor:
    """A view of `x` in reverse order along the axes that `axis` names, or along all.

    >>> vk.flip([[1, 2], [3, 4]], axis=1).tolist()
    [[2, 1], [4, 3]]
    """
    return view_of(_check_flip, as_tensor(x), axis)


def _check_flip(x: Spec, index_map: IndexMap, axis: object) -> Viewed:
    flipped = axis_indices(axis, x.ndim)
    ranges = [range(size)[:: -1 if index in flipped else 1] for index, size in enumerate(x.shape)]
    return Viewed(sliced(x, ranges), index_map.sliced(ranges))


@op
def tile(x: TensorLike, reps: ShapeLike) -> Tensor:
    """`x` repeated `reps[i]` times along axis `i`. The two are lined up at their last axes.

    >>> vk.tile([1, 2], (2, 2)).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    return apply(_check_tile, (as_tensor(x),), reps)


@takes_complex
def _check_tile(x: Spec, reps: object) -> Task:
    counts = integers("reps", reps, minimum=0)
    axes = axes_of_rank(x, len(counts))
    pairs = list(zip((1,) * (len(axes) - len(counts)) + counts, axes, strict=True))
    output = resized(x, [count * axis.size for count, axis in pairs])
    repeated = (part for count, axis in pairs for part in (Axis(count, 0), axis))
    return remap(x, output, IndexMap(tuple(repeated)))


@array_op
def flipud(x: TensorLike) -> Tensor:
    """`x` in reverse order along axis 0: an image upside down.

    >>> vk.flipud([[1, 2], [3, 4]]).tolist()
    [[3, 4], [1, 2]]
    """
    return flip(x, 0)


@array_op
def fliplr(x: TensorLike) -> Tensor:
    """`x` in reverse order along axis 1: an image mirrored.

    >>> vk.fliplr([[1, 2], [3, 4]]).tolist()
    [[2, 1], [4, 3]]
    """
    return flip(x, 1)


@array_op
def rot90(x: TensorLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    """`x` after `k` quarter turns from the first of `axes` to the second: an image, anticlockwise.

    >>> vk.rot90([[1, 2], [3, 4]]).tolist()
    [[2, 4], [1, 3]]
    """
    x, turns = as_tensor(x), integer("k", k) % 4
    plane = axis_indices(integers("axes", axes), x.ndim, "axes")
    if len(plane) != 2:
        raise ShapeError(f"axes must be two, not {axes}")
    flipped = flip(x, [(), plane[1:], plane, plane[:1]][turns])
    return swapaxes(flipped, *plane) if turns % 2 else flipped


@op
def roll(
    x: TensorLike, shift: int | Sequence[int], axis: int | Sequence[int] | None = None
) -> Tensor:
    """`x` moved `shift` places along each `axis`, or flattened, with its ends joined.

    >>> vk.roll([1, 2, 3], 1).tolist()
    [3, 1, 2]
    """
    x = as_tensor(x)
    if axis is None:
        return roll(x.ravel(), shift, 0).reshape(x.shape)
    shifts, axes = integers("shift", shift), integers("axis", axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ShapeError(f"shift {shifts} and axis {axes} must be equally long")
    totals = [0] * x.ndim
    for pair in range(len(shifts) if len(axes) == 1 else len(axes)):
        totals[axis_index(axes[pair % len(axes)], x.ndim)] += shifts[pair % len(shifts)]
    for along, total in enumerate(totals):
        if x.size and (cut := -total % x.shape[along]):
            x = concatenate(split(x, [cut], along)[::-1], along)
    return x


@op
def repeat(
    x: TensorLike, repeats: TensorLike, axis: int | None = None, *, size: int | None = None
) -> Tensor:
    """Each slice along `axis`, or each flattened element, several times in a row.

    Args:
        x: the tensor.
        repeats: how many times: one integer for all, or a vector with one for each.
        axis: the axis that grows.
        size: the length that it grows to, which saves waiting for a tensor of repeats. The result
            is cut to it, or filled up with the last slice.

    >>> vk.repeat([7, 8], [1, 2]).tolist()
    [7, 8, 8]
    """
    x = as_tensor(x)
    if axis is None or not x.ndim:
        x, axis = x.ravel(), 0 if axis is None else axis
    axis = axis_index(axis, x.ndim)
    length = x.shape[axis]
    counts = repeats if isinstance(repeats, Tensor) else host_indices(repeats)
    if counts.shape not in ((), (1,), (length,)):
        raise ShapeError(f"repeats must be one count or {length}, not of shape {counts.shape}")
    if not isinstance(counts, Tensor):
        _check_least(counts.min(initial=0))
        if counts.size == 1 and size is None:
            return _each_repeated(x, counts.item(), axis)
        size = int(np.broadcast_to(counts, length).sum(dtype=np.int64)) if size is None else size
    return taken(
        x, _origins(as_tensor(counts, device_of(x)), length, size, type(repeats) is Tensor), axis
    )


def _check_least(count: int) -> None:
    if count < 0:
        raise ArgumentError(f"repeats must be at least 0, not {count}")


def _each_repeated(x: Tensor, count: int, axis: int) -> Tensor:
    outer, length, inner = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    copies = broadcast_to(expand_dims(x, axis + 1), (*outer, length, count, *inner))
    return copies.reshape(*outer, length * count, *inner)


def _origins(counts: Tensor, length: int, size: int | None, is_unchecked: bool) -> Tensor:
    """The slice that each place of the result repeats."""
    check_index_dtype(counts.spec)
    counts = broadcast_to(counts.astype(INT32), length)
    if size is None and length:
        _check_least(awaited(counts.min(), hint := "give it with size="))
        size = awaited(counts.sum(), hint)
    elif is_unchecked:
        require(counts >= 0, "repeat", ArgumentError, "repeats must be at least 0")
    places = arange(integer("size", size or 0, minimum=0), device=device_of(counts))
    return searchsorted(cumsum(counts), places, "right")


@op
def delete(x: TensorLike, index: TensorLike | slice, axis: int | None = None) -> Tensor:
    """A new tensor without some slices along `axis`, or without some flattened elements.

    `index` is an integer, a slice, several integers or a mask. If it is a tensor, the op waits.

    >>> vk.delete([5, 6, 7], [0, -1]).tolist()
    [6]
    """
    x, axis = _along(x, axis)
    picks: Any = list(index) if isinstance(index, tuple | range) else index
    kept = ones(x.shape[axis], BOOL, device=device_of(x))
    kept[picks] = False
    size = None if isinstance(picks, Tensor) else len(np.delete(np.empty((kept.size, 0)), picks, 0))
    return taken(x, flatnonzero(kept, size=size), axis)


@op
def insert(x: TensorLike, index: TensorLike, values: TensorLike, axis: int | None = None) -> Tensor:
    """A new tensor with `values`, in x's dtype, put in along `axis` or among x's flat elements.

    `index` is the position in `x` that they all go before, or a vector with one for each of them.

    >>> vk.insert([5, 6, 7], [0, 2], [1, 2]).tolist()
    [1, 5, 6, 2, 7]
    """
    x, axis = _along(x, axis)
    length, device = x.shape[axis], device_of(x)
    places = _places(index, length)
    real_dtype = None if is_array(values) else FLOAT32  # as an assignment reads Python's numbers
    new = array(values, x.dtype if x.quant is None else real_dtype, ndmin=x.ndim, device=device)
    new = new if places.ndim else moveaxis(new, 0, axis)
    count = new.shape[axis] if places.size == 1 else places.size
    block = zeros_like(x, shape=(*x.shape[:axis], count, *x.shape[axis + 1 :]))
    block[...] = new
    if places.size == 1 and not isinstance(places, Tensor):
        before, after = split(x, [places.item()], axis)
        return concatenate([before, block, after], axis)
    keys = broadcast_to(as_tensor(places, device), count)
    # The sort is stable, so each new slice comes before the old one that has its position.
    keys = concatenate([where(keys < 0, keys + length, keys), positions(length, device)])
    return taken(concatenate([block, x], axis), argsort(keys), axis)


def _along(x: TensorLike, axis: int | None) -> tuple[Tensor, int]:
    x = as_tensor(x)
    return (x.ravel(), 0) if axis is None else (x, axis_index(axis, x.ndim))


def _places(index: TensorLike, length: int) -> Any:
    places: Any
    if isinstance(index, Tensor):
        check_index_dtype(index.spec)
        places = index.astype("int32", overflow="saturate")
        fits = (places >= -length) & (places <= length)
        require(fits, "insert", IndexRangeError, f"index must be from {-length} to {length}")
    else:
        places = host_indices(index)
        if ((places < -length) | (places > length)).any():
            raise IndexRangeError(f"index must be from {-length} to {length}, not {index}")
    if places.ndim > 1:
        raise ShapeError(f"index must be one position or a vector, not of shape {places.shape}")
    return places
