"""Ops that put elements in order. Equal elements always keep the order that they had."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

from vkops._arguments import axis_index, choice, flag, integer, integers
from vkops._errors import ShapeError
from vkops._kernels.scan import Lines
from vkops._kernels.sort import MergeSort, Order, RadixSort, Selection
from vkops._kernels.task import Task
from vkops._ops.engine import apply_several, op
from vkops._ops.manipulation.shape import moveaxis
from vkops._ops.operands import as_tensor
from vkops._ops.quantization.checks import check_quants
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

SortKind: TypeAlias = Literal["quicksort", "mergesort", "heapsort", "stable"]

_LONGEST_MERGED = 2**14  # up to here, a radix sort's dozen dispatches cost more than they save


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
    return in_order(as_tensor(x), axis, _order(kind, descending), places=False)[0]


@op
def argsort(
    x: TensorLike,
    axis: int | None = -1,
    kind: SortKind | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """The int32 indices that the elements of `sort` come from. It takes the same arguments.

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
    places: bool = True,
) -> Sequence[Tensor]:
    """The sorted elements, their indices, or both."""
    x, index = (x.ravel(), 0) if axis is None else (x, axis_index(axis, x.ndim))
    _, length, inner = Lines.along(x.shape, index)
    if length > _LONGEST_MERGED and inner > 1:
        rows = in_order(moveaxis(x, index, -1), -1, order, elements=elements, places=places)
        return [moveaxis(each, -1, index) for each in rows]
    return apply_several(_check_sort, (x,), index, order, elements, places)


def _check_sort(x: Spec, axis: int, order: Order, elements: bool, places: bool) -> Task:
    check_quants(x)
    way = RadixSort if x.shape[axis] > _LONGEST_MERGED else MergeSort
    return way(x, axis, x.shape[axis], order, elements, places)


@op
def top_k(x: TensorLike, k: int, axis: int = -1, largest: bool = True) -> TopK:
    """The `k` largest elements along `axis`, from the largest down, and their int32 indices.

    With `largest=False`, the smallest, from the smallest up. NaN counts as the largest of all,
    and of equal elements the earlier comes first.

    >>> values, indices = vk.top_k([1, 9, 4, 9], 3)
    >>> values.tolist(), indices.tolist()
    ([9, 9, 4], [1, 3, 2])
    """
    count = integer("k", k, minimum=0)
    return TopK(*apply_several(_check_top_k, (as_tensor(x),), count, axis, largest))


def _check_top_k(x: Spec, k: int, axis: object, largest: object) -> Task:
    check_quants(x)
    index = axis_index(axis, x.ndim)
    if k > x.shape[index]:
        raise ShapeError(f"shape {x.shape} has no top {k} along axis {index}; lower k")
    order = Order.LARGEST_FIRST if flag("largest", largest) else Order.ASCENDING
    return Selection(x, index, k, order, wants_elements=True, wants_places=True)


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
