"""Functions that leave real numbers as they are, and `imag`."""

from __future__ import annotations

from vkops._ops.core import alias, as_tensor
from vkops._ops.elementwise import zeros_like
from vkops._ops.engine import op
from vkops._tensor import Tensor, TensorLike


@op
def positive(x: TensorLike) -> Tensor:
    """`+x`: another tensor of the same values."""
    return alias(as_tensor(x))


@op
def real(x: TensorLike) -> Tensor:
    """The real parts, which are the values."""
    return positive(x)


@op
def conj(x: TensorLike) -> Tensor:
    """The complex conjugates, which are the values."""
    return positive(x)


@op
def imag(x: TensorLike) -> Tensor:
    """The imaginary parts, which are zeros."""
    return zeros_like(x)
