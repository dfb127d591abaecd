"""Reading and writing along one axis or a diagonal, with an index for each element."""

from __future__ import annotations

import math
import sys

from vkops._arguments import Shape, axis_index, broadcast_shapes
from vkops._errors import ShapeError
from vkops._kernels.layout.index_map import Axis, IndexMap
from vkops._kernels.layout.pick import Pick
from vkops._kernels.layout.selection import Indices, Selection
from vkops._ops.core import as_tensor, device_of
from vkops._ops.elementwise import arange
from vkops._ops.engine import apply, op
from vkops._ops.indexing.assigning import check_target, setitem
from vkops._ops.layout import broadcast_to
from vkops._ops.layout.channels import followed
from vkops._ops.layout.picking import check_index_dtype, check_not_empty, check_range, host_indices
from vkops._ops.updating import assigning, become, target
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def take_along_axis(x: TensorLike, indices: TensorLike, axis: int | None = -1) -> Tensor:
    """From each line of `x` along `axis`, the elements that the same line of `indices` names.

    The two have one rank, and broadcast along the other axes. With `axis=None`, `x` is flattened.
    Indices follow the rules of `take`.

    >>> vk.take_along_axis([[1, 2], [3, 4]], [[1], [0]]).tolist()
    [[2], [3]]
    """
    x = as_tensor(x, device_of(indices))
    x, axis = (x.ravel(), 0) if axis is None else (x, axis_index(axis, x.ndim))
    indices = _vetted(x, indices, axis)
    shape = broadcast_shapes(indices.shape, _with_one(x.shape, axis))
    indices = indices if indices.shape == shape else broadcast_to(indices, shape)
    return apply(_check_take_along, (x, indices), axis)


def _check_take_along(x: Spec, indices: Spec, axis: int) -> Pick:
    check_index_dtype(indices)
    kept = [i if i != axis and size == indices.shape[i] else None for i, size in enumerate(x.shape)]
    output = followed(x, indices.shape, kept)
    check_not_empty(x, output)
    dense = IndexMap.dense(x.shape).axes
    axes = (
        Axis(size, 0) if i is None else dense[i] for i, size in zip(kept, output.shape, strict=True)
    )
    picks = Indices(indices, x.shape[axis], math.prod(x.shape[axis + 1 :]))
    return Pick(Selection(x, output, IndexMap(tuple(axes)), (picks,), range(x.ndim)))


@op
def put_along_axis(x: Tensor, indices: TensorLike, values: TensorLike, axis: int | None) -> None:
    """Assign `values` to the elements of `x` that `take_along_axis` would read.

    >>> x = vk.zeros((2, 2), "int32")
    >>> vk.put_along_axis(x, [[1], [0]], 7, axis=1)
    >>> x.tolist()
    [[0, 7], [7, 0]]
    """
    check_target(x, sys.getrefcount(x))
    if axis is None:
        with assigning:
            flat = (x := target(x)).ravel()
            setitem(flat, _vetted(flat, indices, 0), values)
            return become(x, flat.reshape(x.shape))
    axis = axis_index(axis, x.ndim)
    index = (
        _vetted(x, indices, axis)
        if other == axis
        else arange(size, device=device_of(x)).reshape(size, *[1] * (x.ndim - 1 - other))
        for other, size in enumerate(x.shape)
    )
    return setitem(x, tuple(index), values)


@op
def fill_diagonal(x: Tensor, val: TensorLike) -> None:
    """Assign `val`, a number or one for each place, where all of x's coordinates are equal.

    >>> x = vk.ones((2, 2), "int32")
    >>> vk.fill_diagonal(x, 0)
    >>> x.tolist()
    [[0, 1], [1, 0]]
    """
    check_target(x, sys.getrefcount(x))
    if x.ndim < 2 or (x.ndim > 2 and len(set(x.shape)) > 1):
        raise ShapeError(f"shape {x.shape} is no matrix or cube; assign with an index")
    setitem(x, (arange(min(x.shape), device=device_of(x)),) * x.ndim, val)


def _vetted(x: Tensor, indices: TensorLike, axis: int) -> Tensor:
    if not isinstance(indices, Tensor):
        check_range(indices := host_indices(indices), x.shape[axis])
    indices = as_tensor(indices, device_of(x))
    check_index_dtype(indices.spec)
    if indices.ndim != x.ndim:
        raise ShapeError(
            f"indices of shape {indices.shape} must have the rank of shape {x.shape}; "
            "keep their axes, as with keepdims=True, or use take"
        )
    return indices


def _with_one(shape: Shape, axis: int) -> Shape:
    return (*shape[:axis], 1, *shape[axis + 1 :])
