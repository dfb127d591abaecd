"""References of pooling, resizing and non-max suppression."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vkops._dtypes import Array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._fixed_point import away, centred, rounding_shift, to_stored
from vkops.testing.reference._networks import requantized
from vkops.testing.reference._rules import (
    channels_last,
    clamp_bounds,
    is_float,
    is_signed,
    single,
    value_range,
    window_padding,
)


def _average_pool(
    x: Value,
    size: Any,
    *,
    activation: Any = None,
    layout: str = "NHWC",
    out_quant: Quant | None = None,
    **sliding: Any,
) -> Value:
    def pool(image: Array) -> Array:
        total = _pool_windows(image, size, 0, **sliding).sum(-1, np.float64)
        count = _pool_windows(np.ones_like(image[:1, ..., :1]), size, 0, **sliding).sum(-1)
        return np.asarray(total / count if is_float(image.dtype) else away(total / count))

    return _on_pixels(pool, x, layout, activation, out_quant)


def _max_pool(
    x: Value,
    size: Any,
    *,
    activation: Any = None,
    layout: str = "NHWC",
    out_quant: Quant | None = None,
    return_indices: bool = False,
    **sliding: Any,
) -> Any:
    def pool(image: Array) -> Array:
        return np.asarray(_pool_windows(image, size, -np.inf, **sliding).max(-1))

    maxima = _on_pixels(pool, x, layout, activation, out_quant)
    if not return_indices:
        return maxima
    image = channels_last(x.stored if isinstance(x, Quantized) else x, layout)
    cells = np.arange(math.prod(image.shape[1:-1])).reshape(1, *image.shape[1:-1], 1)
    values, places = (_pool_windows(each, size, -np.inf, **sliding) for each in (image, cells))
    is_largest = (values == values.max(-1, keepdims=True)) | (values != values)
    firsts = np.where(is_largest & (places >= 0), places, np.inf).min(-1).astype(np.int32)
    return maxima, np.moveaxis(firsts, -1, 1) if layout[1] == "C" else firsts


average_pool1d = average_pool2d = average_pool3d = _average_pool
max_pool1d = max_pool2d = max_pool3d = _max_pool


def max_unpool(x: Array, indices: Array, size: Any, *, channels_first: bool = False) -> Array:
    values, places = (each if channels_first else np.moveaxis(each, -1, 1) for each in (x, indices))
    result = np.zeros((*values.shape[:2], *size), x.dtype)
    for plane in np.ndindex(values.shape[:2]):
        result[plane].flat[places[plane].ravel()] = values[plane].ravel()
    return result if channels_first else np.moveaxis(result, 1, -1)


def reduce_window(x: Array, reduction: str, size: Any, *, stride: Any = 1, **sliding: Any) -> Array:
    fill = {"sum": 0, "prod": 1, "min": np.inf, "max": -np.inf}[reduction]
    exact = x.astype(np.float64 if is_float(x.dtype) else object)
    windows = _windows(exact, range(x.ndim), size, fill, stride=stride, **sliding)
    found = np.asarray(getattr(np, reduction)(windows, -1), exact.dtype)
    wraps = not is_float(x.dtype) and x.dtype != bool
    return (np.asarray(found % 2**64, np.uint64) if wraps else found).astype(x.dtype)


def resize(
    x: Value,
    size: Any,
    *,
    method: str = "bilinear",
    align_corners: bool = False,
    half_pixel_centers: bool | None = None,
    layout: str = "NHWC",
    out_quant: Quant | None = None,
) -> Value:
    centres = not align_corners if half_pixel_centers is None else half_pixel_centers
    fixed = isinstance(x, Quantized) and is_signed(x.dtype)
    sample = _nearest if method == "nearest" else _bilinear_fixed if fixed else _bilinear_float

    def resample(image: Array) -> Array:
        height, width = np.broadcast_to(size, 2).tolist()
        if not height * width:
            return np.empty((len(image), height, width, image.shape[3]), image.dtype)
        rows = _Axis(image.shape[1], height, align_corners, centres)
        return sample(image, rows, _Axis(image.shape[2], width, align_corners, centres))

    return _on_pixels(resample, x, layout, None, out_quant)


def _on_pixels(
    function: Callable[[Array], Array],
    x: Value,
    layout: str,
    activation: Any,
    out_quant: Quant | None,
) -> Value:
    """`function` of the stored values with channels last, in x's layout, dtype and quantization."""
    image = x.stored if isinstance(x, Quantized) else np.asarray(x)
    low, high = clamp_bounds(activation)
    with np.errstate(all="ignore"):
        result = function(channels_last(image, layout))
        result = np.moveaxis(result, -1, 1) if layout[1] == "C" else result
        if isinstance(x, Quantized):
            clamped = to_stored(
                centred(Quantized(result.astype(x.dtype), x.quant)), x.quant, x.dtype, activation
            )
            return requantized(clamped, out_quant, x.dtype)
        if not is_float(image.dtype):
            low, high = np.clip(np.array([low, high], object), *value_range(image.dtype))
            low, high = math.ceil(low), math.floor(high)
        if activation is not None:
            result = np.clip(_exact(result), low, high)
        return result.astype(single(image.dtype), order="C")


def _exact(x: Array) -> Array:
    """In float64, or as Python's integers where that would round."""
    return x.astype(object if x.itemsize == 8 and not is_float(x.dtype) else np.float64)


def _pool_windows(image: Array, size: Any, fill: float, **sliding: Any) -> Array:
    return _windows(_exact(image), range(1, image.ndim - 1), size, fill, **sliding)


def _windows(
    x: Array,
    axes: range,
    size: Any,
    fill: float,
    stride: Any = None,
    padding: Any = "valid",
    dilation: Any = 1,
) -> Array:
    """With positions along `axes`, and a last axis for the cells of each window."""
    given = size, size if stride is None else stride, dilation
    taps, strides, gaps = (np.broadcast_to(each, len(axes)) for each in given)
    span = (taps - 1) * gaps + 1
    pads = np.zeros((x.ndim, 2), int)
    pads[axes] = window_padding(padding, np.take(x.shape, axes), span, strides)
    padded = np.pad(x, pads, constant_values=np.array(fill, x.dtype))
    windows = sliding_window_view(padded, tuple(span), tuple(axes))
    steps = np.ones(windows.ndim, int)
    steps[axes], steps[x.ndim :] = strides, gaps
    windows = windows[tuple(slice(None, None, step) for step in steps)]
    return windows.reshape(*windows.shape[: x.ndim], taps.prod())


class _Axis:
    """Where the outputs along one axis fall in the input."""

    def __init__(self, extent: int, count: int, corners: bool, centres: bool) -> None:
        self.last, self.corners = extent - 1, corners
        a, b = (extent - 1, count - 1) if corners and count > 1 else (extent, count)
        half = np.float32(0.5 if centres else 0)
        self.scaled = (np.arange(count, dtype=np.float32) + half) * (np.float32(a) / np.float32(b))
        self.points = self.scaled - half
        step = (1024 * a + b // 2) // b
        self.fixed_points = np.arange(count) * step + (step // 2 - 512 if centres else 0)

    def nearest(self) -> Array:
        rounded = away(self.scaled) if self.corners else np.floor(self.scaled)
        return np.asarray(np.minimum(rounded, self.last), int)

    def between(self, points: Array) -> tuple[Array, Array, Array]:
        """The inputs before and after each point, and how far it is past the first."""
        before, after = (np.clip(each(points), 0, self.last) for each in (np.floor, np.ceil))
        return before.astype(int), after.astype(int), points - before


def _nearest(image: Array, rows: _Axis, columns: _Axis) -> Array:
    return image[:, rows.nearest()][:, :, columns.nearest()]


def _bilinear_fixed(image: Array, rows: _Axis, columns: _Axis) -> Array:
    total = image.astype(np.int64)
    for axis, along in ((1, rows), (2, columns)):
        before, after, past = along.between(along.fixed_points / 1024)
        weight = (1024 * past).astype(np.int64).reshape(-1, *[1] * (3 - axis))
        total = total.take(before, axis) * (1024 - weight) + total.take(after, axis) * weight
    return rounding_shift(total, 20)


def _bilinear_float(image: Array, rows: _Axis, columns: _Axis) -> Array:
    if is_float(image.dtype):
        result = image.astype(np.float64)
        for axis, along in ((1, rows), (2, columns)):
            before, after, past = along.between(along.points.astype(np.float64))
            weight = np.where(before == after, 0, past).reshape(-1, *[1] * (3 - axis))
            a, b = result.take(before, axis), result.take(after, axis)
            result = np.where(weight == 0, a, a * (1 - weight) + b * weight)
        return result
    (y0, y1, fy), (x0, x1, fx) = rows.between(rows.points), columns.between(columns.points)
    fy, fx = fy[:, None, None], fx[:, None]
    top, bottom = image[:, y0].astype(np.float32), image[:, y1].astype(np.float32)
    total = top[:, :, x0] * (1 - fy) * (1 - fx) + bottom[:, :, x0] * fy * (1 - fx)
    total = total + top[:, :, x1] * (1 - fy) * fx + bottom[:, :, x1] * fy * fx
    return np.asarray(np.floor(total + 0.5))


def non_max_suppression(
    boxes: Value,
    scores: Value,
    *,
    max_outputs: int,
    iou_threshold: float,
    score_threshold: float | None = None,
) -> tuple[Array, Array]:
    corners, real = (
        np.asarray(x.real() if isinstance(x, Quantized) else x).astype(np.float32)
        for x in (boxes, scores)
    )
    lists = np.broadcast_shapes(corners.shape[:-2], real.shape[:-1])
    corners = np.broadcast_to(corners, (*lists, *corners.shape[-2:]))
    real = np.broadcast_to(real, (*lists, real.shape[-1]))
    eligible = ~np.isnan(real) if score_threshold is None else real > np.float32(score_threshold)
    indices = np.full((*lists, max_outputs), -1, np.int32)
    for place in np.ndindex(lists):
        left = np.argsort(-real[place], kind="stable")
        left = left[eligible[place][left]]
        for turn in range(max_outputs):
            if not left.size:
                break
            indices[place][turn], rest = left[0], left[1:]
            shares = _overlaps(corners[place][left[0]], corners[place][rest])
            left = rest[~(shares > np.float32(iou_threshold))]
    return indices, np.asarray((indices >= 0).sum(-1), np.int32)


@np.errstate(all="ignore")
def _overlaps(box: Array, others: Array) -> Array:
    (low, high), (lows, highs) = (
        (np.minimum(x[..., :2], x[..., 2:]), np.maximum(x[..., :2], x[..., 2:]))
        for x in (box, others)
    )
    both = np.prod((np.minimum(high, highs) - np.maximum(low, lows)).clip(0), -1)
    return np.asarray(both / (np.prod(high - low) + np.prod(highs - lows, -1) - both))
