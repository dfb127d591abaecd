"""Singular values, and what is built on them."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from vkops import _registry as ops
from vkops._arguments import flag, real
from vkops._dtypes import INT32
from vkops._errors import ArgumentError, LinAlgError
from vkops._kernels.linalg.matrices import small_side
from vkops._ops.checks import require
from vkops._ops.decorators import array_op, op
from vkops._ops.linalg.batches import adjoint, arranged, as_batch, inexact, raising_at_once
from vkops._ops.linalg.blocked import solved
from vkops._ops.linalg.eigen import eigh, eigvalsh
from vkops._ops.linalg.jacobi import Diagonal, diagonalized
from vkops._ops.linalg.qr import factored
from vkops._ops.operands import as_tensor, device_of, has_values
from vkops._ops.views import copy_on_write, is_contiguous
from vkops._tensor import Tensor, TensorLike

_LEAST_CUTOFF = 1e-15  # NumPy's for pinv


class SVDResult(NamedTuple):
    """What `svd` returns."""

    U: Tensor
    S: Tensor
    Vh: Tensor


@array_op
def svd(
    x: TensorLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """The unitary U and Vh and the falling singular values S, for which `U * S @ Vh` is `x`.

    Args:
        x: the matrices. The sign of a pair of their vectors may not be NumPy's.
        full_matrices: if False, U and Vh have only the columns and rows that S has values for.
        compute_uv: if False, it gives S alone.
        hermitian: says that `x` is, which is quicker.

    >>> vk.linalg.svd([[0, 2], [-3, 0]]).S.tolist()
    [3.0, 2.0]
    """
    (a, batch), has_vectors = as_batch(x), flag("compute_uv", compute_uv)
    if flag("hermitian", hermitian):
        found = _of_hermitian(a, has_vectors)
    else:
        with raising_at_once(a):
            found = _of_any(a, flag("full_matrices", full_matrices), has_vectors)
    # A small U and Vh stay views of one result, which spares two copies.
    parts = [arranged(each, batch) for each in found if each is not None]
    values, *vectors = (each if is_contiguous(each) else copy_on_write(each) for each in parts)
    return SVDResult(vectors[0], values, vectors[1]) if has_vectors else values


def _of_any(a: Tensor, is_full: bool, has_vectors: bool) -> Diagonal:
    _, rows, columns = a.shape
    if rows < columns:
        values, left, right = _of_any(adjoint(a), is_full, has_vectors)
        if left is None or right is None:
            return Diagonal(values)
        return Diagonal(values, adjoint(right), adjoint(left))
    if rows == columns <= small_side(a.dtype):
        return diagonalized(a, "svd", is_hermitian=False, has_vectors=has_vectors)
    _, q, r = factored(a, has_vectors * (rows if is_full else columns), columns)
    found = _of_triangle(r, has_vectors)
    if found.left is None:
        return found
    left = q[:, :, :columns] @ found.left
    return found._replace(left=ops.concatenate([left, q[:, :, columns:]], 2) if is_full else left)


def _of_triangle(r: Tensor, has_vectors: bool) -> Diagonal:
    if (side := r.shape[1]) <= small_side(r.dtype):
        return diagonalized(r, "svd", is_hermitian=False, has_vectors=has_vectors)
    # A second QR leaves it nearer to a diagonal, which saves many sweeps where the rank is low.
    _, q, r = factored(adjoint(r), has_vectors * side, side)
    found = diagonalized(adjoint(r), "svd", is_hermitian=False, has_vectors=has_vectors)
    return found if found.right is None else found._replace(right=found.right @ adjoint(q))


def _of_hermitian(a: Tensor, has_vectors: bool) -> Diagonal:
    if not has_vectors:
        return Diagonal(ops.sort(abs(eigvalsh(a)), descending=True))
    values, vectors = eigh(a)
    order = ops.argsort(abs(values), descending=True)
    values, left = ops.take_along_axis(values, order), ops.take_along_axis(vectors, order[:, None])
    return Diagonal(abs(values), left, adjoint(ops.where(values[:, None] < 0, -left, left)))


@op
def svdvals(x: TensorLike) -> Tensor:
    """The singular values of `svd` alone."""
    values: Tensor = svd(x, compute_uv=False)
    return values


def _noise(x: Tensor) -> float:
    """The share of the largest singular value up to which one may be rounding alone."""
    return max(x.shape[-2:]) * float(np.finfo(x.dtype).eps)


def _above(values: Tensor, share: TensorLike) -> Tensor:
    return values > as_tensor(share, device_of(values))[..., None] * values[..., :1]


@op
def matrix_rank(
    x: TensorLike,
    tol: TensorLike | None = None,
    hermitian: bool = False,
    *,
    rtol: TensorLike | None = None,
) -> Tensor:
    """How many singular values are above `tol`, or above `rtol` times the largest.

    By default `rtol` is the longer side times the dtype's epsilon.

    >>> vk.linalg.matrix_rank([[1, 2], [2, 4]]).item()
    1
    """
    if tol is not None and rtol is not None:
        raise ArgumentError("give tol or rtol, not both")
    (x,) = inexact(x)
    if x.ndim < 2:
        return x.any().astype(int)
    values: Tensor = svd(x, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return (values > as_tensor(tol, device_of(x))[..., None]).sum(-1)
    return _above(values, _noise(x) if rtol is None else rtol).sum(-1)


@op
def pinv(
    x: TensorLike,
    rcond: TensorLike | None = None,
    hermitian: bool = False,
    *,
    rtol: TensorLike | None = None,
) -> Tensor:
    """The pseudo-inverse of each matrix.

    Singular values of up to `rcond`, or `rtol`, times the largest count as zero. By default that
    is the longer side times the dtype's epsilon, and at least 1e-15.

    >>> vk.linalg.pinv([[2, 0, 0], [0, 0, 0]]).tolist()
    [[0.5, 0.0], [0.0, 0.0], [0.0, 0.0]]
    """
    if rcond is not None and rtol is not None:
        raise ArgumentError("give rcond or rtol, not both")
    (x,), share = inexact(x), rtol if rcond is None else rcond
    left, values, right = svd(x, False, True, hermitian)
    is_kept = _above(values, max(_noise(x), _LEAST_CUTOFF) if share is None else share)
    return adjoint(right) @ (ops.where(is_kept, 1 / values, 0)[..., None] * adjoint(left))


@op
def lstsq(
    a: TensorLike, b: TensorLike, rcond: float | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The shortest x that brings `a @ x` nearest to the vector or matrix `b`.

    It also gives each column's sum of squared errors, a's rank, and its singular values. The sums
    are empty unless `a` is tall and of full rank, which `vk.compile` needs a tall one to be.
    `rcond` is as `rtol` of `matrix_rank`.

    >>> vk.linalg.lstsq([[1], [1]], [1, 3])[0].round(9).tolist()
    [2.0]
    """
    a, b = inexact(a, b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise LinAlgError(f"a of shape {a.shape} must be a matrix with the rows of b, {b.shape}")
    share = _noise(a) if rcond is None else real("rcond", rcond)
    left, values, right = svd(a, False)
    is_kept = _above(values, float(np.finfo(a.dtype).eps) / 2 if share < 0 else share)
    sides = b if b.ndim == 2 else b[:, None]
    weights = ops.where(is_kept[:, None], adjoint(left) @ sides / values[:, None], 0)
    found, has_errors = adjoint(right) @ weights, a.shape[0] > a.shape[1]
    if has_errors and has_values(is_kept):
        has_errors = bool(is_kept.all())
    elif has_errors:
        message = "the shape of the errors needs a matrix of full rank in vk.compile; use pinv"
        require(is_kept, "lstsq", LinAlgError, message)
    errors = (abs(sides - a @ found) ** 2).sum(0) if has_errors else values[:0]
    return found if b.ndim == 2 else found[:, 0], errors, is_kept.sum(dtype=INT32), values


@op
def cond(x: TensorLike, p: float | Literal["fro", "nuc"] | None = None) -> Tensor:
    """The norm `p` of each matrix times that of its inverse; by default, that of `svdvals`.

    >>> vk.linalg.cond([[4, 0], [0, 2]]).item()
    2.0
    """
    a, batch = as_batch(x, is_square=p not in (None, 2, -2))
    if 0 in a.shape[1:]:
        raise LinAlgError("an empty matrix has no condition number")
    if p in (None, 2, -2):
        values = svdvals(a)
        found = values[:, -1] / values[:, 0] if p == -2 else values[:, 0] / values[:, -1]
    else:
        inverse = solved(a, None, None)
        inverse = ops.where(is_finite := ops.isfinite(inverse), inverse, 0)
        found = ops.linalg.matrix_norm(a, ord=p) * ops.linalg.matrix_norm(inverse, ord=p)
        found = ops.where(is_finite.all((1, 2)), found, math.nan)
    return arranged(ops.where(ops.isnan(found) & ~ops.isnan(a).any((1, 2)), math.inf, found), batch)
