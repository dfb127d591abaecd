"""References of the matrix products and convolutions. Floats are summed in float64."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vkops._dtypes import Array
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._products_arithmetic import finished, multiplied, terms

__all__ = [
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv2d_transpose",
    "depthwise_conv2d",
    "linear",
    "matmul",
]


def matmul(a: Value, b: Value, *, bias: Value | None = None, **options: Any) -> Value:
    return finished(multiplied(*terms(a, b)), a, b, bias, **options)


def linear(x: Value, w: Value, bias: Value | None = None, **options: Any) -> Value:
    inputs, weights = terms(x, w)
    return finished(multiplied(inputs, weights.T), x, w, bias, in_float64=True, **options)


def conv2d(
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
    sums = _correlated(_channels_last(images, layout), weights, stride, padding, dilation, groups)
    return finished(sums, x, w, bias, axes=_axes_of(layout), **options)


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
    images = _channels_last(images, layout)
    groups = max(images.shape[3], 1)
    filters = weights.swapaxes(0, 3)[..., : images.shape[3] // groups]
    sums = _correlated(images, filters, stride, padding, dilation, groups)
    return finished(sums, x, w, bias, axes=_axes_of(layout), **options)


def conv2d_transpose(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    stride: Any = 1,
    padding: Any = "valid",
    output_shape: Sequence[int] | None = None,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    layout: str = "NHWC",
    **options: Any,
) -> Value:
    images, weights = terms(x, w)
    images = _channels_last(images, layout)
    stride, window = np.broadcast_to(stride, 2), np.array(weights.shape[1:3])
    size, dilation = np.array(images.shape[1:3]), np.broadcast_to(dilation, 2)
    span = (window - 1) * dilation + 1
    uncropped = (size - 1) * stride + span
    if output_shape is not None:
        whole = len(output_shape) == 4
        result = np.array(
            [output_shape[layout.index(axis)] for axis in "HW"] if whole else output_shape
        )
    elif isinstance(padding, str) and padding == "same":
        result = size * stride
    else:
        result = uncropped - _pads(padding, size, span, stride).sum(axis=1)
    top, left = corner = _pads(padding, result, span, stride)[:, 0]
    result = result + output_padding
    canvas = np.maximum(uncropped, corner + result)
    sums = np.zeros((len(images), *canvas, len(weights)), images.dtype)
    for tap, cells in _taps(window, size, stride, dilation):
        pairs = zip(np.split(images, groups, 3), np.split(weights[tap], groups), strict=True)
        sums[cells] += np.concatenate([multiplied(part, each.T) for part, each in pairs], 3)
    cropped = sums[:, top : top + result[0], left : left + result[1]]
    return finished(cropped, x, w, bias, axes=_axes_of(layout), **options)


def conv1d(x: Value, w: Value, bias: Value | None = None, **options: Any) -> Value:
    return _on_images(conv2d, x, w, bias, **options)


def conv1d_transpose(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    output_shape: Any = None,
    output_padding: int = 0,
    **options: Any,
) -> Value:
    if output_shape is not None:
        sizes, channels_first = np.ravel(output_shape), options.get("layout", "NWC")[1] == "C"
        options["output_shape"] = 1, sizes[-1 if channels_first else len(sizes) // 2]
    return _on_images(conv2d_transpose, x, w, bias, output_padding=(0, output_padding), **options)


def _on_images(
    op: Callable[..., Value],
    x: Value,
    w: Value,
    bias: Value | None,
    *,
    stride: int = 1,
    padding: Any = "valid",
    dilation: int = 1,
    layout: str = "NWC",
    **options: Any,
) -> Value:
    def changed(value: Value, change: Callable[[Array, int], Array], axis: int) -> Value:
        if isinstance(value, Quantized):
            return replace(value, stored=change(value.stored, axis))
        return change(np.asarray(value), axis)

    layout = "NCHW" if layout[1] == "C" else "NHWC"
    x, w = changed(x, np.expand_dims, layout.index("H")), changed(w, np.expand_dims, 1)
    padding = padding if isinstance(padding, str) else (0, padding)
    sliding = {"stride": (1, stride), "padding": padding, "dilation": (1, dilation)}
    result = op(x, w, bias, layout=layout, **sliding, **options)
    return changed(result, np.squeeze, layout.index("H"))


def _channels_last(images: Array, layout: str) -> Array:
    return images.transpose([layout.index(axis) for axis in "NHWC"])


def _axes_of(layout: str) -> list[int]:
    return ["NHWC".index(axis) for axis in layout]


def _pads(padding: Any, size: Array, span: Array, stride: Array) -> Array:
    """[[top, bottom], [left, right]]."""
    if not isinstance(padding, str):
        axes = (padding, padding) if np.isscalar(padding) else padding
        return np.array([np.broadcast_to(axis, 2) for axis in axes])
    total = np.maximum((-(-size // stride) - 1) * stride + span - size, 0) * (padding == "same")
    return np.stack([total // 2, total - total // 2], axis=1)


def _taps(window: Array, count: Array, stride: Array, dilation: Array) -> Iterator[tuple[Any, Any]]:
    """For each tap, its index in the weights and the index of the `count` cells that it visits."""
    for tap in np.ndindex(*window):
        start = dilation * tap
        yield (slice(None), *tap), (slice(None), *map(slice, start, start + count * stride, stride))


def _correlated(
    images: Array, weights: Array, stride: Any, padding: Any, dilation: Any, groups: int
) -> Array:
    stride, dilation = np.broadcast_to(stride, 2), np.broadcast_to(dilation, 2)
    window, size = np.array(weights.shape[1:3]), np.array(images.shape[1:3])
    span = (window - 1) * dilation + 1
    pads = _pads(padding, size, span, stride)
    result = (size + pads.sum(axis=1) - span) // stride + 1
    padded = np.pad(images, [(0, 0), *pads, (0, 0)])
    pixels, outputs, inputs = len(images) * result.prod(), len(weights) // groups, weights.shape[3]
    sums = np.zeros((groups, pixels, outputs), images.dtype)
    for tap, cells in _taps(window, result, stride, dilation):
        by_group = padded[cells].reshape(pixels, groups, inputs).swapaxes(0, 1)
        sums += multiplied(by_group, weights[tap].reshape(groups, outputs, inputs).swapaxes(1, 2))
    return sums.swapaxes(0, 1).reshape(len(images), *result, len(weights))
