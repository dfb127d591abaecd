"""Polynomials, whose coefficients start with that of the highest power."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from vkops import _registry as ops
from vkops._arguments import flag, integer
from vkops._dtypes import FLOAT64, promote
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._ops.decorators import op
from vkops._ops.operands import as_tensor, awaited, device_of, float_dtype, plain_operands
from vkops._tensor import Tensor, TensorLike


@op
def polyval(p: TensorLike, x: TensorLike) -> Tensor:
    """The polynomial with the coefficients `p` at each element of `x`.

    >>> vk.polyval([1, 0, -1], [2, 3]).tolist()
    [3, 8]
    """
    p, x = plain_operands(p, x)
    values = ops.zeros_like(x)
    for coefficient in p:
        values = values * x + coefficient
    return values


@op
def polyfit(
    x: TensorLike,
    y: TensorLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: TensorLike | None = None,
    cov: bool | Literal["unscaled"] = False,
) -> Any:
    """The coefficients of degree `deg` that fit the points best, by least squares.

    Args:
        x: a vector.
        y: as many values, or a column of them for each fit.
        rcond: as in `linalg.lstsq`.
        full: adds the other results of `linalg.lstsq`, and `rcond`.
        w: what to multiply each point's error by.
        cov: adds the coefficients' covariances. They are scaled by the errors, unless "unscaled".

    >>> vk.polyfit([0, 1, 2], [1, 3, 5], 1).round(9).tolist()
    [2.0, 1.0]
    """
    (x, y), count = plain_operands(x, y), integer("deg", deg, minimum=0) + 1
    if x.ndim != 1 or not x.size or y.ndim not in (1, 2) or len(y) != x.size:
        raise DTypeError(f"x of shape {x.shape} must be a vector, as long as y of shape {y.shape}")
    share = x.size * np.finfo(float_dtype(x)).eps if rcond is None else rcond
    powers, y = ops.vander(x.astype(promote(x.dtype, FLOAT64)), count), y.astype(float_dtype(y))
    if w is not None:
        weights = as_tensor(w, device_of(x)).reshape(x.size, 1)
        powers, y = powers * weights, (y.T * weights[:, 0]).T
    sizes = ops.linalg.vector_norm(powers, axis=0)
    powers = powers / sizes
    fitted, errors, *rest = ops.linalg.lstsq(powers, y, share)
    fitted = (fitted.T / sizes).T
    if flag("full", full):
        return fitted, errors, *rest, as_tensor(share, device_of(x))
    if not cov:
        return fitted
    if cov != "unscaled" and x.size <= count:
        raise ArgumentError("the errors' size needs more points than coefficients")
    spread = ops.linalg.inv(powers.T @ powers) / ops.outer(sizes, sizes)
    scale = 1 if cov == "unscaled" else errors / (x.size - count)
    return fitted, (spread if y.ndim == 1 else spread[..., None]) * scale


@op
def roots(p: TensorLike) -> Tensor:
    """Where the polynomial is zero. They are complex only if some have to be. It waits.

    >>> vk.roots([1, -3, 2]).round(9).tolist()
    [2.0, 1.0]
    """
    (p,) = plain_operands(ops.atleast_1d(p))
    if p.ndim != 1:
        raise ShapeError(f"p must be a vector, not of shape {p.shape}")
    if not (places := np.flatnonzero(awaited(p != 0, "use linalg.eigvals"))).size:
        return ops.zeros_like(p, FLOAT64, shape=0)
    kept = p[places[0] : places[-1] + 1].astype(float_dtype(p))
    companion = ops.eye(kept.size - 1, k=-1, dtype=kept.dtype, device=device_of(p))
    companion[:1] = -kept[1:] / kept[0]
    return ops.pad(ops.linalg.eigvals(companion), (0, p.size - 1 - int(places[-1])))
