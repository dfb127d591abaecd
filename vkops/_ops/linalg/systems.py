"""Linear systems, inverses, determinants and Cholesky's factor."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from vkops import _registry as ops
from vkops._arguments import broadcast_shapes, flag, integer
from vkops._dtypes import is_complex
from vkops._errors import LinAlgError, ShapeError
from vkops._kernels.faults import Site
from vkops._kernels.linalg.factors import Cholesky
from vkops._kernels.linalg.matrices import small_side
from vkops._ops.decorators import op
from vkops._ops.linalg.batches import arranged, as_batch, inexact, raising_at_once, run
from vkops._ops.linalg.blocked import bands_of_u, solved, upper_cholesky
from vkops._ops.manipulation.shape import broadcast_to, moveaxis
from vkops._tensor import Tensor, TensorLike

_SINGULAR = "Singular matrix; lstsq and pinv take one"
_INDEFINITE = "Matrix is not positive definite; add to its diagonal, or use eigh"


class SlogdetResult(NamedTuple):
    """What `slogdet` returns."""

    sign: Tensor
    logabsdet: Tensor


@op
def solve(a: TensorLike, b: TensorLike) -> Tensor:
    """The x for which `a @ x` is `b`, by LU with pivoting. A singular matrix raises `LinAlgError`.

    `b` is one vector, or matrices whose batch axes broadcast with those of `a`.

    >>> vk.linalg.solve([[2, 0], [1, 4]], [2, 9]).tolist()
    [1.0, 2.0]
    """
    a, b = inexact(a, b)
    matrices, own = as_batch(a, is_square=True)
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    if b.shape[-2:-1] != a.shape[-1:]:
        raise ShapeError(f"b of shape {b.shape} needs as many rows as a of shape {a.shape}")
    batch = broadcast_shapes(own, b.shape[:-2])
    b = broadcast_to(b, batch + b.shape[-2:])
    if not b.size:
        return b
    site = Site("solve", LinAlgError, _SINGULAR)
    with raising_at_once(a):
        if len(matrices) == 1 < math.prod(batch) and b.shape[-2] > small_side(a.dtype):
            columns = moveaxis(b, -2, 0)  # so that it is factored once
            found = solved(matrices, columns.reshape(1, len(columns), -1), site)
            return moveaxis(found.reshape(columns.shape), 0, -2)
        matrices = as_batch(broadcast_to(a, batch + a.shape[-2:]))[0]
        return arranged(solved(matrices, as_batch(b)[0], site), batch)


@op
def inv(x: TensorLike) -> Tensor:
    """The inverse of each matrix. A singular one raises `LinAlgError`.

    >>> vk.linalg.inv([[2, 0], [2, 1]]).tolist()
    [[0.5, 0.0], [-1.0, 1.0]]
    """
    a, batch = as_batch(x, is_square=True)
    with raising_at_once(a):
        return arranged(
            solved(a, None, Site("inv", LinAlgError, _SINGULAR)) if a.size else a, batch
        )


def _pivots(a: Tensor) -> tuple[Tensor, Tensor]:
    """U's diagonal, and the sign of the rows' order."""
    if not a.size:
        return ops.diagonal(a, 0, 1, 2), ops.ones_like(a, shape=len(a))
    corners, _, signs = zip(*bands_of_u(a), strict=True)
    pivots = ops.concatenate([ops.diagonal(each, 0, 1, 2) for each in corners], 1)
    return pivots, functools.reduce(ops.multiply, signs).astype(a.dtype)


@op
def det(x: TensorLike) -> Tensor:
    """The determinant of each matrix. Where it may overflow, use `slogdet`.

    >>> vk.linalg.det([[1, 2], [4, 2]]).item()
    -6.0
    """
    a, batch = as_batch(x, is_square=True)
    if is_complex(a.dtype):  # whose partial products could overflow
        sign, logarithm = slogdet(x)
        return sign * ops.exp(logarithm)
    pivots, sign = _pivots(a)
    return arranged(pivots.prod(1) * sign + 0, batch)  # never -0


@op
def slogdet(x: TensorLike) -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its size. They are 0 and -inf for 0.

    >>> [each.item() for each in vk.linalg.slogdet([[0, 1], [1, 0]])]
    [-1.0, 0.0]
    """
    a, batch = as_batch(x, is_square=True)
    pivots, sign = _pivots(a)
    found = ops.sign(ops.sign(pivots).prod(1)) * sign + 0, ops.log(abs(pivots)).sum(1)
    return SlogdetResult(*(arranged(each, batch) for each in found))


@op
def cholesky(x: TensorLike, *, upper: bool = False) -> Tensor:
    """The lower triangle L for which `L @ L.mT.conj()` is `x`, or with `upper` its adjoint.

    It reads only that triangle. A matrix that is not positive definite raises `LinAlgError`.

    >>> vk.linalg.cholesky([[4, 2], [2, 10]]).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    (a, batch), is_upper = as_batch(x, is_square=True), flag("upper", upper)
    site = Site("cholesky", LinAlgError, _INDEFINITE)
    with raising_at_once(a):
        if a.shape[1] <= small_side(a.dtype):
            return arranged(run(Cholesky, a, is_upper, site)[0], batch)
        return arranged(
            upper_cholesky(a, site) if is_upper else upper_cholesky(a.mT, site).mT, batch
        )


@op
def tensorsolve(a: TensorLike, b: TensorLike, axes: Sequence[int] | None = None) -> Tensor:
    """The x for which `tensordot(a, x, x.ndim)` is `b`. a's `axes` first go to its end."""
    a, b = inexact(a, b)
    a = a if axes is None else moveaxis(a, axes, range(-len(axes), 0))
    if a.size != math.prod(a.shape[b.ndim :]) ** 2:
        raise LinAlgError(f"shape {a.shape} is no square matrix on either side of axis {b.ndim}")
    return solve(a.reshape(math.isqrt(a.size), -1), b.ravel()).reshape(a.shape[b.ndim :])


@op
def tensorinv(x: TensorLike, ind: int = 2) -> Tensor:
    """The inverse under `tensordot(inverse, x, ind)`."""
    (x,), split = inexact(x), integer("ind", ind, minimum=1)
    rows, columns = x.shape[:split], x.shape[split:]
    return inv(x.reshape(math.prod(rows), math.prod(columns))).reshape(columns + rows)
