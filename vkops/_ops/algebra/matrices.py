"""The functions of `linalg` that differ from those of the same name outside it, and powers."""

from __future__ import annotations

from numpy.typing import DTypeLike

from vkops._arguments import integer
from vkops._errors import ArgumentError, ShapeError
from vkops._ops import arranging
from vkops._ops.algebra import products
from vkops._ops.algebra.contraction import plain_operands
from vkops._ops.algebra.einstein import einsum
from vkops._ops.arranging.matrices import as_matrices
from vkops._ops.core import alias, device_of
from vkops._ops.elementwise import ones
from vkops._ops.engine import op
from vkops._ops.layout import broadcast_to
from vkops._tensor import Tensor, TensorLike


@op
def diagonal(x: TensorLike, *, offset: int = 0) -> Tensor:
    """The diagonal of each matrix in the last two axes, or the one `offset` above it."""
    return arranging.diagonal(x, offset, -2, -1)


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
    """The product of `n` copies of each square matrix in the last two axes.

    >>> vk.linalg.matrix_power([[1, 1], [1, 0]], 10).tolist()
    [[89, 55], [55, 34]]
    """
    (x,), n = plain_operands(as_matrices(x)), integer("n", n)
    if x.shape[-1] != x.shape[-2]:
        raise ShapeError(f"the matrices of shape {x.shape} must be square")
    if n < 0:
        raise ArgumentError(f"n is {n}, which needs an inverse; get it from NumPy, on x.numpy()")
    if not n:
        return broadcast_to(
            arranging.diag(ones(x.shape[-1], x.dtype, device=device_of(x))), x.shape
        )
    power = alias(x)
    for bit in f"{n:b}"[1:]:
        power = _times(power, power)
        power = _times(power, x) if bit == "1" else power
    return power


def _times(a: Tensor, b: Tensor) -> Tensor:
    return einsum("...ij,...jk->...ik", a, b)
