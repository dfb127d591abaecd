"""Pooling. What the kernel for images cannot do is done one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from vkops._arguments import Activation, Layout, activation_bounds, choice, flag, integers
from vkops._dtypes import FLOAT32, INT64, at_least_float32, is_float, is_long, value_range
from vkops._errors import LimitError, ShapeError
from vkops._kernels.reduce.images import LONGEST_WINDOW, Pooling, Slide
from vkops._kernels.reduce.reduction import Reduction
from vkops._kernels.reduce.teams import Folding, averaging, extreme
from vkops._kernels.task import Task
from vkops._ops.creation.basic import ones, zeros_like
from vkops._ops.creation.ranges import positions
from vkops._ops.declared import single
from vkops._ops.decorators import op
from vkops._ops.engine import apply
from vkops._ops.indexing.assignment import put_along_axis
from vkops._ops.logic import where
from vkops._ops.math.arithmetic import maximum
from vkops._ops.nn.windows import (
    Image,
    Padding,
    SequenceLayout,
    Sizes,
    VolumeLayout,
    WindowAxis,
    check_blendable,
    is_channels_first,
    per_axis,
    planes_of,
    stated_axes,
    unfolded,
    window_axes,
)
from vkops._ops.operands import as_tensor, device_of, plain_operands
from vkops._ops.quantization.checks import check_quants
from vkops._ops.quantization.conversions import requantized
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_NO_CELL = 2**31 - 1


@op
def average_pool2d(
    x: TensorLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    activation: Activation = None,
    layout: Layout = "NHWC",
    out_quant: Quant | None = None,
) -> Tensor:
    """The mean of each window of an image. Integers keep their dtype, and round ties away from 0.

    Args:
        x: a batch of images, of floats or of 8- or 16-bit integers.
        size: the window: a number, or (height, width).
        stride: the step between two windows; `size` by default.
        padding: as in `conv2d`, but the border never counts as cells of a window.
        dilation: the step between the cells of one window.
        activation: clamps the result, as in `matmul`.
        layout: the order of the axes of `x` and of the result.
        out_quant: requantizes the result, which otherwise has x's quantization.

    >>> x = np.reshape([1.0, 2.0, 3.0, 6.0], (1, 2, 2, 1))
    >>> vk.average_pool2d(x, 2).item()
    3.0
    """
    window = 2, size, stride, padding, dilation, layout
    return _pooled("average", single(x), *window, activation, out_quant)


@op
def max_pool2d(
    x: TensorLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    activation: Activation = None,
    layout: Layout = "NHWC",
    out_quant: Quant | None = None,
    return_indices: bool = False,
) -> Any:
    """The largest value in each window of an image, or NaN if the window holds one.

    It takes every dtype, and the arguments of `average_pool2d`. With `return_indices` it also gives
    where the first of each is in its own image and channel, as `row * width + column`.

    >>> x = np.reshape([1, 6, 3, 2], (1, 2, 2, 1))
    >>> [each.item() for each in vk.max_pool2d(x, 2, return_indices=True)]
    [6, 1]
    """
    window = 2, size, stride, padding, dilation, layout
    return _max_pooled(single(x), return_indices, *window, activation, out_quant)


@op
def average_pool1d(
    x: TensorLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    activation: Activation = None,
    layout: SequenceLayout = "NWC",
    out_quant: Quant | None = None,
) -> Tensor:
    """`average_pool2d` for sequences, with the `layout` and `padding` of `conv1d`."""
    window = 1, size, stride, padding, dilation, layout
    return _pooled("average", single(x), *window, activation, out_quant)


@op
def average_pool3d(
    x: TensorLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    activation: Activation = None,
    layout: VolumeLayout = "NDHWC",
    out_quant: Quant | None = None,
) -> Tensor:
    """`average_pool2d` for volumes, with the depth before the height and the width."""
    window = 3, size, stride, padding, dilation, layout
    return _pooled("average", single(x), *window, activation, out_quant)


@op
def max_pool1d(
    x: TensorLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    activation: Activation = None,
    layout: SequenceLayout = "NWC",
    out_quant: Quant | None = None,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` for sequences, with the `layout` and `padding` of `conv1d`."""
    window = 1, size, stride, padding, dilation, layout
    return _max_pooled(single(x), return_indices, *window, activation, out_quant)


@op
def max_pool3d(
    x: TensorLike,
    size: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    activation: Activation = None,
    layout: VolumeLayout = "NDHWC",
    out_quant: Quant | None = None,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` for volumes, with the depth before the height and the width."""
    window = 3, size, stride, padding, dilation, layout
    return _max_pooled(single(x), return_indices, *window, activation, out_quant)


@op
def max_unpool(
    x: TensorLike, indices: TensorLike, size: Sequence[int], *, channels_first: bool = False
) -> Tensor:
    """Put the maxima of a pool back where they came from, with zeros between them.

    Args:
        x: the maxima, of sequences, images or volumes.
        indices: from the pool's `return_indices`, in x's shape.
        size: that of the pool's input, without its batch and its channels.
        channels_first: whether the channels are the second axis, and not the last.

    >>> vk.max_unpool([[[7], [9]]], [[[0], [3]]], [4]).ravel().tolist()
    [7, 0, 0, 9]
    """
    x, sizes = as_tensor(x, device_of(indices)), integers("size", size, minimum=0)
    if x.ndim != len(sizes) + 2 or np.shape(indices) != x.shape:
        raise ShapeError(
            f"x and indices need one shape, with a batch, channels and {len(sizes)} more axes, not "
            f"{x.shape} and {np.shape(indices)}"
        )
    first = flag("channels_first", channels_first)
    before, after = (x.shape[:2], ()) if first else (x.shape[:1], x.shape[-1:])
    flat = *before, math.prod(x.shape[len(before) :][: len(sizes)]), *after
    result = zeros_like(x, shape=(*before, math.prod(sizes), *after))
    places = indices.reshape(flat) if isinstance(indices, Tensor) else np.reshape(indices, flat)
    put_along_axis(result, places, x.reshape(flat), len(before))
    return result.reshape(*before, *sizes, *after)


@op
def reduce_window(
    x: TensorLike,
    reduction: Literal["sum", "prod", "min", "max"],
    size: Sizes,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
) -> Tensor:
    """Reduce each window that slides over all the axes of a plain tensor. It keeps the dtype.

    The keywords are those of `conv2d`, for each axis. Padding never counts, and along an axis that
    is shorter than the window the result is empty.

    >>> vk.reduce_window([1, 2, 3, 4], "sum", 3).tolist()
    [6, 9]
    """
    (x,), name = plain_operands(x), choice("reduction", reduction, ("sum", "prod", "min", "max"))
    window = per_axis("size", size, x.ndim, minimum=1)
    paths = stated_axes(x.shape, window, stride, padding, dilation)
    wide = (
        x.astype(at_least_float32(x.dtype)) if is_float(x.dtype) and name in ("sum", "prod") else x
    )
    return _reduced(wide, name, paths, 0).astype(x.dtype)


def _reduced(x: Tensor, name: str, paths: Sequence[WindowAxis], first_axis: int) -> Tensor:
    """Axis by axis."""
    lowest, highest = value_range(x.dtype)
    fill = {"sum": 0, "prod": 1, "min": highest, "max": lowest}[name]
    for axis, path in enumerate(paths, first_axis):
        if path != WindowAxis(path.extent, 1, 1, path.dilation, 0, 0):
            options = {"dtype": x.dtype} if name in ("sum", "prod") else {}
            x = getattr(unfolded(x, axis, path, fill), name)(axis + 1, **options)
    return x


def _paths(
    x: Tensor | Spec, rank: int, size: Any, stride: Any, padding: Any, dilation: Any, layout: Any
) -> tuple[list[WindowAxis], int]:
    """Those of a pool's window, and the first axis that it slides along."""
    first = 1 + is_channels_first(x.shape, layout, rank)
    window = per_axis("size", size, rank, minimum=1)
    stride = window if stride is None else stride
    paths = window_axes(x.shape[first:][:rank], window, stride, padding, dilation)
    for path in paths:
        if path.positions and _misses_the_axis(path):
            hint = ", or lower the dilation" if path.dilation > 1 else ""
            raise ShapeError(
                f"padding {path.before, path.after} around {path.extent} cells leaves a window of "
                f"{path.span} with none of them; pad by less than the window's size{hint}"
            )
    return paths, first


def _misses_the_axis(path: WindowAxis) -> bool:
    """Whether some window holds only padding."""
    last_start = (path.positions - 1) * path.stride - path.before
    if path.before >= path.span or max(last_start, 0) >= path.extent:
        return True
    # A window that starts in the padding may step over a short axis. The cells that such windows
    # reach first go round in a cycle, so one more of them than there are cells shows them all.
    starts = range(-path.before, min(last_start + 1, 0), path.stride)[: path.extent + 1]
    return path.dilation > path.extent and any(at % path.dilation >= path.extent for at in starts)


def _pooled(which: str, x: Tensor, rank: int, *arguments: Any) -> Tensor:
    dilation, _, activation, out_quant = arguments[3:]
    clamps = activation is None or not is_long(x.dtype)  # the kernel's clamp has 32 bits
    gaps = {dilation} if type(dilation) is int else set(integers("dilation", dilation))
    if rank < 3 and clamps and gaps == {1}:
        return requantized(apply(_check_pool, (x,), which, rank, *arguments), out_quant)
    check_quants(x.spec, out_quant)
    paths, first = _paths(x, rank, *arguments[:5])
    if which == "max":
        return _finished(_reduced(x.stored, "max", paths, first), x, activation, out_quant)
    check_blendable(x.spec)
    wide = FLOAT32 if is_float(x.dtype) else INT64
    sums = _reduced(x.stored.astype(wide), "sum", paths, first)
    cells = ones([*x.shape[first:][:rank], *[1] * (2 - first)], wide, device=device_of(x))
    counts = _reduced(cells, "sum", paths, 0)
    means = sums / counts if wide == FLOAT32 else (abs(sums) * 2 + counts) // (counts * 2)
    means = means if wide == FLOAT32 else where(sums < 0, -means, means)
    return _finished(means.astype(x.dtype), x, activation, out_quant)


def _max_pooled(x: Tensor, return_indices: object, *arguments: Any) -> Any:
    if flag("return_indices", return_indices):
        return _maxima_and_indices(x, *arguments)
    return _pooled("max", x, *arguments)


def _maxima_and_indices(x: Tensor, rank: int, *arguments: Any) -> tuple[Tensor, Tensor]:
    *window, activation, out_quant = arguments
    check_quants(x.spec, out_quant)
    paths, first = _paths(x, rank, *window)
    maxima, places = maxima_and_places(x.stored, paths, first)
    return _finished(maxima, x, activation, out_quant), places


def maxima_and_places(x: Tensor, paths: Sequence[WindowAxis], first: int) -> tuple[Tensor, Tensor]:
    """Of windows over the axes from `first` on, which is 1 or 2."""
    sizes, maxima = x.shape[first:][: len(paths)], x
    places = positions(math.prod(sizes), device_of(x))
    places = places.reshape(*[1] * first, *sizes, *[1] * (2 - first))
    for axis, path in enumerate(paths, first):
        windows = unfolded(maxima, axis, path, value_range(x.dtype)[0])
        maxima = windows.max(axis + 1, keepdims=True)
        is_largest = (windows == maxima) | (windows != windows)
        places = where(is_largest, unfolded(places, axis, path, _NO_CELL), _NO_CELL).min(axis + 1)
        maxima = maxima.squeeze(axis + 1)
    return maxima, places


def _finished(stored: Tensor, x: Tensor, activation: Activation, out_quant: Quant | None) -> Tensor:
    result = stored.with_quant(x.quant)
    if activation is not None:
        result = maximum(result, result, activation=activation)
    return requantized(result, out_quant)


def _check_pool(x: Spec, which: str, rank: int, *arguments: Any) -> Task:
    """A sequence is an image that is one pixel high."""
    *window, activation, out_quant = arguments
    paths, first = _paths(x, rank, *window)
    check_quants(x, out_quant)
    bounds = activation_bounds(activation)
    rows, columns = [WindowAxis(1, 1, 1, 1, 0, 0), *paths][-2:]
    down, across = (Slide(p.extent, p.taps, p.stride, p.before) for p in (rows, columns))
    if which == "max":
        folding = Folding(extreme(x.dtype), bounds=bounds)
    else:
        check_blendable(x)
        folding = averaging(x.dtype, down.cells * across.cells, bounds)
    channels = x.shape[1 if first == 2 else -1]
    image = Image(x.shape[0], rows.extent, columns.extent, channels, first == 2)
    result = image._replace(height=rows.positions, width=columns.positions)
    shape = *x.shape[:first], *(path.positions for path in paths), *x.shape[first + rank :]
    output = Spec(shape, x.dtype, x.quant)
    if _covers_all(rows) and _covers_all(columns):
        return Reduction(output, planes_of(image), x.dtype, (1, 2), folding)
    if max(down.cells, across.cells) > LONGEST_WINDOW:
        raise LimitError(
            f"a window of {rows.taps, columns.taps} is past the limit of {LONGEST_WINDOW:,} a "
            "side; pool in two steps"
        )
    return Pooling(output, planes_of(result), down, across, folding)


def _covers_all(path: WindowAxis) -> bool:
    return path.positions == 1 and path.taps - path.before >= path.extent
