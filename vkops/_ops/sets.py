"""Distinct values, and sets of them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from vkops._arguments import axis_index, flag, integer
from vkops._dtypes import BOOL, INT32, INT64, is_inexact
from vkops._ops.creation.basic import full_like, zeros_like
from vkops._ops.decorators import op
from vkops._ops.indexing.take import taken
from vkops._ops.logic import isnan, where
from vkops._ops.manipulation.joining import concatenate
from vkops._ops.manipulation.padding import pad
from vkops._ops.manipulation.shape import moveaxis
from vkops._ops.math.arithmetic import subtract
from vkops._ops.math.cumulative import cumsum
from vkops._ops.operands import as_tensor, as_tensors
from vkops._ops.quantization.checks import check_quants
from vkops._ops.sorting import comparable, in_order, order_of_rows, searchsorted, sort, true_places
from vkops._tensor import Tensor, TensorLike


class UniqueAll(NamedTuple):
    """What `unique_all` returns."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    """What `unique_counts` returns."""

    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    """What `unique_inverse` returns."""

    values: Tensor
    inverse_indices: Tensor


@op
def unique(
    x: TensorLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    size: int | None = None,
    fill_value: TensorLike | None = None,
) -> Any:
    """The distinct elements, sorted; or a tuple of those and of what else is asked for.

    Args:
        x: the elements.
        return_index: whether to give where each first occurs.
        return_inverse: whether to give, for each element of `x`, its place among them.
        return_counts: whether to give how often each occurs.
        axis: take the slices along it for the elements.
        equal_nan: whether all NaNs count as one. In slices they never do.
        size: how many to give. Without it the op waits for their number.
        fill_value: what fills the result up to `size`; by default the least element. Its count
            is 0, and its index that of the least element.

    >>> values, counts = vk.unique([7, 2, 7], return_counts=True)
    >>> values.tolist(), counts.tolist()
    ([2, 7], [1, 2])
    """
    x = as_tensor(x)
    check_quants(x.spec)
    indexed, inverted = flag("return_index", return_index), flag("return_inverse", return_inverse)
    counted, joins_nan = flag("return_counts", return_counts), flag("equal_nan", equal_nan)
    index = 0 if axis is None else axis_index(axis, x.ndim)
    items = x.ravel() if axis is None else moveaxis(x, index, 0)
    ordered, order = _sorted(items, wants_order=indexed or inverted)
    is_new = _differs_from_last(ordered, joins_nan)
    count = len(items)
    if size is None:
        starts = true_places(is_new)
        bounds = pad(starts, (0, 1), constant_values=count) if counted else starts
    else:
        bounds = true_places(is_new, integer("size", size, minimum=0) + 1, count)
        starts = where(bounds[:-1] < count, bounds[:-1], 0)
    values = _taken(ordered, starts)
    if size is not None and fill_value is not None:
        found = (bounds[:-1] < count).reshape(len(starts), *[1] * (values.ndim - 1))
        values = where(found, values, full_like(values, fill_value))

    results = [moveaxis(values, 0, index)]
    if order is not None and indexed:
        results.append(_taken(order, starts).astype(INT64))
    if order is not None and inverted:
        inverse = zeros_like(order, INT64)
        inverse[order] = subtract(cumsum(is_new, dtype=INT32), 1, dtype=INT64)
        results.append(inverse.reshape(x.shape) if axis is None else inverse)
    if counted:
        results.append(subtract(bounds[1:], bounds[:-1], dtype=INT64))
    return tuple(results) if len(results) > 1 else results[0]


def _sorted(items: Tensor, *, wants_order: bool) -> tuple[Tensor, Tensor | None]:
    """The items along the first axis in order, and where they came from."""
    if items.ndim == 1:
        ordered, *places = in_order(items, 0, places=INT32 if wants_order else None)
        return ordered, places[0] if places else None
    order = order_of_rows(_as_rows(items))
    return taken(items, order, 0), order


def _as_rows(items: Tensor) -> Tensor:
    return items.reshape(len(items), math.prod(items.shape[1:]))


def _differs_from_last(ordered: Tensor, joins_nan: bool) -> Tensor:
    earlier = ordered[:-1]
    differs = ordered[1:] != earlier
    if ordered.ndim > 1:
        differs = _as_rows(differs).any(1)
    elif joins_nan and is_inexact(ordered.dtype):
        differs = differs & ~isnan(earlier)
    return pad(differs, (min(len(ordered), 1), 0), constant_values=True)


def _taken(items: Tensor, places: Tensor) -> Tensor:
    """Zeros stand in where there is no item to take."""
    if len(items):
        return taken(items, places, 0)
    return zeros_like(items, shape=(len(places), *items.shape[1:]))


@op
def unique_values(
    x: TensorLike, *, size: int | None = None, fill_value: TensorLike | None = None
) -> Tensor:
    """The distinct elements, sorted, with each NaN on its own. See `unique` for the rest.

    >>> vk.unique_values([7, 2, 7]).tolist()
    [2, 7]
    """
    values: Tensor = unique(x, equal_nan=False, size=size, fill_value=fill_value)
    return values


@op
def unique_counts(
    x: TensorLike, *, size: int | None = None, fill_value: TensorLike | None = None
) -> UniqueCounts:
    """`unique_values`, and how often each occurs.

    >>> vk.unique_counts([7, 2, 7]).counts.tolist()
    [1, 2]
    """
    found = unique(x, return_counts=True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueCounts(*found)


@op
def unique_inverse(
    x: TensorLike, *, size: int | None = None, fill_value: TensorLike | None = None
) -> UniqueInverse:
    """`unique_values`, and the place among them of each element of `x`.

    >>> vk.unique_inverse([7, 2, 7]).inverse_indices.tolist()
    [1, 0, 1]
    """
    found = unique(x, return_inverse=True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueInverse(*found)


@op
def unique_all(
    x: TensorLike, *, size: int | None = None, fill_value: TensorLike | None = None
) -> UniqueAll:
    """`unique_values`, where each first occurs, and what `unique_inverse` and `unique_counts` add.

    >>> vk.unique_all([7, 2, 7]).indices.tolist()
    [1, 0]
    """
    found = unique(x, True, True, True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueAll(*found)


@op
def isin(x: TensorLike, values: TensorLike, *, invert: bool = False) -> Tensor:
    """Whether each element of `x` equals one of `values`; with `invert`, whether it equals none.

    >>> vk.isin([1, 2, 3], [3, 1]).tolist()
    [True, False, True]
    """
    x, values = comparable(x, values)
    inverts = flag("invert", invert)
    if not values.size:
        return full_like(x, inverts, BOOL)
    known = sort(values, None)
    nearest = taken(known, searchsorted(known[:-1], x))
    return nearest != x if inverts else nearest == x


@op
def union1d(a: TensorLike, b: TensorLike) -> Tensor:
    """The distinct elements that are in either, sorted. It waits, as `unique` does.

    >>> vk.union1d([3, 1], [1, 2]).tolist()
    [1, 2, 3]
    """
    distinct: Tensor = unique(concatenate([a, b], None))
    return distinct


@op
def setdiff1d(a: TensorLike, b: TensorLike) -> Tensor:
    """The distinct elements of `a` that are not in `b`, sorted. It waits, as `unique` does.

    >>> vk.setdiff1d([3, 1, 4], [1, 2]).tolist()
    [3, 4]
    """
    a, b = as_tensors(a, b)
    distinct: Tensor = unique(a)
    return distinct[isin(distinct, b, invert=True)]
