"""Ops that give several tensors one shape, and coordinates in it."""

import math
from typing import Literal

from numpy.typing import DTypeLike

import vkops
from vkops import _arguments
from vkops._arguments import Shape, ShapeLike, choice, flag, integers
from vkops._dtypes import BOOL, INT32
from vkops._errors import ShapeError
from vkops._ops.core import as_tensors
from vkops._ops.elementwise import arange
from vkops._ops.engine import op
from vkops._ops.layout import broadcast_to, stack
from vkops._ops.layout.picking import check_index_dtype, check_range, host_indices
from vkops._runtime.device import Device
from vkops._tensor import Tensor, TensorLike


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


@op
def meshgrid(
    *arrays: TensorLike, indexing: Literal["xy", "ij"] = "xy", sparse: bool = False
) -> tuple[Tensor, ...]:
    """The coordinates of each point of a grid, from a vector of them for each axis.

    Args:
        arrays: the vectors.
        indexing: with "ij", vector `i` runs along axis `i`. "xy" swaps the first two, as in images.
        sparse: leave the other axes at size 1, which takes no memory and broadcasts alike.

    >>> [each.tolist() for each in vk.meshgrid([1, 2], [8, 9])]
    [[[1, 2], [1, 2]], [[8, 8], [9, 9]]]
    """
    axes = list(range(len(arrays)))
    if choice("indexing", indexing, ("xy", "ij")) == "xy":
        axes[:2] = axes[:2][::-1]
    lines = tuple(
        x.reshape([x.size if other == axis else 1 for other in range(len(axes))])
        for x, axis in zip(as_tensors(*arrays), axes, strict=True)
    )
    return lines if flag("sparse", sparse) else broadcast_arrays(*lines)


@op
def indices(
    shape: ShapeLike, dtype: DTypeLike = "int32", *, device: Device | None = None
) -> Tensor:
    """Each element's coordinates in a tensor of this shape, with one plane for each axis.

    >>> vk.indices((1, 2)).tolist()
    [[[0, 0]], [[0, 1]]]
    """
    lines = (
        arange(size, dtype=dtype, device=device) for size in integers("shape", shape, minimum=0)
    )
    return stack(meshgrid(*lines, indexing="ij"))


@op
def ix_(*vectors: TensorLike) -> tuple[Tensor, ...]:
    """An index that picks every combination of these indices or masks, one for each axis.

    >>> vk.arange(9).reshape(3, 3)[vk.ix_([0, 2], [1, 2])].tolist()
    [[1, 2], [7, 8]]
    """
    tensors = as_tensors(*vectors)
    if any(x.ndim != 1 for x in tensors):
        raise ShapeError("each index must be a vector; ravel it")
    lines = (vkops.flatnonzero(x) if x.dtype == BOOL or not x.size else x for x in tensors)
    return meshgrid(*lines, indexing="ij", sparse=True)


@op
def unravel_index(indices: TensorLike, shape: ShapeLike) -> tuple[Tensor, ...]:
    """The int32 coordinates in `shape` of flat indices, which follow the rules of `take`.

    >>> [each.item() for each in vk.unravel_index(5, (2, 3))]
    [1, 2]
    """
    sizes = integers("shape", shape, minimum=1)
    count = math.prod(sizes)
    if not isinstance(indices, Tensor):
        check_range(indices := host_indices(indices), count)
    (flat,) = as_tensors(indices)
    check_index_dtype(flat.spec)
    flat = flat.astype(INT32, overflow="saturate").clip(-count, count - 1)
    return tuple(flat // math.prod(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes))
