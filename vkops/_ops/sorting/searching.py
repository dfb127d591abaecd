"""Ops that find the elements that are not zero, and values in a sorted vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from vkops._arguments import Axes, choice, integer, is_sequence
from vkops._dtypes import BOOL, INT32, UINT64, is_float, is_integer, is_signed, promote
from vkops._errors import ArgumentError, ShapeError
from vkops._kernels.scan import Compaction, TileStarts
from vkops._kernels.sort import Search
from vkops._kernels.task import Task
from vkops._ops import reductions
from vkops._ops.creation.basic import zeros
from vkops._ops.engine import apply, op
from vkops._ops.indexing.take import take
from vkops._ops.logic.logical import logical_or, where
from vkops._ops.manipulation.joining import stack
from vkops._ops.math.rounding import clip
from vkops._ops.operands import as_tensor, awaited, device_of, operand_pair
from vkops._ops.quantization.conversions import astype, dequantize
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_GIVE_SIZE = "give it with size=, or choose elements with vk.where(condition, x, y)"


@op
def nonzero(
    x: TensorLike, *, size: int | None = None, fill_value: TensorLike | None = None
) -> tuple[Tensor, ...]:
    """The int32 coordinates of the elements that are not zero, as a vector for each axis.

    It waits for their number, unless `size` gives it. They are then cut to that many, or filled
    up with `fill_value`: 0, an integer, or one for each axis.

    >>> [each.tolist() for each in vk.nonzero([[0, 7], [7, 7]])]
    [[0, 1, 1], [1, 0, 1]]
    >>> vk.nonzero([0, 7, 0], size=2, fill_value=-1)[0].tolist()
    [1, -1]
    """
    x = as_tensor(x)
    if not x.ndim:
        raise ShapeError("a rank-0 tensor has no coordinates; ravel it first")
    fills = _fills(fill_value, x.ndim)
    if x.ndim == 1 and type(fills[0]) is int:
        return (true_places(x, size, fills[0]),)
    filled = size is not None and any(type(fill) is not int or fill for fill in fills)
    places = rest = true_places(x, size, -filled)
    coordinates: list[Tensor] = []
    for length in x.shape[:0:-1]:
        rest, last = divmod(rest, max(length, 1))
        coordinates.insert(0, last)
    pairs = zip([rest, *coordinates], fills, strict=True)
    return tuple(where(places < 0, fill, each) if filled else each for each, fill in pairs)


@op
def flatnonzero(
    x: TensorLike, *, size: int | None = None, fill_value: TensorLike | None = None
) -> Tensor:
    """The int32 indices of the flattened elements that are not zero. See `nonzero` for the rest.

    >>> vk.flatnonzero([[0, 7], [7, 0]]).tolist()
    [1, 2]
    """
    return nonzero(as_tensor(x).ravel(), size=size, fill_value=fill_value)[0]


@op
def argwhere(
    x: TensorLike, *, size: int | None = None, fill_value: TensorLike | None = None
) -> Tensor:
    """A row of int32 coordinates for each element that is not zero. See `nonzero` for the rest.

    >>> vk.argwhere([[0, 7], [7, 0]]).tolist()
    [[0, 1], [1, 0]]
    """
    x = as_tensor(x)
    if not x.ndim:
        return zeros((true_places(x, size).size, 0), INT32, device=device_of(x))
    return stack(nonzero(x, size=size, fill_value=fill_value), axis=1)


@op
def count_nonzero(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """How many elements over `axis`, or over all axes, are not zero, as int32.

    >>> vk.count_nonzero([[0, 7], [7, 7]], axis=1).tolist()
    [1, 2]
    """
    return reductions.sum(_truth(as_tensor(x)), axis, keepdims=keepdims)


def true_places(
    x: Tensor, size: int | None = None, fill: int = 0, *, hint: str = _GIVE_SIZE
) -> Tensor:
    """The flat indices of what is not zero. `hint` is for a caller whose tensor has no values."""
    mask = _truth(x)
    starts = apply(_check_starts, (mask,))
    count = awaited(starts[-1], hint) if size is None else integer("size", size, minimum=0)
    return apply(_check_compaction, (mask, starts), count, fill)


def _check_starts(mask: Spec) -> Task:
    return TileStarts(mask.size)


def _check_compaction(mask: Spec, starts: Spec, size: int, fill: int) -> Task:
    return Compaction(Spec(size, INT32), mask.size, fill)


def _truth(x: Tensor) -> Tensor:
    return x if x.dtype == BOOL else logical_or(x, False)


def _fills(fill_value: Any, ndim: int) -> Sequence[int | Tensor]:
    each = list(fill_value) if is_sequence(fill_value) else [fill_value] * ndim
    if len(each) != ndim:
        raise ArgumentError(f"fill_value must be one integer or {ndim}, not {len(each)}")
    return [_fill(0 if fill is None else fill) for fill in each]


def _fill(value: Any) -> int | Tensor:
    if isinstance(value, Tensor) and not value.ndim:
        return astype(value, INT32)
    number = integer("fill_value", value)
    if not -(2**31) <= number < 2**31:
        raise ArgumentError(f"fill_value {number} does not fit the int32 of an index")
    return number


@op
def searchsorted(
    x: TensorLike,
    values: TensorLike,
    side: Literal["left", "right"] = "left",
    sorter: TensorLike | None = None,
) -> Tensor:
    """The int32 index at which each of `values` would go into the sorted vector `x`.

    It goes before equal elements, or after them if `side` is "right". If `x` is not sorted,
    `sorter` gives the indices that would sort it.

    >>> vk.searchsorted([1, 3, 3, 7], [0, 3, 9], side="right").tolist()
    [0, 3, 4]
    """
    x, values = comparable(x, values)
    if sorter is not None:
        ordered = take(x, sorter)
        if ordered.shape != x.shape:
            raise ShapeError(f"sorter has shape {ordered.shape}, and x has {x.shape}")
        x = ordered
    return apply(_check_searchsorted, (x, values), side)


def _check_searchsorted(x: Spec, values: Spec, side: object) -> Task:
    if x.ndim != 1:
        raise ShapeError(f"x must be a vector, not of shape {x.shape}")
    right = choice("side", side, ("left", "right")) == "right"
    return Search(Spec(values.shape, INT32), x, right)


def comparable(a: TensorLike, b: TensorLike) -> tuple[Tensor, Tensor]:
    """Both in one dtype, where an element of `a` compares with one of `b` as it did."""
    a, b = (real_values(x) if isinstance(x, Tensor) else x for x in (a, b))
    a, b = operand_pair(a, b, widens=True)
    common = promote(a.dtype, b.dtype)
    if is_float(common) and is_integer(a.dtype) and is_integer(b.dtype):
        return _as_uint64(a), _as_uint64(b)
    return astype(a, common), astype(b, common)


def _as_uint64(x: Tensor) -> Tensor:
    """No dtype holds both uint64 and signed values, but those that only one side has can merge."""
    if is_signed(x.dtype):
        return astype(clip(x, -1), UINT64) + 1
    return clip(x, None, 2**63) + 1


def real_values(x: Tensor) -> Tensor:
    return x if x.quant is None else dequantize(x)
