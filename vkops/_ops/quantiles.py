"""Medians and other quantiles."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, Unpack, get_args

import numpy as np

from vkops._arguments import Axes, Shape, choice
from vkops._dtypes import FLOAT64, INT32, at_least_float32, is_complex, is_inexact, promote
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._ops.checks import require
from vkops._ops.creation.from_data import array, asarray
from vkops._ops.decorators import Output, op
from vkops._ops.indexing.take import take_along_axis, taken
from vkops._ops.logic import isfinite, isnan, where
from vkops._ops.manipulation.joining import concatenate
from vkops._ops.manipulation.shape import as_rows
from vkops._ops.operands import as_tensor, device_of, holds_tensors, host_array
from vkops._ops.quantization.checks import require_plain
from vkops._ops.reductions import float_result
from vkops._ops.sorting import sort
from vkops._tensor import Tensor, TensorLike

Method: TypeAlias = Literal["linear", "lower", "higher", "midpoint", "nearest"]

_PICKS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


@op
def median(
    x: TensorLike, axis: Axes = None, *, keepdims: bool = False, **output: Unpack[Output]
) -> Tensor:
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
    **output: Unpack[Output],
) -> Tensor:
    """The value below which the share `q` of the elements over `axis`, or over all axes, lie.

    Args:
        x: the elements. If any is NaN, so is the result.
        q: one share from 0 to 1, or several, whose axes come first in the result.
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
    **output: Unpack[Output],
) -> Tensor:
    """`quantile`, with `q` from 0 to 100.

    >>> vk.percentile([0, 10, 20], 25).item()
    5.0
    """
    return _quantiles(x, q, 100, axis, method, keepdims)


@op
def nanmedian(
    x: TensorLike, axis: Axes = None, *, keepdims: bool = False, **output: Unpack[Output]
) -> Tensor:
    """The `median` of the values that are not NaN, or NaN if there is none.

    >>> vk.nanmedian([1, vk.nan, 2]).item()
    1.5
    """
    rows, shape = _sorted_rows(as_tensor(x), axis, keepdims)
    if not rows.size:
        return median(x, axis, keepdims=keepdims)
    last = _last_number(rows)
    return take_along_axis(rows, concatenate([last, last + 1], 1) // 2, 1).mean(1).reshape(shape)


@op
def nanquantile(
    x: TensorLike,
    q: TensorLike,
    axis: Axes = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """The `quantile` of the values that are not NaN, or NaN if there is none."""
    return _quantiles(x, q, 1, axis, method, keepdims, skips_nan=True)


@op
def nanpercentile(
    x: TensorLike,
    q: TensorLike,
    axis: Axes = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """The `percentile` of the values that are not NaN, or NaN if there is none."""
    return _quantiles(x, q, 100, axis, method, keepdims, skips_nan=True)


def _last_number(rows: Tensor) -> Tensor:
    """Its place in each sorted row, or 0."""
    return ((~isnan(rows)).sum(1, INT32, keepdims=True) - 1).clip(0)


def _quantiles(
    x: TensorLike,
    q: TensorLike,
    whole: int,
    axis: Axes,
    method: str,
    keepdims: bool,
    skips_nan: bool = False,
) -> Tensor:
    choice("method", method, get_args(Method))
    q = array(q) if holds_tensors(q) else q
    shares = _shares(q, whole)
    rows, shape = _sorted_rows(as_tensor(x, device_of(q)), axis, keepdims)
    if not rows.shape[1]:
        raise ShapeError("there are no elements to take a quantile of")
    if is_complex(rows.dtype):
        raise DTypeError("complex numbers have no quantiles; pass .real or abs() of them")
    last = _last_number(rows) if skips_nan else rows.shape[1] - 1
    places = shares.reshape(1, -1) * last  # a tensor or an array
    if method in _PICKS:
        found = _at(rows, _PICKS[method](places))
    else:
        dtype = float_result(rows.dtype, None)
        if type(q) not in (int, float):  # only Python's numbers are weak
            dtype = promote(dtype, q.dtype if isinstance(q, Tensor) else host_array(q).dtype)
        held = at_least_float32(dtype)
        low, high = (_at(rows, pick(places)).astype(held) for pick in (np.floor, np.ceil))
        part = 0.5 if method == "midpoint" else asarray(places % 1, held, device=device_of(rows))
        found = _between(low, high, part).astype(dtype)
    return (found if skips_nan else _or_nan(found, rows)).T.reshape((*shares.shape, *shape))


def _shares(q: TensorLike, whole: int) -> Any:
    if isinstance(q, Tensor):
        require_plain(q.spec)
        name = "quantile" if whole == 1 else "percentile"
        require((q >= 0) & (q <= whole), name, ArgumentError, f"q must be from 0 to {whole}")
        return (q.astype(FLOAT64) / whole).clip(0, 1)
    host_array(q)  # which refuses what is no number
    shares = np.asarray(q, np.float64) / whole
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ArgumentError(f"q must be from 0 to {whole}, not {q!r}")
    return shares


def _sorted_rows(x: Tensor, axis: Axes, keepdims: bool) -> tuple[Tensor, Shape]:
    """A row for each element of the result, and the result's shape."""
    require_plain(x.spec)
    rows, shape = as_rows(x, axis, keepdims)
    return sort(rows), shape


def _at(rows: Tensor, places: Any) -> Tensor:
    picks = places.astype(INT32)
    return taken(rows, picks[0], 1) if len(picks) == 1 else take_along_axis(rows, picks, 1)


def _between(low: Tensor, high: Tensor, part: Tensor | float) -> Tensor:
    """Measured from the nearer one, so that it never passes either. An infinite one wins."""
    gap = high - low
    inside = where(part < 0.5, low + gap * part, high - gap * (1 - part))
    return where(isfinite(gap), inside, where(low == high, low, low * (1 - part) + high * part))


def _or_nan(found: Tensor, rows: Tensor) -> Tensor:
    if not is_inexact(rows.dtype) or not rows.size:
        return found
    return where(isnan(last := rows[:, -1:]), last, found)
