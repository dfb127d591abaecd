"""Derivatives, integrals, filters and interpolation of a function's samples."""

from __future__ import annotations

from typing import Any, Literal

from vkops._arguments import Axes, axis_index, axis_indices, choice, real
from vkops._dtypes import BOOL, FLOAT64, INT32, UINT32, at_least_float32, is_wide, promote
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
from vkops._ops.operands import float_dtype, plain_operands
from vkops._ops.sorting import searchsorted
from vkops._tensor import Tensor, TensorLike


def _part(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return x[(*[slice(None)] * axis, slice(start, stop))]


@op
def gradient(x: TensorLike, *spacings: float, axis: Axes = None) -> Any:
    """The slope at each sample: between its two neighbours, or at an end, to its only one.

    Args:
        x: the samples.
        spacings: the distance between samples: one number, or one for each axis. It is 1 if none.
        axis: the axes to go along, or all. Several give a tuple.

    >>> vk.gradient([0, 1, 4, 9]).tolist()
    [1.0, 2.0, 4.0, 5.0]
    """
    (x,) = plain_operands(x)
    axes, steps = axis_indices(axis, x.ndim), [real("a spacing", each) for each in spacings or [1]]
    if len(steps) not in (1, len(axes)):
        raise ArgumentError(f"give one spacing or {len(axes)}, not {len(steps)}")
    x = x.astype(float_dtype(x))
    slopes = tuple(_slopes(x, along, steps[n % len(steps)]) for n, along in enumerate(axes))
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(x: Tensor, axis: int, step: float) -> Tensor:
    if x.shape[axis] < 2:
        raise ShapeError(f"a slope needs two samples, which axis {axis} of shape {x.shape} lacks")
    first, last = (diff(_part(x, axis, *end), axis=axis) / step for end in ((0, 2), (-2, None)))
    middle = (_part(x, axis, 2, None) - _part(x, axis, 0, -2)) / (2 * step)
    return concatenate([first, middle, last], axis)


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
