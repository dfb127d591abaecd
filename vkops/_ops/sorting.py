"""Sorting and searching."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from vkops._arguments import Axes, Shape, axis_index, choice, flag, integer, integers, is_sequence
from vkops._dtypes import (
    BOOL,
    INT32,
    INT64,
    UINT64,
    DType,
    is_complex,
    is_float,
    is_integer,
    is_signed,
    promote,
)
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import Literal as Lane
from vkops._kernels.elementwise.expression import Term, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.scan import Compaction, Lines, TileStarts
from vkops._kernels.sort import MergeSort, Order, RadixSort, Search, Selection
from vkops._kernels.task import Task
from vkops._ops import reductions
from vkops._ops.creation.basic import zeros
from vkops._ops.creation.ranges import positions
from vkops._ops.decorators import op
from vkops._ops.engine import apply, apply_several
from vkops._ops.indexing.take import take, take_along_axis
from vkops._ops.logic import isnan, logical_or, where
from vkops._ops.manipulation.joining import as_parts, stack
from vkops._ops.manipulation.shape import moveaxis
from vkops._ops.math.rounding import clip
from vkops._ops.operands import as_tensor, awaited, device_of, fits, operand_pair
from vkops._ops.quantization.checks import check_quants
from vkops._ops.quantization.conversions import astype, dequantize
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

SortKind: TypeAlias = Literal["quicksort", "mergesort", "heapsort", "stable"]

_LONGEST_MERGED = 2**14  # up to here, a radix sort's dozen dispatches cost more than they save

_GIVE_SIZE = "give it with size=, or choose elements with vk.where(condition, x, y)"


class TopK(NamedTuple):
    """What `top_k` returns."""

    values: Tensor
    indices: Tensor


@op
def sort(
    x: TensorLike,
    axis: int | None = -1,
    kind: SortKind | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """The elements in order along `axis`; with None, the flattened ones.

    NaN comes last, also when `descending`. Equal elements keep their order, whatever `kind` and
    `stable` ask for.

    >>> vk.sort([3.0, np.nan, 1.0, 2.0], descending=True).tolist()
    [3.0, 2.0, 1.0, nan]
    """
    return in_order(as_tensor(x), axis, _order(kind, descending), places=None)[0]


@op
def argsort(
    x: TensorLike,
    axis: int | None = -1,
    kind: SortKind | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """The indices that the elements of `sort` come from. It takes the same arguments.

    >>> vk.argsort([5, 2, 5, 1], descending=True).tolist()
    [0, 2, 1, 3]
    """
    x = as_tensor(x)
    return in_order(x if x.ndim else x.ravel(), axis, _order(kind, descending), elements=False)[0]


def _order(kind: object, descending: object) -> Order:
    if kind is not None:
        choice("kind", kind, get_args(SortKind))
    return Order.DESCENDING if flag("descending", descending) else Order.ASCENDING


def in_order(
    x: Tensor,
    axis: int | None,
    order: Order = Order.ASCENDING,
    *,
    elements: bool = True,
    places: DType | None = INT64,
) -> Sequence[Tensor]:
    """The sorted elements, their indices in the dtype `places`, or both."""
    x, index = (x.ravel(), 0) if axis is None else (x, axis_index(axis, x.ndim))
    if is_complex(x.dtype):
        picks = _complex_order(x, index, order)
        found = [take_along_axis(x, picks, index)] if elements else []
        return found if places is None else [*found, picks.astype(places)]
    _, length, inner = Lines.along(x.shape, index)
    if length > _LONGEST_MERGED and inner > 1:
        rows = in_order(moveaxis(x, index, -1), -1, order, elements=elements, places=places)
        return [moveaxis(each, -1, index) for each in rows]
    return apply_several(_check_sort, (x,), index, order, elements, places)


def _complex_order(x: Tensor, axis: int, order: Order) -> Tensor:
    """As in NumPy, those with NaN come last, and in the order of which parts it is in."""
    if order != Order.ASCENDING:
        raise DTypeError("complex numbers are sorted only upwards; flip the result")
    return lexsort([x.imag, x.real, isnan(x.real).astype(INT32) * 2 + isnan(x.imag)], axis)


@op
def lexsort(keys: TensorLike | Sequence[TensorLike], axis: int = -1) -> Tensor:
    """The indices that sort by the last of `keys`, where that ties by the one before, and so on.

    >>> vk.lexsort([[2, 1, 0], [5, 5, 7]]).tolist()
    [1, 0, 2]
    """
    first, *others = as_parts(keys)
    if any(key.shape != first.shape for key in others):
        raise ShapeError("the keys must have one shape; broadcast them")
    order = argsort(first, axis)
    for key in others if first.ndim else ():
        order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)
    return order.reshape(first.shape)


def order_of_rows(rows: Tensor) -> Tensor:
    """The places that sort a matrix's rows. Each round makes one key of every two neighbours."""
    keys = rows.T
    if not keys.size:
        return positions(len(rows), device_of(rows))
    while len(keys) > 1:
        ordered, places = in_order(keys, 1, places=INT32)
        is_new = (ordered[:, 1:] != ordered[:, :-1]) & ~isnan(ordered[:, :-1])
        ranks = zeros((len(keys) + len(keys) % 2, len(rows)), INT64, device=device_of(rows))
        lines = positions(len(keys), device_of(rows))[:, None]
        ranks[lines, places[:, 1:]] = is_new.cumsum(1)
        keys = ranks[::2] * len(rows) + ranks[1::2]
    return order_of(keys[0])


def order_of(x: Tensor) -> Tensor:
    """`argsort` of a vector, for indices that no user sees, which need only 32 bits."""
    return in_order(x, 0, elements=False, places=INT32)[0]


def _check_sort(x: Spec, axis: int, order: Order, elements: bool, places: DType | None) -> Task:
    check_quants(x)
    way = RadixSort if x.shape[axis] > _LONGEST_MERGED else MergeSort
    return way(x, axis, x.shape[axis], order, elements, places)


@op
def top_k(x: TensorLike, k: int, axis: int = -1, largest: bool = True) -> TopK:
    """The `k` largest elements along `axis`, from the largest down, and their indices.

    With `largest=False`, the smallest, from the smallest up. NaN counts as the largest of all,
    and of equal elements the earlier comes first.

    >>> values, indices = vk.top_k([1, 9, 4, 9], 3)
    >>> values.tolist(), indices.tolist()
    ([9, 9, 4], [1, 3, 2])
    """
    return first_in_order(as_tensor(x), k, axis, largest, INT64)


def first_in_order(x: Tensor, k: int, axis: int, largest: bool, places: DType) -> TopK:
    count = integer("k", k, minimum=0)
    return TopK(*apply_several(_check_top_k, (x,), count, axis, largest, places))


def _check_top_k(x: Spec, k: int, axis: object, largest: object, places: DType) -> Task:
    check_quants(x)
    index = axis_index(axis, x.ndim)
    if k > x.shape[index]:
        raise ShapeError(f"shape {x.shape} has no top {k} along axis {index}; lower k")
    order = Order.LARGEST_FIRST if flag("largest", largest) else Order.ASCENDING
    return Selection(x, index, k, order, wants_elements=True, place_dtype=places)


@op
def partition(x: TensorLike, kth: int | Sequence[int], axis: int | None = -1) -> Tensor:
    """`x` with element `kth` along `axis` in its sorted place, after the smaller ones.

    It sorts them all. For the smallest few, `top_k` is quicker.

    >>> vk.partition([7, 9, 8], 1).tolist()
    [7, 8, 9]
    """
    return sort(_with_rank(x, kth, axis), axis)


@op
def argpartition(x: TensorLike, kth: int | Sequence[int], axis: int | None = -1) -> Tensor:
    """The indices that `partition` takes, with its arguments.

    >>> vk.argpartition([7, 9, 8], 1).tolist()
    [0, 2, 1]
    """
    return argsort(_with_rank(x, kth, axis), axis)


def _with_rank(x: TensorLike, kth: object, axis: int | None) -> Tensor:
    x = as_tensor(x)
    length = x.size if axis is None else x.shape[axis_index(axis, x.ndim)]
    if x.size and not all(-length <= rank < length for rank in integers("kth", kth)):
        raise ShapeError(f"kth must be from {-length} to {length - 1}, not {kth}")
    return x


@op
def nonzero(
    x: TensorLike, *, size: int | None = None, fill_value: TensorLike | None = None
) -> tuple[Tensor, ...]:
    """The coordinates of the elements that are not zero, as a vector for each axis.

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
        return (true_places(x, size, fills[0], dtype=INT64),)
    filled = size is not None and any(type(fill) is not int or fill for fill in fills)
    places = true_places(x, size, -filled)
    coordinates = (apply(_check_coordinate, (places,), x.shape, axis) for axis in range(x.ndim))
    pairs = zip(coordinates, fills, strict=True)
    return tuple(where(places < 0, fill, each) if filled else each for each, fill in pairs)


def _check_coordinate(places: Spec, shape: Shape, axis: int) -> Task:
    """It divides in 32 bits, and widens at the end."""
    value: Term = operands(places)[0]
    if (stride := math.prod(shape[axis + 1 :])) > 1:
        value = plain_step(Op.FLOOR_DIVIDE, (value, Lane(stride, INT32)), INT32)
    if axis:
        value = plain_step(Op.REMAINDER, (value, Lane(shape[axis], INT32)), INT32)
    return Elementwise(Spec(places.shape, INT64), plain_step(Op.CONVERT, (value,), INT64))


@op
def flatnonzero(
    x: TensorLike, *, size: int | None = None, fill_value: TensorLike | None = None
) -> Tensor:
    """The indices of the flattened elements that are not zero. See `nonzero` for the rest.

    >>> vk.flatnonzero([[0, 7], [7, 0]]).tolist()
    [1, 2]
    """
    return nonzero(as_tensor(x).ravel(), size=size, fill_value=fill_value)[0]


@op
def argwhere(
    x: TensorLike, *, size: int | None = None, fill_value: TensorLike | None = None
) -> Tensor:
    """A row of coordinates for each element that is not zero. See `nonzero` for the rest.

    >>> vk.argwhere([[0, 7], [7, 0]]).tolist()
    [[0, 1], [1, 0]]
    """
    x = as_tensor(x)
    if not x.ndim:
        return zeros((true_places(x, size).size, 0), INT64, device=device_of(x))
    return stack(nonzero(x, size=size, fill_value=fill_value), axis=1)


@op
def count_nonzero(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """How many elements over `axis`, or over all axes, are not zero.

    >>> vk.count_nonzero([[0, 7], [7, 7]], axis=1).tolist()
    [1, 2]
    """
    return reductions.sum(_truth(as_tensor(x)), axis, keepdims=keepdims)


def true_places(
    x: Tensor,
    size: int | None = None,
    fill: int = 0,
    *,
    hint: str = _GIVE_SIZE,
    dtype: DType = INT32,
) -> Tensor:
    """The flat indices of what is not zero. `hint` is for a caller whose tensor has no values."""
    mask = _truth(x)
    starts = apply(_check_starts, (mask,))
    count = awaited(starts[-1], hint) if size is None else integer("size", size, minimum=0)
    return apply(_check_compaction, (mask, starts), count, fill, dtype)


def _check_starts(mask: Spec) -> Task:
    return TileStarts(mask.size)


def _check_compaction(mask: Spec, starts: Spec, size: int, fill: int, dtype: DType) -> Task:
    return Compaction(Spec(size, dtype), mask.size, fill)


def _truth(x: Tensor) -> Tensor:
    return x if x.dtype == BOOL else logical_or(x, False)


def _fills(fill_value: Any, ndim: int) -> Sequence[int | Tensor]:
    each = list(fill_value) if is_sequence(fill_value) else [fill_value] * ndim
    if len(each) != ndim:
        raise ArgumentError(f"fill_value must be one integer or {ndim}, not {len(each)}")
    return [_fill(0 if fill is None else fill) for fill in each]


def _fill(value: Any) -> int | Tensor:
    if isinstance(value, Tensor) and not value.ndim:
        return astype(value, INT64)
    number = integer("fill_value", value)
    if not fits(number, INT64):
        raise ArgumentError(f"fill_value {number} does not fit the int64 of an index")
    return number


@op
def searchsorted(
    x: TensorLike,
    values: TensorLike,
    side: Literal["left", "right"] = "left",
    sorter: TensorLike | None = None,
) -> Tensor:
    """The index at which each of `values` would go into the sorted vector `x`.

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
    return Search(Spec(values.shape, INT64), x, right)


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
