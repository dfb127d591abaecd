"""Ops that read images between their pixels.

What `vk.resize` cannot do is done one axis at a time, by a table of taps from the host. The other
ops work their places out on the device.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import vkops as vk
from vkops._dtypes import FLOAT64, Array, is_float
from vkops._errors import LimitError, ShapeError
from vkops._model.operators import Visit, integers
from vkops._ops.creation.ranges import positions
from vkops._tensor import Tensor
from vkops.onnx._nodes import UP_WHEN_SHRINKING
from vkops.onnx._ops.as_products import by_tap_and_position
from vkops.onnx._ops.table import as_real, axis_of, chosen, lined_up, row, widened
from vkops.onnx._ops.windows import in_channels_last, window_paths

_LONGEST_AXIS = 2**21  # before and after; it bounds the tables, which the host works out

_TIE = 1e-6  # as in ONNX Runtime, a place this near the middle of two elements lies on it
_NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places.astype(float) - 0.5 - _TIE),
    "round_prefer_ceil": lambda places: np.floor(places.astype(float) + 0.5 + _TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}
# (align_corners, half_pixel_centers) of `vk.resize`
_BILINEAR = {
    "half_pixel": (False, True),
    "pytorch_half_pixel": (False, True),
    "align_corners": (True, False),
    "asymmetric": (False, False),
}

_TAPS = {"nearest": 1, "linear": 2, "bilinear": 2, "cubic": 4, "bicubic": 4}


class _Axis(NamedTuple):
    extent: int
    size: int  # of the result
    scale: float
    start: float = 0.0  # of the region of interest
    end: float = 1.0


@row("Resize", "Upsample", static=(1, 2, 3))
def resize(
    visit: Visit,
    x: Tensor,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    **attributes: Any,
) -> Tensor:
    axes = _axes(x, roi, scales, sizes, attributes)
    shape = [axes[axis].size if axis in axes else size for axis, size in enumerate(x.shape)]
    if not math.prod(shape):
        return vk.zeros(shape, x.dtype)
    crops = attributes["coordinate_transformation_mode"] == "tf_crop_and_resize"
    if tuple(shape) == x.shape and not crops:  # as in PyTorch and ONNX Runtime, whatever the scales
        return x
    if (resized := _in_one_op(x, axes, attributes)) is not None:
        return resized
    is_nearest = chosen("mode", attributes["mode"], {"nearest": 1, "linear": 0, "cubic": 0})
    result, outside = x if is_nearest else as_real(x), []
    for axis, each in axes.items():
        real = np.float32 if is_nearest else np.float64
        places = _sources(each, attributes["coordinate_transformation_mode"], real)
        if is_nearest:
            result = vk.take(result, _clamped(_nearest(places, each, attributes), each), axis)
        else:
            result = _blended(result, axis, each, places, attributes)
        if crops:
            mask = vk.asarray((places < 0) | (places > each.extent - 1))
            outside.append(lined_up(mask, axis, x.ndim))
    for mask in outside:
        result = vk.where(mask, attributes["extrapolation_value"], result)
    return (result if is_nearest or is_float(x.dtype) else vk.round(result)).astype(x.dtype)


def _axes(
    x: Tensor,
    roi: Array | None,
    scales: Array | None,
    sizes: Array | None,
    attributes: Mapping[str, Any],
) -> dict[int, _Axis]:
    """Those that change."""
    axes = [axis_of(each, x.ndim) for each in attributes.get("axes") or range(x.ndim)]
    extents = [x.shape[axis] for axis in axes]
    if sizes is not None and sizes.size:
        wanted = integers("sizes", sizes, len(axes))
        factors = [size / (extent or 1) for size, extent in zip(wanted, extents, strict=True)]
        policy = attributes.get("keep_aspect_ratio_policy", "stretch")
        if pick := chosen(
            "policy", policy, {"stretch": None, "not_larger": min, "not_smaller": max}
        ):
            factors = [pick(factors)] * len(axes)
            wanted = [math.floor(factors[0] * extent + 0.5) for extent in extents]
    elif scales is not None and scales.shape == (len(axes),):
        factors = scales.tolist()
        with np.errstate(all="ignore"):
            wanted = [int(each) for each in scales * np.array(extents, np.float32)]
    else:
        raise ShapeError(f"it needs sizes or scales for {len(axes)} axes")
    found = dict(zip(axes, map(_Axis, extents, wanted, factors), strict=True))
    if attributes["coordinate_transformation_mode"] == "tf_crop_and_resize" and roi is not None:
        for axis, start, end in zip(axes, *roi.reshape(2, -1).tolist(), strict=True):
            found[axis] = found[axis]._replace(start=start, end=end)
    changed = {k: v for k, v in found.items() if v != _Axis(v.extent, v.extent, 1.0)}
    for each in changed.values():
        if each.size == 0 <= each.scale:
            continue
        if not (min(each[:3]) > 0 and math.isfinite(each.start + each.end)):
            raise ShapeError(f"it cannot resize an axis of {each.extent} to {each.size}")
        if max(each.extent, each.size, 1 / each.scale) > _LONGEST_AXIS:
            raise LimitError(f"an axis is longer than {_LONGEST_AXIS:,}, the limit for resizing")
    return changed


def _in_one_op(
    x: Tensor, axes: Mapping[int, _Axis], attributes: Mapping[str, Any]
) -> Tensor | None:
    if x.ndim != 4 or axes.keys() != {2, 3} or attributes.get("antialias") or x.dtype == FLOAT64:
        return None
    if any(each.size < 2 or each.scale != each.size / each.extent for each in axes.values()):
        return None
    size, way = (axes[2].size, axes[3].size), attributes["coordinate_transformation_mode"]
    if attributes["mode"] == "linear" and way in _BILINEAR and is_float(x.dtype):
        corners, centres = _BILINEAR[way]
        return in_channels_last(
            vk.resize, x, size, align_corners=corners, half_pixel_centers=centres
        )
    rounds_down = attributes["nearest_mode"] in ("floor", UP_WHEN_SHRINKING)
    is_whole = all(each.size % each.extent == 0 for each in axes.values())
    if is_whole and rounds_down and (attributes["mode"], way) == ("nearest", "asymmetric"):
        return in_channels_last(vk.resize, x, size, method="nearest")
    return None


def _sources(axis: _Axis, way: str, real: Any) -> Array:
    """Where each element of the result lies in the input.

    Which element is nearest can turn on the last place, so these are ONNX Runtime's steps.
    """
    extent, size, scale, start, end = map(real, axis)
    places, last = np.arange(axis.size, dtype=real), extent - 1
    centred, gaps = (places + 0.5) / scale, max(size - 1, 1)
    cropped = start * last + places * (end - start) * last / gaps
    shift = extent / 2 * (1 - size / (scale * extent))
    ways = {
        "half_pixel": centred - 0.5,
        "half_pixel_symmetric": shift + (places.astype(float) + 0.5) / scale - 0.5,
        "pytorch_half_pixel": centred - 0.5 if size > 1 else places,
        "align_corners": places * last / gaps,
        "asymmetric": places / scale,
        "tf_half_pixel_for_nn": centred,
        "tf_crop_and_resize": cropped if size > 1 else places + (start + end) / 2 * last,
    }
    return np.asarray(chosen("coordinate_transformation_mode", way, ways), real)


def _nearest(places: Array, axis: _Axis, attributes: Mapping[str, Any]) -> Array:
    if attributes["nearest_mode"] == UP_WHEN_SHRINKING:
        return np.asarray(np.ceil(places) if axis.scale < 1 else np.floor(places))
    return chosen("nearest_mode", attributes["nearest_mode"], _NEAREST)(places)


def _clamped(cells: Array, axis: _Axis) -> Array:
    return np.asarray(np.clip(cells, 0, axis.extent - 1), np.int32)


def cubic(distances: Any, a: float, where: Any = np.where) -> Any:
    """Keys's weights, for distances from 0 to 2."""
    near = ((a + 2) * distances - (a + 3)) * distances * distances + 1
    return where(distances <= 1, near, a * (distances - 1) * (distances - 2) * (distances - 2))


def _blended(
    x: Tensor, axis: int, each: _Axis, places: Array, attributes: Mapping[str, Any]
) -> Tensor:
    radius = 2 if attributes["mode"] == "cubic" else 1
    shrink = min(each.scale, 1) if attributes.get("antialias") else 1
    reach = math.ceil(radius / shrink)
    cells = np.floor(places)[:, None] + np.arange(1 - reach, reach + 1)
    distances = np.minimum(np.abs(cells - places[:, None]) * shrink, radius)
    with np.errstate(all="ignore"):
        weights = cubic(distances, attributes["cubic_coeff_a"]) if radius == 2 else 1 - distances
        if attributes.get("exclude_outside"):
            weights = weights * (cells == _clamped(cells, each))
        weights = (weights / weights.sum(1, keepdims=True)).astype(x.dtype)
    weights = weights.reshape(*weights.shape, *[1] * (x.ndim - 1 - axis))
    return vk.multiply(vk.take(x, _clamped(cells, each), axis), weights).sum(axis + 1)


class _Taps(NamedTuple):
    """The pixels along one axis that each place reads. Their own last axis lists them."""

    cells: Tensor
    weights: Tensor


def _taps(places: Tensor, count: int) -> _Taps:
    places = places[..., None]
    if count == 1:
        return _Taps(vk.round(places).astype("int32"), vk.ones(1, "float32"))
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
    found, weights = images[..., None], vk.ones(1, "float32")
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
    images = lined_up(positions(len(x)), 0, grid.ndim - 1)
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
    most = ratio if ratio > 0 else max(int(counts.max()), 1) if counts.size else 1
    samples, firsts = (vk.arange(count, dtype=widths.dtype) for count in (most, bins))
    is_used, counts = samples < lined_up(counts, 0, 3), vk.maximum(counts, 1)
    offsets = firsts[:, None] + (samples + 0.5) / lined_up(counts, 0, 3)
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
    found = window_paths(x.shape[2:], w.shape[2:], attributes)
    window, sizes, rank = w.shape[2:], [each.positions for each in found], len(found)
    images = x.reshape(len(x) * offset_group, x.shape[1] // offset_group, *x.shape[2:])
    taps, pixels = math.prod(window), math.prod(sizes)
    offsets, axes = offsets.reshape(len(images), taps, rank, pixels), []
    for axis, path in enumerate(found):
        regular = vk.broadcast_to(by_tap_and_position(path, axis, rank), (*window, *sizes))
        shifts = widened(offsets[:, :, axis])
        places = (regular - path.before).astype(shifts.dtype).reshape(taps, pixels) + shifts
        axes.append(_within(_taps(places, 2), path.extent, "zeros"))
    columns = _weighted(images, lined_up(positions(len(images)), 0, 3), axes).sum(-2)
    columns = columns if mask is None else columns * mask.reshape(len(images), taps, pixels, 1)
    columns = vk.moveaxis(columns, -1, 1).reshape(len(x), group, w.shape[1] * taps, pixels)
    result = (w.reshape(group, len(w) // group, -1) @ columns).reshape(len(x), len(w), *sizes)
    return (result if bias is None else result + lined_up(bias, 1, x.ndim)).astype(x.dtype)
