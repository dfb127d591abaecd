"""Ops that change a tensor's shape, or the order of its axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from vkops import _arguments
from vkops._arguments import Shape, ShapeLike, axis_index, axis_indices, flag, integers
from vkops._dtypes import Array
from vkops._errors import ArgumentError, ShapeError
from vkops._kernels import index_map as maps
from vkops._kernels.index_map import Axis, IndexMap
from vkops._kernels.layout.remap import Remap
from vkops._kernels.task import Task
from vkops._ops.decorators import array_op, op
from vkops._ops.engine import apply, takes_complex, takes_compressed
from vkops._ops.operands import as_tensor, as_tensors
from vkops._ops.quantization.checks import followed, reshaped, resized
from vkops._ops.views import (
    Viewed,
    as_array,
    byte_map,
    copy_on_write,
    is_in_order,
    row_major,
    view_of,
)
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@array_op
def reshape(x: TensorLike, shape: ShapeLike, *, copy: bool | None = None) -> Tensor:
    """The same elements in another `shape`. One size may be -1, for what is left.

    It is a view if it can be. With `copy=True` it never is, and with False it must be.

    >>> vk.reshape([1, 2, 3, 4], (2, -1)).tolist()
    [[1, 2], [3, 4]]
    """
    result = view_of(_check_reshape, x := as_tensor(x), shape)
    if copy is None:
        return result
    if not flag("copy", copy) and result._storage is not x._storage and not x._is_scalar:
        raise ArgumentError(f"this view cannot have shape {shape} without a copy; leave copy out")
    return copy_on_write(result) if copy else result


@takes_compressed
def _check_reshape(x: Spec, index_map: IndexMap, shape: object) -> Viewed:
    asked = integers("shape", shape)
    if asked.count(-1) > 1 or min(asked, default=0) < -1:
        raise ShapeError(f"shape {asked} may have one -1, and no other negative size")
    known = abs(math.prod(asked))
    sizes = tuple(x.size // known if size == -1 and known else size for size in asked)
    if -1 in sizes or math.prod(sizes) != x.size:
        raise ShapeError(f"shape {x.shape} has {x.size} elements, which do not make shape {asked}")
    return _in_shape(x, index_map, reshaped(x, sizes))


def _in_shape(x: Spec, index_map: IndexMap, output: Spec) -> Viewed:
    if is_in_order(x, index_map):
        return Viewed(output, row_major(output, index_map.offset))
    return Viewed(output, maps.reshaped(index_map, output.shape))


@array_op
def squeeze(x: TensorLike, axis: int | Sequence[int] | None = None) -> Tensor:
    """A view without the axes of size 1 that `axis` names, or without all such axes.

    >>> vk.squeeze(np.zeros((1, 3, 1)), axis=0).shape
    (3, 1)
    """
    return view_of(_check_squeeze, as_tensor(x), axis)


@takes_compressed
def _check_squeeze(x: Spec, index_map: IndexMap, axis: object) -> Viewed:
    named = axis_indices(axis, x.ndim)
    for index in named:
        if axis is not None and x.shape[index] != 1:
            raise ShapeError(f"axis {index} of shape {x.shape} has size {x.shape[index]}, not 1")
    kept = [index for index, size in enumerate(x.shape) if size != 1 or index not in named]
    return _in_shape(x, index_map, followed(x, [x.shape[index] for index in kept], kept))


@array_op
def expand_dims(x: TensorLike, axis: int | Sequence[int]) -> Tensor:
    """A view with new axes of size 1, at the positions `axis` of the result.

    >>> vk.expand_dims([1, 2, 3], (0, -1)).shape
    (1, 3, 1)
    """
    return view_of(_check_expand_dims, as_tensor(x), axis)


@takes_compressed
def _check_expand_dims(x: Spec, index_map: IndexMap, axis: object) -> Viewed:
    return _in_shape(x, index_map, expanded(x, axis))


def expanded(x: Spec, axis: object) -> Spec:
    origins: list[int | None] = list(range(x.ndim))
    for index in sorted(axis_indices(axis, x.ndim + len(integers("axis", axis)))):
        origins.insert(index, None)
    shape = [1 if origin is None else x.shape[origin] for origin in origins]
    return followed(x, shape, origins)


@array_op
def ravel(x: TensorLike) -> Tensor:
    """The elements as a vector: a view if they lie in a row, and else a copy.

    >>> vk.ravel([[1, 2], [3, 4]]).tolist()
    [1, 2, 3, 4]
    """
    return view_of(_check_ravel, as_tensor(x))


@takes_compressed
def _check_ravel(x: Spec, index_map: IndexMap) -> Viewed:
    output = reshaped(x, (x.size,))
    return _in_shape(x, index_map, output) if is_in_order(x, index_map) else Viewed(output, None)


@array_op
def transpose(x: TensorLike, axes: Sequence[int] | None = None) -> Tensor:
    """A view with axis `axes[i]` as its axis `i`. By default the axes are reversed.

    >>> vk.transpose(np.zeros((1, 4, 5, 3)), (0, 3, 1, 2)).shape
    (1, 3, 4, 5)
    """
    return view_of(_check_transpose, as_tensor(x), axes)


def _check_transpose(x: Spec, index_map: IndexMap, axes: object) -> Viewed:
    order = tuple(reversed(range(x.ndim))) if axes is None else axis_indices(axes, x.ndim, "axes")
    if len(order) != x.ndim:
        raise ShapeError(f"axes {axes} must name each of the {x.ndim} axes of shape {x.shape}")
    turned = index_map.transposed(order)
    return Viewed(followed(x, turned.shape, order), turned)


@array_op
def swapaxes(x: TensorLike, axis1: int, axis2: int) -> Tensor:
    """A view with `axis1` and `axis2` exchanged.

    >>> vk.swapaxes(np.zeros((2, 3, 4)), 0, -1).shape
    (4, 3, 2)
    """
    return view_of(_check_swapaxes, as_tensor(x), axis1, axis2)


def _check_swapaxes(x: Spec, index_map: IndexMap, axis1: object, axis2: object) -> Viewed:
    first, second = axis_index(axis1, x.ndim, "axis1"), axis_index(axis2, x.ndim, "axis2")
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return _check_transpose(x, index_map, order)


@array_op
def moveaxis(
    x: TensorLike, source: int | Sequence[int], destination: int | Sequence[int]
) -> Tensor:
    """A view with the `source` axes at the `destination` positions, and the others in order.

    >>> vk.moveaxis(np.zeros((2, 3, 4)), 0, -1).shape
    (3, 4, 2)
    """
    return view_of(_check_moveaxis, as_tensor(x), source, destination)


def _check_moveaxis(x: Spec, index_map: IndexMap, source: object, destination: object) -> Viewed:
    moved = axis_indices(integers("source", source), x.ndim, "source")
    places = axis_indices(integers("destination", destination), x.ndim, "destination")
    if len(moved) != len(places):
        raise ShapeError(f"source {source} and destination {destination} must be equally long")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return _check_transpose(x, index_map, order)


def as_matrices(x: TensorLike) -> Tensor:
    x = as_tensor(x)
    if x.ndim < 2:
        raise ShapeError(f"shape {x.shape} is no matrix or stack of them; add an axis with x[None]")
    return x


@array_op
def matrix_transpose(x: TensorLike) -> Tensor:
    """A view with the last two axes exchanged, as `x.mT`.

    >>> vk.matrix_transpose(vk.zeros((5, 2, 3))).shape
    (5, 3, 2)
    """
    return swapaxes(as_matrices(x), -1, -2)


def as_rows(x: Tensor, axis: _arguments.Axes, keepdims: bool) -> tuple[Tensor, Shape]:
    """A matrix with a row for each result of a reduction, and the shape of those results."""
    axes, keeps = axis_indices(axis, x.ndim), flag("keepdims", keepdims)
    shape = tuple(
        1 if n in axes else size for n, size in enumerate(x.shape) if keeps or n not in axes
    )
    rows = moveaxis(x, sorted(axes), range(x.ndim - len(axes), x.ndim))
    return rows.reshape(math.prod(shape), math.prod(x.shape[n] for n in axes)), shape


@array_op
def copy(x: TensorLike) -> Tensor:
    """The same tensor in memory of its own."""
    return as_array(apply(_check_copy, (as_tensor(x),)))


@takes_complex
def _check_copy(x: Spec) -> Task:
    return Remap(x, x, (IndexMap.dense(x.shape),))


@array_op
def broadcast_to(x: TensorLike, shape: ShapeLike) -> Tensor:
    """A read-only view that repeats `x` along new leading axes and axes of size 1, to `shape`.

    >>> vk.broadcast_to([1, 2], (2, 2)).tolist()
    [[1, 2], [1, 2]]
    """
    return view_of(_check_broadcast_to, as_tensor(x), shape)


def _check_broadcast_to(x: Spec, index_map: IndexMap, shape: object) -> Viewed:
    sizes = integers("shape", shape)
    axes = axes_of_rank(x, len(sizes))
    if len(axes) > len(sizes) or any(
        axis.size not in (1, size) for axis, size in zip(axes, sizes, strict=True)
    ):
        raise ShapeError(f"shape {x.shape} does not broadcast to {sizes}")
    return Viewed(resized(x, sizes), index_map.broadcast(sizes), is_writeable=False)


def axes_of_rank(x: Spec, rank: int) -> tuple[Axis, ...]:
    """The axes of `x`, after as many of size 1 as bring them up to `rank`."""
    return (Axis(1, 0),) * (rank - x.ndim) + IndexMap.dense(x.shape).axes


@op
def broadcast_shapes(*shapes: ShapeLike) -> Shape:
    """The shape that tensors of these shapes broadcast to.

    >>> vk.broadcast_shapes((2, 1), 3)
    (2, 3)
    """
    sizes = (integers("each size", shape, minimum=0) for shape in shapes)
    return _arguments.broadcast_shapes((), *sizes)


@array_op
def broadcast_arrays(*arrays: TensorLike) -> tuple[Tensor, ...]:
    """Each tensor repeated to their common shape; see `broadcast_to`.

    >>> [each.tolist() for each in vk.broadcast_arrays([1, 2], 7)]
    [[1, 2], [7, 7]]
    """
    tensors = as_tensors(*arrays)
    shape = _arguments.broadcast_shapes((), *(x.shape for x in tensors))
    return tuple(as_array(x) if x.shape == shape else broadcast_to(x, shape) for x in tensors)


@op
def shares_memory(a: TensorLike, b: TensorLike) -> bool:
    """Whether the two have an element in common, so that a write to one can change the other.

    >>> x = vk.arange(4)
    >>> vk.shares_memory(x, x[1:]), vk.shares_memory(x[::2], x[1::2])
    (True, False)
    """
    if not (isinstance(a, Tensor) and isinstance(b, Tensor)) or a._storage is not b._storage:
        return False
    start = np.zeros(1, np.uint8)

    def outline(x: Tensor) -> Array:
        """An array with x's addresses, which nothing may read."""
        own, strided = byte_map(x), np.lib.stride_tricks.as_strided
        first = strided(start, (2,), (own.offset,))[1:]
        return strided(first, (*x.shape, x.itemsize), (*(axis.stride for axis in own.axes), 1))

    return not a._is_scalar and np.shares_memory(outline(a), outline(b))


# Other names, from NumPy and the Array API.
may_share_memory, permute_dims = shares_memory, transpose
