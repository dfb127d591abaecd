"""References of the layout ops."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._dtypes import Array, promote
from vkops._quant import Quant, per_tensor
from vkops.testing._values import Quantized, Value, aligned
from vkops.testing.reference._fixed_point import away, centred, rescale, to_stored
from vkops.testing.reference._fixed_point import split as split_ratio

__all__ = [
    "batch_to_space",
    "broadcast_to",
    "concatenate",
    "copy",
    "depth_to_space",
    "expand_dims",
    "flip",
    "gather_nd",
    "moveaxis",
    "pad",
    "reshape",
    "space_to_batch",
    "space_to_depth",
    "split",
    "squeeze",
    "stack",
    "swapaxes",
    "take",
    "tile",
    "transpose",
]


def _moved(
    x: Value, move: Callable[[Array], Array], move_labels: Callable[[Array], Array] | None = None
) -> Value:
    """`move(x)`. Scales per channel go wherever the same move takes each element's channel."""
    if not isinstance(x, Quantized):
        return np.array(move(np.asarray(x)))
    stored = np.array(move(x.stored))
    if x.quant.axis is None:
        return Quantized(stored, x.quant)
    scales, zero_points = aligned(x.quant, x.stored.ndim)
    labels = np.broadcast_to(np.arange(scales.size).reshape(scales.shape), x.shape)
    labels = np.asarray((move_labels or move)(labels))
    return Quantized(stored, _relabelled(labels, scales.ravel(), zero_points.ravel()))


def _relabelled(labels: Array, scales: Array, zero_points: Array) -> Quant:
    """The quantization of elements from these channels. A label of -1 fits any channel."""
    known = labels >= 0
    if len(np.unique(labels[known])) <= 1:
        channel = labels.max(initial=0)
        return Quant(scales[channel], zero_points[channel])
    for axis in range(labels.ndim):
        along = labels.max(tuple(set(range(labels.ndim)) - {axis}), keepdims=True)
        if np.all((labels == along) | ~known):
            return Quant(scales[along.ravel()], zero_points[along.ravel()], axis)
    raise ValueError("the channels do not end up along one axis")


def reshape(x: Value, shape: Any) -> Value:
    return _moved(x, lambda array: array.reshape(shape))


def copy(x: Value) -> Value:
    return _moved(x, np.copy)


def squeeze(x: Value, axis: Any = None) -> Value:
    return _moved(x, lambda array: np.squeeze(array, axis))


def expand_dims(x: Value, axis: Any) -> Value:
    return _moved(x, lambda array: np.expand_dims(array, axis))


def transpose(x: Value, axes: Any = None) -> Value:
    return _moved(x, lambda array: np.transpose(array, axes))


def swapaxes(x: Value, axis1: int, axis2: int) -> Value:
    return _moved(x, lambda array: np.swapaxes(array, axis1, axis2))


def moveaxis(x: Value, source: Any, destination: Any) -> Value:
    return _moved(x, lambda array: np.moveaxis(array, source, destination))


def broadcast_to(x: Value, shape: Any) -> Value:
    return _moved(x, lambda array: np.broadcast_to(array, shape))


def tile(x: Value, reps: Any) -> Value:
    return _moved(x, lambda array: np.tile(array, reps))


def flip(x: Value, axis: Any = None) -> Value:
    return _moved(x, lambda array: np.flip(array, axis))


def split(x: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    parts = np.split(np.arange(x.shape[axis]), indices_or_sections)
    return [take(x, part, axis) for part in parts]


def take(x: Value, indices: Any, axis: int | None = None) -> Value:
    def move(array: Array) -> Array:
        size = array.size if axis is None else array.shape[axis]
        return np.asarray(np.take(array, _clamped(indices, size), axis))

    return _moved(x, move)


def gather_nd(x: Value, indices: Any) -> Value:
    coordinates = np.moveaxis(np.asarray(indices), -1, 0)
    return _moved(x, lambda array: array[tuple(map(_clamped, coordinates, array.shape))])


def _clamped(indices: Any, size: int) -> Array:
    return np.asarray(np.clip(np.asarray(indices, np.int64), -size, size - 1))


def pad(x: Value, pad_width: Any, mode: Any = "constant", constant_values: Any = None) -> Value:
    if not x.shape:
        return copy(x)
    if mode != "constant":
        return _moved(x, lambda array: np.pad(array, pad_width, mode))
    fill = 0 if constant_values is None else constant_values
    if isinstance(x, Quantized):
        scale, zero_point = (values.flat[0] for values in aligned(x.quant, len(x.shape)))
        with np.errstate(over="ignore", under="ignore"):
            steps = away(np.nan_to_num(np.float32(fill) / scale))
        fill = to_stored(steps, Quant(scale, zero_point), x.dtype).stored
    return _moved(
        x,
        lambda array: np.pad(array, pad_width, constant_values=fill),
        lambda labels: np.pad(labels, pad_width, constant_values=-1),
    )


def _as_nhwc(x: Value, layout: str, move: Callable[[Array], Array]) -> Value:
    if layout == "NHWC":
        return _moved(x, move)
    return _moved(x, lambda array: move(array.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2))


def depth_to_space(x: Value, block_size: int, *, layout: str = "NHWC", mode: str = "DCR") -> Value:
    def move(image: Array) -> Array:
        n, h, w, c = image.shape
        blocks = block_size**2
        result = np.empty((n, h * block_size, w * block_size, c // blocks), image.dtype)
        for place, (row, column) in enumerate(np.ndindex(block_size, block_size)):
            part = np.split(image, blocks, 3)[place] if mode == "DCR" else image[..., place::blocks]
            result[:, row::block_size, column::block_size] = part
        return result

    return _as_nhwc(x, layout, move)


def space_to_depth(x: Value, block_size: int, *, layout: str = "NHWC") -> Value:
    return _as_nhwc(
        x, layout, lambda image: np.concatenate(_phases(image, block_size, block_size), 3)
    )


def space_to_batch(
    x: Value, block_shape: Any, paddings: Any = None, *, layout: str = "NHWC"
) -> Value:
    if np.any(paddings):
        margins = dict(zip("HW", np.broadcast_to(paddings, (2, 2)).tolist(), strict=True))
        x = pad(x, [margins.get(letter, (0, 0)) for letter in layout])
    height, width = np.broadcast_to(block_shape, 2)
    return _as_nhwc(x, layout, lambda image: np.concatenate(_phases(image, height, width)))


def batch_to_space(x: Value, block_shape: Any, crops: Any = None, *, layout: str = "NHWC") -> Value:
    height, width = np.broadcast_to(block_shape, 2)
    (top, bottom), (left, right) = np.broadcast_to(0 if crops is None else crops, (2, 2))

    def move(image: Array) -> Array:
        n, h, w, c = image.shape
        result = np.empty((n // (height * width), h * height, w * width, c), image.dtype)
        parts = np.split(image, height * width)
        for phase, part in zip(_phases(result, height, width), parts, strict=True):
            phase[...] = part
        return result[:, top : h * height - bottom, left : w * width - right]

    return _as_nhwc(x, layout, move)


def _phases(image: Array, height: int, width: int) -> list[Array]:
    """A view of the pixels at each position within a block."""
    return [image[:, row::height, column::width] for row, column in np.ndindex(height, width)]


def stack(
    arrays: Sequence[Value],
    axis: int = 0,
    *,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Value:
    return concatenate(
        [expand_dims(x, axis) for x in arrays], axis, dtype=dtype, out_quant=out_quant
    )


def concatenate(
    arrays: Sequence[Value],
    axis: int | None = 0,
    *,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Value:
    parts = [_rescaled(x, out_quant) for x in arrays if isinstance(x, Quantized)]
    if not parts:
        plain = [np.asarray(x) for x in arrays]
        common = promote(*(x.dtype for x in plain)) if dtype is None else dtype
        with np.errstate(over="ignore"):
            return np.concatenate([x.astype(common) for x in plain], axis)
    stored = np.concatenate([x.stored for x in parts], axis)
    quant = parts[0].quant
    if axis is not None and quant.axis == axis % stored.ndim:
        pairs = zip(*(aligned(x.quant, stored.ndim) for x in parts), strict=True)
        scales, zero_points = (np.concatenate(values, None) for values in pairs)
        quant = Quant(scales, zero_points, axis)
    return Quantized(stored, quant)


def _rescaled(x: Quantized, out_quant: Quant | None) -> Quantized:
    if out_quant is None or x.quant == out_quant:
        return x
    (scale, zero_point), (out_scale, _) = per_tensor("x", x.quant), per_tensor("out", out_quant)
    if x.dtype.itemsize > 1:
        return to_stored(rescale(centred(x), *split_ratio(scale / out_scale)), out_quant, x.dtype)
    ratio = np.float32(scale) * (1 / np.float32(out_scale))
    return to_stored(away(x.stored * ratio + -zero_point * ratio), out_quant, x.dtype)
