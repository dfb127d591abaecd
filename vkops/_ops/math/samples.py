"""Derivatives, integrals, filters and interpolation of a function's samples."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from vkops import _registry as ops
from vkops._arguments import Axes, axis_index, axis_indices, choice, integer, real
from vkops._dtypes import (
    BOOL,
    FLOAT64,
    INT32,
    UINT32,
    at_least_float32,
    is_integer,
    is_wide,
    promote,
)
from vkops._errors import ArgumentError, ShapeError
from vkops._ops.decorators import op
from vkops._ops.indexing.take import taken
from vkops._ops.linalg.wide import check_windows, wide_product
from vkops._ops.logic import where
from vkops._ops.manipulation.joining import concatenate
from vkops._ops.manipulation.padding import pad
from vkops._ops.manipulation.rearranging import flip
from vkops._ops.math.cumulative import diff
from vkops._ops.nn.convolution import conv2d
from vkops._ops.operands import as_tensor, device_of, float_dtype, plain_operands
from vkops._ops.sorting import searchsorted
from vkops._tensor import Tensor, TensorLike


def _part(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return x[(*[slice(None)] * axis, slice(start, stop))]


@op
def gradient(x: TensorLike, *spacings: TensorLike, axis: Axes = None, edge_order: int = 1) -> Any:
    """The slope at each sample: between its two neighbours, or at an end, to its only one.

    Args:
        x: the samples.
        spacings: the distance between samples: one number, or one for each axis. It is 1 if none.
            An axis may have a vector of its samples' coordinates instead.
        axis: the axes to go along, or all. Several give a tuple.
        edge_order: with 2, the slope at an end is that of a parabola through three samples.

    >>> vk.gradient([0, 1, 4, 9]).tolist()
    [1.0, 2.0, 4.0, 5.0]
    """
    (x,) = plain_operands(x)
    axes, steps = axis_indices(axis, x.ndim), spacings or [1]
    if len(steps) != len(axes) and (len(steps) != 1 or np.ndim(steps[0])):
        raise ArgumentError(f"give one spacing or {len(axes)}, not {len(steps)}")
    if integer("edge_order", edge_order) not in (1, 2):
        raise ArgumentError(f"edge_order must be 1 or 2, not {edge_order}")
    x = x.astype(float_dtype(x))
    slopes = tuple(
        _slopes(x, along, steps[n % len(steps)], edge_order) for n, along in enumerate(axes)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(x: Tensor, axis: int, spacing: TensorLike, order: int) -> Tensor:
    if (count := x.shape[axis]) <= order:
        raise ShapeError(f"axis {axis} of shape {x.shape} needs at least {order + 1} samples")
    if order == 1 and not np.ndim(spacing):
        step = real("a spacing", spacing)
        first, last = (diff(_part(x, axis, *end), axis=axis) / step for end in ((0, 2), (-2, None)))
        middle = (_part(x, axis, 2, None) - _part(x, axis, 0, -2)) / (2 * step)
        return concatenate([first, middle, last], axis)
    places = as_tensor(spacing, device_of(x)).astype(FLOAT64)
    if places.shape not in ((), (count,)):
        raise ShapeError(f"axis {axis} has {count} samples, and its coordinates {places.shape}")
    gaps = diff(places) if places.ndim else ops.broadcast_to(places, count - 1)
    chords = diff(x.swapaxes(axis, -1)) / gaps
    bends = diff(chords) / (gaps[1:] + gaps[:-1])
    first, last = chords[..., :1], chords[..., -1:]
    if order == 2:
        first, last = first - bends[..., :1] * gaps[0], last + bends[..., -1:] * gaps[-1]
    slopes = concatenate([first, chords[..., :-1] + bends * gaps[:-1], last], -1)
    return slopes.swapaxes(axis, -1).astype(x.dtype)


@op
def unwrap(
    x: TensorLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Tensor:
    """`x` plus whole periods, so that no step along `axis` is over half a period, or `discont`.

    >>> vk.unwrap([350, 10, 30], period=360).tolist()
    [350, 370, 390]
    """
    (x,) = plain_operands(x)
    steps = diff(x, axis=axis)
    is_whole = is_integer(ops.result_type(steps, period))
    half = period // 2 if is_whole else period / 2
    wrapped = (steps + half) % period - half
    if not (is_whole and period % 2):
        wrapped = where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = where(abs(steps) < (period / 2 if discont is None else discont), 0, wrapped - steps)
    turns = ops.cumulative_sum(jumps, axis=axis, dtype=jumps.dtype, include_initial=True)
    return x + turns if x.size else x.astype(turns.dtype)


@op
def trapezoid(
    y: TensorLike, x: TensorLike | None = None, dx: float = 1.0, axis: int = -1
) -> Tensor:
    """The integral of the samples `y` along `axis`, which lie at `x`, or else `dx` apart.

    >>> vk.trapezoid([0, 2, 2], dx=0.5).item()
    1.5
    """
    y, *places = plain_operands(y) if x is None else plain_operands(y, x)
    dtype, along = float_dtype(y, *places), axis_index(axis, y.ndim)
    held = at_least_float32(dtype)
    widths: TensorLike = dx
    if places and places[0].ndim == 1:
        widths = diff(places[0].astype(held)).reshape(-1, *[1] * (y.ndim - 1 - along))
    elif places:
        widths = diff(places[0].astype(held), axis=axis)
    y = y.astype(held)
    areas = (_part(y, along, 1, None) + _part(y, along, 0, -1)) * widths
    return (areas.sum(axis) / 2).astype(dtype)


@op
def convolve(
    x: TensorLike, v: TensorLike, mode: Literal["full", "same", "valid"] = "full"
) -> Tensor:
    """The convolution of two vectors.

    `mode` keeps every place where they overlap, the longer one's length of them, or those where
    they overlap wholly.

    >>> vk.convolve([1, 2, 3], [1, 1]).tolist()
    [1, 3, 5, 3]
    """
    shorter, longer = sorted(plain_operands(x, v), key=lambda each: each.size)
    if max(shorter.ndim, longer.ndim) > 1 or not shorter.size:
        raise ShapeError(f"shapes {shorter.shape} and {longer.shape} must be filled vectors'")
    reach = shorter.size - 1
    borders = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    signal = pad(longer.ravel(), borders[choice("mode", mode, borders)])
    taps, dtype = flip(shorter).ravel(), promote(longer.dtype, shorter.dtype)
    if is_wide(dtype):
        return wide_product(check_windows, signal, taps, dtype)
    if dtype in (BOOL, UINT32):  # sums that wrap are the same if signed
        return convolve(longer.astype(INT32), shorter.astype(INT32), mode).astype(dtype)
    return conv2d(signal.reshape(1, 1, -1, 1), taps.reshape(1, 1, -1, 1), dtype=dtype).ravel()


@op
def correlate(
    x: TensorLike, v: TensorLike, mode: Literal["full", "same", "valid"] = "valid"
) -> Tensor:
    """The dot product of two vectors at each shift between them. `mode` is as in `convolve`.

    >>> vk.correlate([1, 2, 3], [1, 10]).tolist()
    [21, 32]
    """
    x, v = plain_operands(x, v)
    v = v.conj()
    # NumPy swaps them if `v` is longer, which moves the middle that "same" keeps.
    return convolve(x, flip(v), mode) if x.size >= v.size else flip(convolve(v, flip(x), mode))


@op
def interp(
    x: TensorLike,
    xp: TensorLike,
    fp: TensorLike,
    left: TensorLike | None = None,
    right: TensorLike | None = None,
) -> Tensor:
    """The float64 values at `x` of the line through the points `(xp, fp)`, where `xp` rises.

    Before and after those points it is `left` and `right`, or else the nearest point's value.

    >>> vk.interp([0.5, 9], [0, 1], [10, 20]).tolist()
    [15.0, 20.0]
    """
    x, xp, fp = (each.astype(FLOAT64) for each in plain_operands(x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ShapeError(f"xp and fp must be equally long vectors, not {xp.shape} and {fp.shape}")
    after = searchsorted(xp, x, "right")  # past the end, `taken` reads the last point
    before = (after - 1).clip(0)
    start, low = taken(xp, before), taken(fp, before)
    between = low + (taken(fp, after) - low) / (taken(xp, after) - start) * (x - start)
    values = where(x == start, low, where(x < xp[0], fp[0] if left is None else left, between))
    return where(x > xp[-1], fp[-1] if right is None else right, values)
