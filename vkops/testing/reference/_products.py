"""References of the matrix products and convolutions. Floats are summed in float64."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._dtypes import Array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value, aligned, by_channel
from vkops.testing.reference._fixed_point import away, rescale, split_ratio, to_stored
from vkops.testing.reference._math import add
from vkops.testing.reference._rules import (
    channels_last,
    clamp_bounds,
    common_dtype,
    is_float,
    scale_and_zero,
    single,
    value_range,
    window_padding,
)


def matmul(a: Value, b: Value, *, bias: Value | None = None, **options: Any) -> Value:
    return _of_matrices(multiplied(*terms(a, b)), a, b, bias, **options)


def linear(x: Value, w: Value, bias: Value | None = None, **options: Any) -> Value:
    inputs, weights = terms(x, w)
    return _of_matrices(multiplied(inputs, weights.T), x, w, bias, in_float64=True, **options)


def _of_matrices(sums: Array, x: Value, w: Value, bias: Any, **options: Any) -> Value:
    """As `finished`, but these products have NumPy's dtypes where sums of 32 bits would not do."""
    if isinstance(x, Quantized) or isinstance(w, Quantized):
        return finished(sums, x, w, bias, **options)
    common = common_dtype(np.asarray(x), np.asarray(w))
    dtype = np.dtype(options.get("dtype") or common)
    if max(common.itemsize, dtype.itemsize) < 8 and common.name not in ("bool", "uint32"):
        return finished(sums, x, w, bias, **options)
    result = add(
        sums.astype(dtype),
        False if bias is None else bias,
        activation=options.get("activation"),
        dtype=dtype,
    )
    return np.asarray(result)


def _convolution(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    stride: Any = 1,
    padding: Any = "valid",
    dilation: Any = 1,
    groups: int = 1,
    layout: str = "NHWC",
    **options: Any,
) -> Value:
    images, weights = terms(x, w)
    sums = _correlated(channels_last(images, layout), weights, stride, padding, dilation, groups)
    return finished(sums, x, w, bias, axes=_axes_of(sums, layout), **options)


def depthwise_conv2d(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    stride: Any = 1,
    padding: Any = "valid",
    dilation: Any = 1,
    layout: str = "NHWC",
    **options: Any,
) -> Value:
    images, weights = terms(x, w)
    images = channels_last(images, layout)
    groups = max(images.shape[3], 1)
    filters = weights.swapaxes(0, 3)[..., : images.shape[3] // groups]
    sums = _correlated(images, filters, stride, padding, dilation, groups)
    return finished(sums, x, w, bias, axes=_axes_of(sums, layout), **options)


def _transposed_convolution(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    stride: Any = 1,
    padding: Any = "valid",
    output_shape: Any = None,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    layout: str = "NHWC",
    **options: Any,
) -> Value:
    images, weights = terms(x, w)
    images = channels_last(images, layout)
    window, size = np.array(weights.shape[1:-1]), np.array(images.shape[1:-1])
    stride, dilation = np.broadcast_to(stride, len(size)), np.broadcast_to(dilation, len(size))
    span = (window - 1) * dilation + 1
    uncropped = (size - 1) * stride + span
    if output_shape is not None:
        result = np.ravel(output_shape)
        result = (
            result[1 + (layout[1] == "C") :][: len(size)] if len(result) > len(size) else result
        )
    elif isinstance(padding, str) and padding == "same":
        result = size * stride
    else:
        result = uncropped - window_padding(padding, size, span, stride).sum(axis=1)
    corner = window_padding(padding, result, span, stride)[:, 0]
    result = result + output_padding
    canvas = np.maximum(uncropped, corner + result)
    sums = np.zeros((len(images), *canvas, len(weights)), images.dtype)
    for tap, cells in _taps(window, size, stride, dilation):
        pairs = zip(np.split(images, groups, -1), np.split(weights[tap], groups), strict=True)
        sums[cells] += np.concatenate([multiplied(part, each.T) for part, each in pairs], -1)
    cropped = sums[:, *map(slice, corner, corner + result)]
    return finished(cropped, x, w, bias, axes=_axes_of(sums, layout), **options)


conv1d = conv2d = conv3d = _convolution
conv1d_transpose = conv2d_transpose = conv3d_transpose = _transposed_convolution


def _axes_of(sums: Array, layout: str) -> list[int]:
    return [0, sums.ndim - 1, *range(1, sums.ndim - 1)] if layout[1] == "C" else [*range(sums.ndim)]


def _taps(window: Array, count: Array, stride: Array, dilation: Array) -> Iterator[tuple[Any, Any]]:
    """For each tap, its index in the weights and the index of the `count` cells that it visits."""
    for tap in np.ndindex(*window):
        start = dilation * tap
        yield (slice(None), *tap), (slice(None), *map(slice, start, start + count * stride, stride))


def _correlated(
    images: Array, weights: Array, stride: Any, padding: Any, dilation: Any, groups: int
) -> Array:
    window, size = np.array(weights.shape[1:-1]), np.array(images.shape[1:-1])
    stride, dilation = np.broadcast_to(stride, len(size)), np.broadcast_to(dilation, len(size))
    span = (window - 1) * dilation + 1
    pads = window_padding(padding, size, span, stride)
    result = (size + pads.sum(axis=1) - span) // stride + 1
    padded = np.pad(images, [(0, 0), *pads, (0, 0)])
    pixels, outputs, inputs = len(images) * result.prod(), len(weights) // groups, weights.shape[-1]
    sums = np.zeros((groups, pixels, outputs), images.dtype)
    for tap, cells in _taps(window, result, stride, dilation):
        by_group = padded[cells].reshape(pixels, groups, inputs).swapaxes(0, 1)
        sums += multiplied(by_group, weights[tap].reshape(groups, outputs, inputs).swapaxes(1, 2))
    return sums.swapaxes(0, 1).reshape(len(images), *result, len(weights))


def terms(x: Value, w: Value) -> tuple[Array, Array]:
    """The numbers that are multiplied: float64, or int64 less any zero point."""
    x_terms = _centred(x)
    w_terms = w.real() if isinstance(w, Quantized) and is_float(x_terms.dtype) else _centred(w)
    dtype = np.float64 if is_float(x_terms.dtype) or is_float(w_terms.dtype) else np.int64
    return x_terms.astype(dtype), w_terms.astype(dtype)


def _centred(value: Value) -> Array:
    if not isinstance(value, Quantized):
        return np.asarray(value)
    return np.asarray(value.stored.astype(np.int32) - aligned(value.quant, value.stored.shape)[1])


def multiplied(a: Array, b: Array) -> Array:
    """a @ b. NumPy's integer product is slow, so it goes through float64 where that is exact."""
    if is_float(a.dtype):
        with np.errstate(all="ignore"):
            return np.asarray(a @ b)
    if math.prod(np.abs(each * 1.0).max(initial=0) for each in (a, b)) * a.shape[-1] >= 2**52:
        return np.asarray(a @ b)
    return np.asarray(a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64)


def finished(
    sums: Array,
    x: Value,
    w: Value,
    bias: Value | None,
    *,
    axes: Sequence[int] | None = None,
    in_float64: bool = False,
    activation: Any = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: str = "litert",
) -> Value:
    """The result for `sums`, whose last axis is the channels', with its axes put in order."""
    low, high = clamp_bounds(activation)
    axes = range(sums.ndim) if axes is None else axes
    if bias is not None:
        with np.errstate(all="ignore"):
            sums = np.asarray(sums + _centred(bias))
    if is_float(sums.dtype):
        plain = (np.asarray(each).dtype for each in (x, w) if not isinstance(each, Quantized))
        dtype = single(common_dtype(*plain)) if dtype is None else dtype
        with np.errstate(all="ignore"):
            clamped = np.clip(sums.astype(np.float32), np.float32(low), np.float32(high))
            return np.asarray(clamped).astype(dtype).transpose(axes)
    long = out_quant is not None and x.dtype == np.int16
    if long and bias is not None and rounding == "litert" and w.dtype.itemsize == 1:
        long = _centred(bias).dtype == np.int64 or _has_zero_points(w)
    sums = sums if long else sums.astype(np.int32).astype(np.int64)
    if not (isinstance(x, Quantized) and isinstance(w, Quantized)):
        clamped = np.clip(np.clip(sums, np.ceil(low), np.floor(high)), -(2**31), 2**31 - 1)
        return np.asarray(clamped).astype(np.int32).astype(dtype or np.int32).transpose(axes)
    x_scale, w_scale = (by_channel(quant)[0].squeeze() for quant in (x.quant, w.quant))
    if out_quant is None:
        axis = list(axes).index(sums.ndim - 1) if w_scale.ndim else None
        return Quantized(sums.astype(np.int32).transpose(axes), Quant(x_scale * w_scale, 0, axis))
    dtype, scale = x.dtype if dtype is None else dtype, scale_and_zero(out_quant)[0]
    if rounding != "litert":
        bounds = low, high
        stored = _in_float32(sums, x_scale, w_scale, out_quant, dtype, bounds, rounding)
    else:
        ratio = x_scale.astype(np.float64) * w_scale / scale
        if in_float64 or (long and ratio.max() >= 2**13):
            steps = away(sums * ratio)
        else:
            steps = (_by_short_multiplier if long else rescale)(sums, *split_ratio(ratio))
        stored = to_stored(steps, out_quant, dtype, activation).stored
    return Quantized(stored.transpose(axes), out_quant)


def _has_zero_points(w: Value) -> bool:
    return isinstance(w, Quantized) and isinstance(w.quant.zero_point, tuple)


def _by_short_multiplier(sums: Array, mantissa: Array, exponent: Array) -> Array:
    multiplier, shift = np.minimum((mantissa + 2**15) >> 16, 2**15 - 1), 15 - exponent
    return np.asarray(
        (sums.clip(-(2**47), 2**47 + 2**32 - 1) * multiplier + (np.int64(1) << shift - 1)) >> shift
    )


def _in_float32(
    sums: Array,
    x_scale: Array,
    w_scale: Array,
    quant: Quant,
    dtype: DTypeLike,
    bounds: Sequence[float],
    rounding: str,
) -> Array:
    scale, zero_point = np.array(scale_and_zero(quant), np.float32)
    lowest, highest = value_range(np.dtype(dtype))
    with np.errstate(all="ignore"):
        steps = np.where(sums, np.rint(sums.astype(np.float32) * (x_scale * w_scale / scale)), 0)
        ends = np.array(bounds, np.float32) / scale
        low, high = np.rint((np.rint(ends) if rounding == "onnx" else ends) + zero_point)
    return np.asarray(np.clip(np.clip(steps + zero_point, low, high), lowest, highest)).astype(
        dtype
    )
