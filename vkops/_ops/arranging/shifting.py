"""Ops that turn, shift and repeat elements."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import vkops
from vkops._arguments import axis_index, axis_indices, integer, integers
from vkops._dtypes import INT32
from vkops._errors import ArgumentError, ShapeError
from vkops._ops.core import alias, as_tensor, device_of
from vkops._ops.elementwise import arange
from vkops._ops.engine import op
from vkops._ops.layout import (
    broadcast_to,
    concatenate,
    expand_dims,
    flip,
    split,
    swapaxes,
    take,
    transpose,
)
from vkops._ops.layout.picking import check_index_dtype, host_indices
from vkops._ops.waiting import awaited
from vkops._tensor import Tensor, TensorLike


@op
def permute_dims(x: TensorLike, axes: Sequence[int] | None = None) -> Tensor:
    """The Array API's name for `transpose`."""
    return transpose(x, axes)


@op
def flipud(x: TensorLike) -> Tensor:
    """`x` in reverse order along axis 0: an image upside down.

    >>> vk.flipud([[1, 2], [3, 4]]).tolist()
    [[3, 4], [1, 2]]
    """
    return flip(x, 0)


@op
def fliplr(x: TensorLike) -> Tensor:
    """`x` in reverse order along axis 1: an image mirrored.

    >>> vk.fliplr([[1, 2], [3, 4]]).tolist()
    [[2, 1], [4, 3]]
    """
    return flip(x, 1)


@op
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
    return alias(x)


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
    return take(x, _origins(as_tensor(counts, device_of(x)), length, size), axis)


def _check_least(count: int) -> None:
    if count < 0:
        raise ArgumentError(f"repeats must be at least 0, not {count}")


def _each_repeated(x: Tensor, count: int, axis: int) -> Tensor:
    outer, length, inner = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    copies = broadcast_to(expand_dims(x, axis + 1), (*outer, length, count, *inner))
    return copies.reshape(*outer, length * count, *inner)


def _origins(counts: Tensor, length: int, size: int | None) -> Tensor:
    """The slice that each place of the result repeats."""
    check_index_dtype(counts.spec)
    counts = broadcast_to(counts.astype(INT32), length)
    if size is None and length:
        _check_least(awaited(counts.min(), cure := "give it with size="))
        size = awaited(counts.sum(), cure)
    places = arange(integer("size", size or 0, minimum=0), device=device_of(counts))
    return vkops.searchsorted(vkops.cumsum(counts), places, "right")
