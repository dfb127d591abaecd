"""Products of vectors, and over chosen axes. All give NumPy's dtype, so integers wrap in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from numpy.typing import DTypeLike

from vkops._arguments import axis_index, axis_indices, integer, integers, is_sequence
from vkops._dtypes import promote
from vkops._errors import ShapeError
from vkops._ops import reductions
from vkops._ops.creation.grids import diagonal
from vkops._ops.decorators import Output, op
from vkops._ops.linalg.einsum import Labelled, contracted, dot_products
from vkops._ops.manipulation.rearranging import repeat, roll, tile
from vkops._ops.manipulation.shape import moveaxis
from vkops._ops.operands import plain_operands
from vkops._tensor import Tensor, TensorLike


@op
def tensordot(
    a: TensorLike, b: TensorLike, axes: int | Sequence[int | Sequence[int]] = 2
) -> Tensor:
    """Sums of products over pairs of axes. The result has a's other axes, and then b's.

    `axes` lists a's and b's axes of the pairs. A number `n` means a's last `n` and b's first.

    >>> vk.tensordot([[1, 2], [3, 4]], [1, 10], axes=(0, 0)).tolist()
    [31, 42]
    """
    a, b = plain_operands(a, b)
    ours, theirs = _paired_axes(axes, a.ndim, b.ndim)
    if [a.shape[axis] for axis in ours] != [b.shape[axis] for axis in theirs]:
        raise ShapeError(
            f"axes {ours} of shape {a.shape} and {theirs} of shape {b.shape} must have equal sizes"
        )
    partners = dict(zip(theirs, ours, strict=True))
    labels = tuple(partners.get(axis, a.ndim + axis) for axis in range(b.ndim))
    return contracted(Labelled(a, tuple(range(a.ndim))), Labelled(b, labels), ()).tensor


def _paired_axes(axes: object, a_rank: int, b_rank: int) -> tuple[tuple[int, ...], ...]:
    if not is_sequence(axes):
        count = integer("axes", axes, minimum=0)
        if count > min(a_rank, b_rank):
            raise ShapeError(f"{count} axes are too many for ranks {a_rank} and {b_rank}")
        return tuple(range(a_rank - count, a_rank)), tuple(range(count))
    sides = [integers("axes", side) for side in axes]  # type: ignore[attr-defined]
    if len(sides) != 2:
        raise ShapeError(f"axes must be a number, or a's axes and b's, not {axes}")
    return axis_indices(sides[0], a_rank, "axes"), axis_indices(sides[1], b_rank, "axes")


@op
def dot(a: TensorLike, b: TensorLike, **output: Unpack[Output]) -> Tensor:
    """Sums of products over a's last axis and b's last but one, or its only one. Scalars multiply.

    >>> vk.dot([1, 2], [3, 4]).item()
    11
    """
    a, b = plain_operands(a, b)
    return tensordot(a, b, (-1, max(b.ndim - 2, 0)) if a.ndim and b.ndim else 0)


@op
def inner(a: TensorLike, b: TensorLike) -> Tensor:
    """Sums of products over the last axis of each. Scalars multiply.

    >>> vk.inner([[1, 2], [3, 4]], [1, 10]).tolist()
    [21, 43]
    """
    a, b = plain_operands(a, b)
    return tensordot(a, b, (-1, -1) if a.ndim and b.ndim else 0)


@op
def vdot(a: TensorLike, b: TensorLike) -> Tensor:
    """The dot product of the flattened elements, with `a` conjugated.

    >>> vk.vdot([[1, 2]], [[1], [10]]).item()
    21
    """
    a, b = plain_operands(a, b)
    return vecdot(a.ravel(), b.ravel())


@op
def outer(a: TensorLike, b: TensorLike, **output: Unpack[Output]) -> Tensor:
    """The matrix of each element of `a` times each of `b`.

    >>> vk.outer([1, 2], [1, 10]).tolist()
    [[1, 10], [2, 20]]
    """
    a, b = plain_operands(a, b)
    return a.reshape(a.size, 1) * b.ravel()


@op
def kron(a: TensorLike, b: TensorLike) -> Tensor:
    """The Kronecker product: `a` with each element replaced by a block, that element times `b`.

    >>> vk.kron([1, 10], [1, 2]).tolist()
    [1, 2, 10, 20]
    """
    a, b = plain_operands(a, b)
    rank = max(a.ndim, b.ndim)
    blocks, sizes = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    a, b = a.reshape(blocks), b.reshape(sizes)
    for axis, size in enumerate(sizes):  # interleaving the axes would double the rank
        a = repeat(a, size, axis)
    return a * tile(b, blocks)


@op
def vecdot(a: TensorLike, b: TensorLike, *, axis: int = -1, **output: Unpack[Output]) -> Tensor:
    """The dot product of each two vectors along `axis`, with `a` conjugated. Other axes broadcast.

    >>> vk.vecdot([[1, 2], [3, 4]], [1, 10]).tolist()
    [21, 43]
    """
    a, b = _vectors(a, b, axis)
    return dot_products(a.conj(), b, promote(a.dtype, b.dtype))


@op
def cross(a: TensorLike, b: TensorLike, *, axis: int = -1) -> Tensor:
    """The cross product of each pair of vectors of 3 along `axis`. The other axes broadcast.

    >>> vk.cross([1, 0, 0], [0, 1, 0]).tolist()
    [0, 0, 1]
    """
    a, b = _vectors(a, b, axis)
    if a.shape[-1] != 3:
        raise ShapeError(f"the vectors must have 3 elements, not {a.shape[-1]}; pad them")
    return moveaxis(roll(a * roll(b, -1, -1) - roll(a, -1, -1) * b, -1, -1), -1, axis)


def _vectors(a: TensorLike, b: TensorLike, axis: int) -> tuple[Tensor, Tensor]:
    a, b = plain_operands(a, b)
    if a.shape[axis_index(axis, a.ndim)] != b.shape[axis_index(axis, b.ndim)]:
        raise ShapeError(f"shapes {a.shape} and {b.shape} must be equally long in axis {axis}")
    return moveaxis(a, axis, -1), moveaxis(b, axis, -1)


@op
def trace(
    x: TensorLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    **output: Unpack[Output],
) -> Tensor:
    """The `sum` of the `diagonal`, with their arguments.

    >>> vk.trace([[1, 2], [3, 4]]).item()
    5
    """
    return reductions.sum(diagonal(x, offset, axis1, axis2), -1, dtype)
