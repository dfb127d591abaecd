"""Resize. What `vk.resize` cannot do is done one axis at a time, by a table of taps."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

import vkops as vk
from vkops._dtypes import Array, is_float
from vkops._errors import LimitError, ShapeError
from vkops._model.operators import Visit, integers
from vkops._tensor import Tensor
from vkops.onnx._ops.table import axis_of, chosen, lined_up, row
from vkops.onnx._ops.windows import in_channels_last

_LONGEST_AXIS = 2**21  # before and after; it bounds the tables, which the host works out

_NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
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
    if (resized := _in_one_op(x, axes, attributes)) is not None:
        return resized
    is_nearest = chosen("mode", attributes["mode"], {"nearest": 1, "linear": 0, "cubic": 0})
    result, outside = x if is_nearest else x.astype("float32"), []
    for axis, each in axes.items():
        places = _sources(each, attributes["coordinate_transformation_mode"])
        if is_nearest:
            nearest = chosen("nearest_mode", attributes["nearest_mode"], _NEAREST)(places)
            result = vk.take(result, _clamped(nearest, each), axis)
        else:
            result = _blended(result, axis, each, places, attributes)
        if attributes["coordinate_transformation_mode"] == "tf_crop_and_resize":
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
        if not (each.scale > 0 < each.size and math.isfinite(each.start + each.end)):
            raise ShapeError(f"it cannot resize an axis of {each.extent} to {each.size}")
        if max(each.extent, each.size, 1 / each.scale) > _LONGEST_AXIS:
            raise LimitError(f"an axis is longer than {_LONGEST_AXIS:,}, the limit for resizing")
    return changed


def _in_one_op(
    x: Tensor, axes: Mapping[int, _Axis], attributes: Mapping[str, Any]
) -> Tensor | None:
    if x.ndim != 4 or axes.keys() != {2, 3} or attributes.get("antialias"):
        return None
    if any(each.size < 2 or each.scale != each.size / each.extent for each in axes.values()):
        return None
    size, way = (axes[2].size, axes[3].size), attributes["coordinate_transformation_mode"]
    if attributes["mode"] == "linear" and way in _BILINEAR and is_float(x.dtype):
        corners, centres = _BILINEAR[way]
        return in_channels_last(
            vk.resize, x, size, align_corners=corners, half_pixel_centers=centres
        )
    rule = attributes["mode"], way, attributes["nearest_mode"]
    is_whole = all(each.size % each.extent == 0 for each in axes.values())
    if is_whole and rule == ("nearest", "asymmetric", "floor"):
        return in_channels_last(vk.resize, x, size, method="nearest")
    return None


def _sources(axis: _Axis, way: str) -> Array:
    """Where each element of the result lies in the input."""
    places, length, last = np.arange(axis.size), axis.extent * axis.scale, axis.extent - 1
    centred = (places + 0.5) / axis.scale - 0.5
    spread = places * last / max(axis.size - 1, 1)
    ways = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + axis.extent / 2 * (1 - axis.size / length),
        "pytorch_half_pixel": centred if axis.size > 1 else spread * 0,
        "align_corners": spread,
        "asymmetric": places / axis.scale,
        "tf_half_pixel_for_nn": centred + 0.5,
        "tf_crop_and_resize": axis.start * last
        + (axis.end - axis.start) * (spread if axis.size > 1 else spread + last / 2),
    }
    return np.asarray(chosen("coordinate_transformation_mode", way, ways))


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
        weights = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    weights = weights.reshape(*weights.shape, *[1] * (x.ndim - 1 - axis))
    return vk.multiply(vk.take(x, _clamped(cells, each), axis), weights).sum(axis + 1)
