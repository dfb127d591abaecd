"""Convolutions over any number of axes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import ShapeError
from vkops._model.operators import Visit, integers
from vkops._ops.windows import Sweep
from vkops._tensor import Tensor
from vkops.onnx._ops.layout import pad_or_crop
from vkops.onnx._ops.table import chosen, row
from vkops.onnx._ops.windows import (
    AUTO_PADS,
    as_planes,
    by_tap_and_position,
    channels_last,
    in_channels_last,
    stated_sweeps,
    sweeps,
    unfolded,
)


@row("Conv")
def conv(
    visit: Visit, x: Tensor, w: Tensor, bias: Tensor | None = None, **attributes: Any
) -> Tensor:
    return convolved(x, w, bias, attributes)


def convolved(
    x: Tensor, w: Tensor, bias: Tensor | None, attributes: Mapping[str, Any], **options: Any
) -> Tensor:
    """`options` are further keywords of `conv2d`."""
    found = sweeps(x.shape[2:], w.shape[2:], attributes)
    return _swept(x, w, bias, found, groups=attributes["group"], **options)


def _swept(x: Tensor, w: Tensor, bias: Tensor | None, found: list[Sweep], **options: Any) -> Tensor:
    batch, channels = x.shape[:2]
    if len(found) == 1:
        return _swept(x[:, :, None], w[:, :, None], bias, as_planes(found), **options)[:, :, 0]
    if len(found) == 2:
        return in_channels_last(vk.conv2d, x, channels_last(w), bias, **_sliding(found), **options)
    # The first axis's positions join the batch, and its taps the channels.
    first, *rest = found
    planes = vk.moveaxis(unfolded(x, 2, first), 2, 1)
    planes = planes.reshape(batch * first.positions, channels * first.taps, *x.shape[3:])
    result = _swept(planes, w.reshape(w.shape[0], -1, *w.shape[3:]), bias, rest, **options)
    return vk.moveaxis(result.reshape(batch, first.positions, *result.shape[1:]), 1, 2)


def _sliding(found: list[Sweep]) -> dict[str, Any]:
    return {
        "stride": tuple(each.stride for each in found),
        "dilation": tuple(each.dilation for each in found),
        "padding": tuple((each.before, each.after) for each in found),
    }


@row("ConvTranspose")
def conv_transpose(
    visit: Visit, x: Tensor, w: Tensor, bias: Tensor | None = None, **attributes: Any
) -> Tensor:
    found, groups = _cropping(x, w, attributes), attributes["group"]
    inputs, outputs, *window = w.shape
    w = w.reshape(groups, inputs // groups, outputs, *window).swapaxes(1, 2)
    w = w.reshape(groups * outputs, inputs // groups, *window)
    if len(found) > 2 or any(each.before < 0 or each.after <= -each.stride for each in found):
        return _spread_and_swept(x, w, bias, found, groups)
    if len(found) == 1:
        return _transposed(x[:, :, None], w[:, :, None], bias, as_planes(found), groups)[:, :, 0]
    return _transposed(x, w, bias, found, groups)


def _cropping(x: Tensor, w: Tensor, attributes: Mapping[str, Any]) -> list[Sweep]:
    """Sweeps whose padding is what to crop from the whole result. A negative one adds to it."""
    stated, found = stated_sweeps(x.shape[2:], w.shape[2:], attributes), []
    odd = chosen("auto_pad", attributes["auto_pad"], AUTO_PADS)
    extras = attributes.get("output_padding") or [0] * len(stated)
    sizes = attributes.get("output_shape", ())[-len(stated) :] or [None] * len(stated)
    for sweep, extra, size in zip(stated, extras, sizes, strict=True):
        if size is None and odd is not None:
            size = sweep.extent * sweep.stride
        if size is not None:
            total = (sweep.extent - 1) * sweep.stride + sweep.span + extra - size
            before = max(total + (odd != 0), 0) // 2
            sweep = replace(sweep, before=before, after=total - before)
        found.append(replace(sweep, after=sweep.after - extra))
    return found


def _transposed(
    x: Tensor, w: Tensor, bias: Tensor | None, found: list[Sweep], groups: int
) -> Tensor:
    sliding = _sliding([replace(each, after=max(each.after, 0)) for each in found])
    extra = tuple(max(-each.after, 0) for each in found)
    return in_channels_last(
        vk.conv2d_transpose,
        x,
        channels_last(w),
        bias,
        output_padding=extra,
        groups=groups,
        **sliding,
    )


def _spread_and_swept(
    x: Tensor, w: Tensor, bias: Tensor | None, found: list[Sweep], groups: int
) -> Tensor:
    """The same as a plain convolution, with zeros between x's elements."""
    for axis, sweep in enumerate(found, 2):
        shape, gaps = list(x.shape), [(0, 0)] * (x.ndim + 1)
        shape[axis], gaps[axis + 1] = sweep.extent * sweep.stride, (0, sweep.stride - 1)
        x = vk.pad(vk.expand_dims(x, axis + 1), gaps).reshape(shape)
    widths = [(each.span - 1 - each.before, each.span - each.stride - each.after) for each in found]
    x = pad_or_crop(vk, x, [(0, 0), (0, 0), *widths])
    plain = [
        Sweep(size, each.taps, 1, each.dilation, 0, 0)
        for size, each in zip(x.shape[2:], found, strict=True)
    ]
    return _swept(x, vk.flip(w, tuple(range(2, w.ndim))), bias, plain, groups=groups)


@row("Col2Im", static=(1, 2))
def columns_to_image(
    visit: Visit, x: Tensor, image: Array, block: Array, **attributes: Any
) -> Tensor:
    found = stated_sweeps(
        integers("image_shape", image), integers("block_shape", block), attributes
    )
    taps, positions = [each.taps for each in found], [each.positions for each in found]
    if x.ndim != 3 or x.shape[1] % math.prod(taps) or x.shape[2] != math.prod(positions):
        raise ShapeError(f"shape {x.shape} does not hold blocks of {taps} at {positions} places")
    planes = x.shape[0], x.shape[1] // math.prod(taps)
    index = [by_tap_and_position(sweep, axis, len(found)) for axis, sweep in enumerate(found)]
    padded = vk.zeros(
        (*planes, *(each.before + each.extent + each.after for each in found)), x.dtype
    )
    vk.add_at(padded, (..., *index), x.reshape(*planes, *taps, *positions))
    return padded[(..., *(slice(each.before, each.before + each.extent) for each in found))]
