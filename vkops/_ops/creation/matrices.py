"""The triangles and diagonals of matrices."""

from vkops._arguments import axis_indices, integer
from vkops._errors import ShapeError
from vkops._kernels.index_map import Axis, IndexMap
from vkops._kernels.layout.remap import remap
from vkops._kernels.task import Task
from vkops._ops.creation.basic import arange
from vkops._ops.engine import apply, op
from vkops._ops.logic.logical import where
from vkops._ops.manipulation.padding import pad
from vkops._ops.manipulation.shape import as_matrices
from vkops._ops.operands import as_tensor, device_of
from vkops._ops.quantization.channels import followed
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def tril(x: TensorLike, k: int = 0) -> Tensor:
    """Each matrix with zeros above diagonal `k`. The main one is 0, and those above it positive.

    >>> vk.tril([[1, 2], [3, 4]]).tolist()
    [[1, 0], [3, 4]]
    """
    x = as_tensor(x)
    return where(_up_to_diagonal(x, integer("k", k)), x, False)


@op
def triu(x: TensorLike, k: int = 0) -> Tensor:
    """Each matrix with zeros below diagonal `k`. The main one is 0, and those above it positive.

    >>> vk.triu([[1, 2], [3, 4]], 1).tolist()
    [[0, 2], [0, 0]]
    """
    x = as_tensor(x)
    return where(_up_to_diagonal(x, integer("k", k) - 1), False, x)


def _up_to_diagonal(x: Tensor, k: int) -> Tensor:
    """Where a matrix is on or below it. As in NumPy, a vector is each row of a square."""
    rows, columns = x.shape * 2 if x.ndim == 1 else as_matrices(x).shape[-2:]
    k, device = min(max(k, -rows), columns), device_of(x)
    return arange(k, k + rows, device=device).reshape(rows, 1) >= arange(columns, device=device)


@op
def diagonal(x: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The elements at `i` along `axis1` and `i + offset` along `axis2`, as a new last axis.

    >>> vk.diagonal([[1, 2], [3, 4]]).tolist()
    [1, 4]
    """
    return apply(_check_diagonal, (as_matrices(x),), offset, axis1, axis2)


def _check_diagonal(x: Spec, offset: object, axis1: object, axis2: object) -> Task:
    pair, shift = axis_indices((axis1, axis2), x.ndim), integer("offset", offset)
    axes = IndexMap.dense(x.shape).axes
    rows, columns = (axes[axis] for axis in pair)
    top, left = max(-shift, 0), max(shift, 0)
    length = max(min(rows.size - top, columns.size - left), 0)
    others = [axis for axis in range(x.ndim) if axis not in pair]
    index_map = IndexMap(
        (*(axes[axis] for axis in others), Axis(length, rows.stride + columns.stride)),
        top * rows.stride + left * columns.stride if length else 0,
    )
    return remap(x, followed(x, index_map.shape, [*others, None]), index_map)


@op
def diag(x: TensorLike, k: int = 0) -> Tensor:
    """A matrix's diagonal `k`; or, of a vector, the square matrix that has only that diagonal.

    >>> vk.diag([1, 2]).tolist()
    [[1, 0], [0, 2]]
    """
    x, k = as_tensor(x), integer("k", k)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ShapeError(f"shape {x.shape} is no vector or matrix; use diagonal")
    count = x.size
    # Rows one longer than the square's move each element one place further right.
    square = pad(x.reshape(count, 1), ((0, 0), (0, count))).ravel()[: count * count]
    above, below = max(k, 0), max(-k, 0)
    return pad(square.reshape(count, count), ((below, above), (above, below)))
