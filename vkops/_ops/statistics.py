"""Averages, spreads, quantiles and histograms."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, Unpack, get_args

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import Axes, Shape, axis_indices, choice, flag, integer, is_sequence, real
from vkops._dtypes import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    DType,
    at_least_float32,
    is_float,
    is_wide,
    promote,
)
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._kernels.histogram import Counting
from vkops._kernels.task import Task
from vkops._ops import reductions
from vkops._ops.checks import require
from vkops._ops.creation.basic import arange, zeros
from vkops._ops.creation.from_data import array, asarray
from vkops._ops.creation.grids import diagonal
from vkops._ops.decorators import MaskedOutput, Output, ReducedOutput, op
from vkops._ops.engine import apply
from vkops._ops.indexing.take import taken
from vkops._ops.indexing.ufunc_at import add_at
from vkops._ops.linalg.products import inner
from vkops._ops.logic import isfinite, isnan, where
from vkops._ops.manipulation.joining import atleast_2d, concatenate, stack
from vkops._ops.manipulation.rearranging import flip
from vkops._ops.manipulation.shape import moveaxis
from vkops._ops.math.arithmetic import divide, minimum
from vkops._ops.math.cumulative import diff
from vkops._ops.math.special import sqrt
from vkops._ops.operands import (
    as_tensor,
    awaited,
    device_of,
    float_dtype,
    holds_tensors,
    host_array,
    plain_operands,
)
from vkops._ops.quantization.checks import require_plain
from vkops._ops.quantization.conversions import astype
from vkops._ops.reductions import (
    check_row_variance,
    check_spread,
    float_result,
    is_along_rows,
    mean,
)
from vkops._ops.sorting import comparable, real_values, searchsorted, sort
from vkops._spec import Spec, check_limits
from vkops._tensor import Tensor, TensorLike

Method: TypeAlias = Literal["linear", "lower", "higher", "midpoint", "nearest"]

_PICKS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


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
    x = as_tensor(x)
    require_plain(x.spec)
    numbers = where(isnan(x), 0, x) if is_float(x.dtype) else x
    return reductions.sum(numbers, axis, dtype, keepdims=keepdims)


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
    if not is_float(x.dtype):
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
    if not is_float(x.dtype):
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
    dtype = float_dtype(x, weights) if is_float(x.dtype) else FLOAT64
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
    data = (concatenate(rows) if rows[1:] else rows[0]).astype(FLOAT64)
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
def nanvar(
    x: TensorLike,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`var` of the elements that are not NaN; NaN where there are no more than `ddof`.

    >>> vk.nanvar([1, np.nan, 5]).item()
    4.0
    """
    (x,) = plain_operands(x)
    return _variance_of_numbers(x, axis, ddof, keepdims).astype(float_dtype(x))


@op
def nanstd(
    x: TensorLike,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """The square root of `nanvar`, with its arguments.

    >>> vk.nanstd([1, np.nan, 5]).item()
    2.0
    """
    (x,) = plain_operands(x)
    return sqrt(_variance_of_numbers(x, axis, ddof, keepdims)).astype(float_dtype(x))


def _variance_of_numbers(x: Tensor, axis: Axes, ddof: float, keepdims: bool) -> Tensor:
    x = x.astype(at_least_float32(float_dtype(x)))
    present = ~isnan(x)
    deviations = where(present, x - nanmean(x, axis, keepdims=True), 0)
    freedom = present.sum(axis, x.dtype, keepdims=keepdims) - real("ddof", ddof)
    squares = (deviations * deviations).sum(axis, keepdims=keepdims)
    return where(freedom > 0, squares / freedom, math.nan)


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


def _quantiles(
    x: TensorLike, q: TensorLike, whole: int, axis: Axes, method: str, keepdims: bool
) -> Tensor:
    choice("method", method, get_args(Method))
    q = array(q) if holds_tensors(q) else q
    shares = _shares(q, whole)
    rows, shape = _sorted_rows(as_tensor(x, device_of(q)), axis, keepdims)
    if not rows.shape[1]:
        raise ShapeError("there are no elements to take a quantile of")
    places = shares.reshape(-1) * (rows.shape[1] - 1)  # a tensor or an array, as `shares` is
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
    return _or_nan(found, rows).T.reshape((*shares.shape, *shape))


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
    axes, keeps = axis_indices(axis, x.ndim), flag("keepdims", keepdims)
    shape = tuple(
        1 if n in axes else size for n, size in enumerate(x.shape) if keeps or n not in axes
    )
    rows = moveaxis(x, sorted(axes), range(x.ndim - len(axes), x.ndim))
    return sort(rows.reshape(math.prod(shape), math.prod(x.shape[n] for n in axes))), shape


def _at(rows: Tensor, places: Any) -> Tensor:
    return taken(rows, places.astype(INT32), 1)


def _between(low: Tensor, high: Tensor, part: Tensor | float) -> Tensor:
    """Measured from the nearer one, so that it never passes either. An infinite one wins."""
    gap = high - low
    inside = where(part < 0.5, low + gap * part, high - gap * (1 - part))
    return where(isfinite(gap), inside, where(low == high, low, low * (1 - part) + high * part))


def _or_nan(found: Tensor, rows: Tensor) -> Tensor:
    if not is_float(rows.dtype) or not rows.size:
        return found
    return where(isnan(last := rows[:, -1:]), last, found)


@op
def bincount(
    x: TensorLike,
    weights: TensorLike | None = None,
    minlength: int = 0,
    *,
    length: int | None = None,
) -> Tensor:
    """How often 0, 1, 2 and so on occur in a vector of integers.

    Args:
        x: the integers.
        weights: what each element counts for. The result is then their float64 sums.
        minlength: the least length of the result.
        length: the result's length, past which elements are left out, as negative ones then are.
            Without it the op waits for the largest element.

    >>> vk.bincount([1, 3, 1]).tolist()
    [0, 2, 0, 1]
    """
    x = as_tensor(x, device_of(weights))
    require_plain(x.spec)
    if x.ndim != 1:
        raise ShapeError(f"x must be a vector, not of shape {x.shape}; ravel it first")
    if is_float(x.dtype) and x.size:
        raise DTypeError(f"x must hold integers, not {x.dtype}; use vk.histogram, or astype")
    least = integer("minlength", minlength, minimum=0)
    bins = max(_needed(x) if length is None else integer("length", length, minimum=0), least)
    if weights is None:
        return apply(Counting, (x,), bins)
    places = where((x >= 0) & (x < bins), x.astype(INT32), bins)
    return _weighed(places, _like(x, weights).astype(FLOAT64), bins)


def _needed(x: Tensor) -> int:
    if not x.size:
        return 0
    lowest, highest = awaited(stack([x.min(), x.max()]), "give it with length=")
    if lowest < 0:
        raise ArgumentError(f"x holds {lowest}; add to it first, or leave it out with length=")
    return int(highest) + 1


@op
def histogram(
    x: TensorLike,
    bins: int | TensorLike = 10,
    range: tuple[TensorLike, TensorLike] | None = None,
    density: bool | None = False,
    weights: TensorLike | None = None,
) -> tuple[Tensor, Tensor]:
    """The number of elements in each bin, and the bins' edges.

    A bin has its lower edge, and the last its upper one too. Other values and NaN are left out.

    Args:
        x: the elements, in any shape.
        bins: a number of bins of equal width, or a vector of edges that never fall.
        range: the outer edges of equal bins. Without it they are the least and the largest
            element, which takes more passes over `x`.
        density: whether to scale the result so that the area under it is 1.
        weights: what each element counts for. The result is then their sums.

    >>> counts, edges = vk.histogram([0.5, 1, 2, 7], bins=2, range=(0, 2))
    >>> counts.tolist(), edges.tolist()
    ([1, 2], [0.0, 1.0, 2.0])
    """
    x = real_values(as_tensor(x, device_of(bins, weights)))
    if isinstance(bins, str):
        raise ArgumentError(f"vkops does not estimate bins={bins!r}; give a number, or the edges")
    bins = array(bins) if holds_tensors(bins) else bins
    if np.ndim(bins):
        edges = _given_edges(x, bins)
    else:
        edges = _even_edges(x, integer("bins", bins, minimum=1), range)
    if weights is None:
        counts = _counted(x, edges)
    else:
        counts = _weighed(_bins_of(x, edges), _like(x, weights), edges.size - 1)
    if density is not None and flag("density", density):
        shares = counts.astype(FLOAT64)
        return shares / diff(edges.astype(FLOAT64)) / shares.sum(), edges
    return counts, edges


def _given_edges(x: Tensor, bins: TensorLike) -> Tensor:
    edges = real_values(as_tensor(bins, device_of(x)))
    if edges.ndim != 1 or not edges.size:
        raise ShapeError(f"bins must be a number or a vector of edges, not of shape {edges.shape}")
    if not isinstance(bins, Tensor):
        listed = host_array(bins)
        if not (listed[:-1] <= listed[1:]).all():
            raise ArgumentError("the edges in bins must never fall, nor be NaN; sort them")
    return edges


def _even_edges(x: Tensor, bins: int, ends: Any) -> Tensor:
    dtype, device = float_dtype(x), device_of(x)
    check_limits(Spec(bins + 1, dtype))
    if ends is None:
        ends = (x.min(), x.max()) if x.size else (0, 1)
    if not (is_sequence(ends) or (isinstance(ends, Tensor) and ends.ndim)) or len(ends) != 2:
        raise ArgumentError(f"range must be (low, high), not {ends!r}")
    if not any(isinstance(end, Tensor) for end in ends):
        low, high = _finite([real("an end of range", end) for end in ends], dtype)
        margin = 0.5 * (low == high)
        return as_tensor(np.linspace(low - margin, high + margin, bins + 1).astype(dtype), device)
    pair = stack([asarray(end, at_least_float32(dtype), device=device).reshape(()) for end in ends])
    is_fit = isfinite(pair.astype(dtype)) & (pair[0] <= pair[1])
    require(is_fit, "histogram", ArgumentError, "the range must rise, and be finite; give range=")
    return _spaced(pair, bins).astype(dtype)


def _finite(ends: list[float], dtype: DType) -> tuple[float, float]:
    low, high = ends
    with np.errstate(over="ignore"):
        held = np.array(ends).astype(dtype).tolist()
    if not all(map(math.isfinite, held)) or low > high:
        raise ArgumentError(f"the range ({low}, {high}) must rise, and be finite; give range=")
    return low, high


def _spaced(ends: Tensor, bins: int) -> Tensor:
    """NumPy's edges."""
    margin = (ends[0] == ends[1]).astype(ends.dtype) / 2
    low, high = ends[0] - margin, ends[1] + margin
    steps = arange(bins + 1, dtype=ends.dtype, device=device_of(ends))
    return where(steps == bins, high, minimum(steps * ((high - low) / bins) + low, high))


def _counted(x: Tensor, edges: Tensor) -> Tensor:
    if not is_float(x.dtype) and not is_float(edges.dtype) and x.dtype.itemsize >= INT32.itemsize:
        x, edges = comparable(x, edges)
    else:  # the kernel converts the elements as it reads them
        common = promote(x.dtype, edges.dtype)
        edges = edges.astype(at_least_float32(common))
    return apply(_check_counting, (x, edges))


def _check_counting(x: Spec, edges: Spec) -> Task:
    return Counting(x, edges.size - 1, edges.dtype)


def _bins_of(x: Tensor, edges: Tensor) -> Tensor:
    """Each element's bin, or the number of bins if it is in none."""
    x, edges = comparable(x, edges)
    inside = (x >= edges[0]) & (x <= edges[-1])
    return where(inside, searchsorted(edges[1:-1], x, "right"), edges.size - 1)


def _like(x: Tensor, weights: TensorLike) -> Tensor:
    weights = real_values(as_tensor(weights, device_of(x)))
    if weights.shape != x.shape:
        raise ShapeError(f"weights has shape {weights.shape}, and x has {x.shape}")
    return weights


def _weighed(places: Tensor, weights: Tensor, bins: int) -> Tensor:
    """The sum of the weights at each place. Those at `bins` are left out."""
    dtype = weights.dtype
    held = at_least_float32(dtype) if is_float(dtype) else INT64 if is_wide(dtype) else INT32
    sums = zeros(bins + 1, held, device=device_of(places))
    add_at(sums, places.ravel(), weights.ravel())
    return sums[:bins].astype(dtype)


@op
def digitize(x: TensorLike, bins: TensorLike, right: bool = False) -> Tensor:
    """How many of the edges `bins`, which rise or fall, come before each element.

    An element that equals an edge is in the bin above that edge, or with `right` the one below.

    >>> vk.digitize([0, 5, 12], [5, 10]).tolist()
    [0, 1, 2]
    """
    x, edges = plain_operands(x, bins)
    side: Literal["left", "right"] = "left" if flag("right", right) else "right"
    if edges.ndim != 1 or edges.size < 2:
        return searchsorted(edges, x, side)
    falling = edges[0] > edges[-1]
    rising = where(falling, flip(edges), edges)
    message = "the edges must rise or fall all the way; sort them"
    require(~(rising[1:] < rising[:-1]), "digitize", ArgumentError, message)
    found = searchsorted(rising, x, side)
    return where(falling, edges.size - found, found)
