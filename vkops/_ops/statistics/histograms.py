"""Ops that count the elements in each of some bins."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from vkops._arguments import flag, integer, is_sequence, real
from vkops._dtypes import FLOAT32, INT32, DType, is_float
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._kernels.histogram import Counting
from vkops._kernels.task import Task
from vkops._ops.creation.basic import arange, zeros
from vkops._ops.creation.from_data import array
from vkops._ops.engine import apply, op
from vkops._ops.indexing.ufunc_at import add_at
from vkops._ops.logic.logical import where
from vkops._ops.manipulation.joining import stack
from vkops._ops.manipulation.rearranging import flip
from vkops._ops.math.arithmetic import minimum
from vkops._ops.math.cumulative import diff
from vkops._ops.operands import (
    as_tensor,
    awaited,
    device_of,
    has_values,
    holds_tensors,
    host_array,
    plain_operands,
)
from vkops._ops.quantization.checks import require_plain
from vkops._ops.reductions import accumulating
from vkops._ops.sorting.searching import comparable, real_values, searchsorted
from vkops._spec import Spec, check_limits
from vkops._tensor import Tensor, TensorLike


@op
def bincount(
    x: TensorLike,
    weights: TensorLike | None = None,
    minlength: int = 0,
    *,
    length: int | None = None,
) -> Tensor:
    """How often 0, 1, 2 and so on occur in a vector of integers, as int32.

    Args:
        x: the integers.
        weights: what each element counts for. The result is then their float32 sums.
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
    return _weighed(places, _like(x, weights).astype(FLOAT32), bins)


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
    """The int32 number of elements in each bin, and the bins' edges.

    A bin has its lower edge, and the last its upper one too. Other values and NaN are left out.

    Args:
        x: the elements, in any shape. Integers are compared as float32, unless `bins` has integers.
        bins: a number of bins of equal width, or a vector of edges that never fall.
        range: the outer edges of equal bins. Without it they are the least and the largest
            element, which takes more passes over `x`, and a wait to see that they are finite.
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
        shares = counts.astype(FLOAT32)
        return shares / diff(edges.astype(FLOAT32)) / shares.sum(), edges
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
    dtype, device = x.dtype if is_float(x.dtype) else FLOAT32, device_of(x)
    check_limits(Spec(bins + 1, dtype))
    if ends is None:
        ends = (x.min(), x.max()) if x.size else (0, 1)
    if not (is_sequence(ends) or (isinstance(ends, Tensor) and ends.ndim)) or len(ends) != 2:
        raise ArgumentError(f"range must be (low, high), not {ends!r}")
    if not any(isinstance(end, Tensor) for end in ends):
        low, high = _finite([real("an end of range", end) for end in ends], dtype)
        margin = 0.5 * (low == high)
        return as_tensor(np.linspace(low - margin, high + margin, bins + 1).astype(dtype), device)
    pair = stack([as_tensor(end, device).astype(FLOAT32).reshape(()) for end in ends])
    if has_values(pair):
        _finite(pair.tolist(), dtype)
    return _spaced(pair, bins, whole=not is_float(x.dtype)).astype(dtype)


def _finite(ends: list[float], dtype: DType) -> tuple[float, float]:
    low, high = ends
    with np.errstate(over="ignore"):
        held = np.array(ends).astype(dtype).tolist()
    if not all(map(math.isfinite, held)) or low > high:
        raise ArgumentError(f"the range ({low}, {high}) must rise, and be finite; give range=")
    return low, high


def _spaced(ends: Tensor, bins: int, *, whole: bool) -> Tensor:
    """NumPy's edges for floats. With `whole`, an edge that should be an integer is exactly that."""
    margin = where(ends[0] == ends[1], 0.5, 0.0)
    low, high = ends[0] - margin, ends[1] + margin
    steps = arange(bins + 1, dtype=FLOAT32, device=device_of(ends))
    offsets = steps * (high - low) / bins if whole else steps * ((high - low) / bins)
    return where(steps == bins, high, minimum(offsets + low, high))


def _counted(x: Tensor, edges: Tensor) -> Tensor:
    if not is_float(x.dtype) and not is_float(edges.dtype) and x.dtype.itemsize >= INT32.itemsize:
        x, edges = comparable(x, edges)
    else:  # float32 holds every narrower element, so the kernel converts as it reads
        x, edges = x.astype(FLOAT32) if x.dtype.itemsize > 4 else x, edges.astype(FLOAT32)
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
    _, dtype = accumulating("sum", weights.dtype, None)
    sums = zeros(bins + 1, FLOAT32 if is_float(dtype) else dtype, device=device_of(places))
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
    found = searchsorted(where(falling, flip(edges), edges), x, side)
    return where(falling, edges.size - found, found)
