"""Weighted means, ranges and covariances."""

from __future__ import annotations

import math

from vkops._arguments import axis_indices, flag, integer, real
from vkops._dtypes import FLOAT32
from vkops._errors import ShapeError
from vkops._ops.algebra import inner
from vkops._ops.algebra.contraction import float_dtype, plain_operands
from vkops._ops.arranging import atleast_2d, diagonal
from vkops._ops.elementwise import isnan, sqrt, where
from vkops._ops.engine import op
from vkops._ops.layout import concatenate
from vkops._ops.reduce.reductions import Axes
from vkops._ops.statistics import nanmean
from vkops._tensor import Tensor, TensorLike


@op
def ptp(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest element less the least, over `axis` or over all axes.

    >>> vk.ptp([4, 1, 9]).item()
    8
    """
    (x,) = plain_operands(x)
    return x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims)


@op
def average(
    x: TensorLike, axis: Axes = None, weights: TensorLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """The `mean`, where `weights` has x's shape, or is a vector along `axis`.

    >>> vk.average([1, 5], weights=[3, 1]).item()
    2.0
    """
    if weights is None:
        return plain_operands(x)[0].mean(axis, keepdims=keepdims)
    x, weights = plain_operands(x, weights)
    if weights.shape != x.shape:
        along = axis_indices(axis, x.ndim)
        if axis is None or weights.ndim != 1 or [weights.size] != [x.shape[n] for n in along]:
            raise ShapeError(
                f"weights of shape {weights.shape} must have shape {x.shape}, or lie along axis"
            )
        weights = weights.reshape(weights.size, *[1] * (x.ndim - 1 - along[0]))
        total = weights.sum(dtype=FLOAT32)
    else:
        total = weights.sum(axis, FLOAT32, keepdims=keepdims)
    means = (x.astype(FLOAT32) * weights).sum(axis, keepdims=keepdims) / total
    return means.astype(float_dtype(x, weights))


@op
def cov(
    x: TensorLike,
    y: TensorLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
) -> Tensor:
    """The float32 matrix of the covariances of each pair of variables.

    Args:
        x: a row for each variable and a column for each observation, or one variable's vector.
        y: further variables.
        rowvar: if False, the variables are the columns.
        bias: divide by the number of observations, and not by one less.
        ddof: divide by that number less this, whatever `bias` is.

    >>> vk.cov([0, 1, 2], [4, 2, 0]).tolist()
    [[1.0, -2.0], [-2.0, 4.0]]
    """
    parts = plain_operands(x) if y is None else plain_operands(x, y)
    if any(part.ndim > 2 for part in parts):
        raise ShapeError("the variables must be vectors or matrices; reshape them")
    rows = [atleast_2d(part if flag("rowvar", rowvar) else part.T) for part in parts]
    data = (concatenate(rows) if rows[1:] else rows[0]).astype(FLOAT32)
    data = data - data.mean(1, keepdims=True)
    lost = integer("ddof", int(not flag("bias", bias)) if ddof is None else ddof)
    return (inner(data, data) / max(data.shape[1] - lost, 0)).squeeze()


@op
def corrcoef(x: TensorLike, y: TensorLike | None = None, rowvar: bool = True) -> Tensor:
    """The matrix of Pearson's correlations of the variables, which are given as for `cov`.

    >>> vk.corrcoef([0, 1, 2], [4, 2, 0]).round().tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    covariances = atleast_2d(cov(x, y, rowvar))
    deviations = sqrt(diagonal(covariances))
    correlations: Tensor = covariances / deviations[:, None] / deviations
    return correlations.clip(-1, 1).squeeze()


@op
def nanvar(x: TensorLike, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """`var` of the elements that are not NaN; NaN where there are no more than `ddof`.

    >>> vk.nanvar([1, np.nan, 5]).item()
    4.0
    """
    (x,) = plain_operands(x)
    return _variance_of_numbers(x, axis, ddof, keepdims).astype(float_dtype(x))


@op
def nanstd(x: TensorLike, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """The square root of `nanvar`, with its arguments.

    >>> vk.nanstd([1, np.nan, 5]).item()
    2.0
    """
    (x,) = plain_operands(x)
    return sqrt(_variance_of_numbers(x, axis, ddof, keepdims)).astype(float_dtype(x))


def _variance_of_numbers(x: Tensor, axis: Axes, ddof: float, keepdims: bool) -> Tensor:
    x = x.astype(FLOAT32)
    present = ~isnan(x)
    deviations = where(present, x - nanmean(x, axis, keepdims=True), 0)
    freedom = present.sum(axis, keepdims=keepdims) - real("ddof", ddof)
    squares = (deviations * deviations).sum(axis, keepdims=keepdims)
    return where(freedom > 0, squares / freedom, math.nan)
