"""Ops that reorder axes."""

from __future__ import annotations

from collections.abc import Sequence

from vkops._arguments import axis_index, axis_indices, integers
from vkops._errors import ShapeError
from vkops._kernels.layout.index_map import IndexMap
from vkops._kernels.layout.remap import remap
from vkops._ops.core import as_tensor
from vkops._ops.engine import apply, op
from vkops._ops.layout.channels import followed
from vkops._plan import Task
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def transpose(x: TensorLike, axes: Sequence[int] | None = None) -> Tensor:
    """`x` with axis `axes[i]` as its axis `i`. By default the axes are reversed.

    >>> vk.transpose(np.zeros((1, 4, 5, 3)), (0, 3, 1, 2)).shape
    (1, 3, 4, 5)
    """
    return apply(_check_transpose, (as_tensor(x),), axes)


def _check_transpose(x: Spec, axes: object) -> Task:
    order = tuple(reversed(range(x.ndim))) if axes is None else axis_indices(axes, x.ndim, "axes")
    if len(order) != x.ndim:
        raise ShapeError(f"axes {axes} must name each of the {x.ndim} axes of shape {x.shape}")
    index_map = IndexMap.dense(x.shape).transposed(order)
    return remap(x, followed(x, index_map.shape, order), index_map)


@op
def swapaxes(x: TensorLike, axis1: int, axis2: int) -> Tensor:
    """`x` with `axis1` and `axis2` exchanged.

    >>> vk.swapaxes(np.zeros((2, 3, 4)), 0, -1).shape
    (4, 3, 2)
    """
    return apply(_check_swapaxes, (as_tensor(x),), axis1, axis2)


def _check_swapaxes(x: Spec, axis1: object, axis2: object) -> Task:
    first, second = axis_index(axis1, x.ndim, "axis1"), axis_index(axis2, x.ndim, "axis2")
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return _check_transpose(x, order)


@op
def moveaxis(
    x: TensorLike, source: int | Sequence[int], destination: int | Sequence[int]
) -> Tensor:
    """`x` with the `source` axes at the `destination` positions, and the others in order.

    >>> vk.moveaxis(np.zeros((2, 3, 4)), 0, -1).shape
    (3, 4, 2)
    """
    return apply(_check_moveaxis, (as_tensor(x),), source, destination)


def _check_moveaxis(x: Spec, source: object, destination: object) -> Task:
    moved = axis_indices(integers("source", source), x.ndim, "source")
    places = axis_indices(integers("destination", destination), x.ndim, "destination")
    if len(moved) != len(places):
        raise ShapeError(f"source {source} and destination {destination} must be equally long")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return _check_transpose(x, order)
