"""Ops that change a tensor's shape, or the order of its axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from vkops import _arguments
from vkops._arguments import Shape, ShapeLike, axis_index, axis_indices, integers
from vkops._errors import ShapeError
from vkops._kernels.index_map import Axis, IndexMap
from vkops._kernels.layout.remap import Remap, remap
from vkops._kernels.task import Alias, Task
from vkops._ops.engine import apply, op, takes_compressed
from vkops._ops.operands import as_tensor, as_tensors
from vkops._ops.quantization.checks import followed, reshaped, resized
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def reshape(x: TensorLike, shape: ShapeLike, *, copy: bool | None = None) -> Tensor:
    """The same elements in another `shape`, with no copy. One size may be -1, for what is left.

    `copy` changes nothing, as shared memory cannot be told from a copy.

    >>> vk.reshape([1, 2, 3, 4], (2, -1)).tolist()
    [[1, 2], [3, 4]]
    """
    return apply(_check_reshape, (as_tensor(x),), shape)


@takes_compressed
def _check_reshape(x: Spec, shape: object) -> Alias:
    asked = integers("shape", shape)
    if asked.count(-1) > 1 or min(asked, default=0) < -1:
        raise ShapeError(f"shape {asked} may have one -1, and no other negative size")
    known = abs(math.prod(asked))
    sizes = tuple(x.size // known if size == -1 and known else size for size in asked)
    if -1 in sizes or math.prod(sizes) != x.size:
        raise ShapeError(f"shape {x.shape} has {x.size} elements, which do not make shape {asked}")
    return Alias(reshaped(x, sizes))


@op
def squeeze(x: TensorLike, axis: int | Sequence[int] | None = None) -> Tensor:
    """`x` without the axes of size 1 that `axis` names, or without all such axes. There is no copy.

    >>> vk.squeeze(np.zeros((1, 3, 1)), axis=0).shape
    (3, 1)
    """
    return apply(_check_squeeze, (as_tensor(x),), axis)


@takes_compressed
def _check_squeeze(x: Spec, axis: object) -> Alias:
    named = axis_indices(axis, x.ndim)
    for index in named:
        if axis is not None and x.shape[index] != 1:
            raise ShapeError(f"axis {index} of shape {x.shape} has size {x.shape[index]}, not 1")
    kept = [index for index, size in enumerate(x.shape) if size != 1 or index not in named]
    return Alias(followed(x, [x.shape[index] for index in kept], kept))


@op
def expand_dims(x: TensorLike, axis: int | Sequence[int]) -> Tensor:
    """`x` with new axes of size 1, at the positions `axis` of the result. There is no copy.

    >>> vk.expand_dims([1, 2, 3], (0, -1)).shape
    (1, 3, 1)
    """
    return apply(check_expand_dims, (as_tensor(x),), axis)


@takes_compressed
def check_expand_dims(x: Spec, axis: object) -> Alias:
    origins: list[int | None] = list(range(x.ndim))
    for index in sorted(axis_indices(axis, x.ndim + len(integers("axis", axis)))):
        origins.insert(index, None)
    shape = [1 if origin is None else x.shape[origin] for origin in origins]
    return Alias(followed(x, shape, origins))


@op
def ravel(x: TensorLike) -> Tensor:
    """The elements as a vector, with no copy.

    >>> vk.ravel([[1, 2], [3, 4]]).tolist()
    [1, 2, 3, 4]
    """
    return as_tensor(x).ravel()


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


def as_matrices(x: TensorLike) -> Tensor:
    x = as_tensor(x)
    if x.ndim < 2:
        raise ShapeError(f"shape {x.shape} is no matrix or stack of them; add an axis with x[None]")
    return x


@op
def matrix_transpose(x: TensorLike) -> Tensor:
    """`x` with its last two axes exchanged, as `x.mT`.

    >>> vk.matrix_transpose(vk.zeros((5, 2, 3))).shape
    (5, 3, 2)
    """
    return swapaxes(as_matrices(x), -1, -2)


@op
def copy(x: TensorLike) -> Tensor:
    """The same tensor in memory of its own."""
    return apply(_check_copy, (as_tensor(x),))


def _check_copy(x: Spec) -> Task:
    return Remap(x, x, (IndexMap.dense(x.shape),))


@op
def broadcast_to(x: TensorLike, shape: ShapeLike) -> Tensor:
    """`x` repeated along new leading axes and axes of size 1, until it has `shape`.

    Unlike NumPy's, the result takes memory. Elementwise ops broadcast without it.

    >>> vk.broadcast_to([1, 2], (2, 2)).tolist()
    [[1, 2], [1, 2]]
    """
    return apply(_check_broadcast_to, (as_tensor(x),), shape)


def _check_broadcast_to(x: Spec, shape: object) -> Task:
    sizes = integers("shape", shape)
    axes = axes_of_rank(x, len(sizes))
    if len(axes) > len(sizes) or any(
        axis.size not in (1, size) for axis, size in zip(axes, sizes, strict=True)
    ):
        raise ShapeError(f"shape {x.shape} does not broadcast to {sizes}")
    return remap(x, resized(x, sizes), IndexMap.dense(x.shape).broadcast(sizes))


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


@op
def broadcast_arrays(*arrays: TensorLike) -> tuple[Tensor, ...]:
    """Each tensor repeated to their common shape; see `broadcast_to`.

    >>> [each.tolist() for each in vk.broadcast_arrays([1, 2], 7)]
    [[1, 2], [7, 7]]
    """
    tensors = as_tensors(*arrays)
    shape = _arguments.broadcast_shapes((), *(x.shape for x in tensors))
    return tuple(broadcast_to(x, shape) for x in tensors)


# Other names, from NumPy and the Array API.
permute_dims = transpose
