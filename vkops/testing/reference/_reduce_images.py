"""References for pooling and resizing."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vkops._dtypes import Array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._fixed_point import away, centred, rounding_shift, to_stored
from vkops.testing.reference._reduce_softmax import requantized
from vkops.testing.reference._rules import (
    clamp_bounds,
    is_float,
    is_signed,
    value_range,
)


def average_pool2d(
    x: Value,
    size: Any,
    *,
    stride: Any = None,
    padding: Any = "valid",
    activation: Any = None,
    layout: str = "NHWC",
    out_quant: Quant | None = None,
) -> Value:
    def pool(image: Array) -> Array:
        total = _windows(image, size, stride, padding, 0).sum((-2, -1), np.float64)
        count = _windows(np.ones_like(image[:1, :, :, :1]), size, stride, padding, 0).sum((-2, -1))
        return np.asarray(total / count if is_float(image.dtype) else away(total / count))

    return _on_pixels(pool, x, layout, activation, out_quant)


def max_pool2d(
    x: Value,
    size: Any,
    *,
    stride: Any = None,
    padding: Any = "valid",
    activation: Any = None,
    layout: str = "NHWC",
    out_quant: Quant | None = None,
) -> Value:
    def pool(image: Array) -> Array:
        return np.asarray(_windows(image, size, stride, padding, -np.inf).max((-2, -1)))

    return _on_pixels(pool, x, layout, activation, out_quant)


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
    """`function` of the stored values as NHWC, clamped, in x's layout, dtype and quantization."""
    image = x.stored if isinstance(x, Quantized) else np.asarray(x)
    low, high = clamp_bounds(activation)
    with np.errstate(all="ignore"):
        if layout == "NCHW":
            result = function(image.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
        else:
            result = function(image)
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
        return result.astype(image.dtype, order="C")


def _exact(x: Array) -> Array:
    """In float64, or as Python's integers where that would round."""
    return x.astype(object if x.itemsize == 8 and not is_float(x.dtype) else np.float64)


def _windows(image: Array, size: Any, stride: Any, padding: Any, fill: float) -> Array:
    """[batch, y, x, channel, window y, window x]."""
    size = np.broadcast_to(size, 2)
    stride = size if stride is None else np.broadcast_to(stride, 2)
    extent = np.array(image.shape[1:3])
    if isinstance(padding, str):
        needed = np.maximum((np.ceil(extent / stride).astype(int) - 1) * stride + size - extent, 0)
        padding = [(n // 2, n - n // 2) for n in needed * (padding == "same")]
    vertical, horizontal = padding if np.iterable(padding) else (padding, padding)
    pads = [(0, 0), np.broadcast_to(vertical, 2), np.broadcast_to(horizontal, 2), (0, 0)]
    padded = np.pad(_exact(image), np.array(pads), constant_values=fill)
    return sliding_window_view(padded, tuple(size), (1, 2))[:, :: stride[0], :: stride[1]]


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
