"""Counts of values by bins."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from vkops._arguments import choice, flag, integer, is_sequence, real
from vkops._dtypes import (
    FLOAT64,
    INT32,
    INT64,
    DType,
    at_least_float32,
    is_float,
    is_inexact,
    is_wide,
    promote,
)
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._kernels.histogram import Counting
from vkops._kernels.task import Task
from vkops._ops.checks import require
from vkops._ops.creation.basic import zeros
from vkops._ops.creation.from_data import array, asarray
from vkops._ops.creation.ranges import arange
from vkops._ops.decorators import op
from vkops._ops.engine import apply, refuse_complex
from vkops._ops.indexing.ufunc_at import add_at
from vkops._ops.logic import isfinite, where
from vkops._ops.manipulation.joining import atleast_2d, stack
from vkops._ops.manipulation.rearranging import flip
from vkops._ops.math.arithmetic import minimum
from vkops._ops.math.cumulative import diff
from vkops._ops.operands import (
    as_tensor,
    as_tensors,
    awaited,
    device_of,
    float_dtype,
    holds_tensors,
    host_array,
    plain_operands,
)
from vkops._ops.quantiles import percentile
from vkops._ops.quantization.checks import require_plain
from vkops._ops.sorting import comparable, real_values, searchsorted
from vkops._spec import Spec, check_limits
from vkops._tensor import Tensor, TensorLike

Rule: TypeAlias = Literal["auto", "fd", "doane", "scott", "rice", "sturges", "sqrt"]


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
    bins: int | Rule | TensorLike = 10,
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
    x = _elements(x, bins, weights)
    shares = None if weights is None else _like(x, weights)
    edges = histogram_bin_edges(x, bins, range, shares)
    if shares is None:
        counts = _counted(x, edges)
    else:
        counts = _weighed(_bins_of(x, edges), shares, edges.size - 1)
    if density is not None and flag("density", density):
        counts = counts.astype(FLOAT64)
        return counts / diff(edges.astype(FLOAT64)) / counts.sum(), edges
    return counts, edges


@op
def histogram_bin_edges(
    x: TensorLike,
    bins: int | Rule | TensorLike = 10,
    range: tuple[TensorLike, TensorLike] | None = None,
    weights: TensorLike | None = None,
) -> Tensor:
    """The edges that `histogram` uses. A rule for `bins`, such as "auto", waits for the values.

    >>> vk.histogram_bin_edges([1, 2, 3, 4], "sqrt").tolist()
    [1.0, 2.5, 4.0]
    """
    x = _elements(x, bins, weights)
    if weights is not None:
        _like(x, weights)
    if isinstance(bins, str):
        if weights is not None:
            raise DTypeError(f"bins={bins!r} knows no weights; give a number, or the edges")
        bins = _estimated(x, choice("bins", bins, get_args(Rule)), range)
    bins = array(bins) if holds_tensors(bins) else bins
    if np.ndim(bins):
        return _given_edges(x, bins)
    return _even_edges(x, integer("bins", bins, minimum=1), range)


def _elements(x: TensorLike, *beside: Any) -> Tensor:
    found = real_values(as_tensor(x, device_of(*beside)))
    refuse_complex(_elements, [found.spec])
    return found


def _estimated(x: Tensor, rule: str, ends: Any) -> int:
    low, high = awaited(_even_edges(x, 1, ends), "give bins a number")
    values = (x if ends is None else x[(x >= low) & (x <= high)]).astype(FLOAT64)
    width = _width(values, rule) if values.size else 0
    return math.ceil((high - low) / max(width, not is_float(x.dtype))) if width else 1


def _width(x: Tensor, rule: str) -> float:
    """That of a bin, by NumPy's formulas."""
    count, span = x.size, float(x.max() - x.min())
    if rule == "auto":
        return min(max(_width(x, "fd"), _width(x, "sqrt") / 2), _width(x, "sturges"))
    if rule == "fd":
        return 2 * float(diff(percentile(x, [25, 75]))[0]) * math.pow(count, -1 / 3)
    if rule == "scott":
        return math.pow(24 * math.pi**0.5 / count, 1 / 3) * float(x.std())
    if rule == "doane":
        if count <= 2 or not (deviation := float(x.std())):
            return 0
        skew = float((((x - x.mean()) / deviation) ** 3).mean())
        error = math.sqrt(6 * (count - 2) / ((count + 1) * (count + 3)))
        return span / (1 + math.log2(count) + math.log2(1 + abs(skew) / error))
    bins = {"sqrt": math.sqrt(count), "rice": 2 * math.pow(count, 1 / 3)}
    return span / bins.get(rule, math.log2(count) + 1)


@op
def histogramdd(
    sample: TensorLike,
    bins: int | Sequence[int | TensorLike] = 10,
    range: Sequence[tuple[TensorLike, TensorLike] | None] | None = None,
    density: bool | None = None,
    weights: TensorLike | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """A `histogram` of points, which are the rows of an array, or a list of their coordinates.

    `bins` and `range` have an entry for each coordinate. The counts are float64.
    """
    points = as_tensor(sample, device_of(weights))
    if points.ndim not in (1, 2):
        raise ShapeError(f"sample must be a matrix, not of shape {points.shape}")
    is_listed = points.ndim == 1 or isinstance(sample, list | tuple)
    columns = list(atleast_2d(points) if is_listed else points.T)
    wanted: Any = bins if _is_several(bins) else [bins] * len(columns)
    ends = [None] * len(columns) if range is None else range
    if not len(wanted) == len(ends) == len(columns):
        raise ShapeError(f"bins and range need an entry for each of {len(columns)} coordinates")
    edges = [  # here, unlike in `histogram`, NumPy takes a given range as float64
        histogram_bin_edges(x if pair is None else x.astype(FLOAT64), count, pair)
        for x, count, pair in zip(columns, wanted, ends, strict=True)
    ]
    shape = check_limits(Spec([each.size for each in edges], FLOAT64)).shape  # with the outliers
    places: Any = 0
    for column, own in zip(columns, edges, strict=True):
        places = places * own.size + _bins_of(column, own)
    shares = None if weights is None else _like(columns[0], weights)
    counts = bincount(places, shares, length=math.prod(shape)).astype(FLOAT64)
    counts = counts.reshape(shape)[(slice(-1),) * len(shape)]
    if density:
        counts = counts / counts.sum()
        for axis, own in enumerate(edges):
            counts = counts / diff(own).reshape(-1, *[1] * (len(shape) - 1 - axis))
    return counts, edges


def _is_several(value: Any) -> bool:
    return is_sequence(value) or bool(getattr(value, "ndim", 0))


@op
def histogram2d(
    x: TensorLike,
    y: TensorLike,
    bins: Any = 10,
    range: Sequence[tuple[TensorLike, TensorLike] | None] | None = None,
    density: bool | None = None,
    weights: TensorLike | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`histogramdd` of the points `(x, y)`, and both edges. One list of edges serves both axes.

    >>> vk.histogram2d([0, 0, 1], [0, 0, 1], 2)[0].tolist()
    [[2.0, 0.0], [0.0, 1.0]]
    """
    bins = [bins, bins] if _is_several(bins) and len(bins) != 2 else bins
    counts, (down, across) = histogramdd(as_tensors(x, y), bins, range, density, weights)
    return counts, down, across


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
    if not _is_several(ends) or len(ends) != 2:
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
    held = at_least_float32(dtype) if is_inexact(dtype) else INT64 if is_wide(dtype) else INT32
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
    refuse_complex(digitize, [x.spec, edges.spec])
    side: Literal["left", "right"] = "left" if flag("right", right) else "right"
    if edges.ndim != 1 or edges.size < 2:
        return searchsorted(edges, x, side)
    falling = edges[0] > edges[-1]
    rising = where(falling, flip(edges), edges)
    message = "the edges must rise or fall all the way; sort them"
    require(~(rising[1:] < rising[:-1]), "digitize", ArgumentError, message)
    found = searchsorted(rising, x, side)
    return where(falling, edges.size - found, found)
