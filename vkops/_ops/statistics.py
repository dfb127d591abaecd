"""Averages and spreads, and the reductions that leave NaN out."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Unpack

from numpy.typing import DTypeLike

from vkops._arguments import Axes, axis_indices, flag, integer, real
from vkops._dtypes import (
    FLOAT32,
    FLOAT64,
    INT32,
    DType,
    at_least_float32,
    is_complex,
    is_float,
    is_inexact,
    part_dtype,
    promote,
)
from vkops._errors import ArgumentError, ShapeError
from vkops._ops import reductions
from vkops._ops.checks import require
from vkops._ops.creation.grids import diagonal
from vkops._ops.decorators import MaskedOutput, Output, ReducedOutput, op
from vkops._ops.engine import apply
from vkops._ops.linalg.products import inner
from vkops._ops.logic import isnan, where
from vkops._ops.manipulation.joining import atleast_2d, concatenate
from vkops._ops.math.arithmetic import divide
from vkops._ops.math.special import sqrt
from vkops._ops.operands import as_tensor, float_dtype, imaginary_lost, plain_operands
from vkops._ops.quantization.checks import require_plain
from vkops._ops.quantization.conversions import astype
from vkops._ops.reductions import (
    check_row_variance,
    check_spread,
    float_result,
    is_along_rows,
    mean,
)
from vkops._tensor import Tensor, TensorLike


@op
def var(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """The variance over `axis`, or over all axes, in the dtype of `mean` or in `dtype`.

    The squared distances from the mean are divided by their number less `ddof`, or less
    `correction`, which is its other name. A large mean costs no accuracy.

    >>> vk.var([1e7, 1e7 + 1, 1e7 + 2], ddof=1).item()
    1.0
    """
    return _variance(as_tensor(x), axis, dtype, ddof, correction, keepdims, root=False)


@op
def std(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """The standard deviation: the square root of `var`, whose arguments it takes.

    >>> vk.std([[1, 5], [3, 5]], axis=0).tolist()
    [1.0, 0.0]
    """
    return _variance(as_tensor(x), axis, dtype, ddof, correction, keepdims, root=True)


def _variance(
    x: Tensor,
    axis: Axes,
    dtype: DTypeLike | None,
    ddof: float | Tensor,
    correction: float | None,
    keepdims: bool,
    *,
    root: bool,
) -> Tensor:
    require_plain(x.spec)
    result = float_result(x.dtype, dtype)
    if correction is not None and (isinstance(ddof, Tensor) or ddof != 0):
        raise ArgumentError("ddof and correction are the same thing; give one")
    lost = ddof if correction is None else correction
    held = FLOAT64 if FLOAT64 in (x.dtype, result) or not is_float(x.dtype) else FLOAT32
    if held == FLOAT32 and not isinstance(lost, Tensor) and is_along_rows(x.spec, axis):
        return apply(check_row_variance, (x,), axis, keepdims, real("ddof", lost), result, root)
    variance = _in_several_ops(x, axis, lost, keepdims, held)
    return astype(sqrt(variance) if root else variance, result)


def _in_several_ops(
    x: Tensor, axis: Axes, lost: float | Tensor, keepdims: bool, dtype: DType
) -> Tensor:
    centre = mean(x, axis, dtype, keepdims=True)
    spread = apply(check_spread, (x, centre), axis, keepdims)
    count = x.size // max(spread.size, 1)
    if isinstance(lost, Tensor):
        return spread / (count - astype(lost.reshape(()), dtype)).clip(0)
    return spread / max(count - real("ddof", lost), 0.0)


@op
def nansum(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    **output: Unpack[ReducedOutput],
) -> Tensor:
    """`sum`, with 0 in place of each NaN.

    >>> vk.nansum([1, np.nan, 2]).item()
    3.0
    """
    return reductions.sum(_without_nan(x, 0), axis, dtype, keepdims=keepdims)


def _without_nan(x: TensorLike, neutral: float) -> Tensor:
    (x,) = plain_operands(x)
    return where(isnan(x), neutral, x) if is_inexact(x.dtype) else x


@op
def nanprod(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """`prod`, where NaN counts as 1."""
    return reductions.prod(_without_nan(x, 1), axis, dtype, keepdims=keepdims)


@op
def nancumsum(
    x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None, **output: Unpack[Output]
) -> Tensor:
    """`cumsum`, where NaN counts as 0.

    >>> vk.nancumsum([1, vk.nan, 2]).tolist()
    [1.0, 1.0, 3.0]
    """
    return _without_nan(x, 0).cumsum(axis, dtype)


@op
def nancumprod(
    x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None, **output: Unpack[Output]
) -> Tensor:
    """`cumprod`, where NaN counts as 1."""
    return _without_nan(x, 1).cumprod(axis, dtype)


@op
def nanargmax(
    x: TensorLike, axis: int | None = None, *, keepdims: bool = False, **output: Unpack[Output]
) -> Tensor:
    """`argmax` of the values that are not NaN, of which there must be one.

    >>> vk.nanargmax([1, vk.nan, 2]).item()
    2
    """
    return _with_numbers(x, axis, -math.inf, "nanargmax").argmax(axis, keepdims=keepdims)


@op
def nanargmin(
    x: TensorLike, axis: int | None = None, *, keepdims: bool = False, **output: Unpack[Output]
) -> Tensor:
    """`argmin` of the values that are not NaN, of which there must be one."""
    return _with_numbers(x, axis, math.inf, "nanargmin").argmin(axis, keepdims=keepdims)


def _with_numbers(x: TensorLike, axis: int | None, loser: float, name: str) -> Tensor:
    x = as_tensor(x)
    if x.size:
        require(~isnan(x).all(axis), name, ArgumentError, "a slice is all NaN; use nan_to_num")
    return _without_nan(x, loser)


@op
def nanmean(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`mean` of the elements that are not NaN; NaN where there are none.

    >>> vk.nanmean([1, np.nan, 2]).item()
    1.5
    """
    x = as_tensor(x)
    if not is_inexact(x.dtype):
        return mean(x, axis, dtype, keepdims=keepdims)
    result = float_result(x.dtype, dtype)
    held = at_least_float32(promote(x.dtype, result))
    count = reductions.sum(~isnan(x), axis, INT32, keepdims=keepdims)
    return divide(nansum(x, axis, held, keepdims=keepdims), count, dtype=held).astype(result)


@op
def nanmax(
    x: TensorLike, axis: Axes = None, *, keepdims: bool = False, **output: Unpack[ReducedOutput]
) -> Tensor:
    """`max` of the elements that are not NaN; NaN where there are none.

    >>> vk.nanmax([1, np.nan, 2]).item()
    2.0
    """
    return _extreme(reductions.max, -math.inf, as_tensor(x), axis, keepdims)


@op
def nanmin(
    x: TensorLike, axis: Axes = None, *, keepdims: bool = False, **output: Unpack[ReducedOutput]
) -> Tensor:
    """`min` of the elements that are not NaN; NaN where there are none.

    >>> vk.nanmin([1, np.nan, 2]).item()
    1.0
    """
    return _extreme(reductions.min, math.inf, as_tensor(x), axis, keepdims)


def _extreme(
    reduce: Callable[..., Tensor], loser: float, x: Tensor, axis: Axes, keepdims: bool
) -> Tensor:
    if not is_inexact(x.dtype):
        return reduce(x, axis, keepdims=keepdims)
    missing = isnan(x)
    found = reduce(where(missing, loser, x), axis, keepdims=keepdims)
    return where(reductions.all(missing, axis, keepdims=keepdims), math.nan, found)


@op
def ptp(
    x: TensorLike, axis: Axes = None, *, keepdims: bool = False, **output: Unpack[Output]
) -> Tensor:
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
    dtype = float_dtype(x, weights) if is_inexact(x.dtype) else promote(weights.dtype, FLOAT64)
    held = at_least_float32(dtype)
    if weights.shape != x.shape:
        along = axis_indices(axis, x.ndim)
        if axis is None or weights.ndim != 1 or [weights.size] != [x.shape[n] for n in along]:
            raise ShapeError(
                f"weights of shape {weights.shape} must have shape {x.shape}, or lie along axis"
            )
        weights = weights.reshape(weights.size, *[1] * (x.ndim - 1 - along[0]))
        total = weights.sum(dtype=held)
    else:
        total = weights.sum(axis, held, keepdims=keepdims)
    means = (x.astype(held) * weights).sum(axis, keepdims=keepdims) / total
    return means.astype(dtype)


@op
def cov(
    x: TensorLike,
    y: TensorLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
) -> Tensor:
    """The float64 matrix of the covariances of each pair of variables.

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
    data = concatenate(rows) if rows[1:] else rows[0]
    data = data.astype(promote(data.dtype, FLOAT64))
    data = data - data.mean(1, keepdims=True)
    lost = integer("ddof", int(not flag("bias", bias)) if ddof is None else ddof)
    return (inner(data, data.conj()) / max(data.shape[1] - lost, 0)).squeeze()


@op
def corrcoef(x: TensorLike, y: TensorLike | None = None, rowvar: bool = True) -> Tensor:
    """The matrix of Pearson's correlations of the variables, which are given as for `cov`.

    >>> vk.corrcoef([0, 1, 2], [4, 2, 0]).round().tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    covariances = atleast_2d(cov(x, y, rowvar))
    deviations = sqrt(diagonal(covariances).real)
    correlations: Tensor = covariances / deviations[:, None] / deviations
    correlations.real = correlations.real.clip(-1, 1)
    return correlations.squeeze()


@op
def nanvar(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`var` of the elements that are not NaN; NaN where there are no more than `ddof`.

    >>> vk.nanvar([1, np.nan, 5]).item()
    4.0
    """
    variance, result = _variance_of_numbers(x, axis, dtype, ddof, keepdims)
    return variance.astype(result)


@op
def nanstd(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """The square root of `nanvar`, with its arguments.

    >>> vk.nanstd([1, np.nan, 5]).item()
    2.0
    """
    variance, result = _variance_of_numbers(x, axis, dtype, ddof, keepdims)
    return sqrt(variance).astype(result)


def _variance_of_numbers(
    values: TensorLike, axis: Axes, dtype: DTypeLike | None, ddof: float, keepdims: bool
) -> tuple[Tensor, DType]:
    """It also gives the result's dtype."""
    (x,) = plain_operands(values)
    result = float_result(x.dtype, dtype)
    if is_complex(x.dtype) and not is_complex(result):
        raise imaginary_lost(result)
    x = x.astype(at_least_float32(promote(result, float_dtype(x))))
    present = ~isnan(x)
    deviations = where(present, x - nanmean(x, axis, keepdims=True), 0)
    freedom = present.sum(axis, part_dtype(x.dtype), keepdims=keepdims) - real("ddof", ddof)
    squares = (deviations * deviations.conj()).real.sum(axis, keepdims=keepdims)
    variance = where(freedom > 0, squares / freedom, math.nan)
    return variance, part_dtype(result) if dtype is None else result
