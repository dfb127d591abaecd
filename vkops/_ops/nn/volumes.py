"""Convolutions over three axes or more. The first one's positions join the batch, and its taps the
channels, which leaves a convolution over one axis fewer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from vkops._arguments import Activation, RoundingMode, integers
from vkops._errors import ArgumentError, ShapeError
from vkops._ops.creation.basic import arange
from vkops._ops.engine import derived, op
from vkops._ops.logic.logical import where
from vkops._ops.manipulation.padding import pad
from vkops._ops.manipulation.shape import moveaxis
from vkops._ops.nn.convolution import check_groups, conv2d, conv2d_transpose
from vkops._ops.nn.windows import (
    Padding,
    Sizes,
    VolumeLayout,
    is_channels_first,
    per_axis,
    sliding,
    transposed_axes,
    unfolded,
    window_axes,
)
from vkops._ops.operands import as_tensors, device_of
from vkops._quant import Quant
from vkops._tensor import Tensor, TensorLike


@op
def conv3d(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    groups: int = 1,
    layout: VolumeLayout = "NDHWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Cross-correlate volumes with w of [out, depth, height, width, in / groups].

    The keywords are those of `conv2d`, with the depth before the height and the width.

    >>> vk.conv3d(np.ones((1, 2, 2, 2, 1)), np.ones((1, 2, 2, 2, 1))).item()
    8.0
    """
    x, w, first = _volumes(x, w, groups, layout)
    options = {"activation": activation, "dtype": dtype, "out_quant": out_quant}
    windows = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    result = over_many_axes(x, w, bias, **windows, **options, rounding=rounding)
    return moveaxis(result, -1, 1) if first else result


def over_many_axes(
    x: Tensor, w: Tensor, bias: Any, *, stride: Any, padding: Any, dilation: Any, **options: Any
) -> Tensor:
    """`conv3d` with channels last, for any number of axes from 3 on."""
    first, *rest = window_axes(x.shape[1:-1], w.shape[1:-1], stride, padding, dilation)
    convolve: Any = conv2d if len(rest) == 2 else over_many_axes
    layers = unfolded(x, 1, first)
    return _by_layer(convolve, layers, w, bias, **sliding(rest), **options)


@op
def conv3d_transpose(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    output_shape: Sequence[int] | None = None,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    layout: VolumeLayout = "NDHWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Spread each cell over a window, with w of [out, depth, height, width, in / groups].

    The keywords are those of `conv2d_transpose`, with the depth before the height and the width.

    >>> vk.conv3d_transpose(np.ones((1, 2, 2, 2, 1)), np.ones((1, 2, 2, 2, 1)), stride=2).shape
    (1, 4, 4, 4, 1)
    """
    x, w, first = _volumes(x, w, groups, layout)
    sizes = None if output_shape is None else integers("output_shape", output_shape, minimum=0)
    if sizes is not None and len(sizes) == 5:
        if (sizes[0], sizes[1 if first else 4]) != (len(x), len(w)):
            raise ShapeError(f"output_shape {sizes} lacks {len(x)} volumes or {len(w)} channels")
        sizes = sizes[2:] if first else sizes[1:4]
    options: dict[str, Any] = {"activation": activation, "dtype": dtype, "out_quant": out_quant}
    options |= {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    options |= {"output_shape": sizes, "output_padding": output_padding, "rounding": rounding}
    result = transposed_over_many_axes(x, w, bias, **options)
    return moveaxis(result, -1, 1) if first else result


def transposed_over_many_axes(
    x: Tensor,
    w: Tensor,
    bias: Any,
    *,
    stride: Any,
    padding: Any,
    dilation: Any,
    output_padding: Any,
    output_shape: Sequence[int] | None = None,
    **options: Any,
) -> Tensor:
    """`conv3d_transpose` with channels last, for any number of axes from 3 on."""
    extra, *extras = per_axis("output_padding", output_padding, x.ndim - 2, minimum=0)
    if output_shape is not None and (extra or any(extras)):
        raise ArgumentError("output_shape and output_padding both set the size; give one of them")
    first, *rest = transposed_axes(
        x.shape[1:-1], w.shape[1:-1], stride, padding, dilation, output_shape
    )
    # The layer of x that each tap brings to each layer of the result, or else one of zeros.
    taps = arange(first.taps, device=device_of(x)) * first.dilation
    starts = arange(first.extent + extra, device=device_of(x))[:, None] + first.before - taps
    is_hit = (starts >= 0) & (starts % first.stride == 0)
    sources = where(is_hit, starts // first.stride, x.shape[1]).clip(0, x.shape[1])
    layers = pad(x, [(0, int(axis == 1)) for axis in range(x.ndim)]).take(sources, 1)
    convolve: Any = conv2d_transpose if len(rest) == 2 else transposed_over_many_axes
    options |= sliding(rest) | {"output_shape": output_shape and output_shape[1:]}
    if isinstance(padding, str):
        options["padding"] = padding
    return _by_layer(convolve, layers, w, bias, output_padding=extras, **options)


def _volumes(x: TensorLike, w: TensorLike, groups: int, layout: str) -> tuple[Tensor, Tensor, bool]:
    """x with its channels last, w, and whether they came first."""
    x, w = as_tensors(x, w)
    first = is_channels_first(x.shape, layout, 3)
    if w.ndim != 5:
        raise ShapeError(f"w must be [out, depth, height, width, in / groups], not {w.shape}")
    check_groups(x.spec, w.spec, x.shape[1 if first else -1], groups, layout)
    return moveaxis(x, 1, -1) if first else x, w, first


def _by_layer(convolve: Any, layers: Tensor, w: Tensor, bias: Any, **options: Any) -> Tensor:
    """`layers` is [batch, positions, taps, ..., channels]."""
    batch, positions, *rest = layers.shape
    groups = options["groups"]
    planes = _taps_as_channels(layers.reshape(batch * positions, *rest), groups)
    flat = derived(w, _taps_as_channels, lambda: _taps_as_channels(w, 1))
    result: Tensor = convolve(planes, flat, bias, **options)
    return result.reshape(batch, positions, *result.shape[1:])


def _taps_as_channels(x: Tensor, groups: int) -> Tensor:
    count, taps, *cells, channels = x.shape
    grouped = x.reshape(count, taps, math.prod(cells) * groups, channels // groups)
    return grouped.swapaxes(1, 2).reshape(count, *cells, taps * channels)
