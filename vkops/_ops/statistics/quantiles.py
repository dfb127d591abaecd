"""Ops that pick elements by their rank."""

from __future__ import annotations

import math
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from vkops._arguments import Axes, Shape, axis_indices, choice, flag
from vkops._dtypes import FLOAT32, INT32, is_float
from vkops._errors import ArgumentError, ShapeError
from vkops._ops.creation.from_data import array
from vkops._ops.engine import op
from vkops._ops.indexing.take import take
from vkops._ops.logic.comparisons import isfinite, isnan
from vkops._ops.logic.logical import where
from vkops._ops.manipulation.shape import moveaxis
from vkops._ops.operands import as_tensor, device_of, holds_tensors, host_array
from vkops._ops.quantization.checks import require_plain
from vkops._ops.reductions import float_result
from vkops._ops.sorting.sort import sort
from vkops._tensor import Tensor, TensorLike

Method: TypeAlias = Literal["linear", "lower", "higher", "midpoint", "nearest"]

_PICKS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


@op
def median(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The middle element over `axis`, or over all axes, or the mean of the middle two.

    It has the dtype of `mean`, and is NaN if any element is.

    >>> vk.median([9, 1, 4, 2]).item()
    3.0
    """
    rows, shape = _sorted_rows(as_tensor(x), axis, keepdims)
    length = rows.shape[1]
    return _or_nan(
        rows[:, (length - 1) // 2 : length // 2 + 1].mean(1, keepdims=True), rows
    ).reshape(shape)


@op
def quantile(
    x: TensorLike,
    q: TensorLike,
    axis: Axes = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
) -> Tensor:
    """The value below which the share `q` of the elements over `axis`, or over all axes, lie.

    Args:
        x: the elements. If any is NaN, so is the result.
        q: one share from 0 to 1, or several, whose axes come first in the result. Those in a
            tensor are clamped to that range.
        method: what to give between two elements. "linear" and "midpoint" give the dtype of
            `mean`; the others pick an element.

    >>> vk.quantile([0, 10, 20], [0.25, 1]).tolist()
    [5.0, 20.0]
    """
    return _quantiles(x, q, 1, axis, method, keepdims)


@op
def percentile(
    x: TensorLike,
    q: TensorLike,
    axis: Axes = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
) -> Tensor:
    """`quantile`, with `q` from 0 to 100.

    >>> vk.percentile([0, 10, 20], 25).item()
    5.0
    """
    return _quantiles(x, q, 100, axis, method, keepdims)


def _quantiles(
    x: TensorLike, q: TensorLike, whole: int, axis: Axes, method: str, keepdims: bool
) -> Tensor:
    choice("method", method, get_args(Method))
    shares = _shares(q, whole)
    rows, shape = _sorted_rows(as_tensor(x, device_of(q)), axis, keepdims)
    if not rows.shape[1]:
        raise ShapeError("there are no elements to take a quantile of")
    places = shares.reshape(-1) * (rows.shape[1] - 1)  # a tensor or an array, as `shares` is
    if method in _PICKS:
        found = _at(rows, _PICKS[method](places))
    else:
        low, high = (_at(rows, pick(places)).astype(FLOAT32) for pick in (np.floor, np.ceil))
        part = 0.5 if method == "midpoint" else as_tensor(places % 1, device_of(rows))
        found = _between(low, high, part).astype(float_result(rows.dtype, None))
    return _or_nan(found, rows).T.reshape((*shares.shape, *shape))


def _shares(q: TensorLike, whole: int) -> Any:
    q = array(q) if holds_tensors(q) else q
    if isinstance(q, Tensor):
        require_plain(q.spec)
        return (q.astype(FLOAT32) / whole).clip(0, 1)
    host_array(q)  # which refuses what is no number
    shares = np.asarray(q, np.float64) / whole
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ArgumentError(f"q must be from 0 to {whole}, not {q!r}")
    return shares


def _sorted_rows(x: Tensor, axis: Axes, keepdims: bool) -> tuple[Tensor, Shape]:
    """A row for each element of the result, and the result's shape."""
    require_plain(x.spec)
    axes, keeps = axis_indices(axis, x.ndim), flag("keepdims", keepdims)
    shape = tuple(
        1 if n in axes else size for n, size in enumerate(x.shape) if keeps or n not in axes
    )
    rows = moveaxis(x, sorted(axes), range(x.ndim - len(axes), x.ndim))
    return sort(rows.reshape(math.prod(shape), math.prod(x.shape[n] for n in axes))), shape


def _at(rows: Tensor, places: Any) -> Tensor:
    return take(rows, places.astype(INT32), 1)


def _between(low: Tensor, high: Tensor, part: Tensor | float) -> Tensor:
    """Measured from the nearer one, so that it never passes either. An infinite one wins."""
    gap = high - low
    inside = where(part < 0.5, low + gap * part, high - gap * (1 - part))
    return where(isfinite(gap), inside, where(low == high, low, low * (1 - part) + high * part))


def _or_nan(found: Tensor, rows: Tensor) -> Tensor:
    if not is_float(rows.dtype) or not rows.size:
        return found
    return where(isnan(last := rows[:, -1:]), last, found)
