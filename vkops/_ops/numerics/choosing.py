"""Choosing values by conditions, by bins, by rank and by membership."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from vkops._arguments import axis_index, flag, integers
from vkops._dtypes import BOOL
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._ops.algebra.contraction import plain_operands
from vkops._ops.core import as_tensor, as_tensors, device_of
from vkops._ops.elementwise import where
from vkops._ops.elementwise.operands import operand_group
from vkops._ops.engine import op
from vkops._ops.layout import concatenate, flip
from vkops._ops.sort import argsort, isin, searchsorted, sort, unique
from vkops._tensor import Tensor, TensorLike


@op
def select(
    condlist: Sequence[TensorLike], choicelist: Sequence[TensorLike], default: TensorLike = 0
) -> Tensor:
    """At each place, the choice of the first condition that holds there, or else `default`.

    >>> x = vk.arange(3)
    >>> vk.select([x < 1, x < 2], [10, 20], -1).tolist()
    [10, 20, -1]
    """
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ArgumentError("give at least one condition, and one choice for each")
    device = device_of(*condlist, *choicelist, default)
    *choices, result = operand_group(*choicelist, default, device=device)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        if (mask := as_tensor(condition, device)).dtype != BOOL:
            raise DTypeError(f"a condition must be bool, not {mask.dtype}; compare it with 0")
        result = where(mask, choice, result)
    return result


@op
def digitize(x: TensorLike, bins: TensorLike, right: bool = False) -> Tensor:
    """How many of the edges `bins`, which rise or fall, come before each element.

    An element that equals an edge is in the bin above that edge, or with `right` the one below.

    >>> vk.digitize([0, 5, 12], [5, 10]).tolist()
    [0, 1, 2]
    """
    x, edges = plain_operands(x, bins)
    side: Literal["left", "right"] = "left" if flag("right", right) else "right"
    if edges.ndim != 1 or edges.size < 2:
        return searchsorted(edges, x, side)
    falling = edges[0] > edges[-1]
    found = searchsorted(where(falling, flip(edges), edges), x, side)
    return where(falling, edges.size - found, found)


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
