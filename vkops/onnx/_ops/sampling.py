"""Ops that read images between their pixels, at places that are worked out on the device."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import vkops as vk
from vkops._errors import ShapeError
from vkops._model.operators import Visit
from vkops._tensor import Tensor
from vkops.onnx._ops.resizing import cubic
from vkops.onnx._ops.table import chosen, lined_up, row, widened
from vkops.onnx._ops.windows import by_tap_and_position, sweeps

_TAPS = {"nearest": 1, "linear": 2, "bilinear": 2, "cubic": 4, "bicubic": 4}


class _Taps(NamedTuple):
    """The pixels along one axis that each place reads. Their own last axis lists them."""

    cells: Tensor
    weights: Tensor


def _taps(places: Tensor, count: int) -> _Taps:
    places = places[..., None]
    if count == 1:
        return _Taps(vk.round(places).astype("int32"), vk.ones(1))
    near = vk.floor(places) + vk.arange(1 - count // 2, 1 + count // 2, dtype="float32")
    distances = abs(near - places)
    weights = 1 - distances if count == 2 else cubic(distances, -0.75, vk.where)
    return _Taps(near.astype("int32"), weights)


def _within(taps: _Taps, size: int, padding: str, corners: bool = False) -> _Taps:
    found, weights = taps
    if chosen("padding_mode", padding, {"zeros": False, "border": False, "reflection": True}):
        period = max(2 * size - 2 * corners, 1)
        found = vk.minimum(found % period, period - (not corners) - found % period)
    elif padding == "zeros":
        weights = vk.where((found >= 0) & (found < size), weights, 0)
    return _Taps(vk.clip(found, 0, size - 1), weights)


def _weighted(x: Tensor, images: Tensor, axes: Sequence[_Taps]) -> Tensor:
    """Each tap's share, as [*places, taps, channels]. `images` broadcasts against the places."""
    found, weights = images[..., None], vk.ones(1)
    for size, taps in zip(x.shape[2:], axes, strict=True):
        found = _merged(found[..., None] * size + taps.cells[..., None, :])
        weights = _merged(weights[..., None] * taps.weights[..., None, :])
    pixels = vk.moveaxis(x, 1, -1).reshape(len(x) * math.prod(x.shape[2:]), x.shape[1])
    return vk.take(pixels, found, 0) * weights[..., None]


def _merged(x: Tensor) -> Tensor:
    return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])


@row("GridSample")
def grid_sample(
    visit: Visit, x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: int
) -> Tensor:
    if (grid.ndim, len(grid), grid.shape[-1]) != (x.ndim, len(x), x.ndim - 2):
        raise ShapeError(f"a grid of shape {grid.shape} does not fit images of shape {x.shape}")
    axes, corners = [], bool(align_corners)
    for axis, size in enumerate(x.shape[2:]):
        shares = widened(grid[..., -1 - axis]) + 1
        places = shares / 2 * (size - 1) if corners else (shares * size - 1) / 2
        axes.append(
            _within(_taps(places, chosen("mode", mode, _TAPS)), size, padding_mode, corners)
        )
    images = lined_up(vk.arange(len(x)), 0, grid.ndim - 1)
    return vk.moveaxis(_weighted(x, images, axes).sum(-2), -1, 1).astype(x.dtype)


@row("RoiAlign")
def roi_align(visit: Visit, x: Tensor, rois: Tensor, images: Tensor, **attributes: Any) -> Tensor:
    way = attributes.get("coordinate_transformation_mode", "output_half_pixel")
    shift = chosen(
        "coordinate_transformation_mode", way, {"half_pixel": 0.5, "output_half_pixel": 0}
    )
    boxes = widened(rois) * attributes["spatial_scale"] - shift
    (down, rows), (across, columns) = (
        _bin_taps(
            boxes[:, at], boxes[:, at + 2], size, bins, attributes["sampling_ratio"], not shift
        )
        for at, size, bins in (
            (1, x.shape[2], attributes["output_height"]),
            (0, x.shape[3], attributes["output_width"]),
        )
    )
    axes = (
        _Taps(*(each[:, :, None, :, None] for each in down)),
        _Taps(*(each[:, None, :, None] for each in across)),
    )
    # [box, row, column, sample's row, sample's column, tap, channel]
    shares = _weighted(x, lined_up(images.astype("int32"), 0, 5), axes)
    if chosen("mode", attributes["mode"], {"avg": False, "max": True}):
        pooled = shares.max((3, 4, 5))
    else:
        pooled = shares.sum((3, 4, 5)) / lined_up(rows * columns, 0, 4)
    return vk.moveaxis(pooled, -1, 1).astype(x.dtype)


def _bin_taps(
    starts: Tensor, ends: Tensor, size: int, bins: int, ratio: int, at_least_one: bool
) -> tuple[_Taps, Tensor]:
    """Taps of [box, bin, sample] along one axis, and how many samples count in each box's bins."""
    widths = (vk.maximum(ends - starts, 1) if at_least_one else ends - starts) / bins
    counts = vk.full_like(widths, ratio) if ratio > 0 else vk.ceil(widths)
    # Without a ratio the number of samples depends on the boxes, so this waits for it.
    samples = vk.arange(ratio if ratio > 0 else max(int(counts.max()), 1) if counts.size else 1)
    is_used, counts = samples < lined_up(counts, 0, 3), vk.maximum(counts, 1)
    offsets = vk.arange(bins)[:, None] + (samples + 0.5) / lined_up(counts, 0, 3)
    places = lined_up(starts, 0, 3) + offsets * lined_up(widths, 0, 3)
    is_used = is_used & (places >= -1) & (places <= size)
    found, weights = _within(_taps(vk.clip(places, 0, size - 1), 2), size, "border")
    return _Taps(found, vk.where(is_used[..., None], weights, 0)), counts


@row("DeformConv")
def deformable_conv(
    visit: Visit,
    x: Tensor,
    w: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int,
    offset_group: int,
    **attributes: Any,
) -> Tensor:
    found = sweeps(x.shape[2:], w.shape[2:], attributes)
    window, positions, rank = w.shape[2:], [each.positions for each in found], len(found)
    images = x.reshape(len(x) * offset_group, x.shape[1] // offset_group, *x.shape[2:])
    taps, pixels = math.prod(window), math.prod(positions)
    offsets, axes = offsets.reshape(len(images), taps, rank, pixels), []
    for axis, sweep in enumerate(found):
        regular = vk.broadcast_to(by_tap_and_position(sweep, axis, rank), (*window, *positions))
        places = (regular - sweep.before).reshape(taps, pixels) + widened(offsets[:, :, axis])
        axes.append(_within(_taps(places, 2), sweep.extent, "zeros"))
    columns = _weighted(images, lined_up(vk.arange(len(images)), 0, 3), axes).sum(-2)
    columns = columns if mask is None else columns * mask.reshape(len(images), taps, pixels, 1)
    columns = vk.moveaxis(columns, -1, 1).reshape(len(x), group, w.shape[1] * taps, pixels)
    result = (w.reshape(group, len(w) // group, -1) @ columns).reshape(len(x), len(w), *positions)
    return (result if bias is None else result + lined_up(bias, 1, x.ndim)).astype(x.dtype)
