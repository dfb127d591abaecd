"""The functions that only `linalg` has, or has in a form of its own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, Unpack

from numpy.typing import DTypeLike

from vkops._arguments import axis_indices, flag, integer, real
from vkops._dtypes import DType, at_least_float32, is_complex, part_dtype
from vkops._errors import ArgumentError, LinAlgError, ShapeError
from vkops._ops.creation import grids
from vkops._ops.creation.basic import ones
from vkops._ops.creation.grids import diag
from vkops._ops.decorators import Output, array_op, op
from vkops._ops.linalg import products
from vkops._ops.linalg.einsum import einsum
from vkops._ops.linalg.singular import svdvals
from vkops._ops.linalg.systems import inv
from vkops._ops.manipulation.shape import as_matrices, broadcast_to, expand_dims, moveaxis
from vkops._ops.math.special import sqrt
from vkops._ops.operands import device_of, float_dtype, plain_operands
from vkops._tensor import Tensor, TensorLike

Order = float | Literal["fro", "nuc"] | None


@array_op
def diagonal(x: TensorLike, *, offset: int = 0) -> Tensor:
    """The diagonal of each matrix in the last two axes, or the one `offset` above it."""
    return grids.diagonal(x, offset, -2, -1)


@op
def trace(x: TensorLike, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The `sum` of `linalg.diagonal`, with their arguments."""
    return products.trace(x, offset, -2, -1, dtype)


@op
def outer(a: TensorLike, b: TensorLike) -> Tensor:
    """The matrix of each element of the vector `a` times each of the vector `b`."""
    a, b = plain_operands(a, b)
    if a.ndim != 1 or b.ndim != 1:
        raise ShapeError(f"shapes {a.shape} and {b.shape} must be vectors'; vk.outer flattens any")
    return products.outer(a, b)


@op
def matrix_power(x: TensorLike, n: int) -> Tensor:
    """The product of `n` copies of each square matrix, or for a negative `n` of its inverse.

    >>> vk.linalg.matrix_power([[1, 1], [1, 0]], 10).tolist()
    [[89, 55], [55, 34]]
    """
    (x,), n = plain_operands(x), integer("n", n)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"shape {x.shape} must end in square matrices")
    if n < 0:
        x, n = inv(x), -n
    if not n:
        return broadcast_to(diag(ones(x.shape[-1], x.dtype, device=device_of(x))), x.shape)
    power = x
    for bit in f"{n:b}"[1:]:
        power = _times(power, power)
        power = _times(power, x) if bit == "1" else power
    return power


def _times(a: Tensor, b: Tensor) -> Tensor:
    return einsum("...ij,...jk->...ik", a, b)


@op
def multi_dot(arrays: Sequence[TensorLike], **output: Unpack[Output]) -> Tensor:
    """The product of several matrices, in a quick order. The first and the last may be vectors."""
    factors = list(plain_operands(*arrays))
    if len(factors) < 2:
        raise ArgumentError("give at least two factors")
    if len(factors) > 2 and {x.ndim for x in factors[1:-1]} != {2}:
        raise LinAlgError("the factors must be matrices; for batches, use @")
    while len(factors) > 2:  # the product that saves the most elements comes first
        at = min(range(len(factors) - 1), key=lambda at: _growth(*factors[at : at + 2]))
        factors[at : at + 2] = [products.dot(*factors[at : at + 2])]
    return products.dot(*factors)


def _growth(a: Tensor, b: Tensor) -> int:
    return math.prod(a.shape[:-1] + b.shape[1:]) - a.size - b.size


@op
def norm(
    x: TensorLike,
    ord: Order = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
) -> Tensor:
    """`vector_norm` over one axis, or `matrix_norm` over two; by default, the Euclidean length.

    >>> vk.linalg.norm([3, 4]).item()
    5.0
    """
    (x,) = plain_operands(x)
    axes = axis_indices(axis, x.ndim)
    if len(axes) == 1 or (ord is None and axis is None):
        return vector_norm(
            x, axis=axes, keepdims=keepdims, ord=real("ord", 2 if ord is None else ord)
        )
    if len(axes) != 2:
        raise ShapeError(f"a norm is over one axis or two, not {len(axes)}; use vector_norm")
    return _matrix_norm(x, *axes, keepdims=keepdims, ord=ord)


@op
def vector_norm(
    x: TensorLike,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    ord: float = 2,
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)` over `axis`, or over all axes, in at least float32.

    An `ord` of 0 counts what is not zero; `inf` and `-inf` give the largest and least magnitude.

    >>> vk.linalg.vector_norm([[3, -4]], axis=1, ord=1).tolist()
    [7.0]
    """
    (x,), power = plain_operands(x), real("ord", ord)
    return _vector_norm(_widened(x), axis, keepdims, power).astype(_norm_dtype(x))


def _widened(x: Tensor) -> Tensor:
    return abs(x) if is_complex(x.dtype) else x.astype(at_least_float32(float_dtype(x)))


def _norm_dtype(x: Tensor) -> DType:
    return part_dtype(float_dtype(x))


def _vector_norm(
    x: Tensor, axis: int | Sequence[int] | None, keepdims: bool, power: float
) -> Tensor:
    if power == 2:
        return sqrt((x * x).sum(axis, keepdims=keepdims))
    if power == 0:
        return (x != 0).astype(x.dtype).sum(axis, keepdims=keepdims)
    if power == 1 or (power == math.inf and not x.size):
        return abs(x).sum(axis, keepdims=keepdims)
    if math.isinf(power):
        return (Tensor.max if power > 0 else Tensor.min)(abs(x), axis, keepdims=keepdims)
    return (abs(x) ** power).sum(axis, keepdims=keepdims) ** (1 / power)


@op
def matrix_norm(x: TensorLike, *, keepdims: bool = False, ord: Order = "fro") -> Tensor:
    """The norm of each matrix in the last two axes.

    `ord` is "fro" for the Euclidean length, 1 for the largest sum of a column's magnitudes, `inf`
    for a row's, and -1 or `-inf` for the least. 2 is the largest singular value, -2 the least, and
    "nuc" their sum.

    >>> vk.linalg.matrix_norm([[1, -2], [3, 4]], ord=1).item()
    6.0
    """
    (x,) = plain_operands(as_matrices(x))
    return _matrix_norm(x, -2, -1, keepdims=keepdims, ord=ord)


def _matrix_norm(x: Tensor, rows: int, columns: int, *, keepdims: bool, ord: Order) -> Tensor:
    if ord is None or ord == "fro":
        return vector_norm(x, axis=(rows, columns), keepdims=keepdims)
    if ord in (2, -2, "nuc"):
        values = svdvals(moveaxis(x, (rows, columns), (-2, -1)))
        found = _vector_norm(values, -1, False, 1 if ord == "nuc" else ord * math.inf)
        extremes = expand_dims(found, (rows % x.ndim, columns % x.ndim)).astype(_norm_dtype(x))
    elif ord in (1, -1, math.inf, -math.inf):
        first, second = (rows, columns) if abs(ord) == 1 else (columns, rows)
        sums = _vector_norm(_widened(x), first, True, 1)
        extremes = _vector_norm(sums, second, True, ord * math.inf).astype(_norm_dtype(x))
    else:
        raise ArgumentError(
            f'a matrix\'s ord is "fro", "nuc", or 1, 2 or inf with any sign, not {ord!r}'
        )
    return extremes if flag("keepdims", keepdims) else extremes.squeeze((rows, columns))
