"""References of the ops that move elements. Those of assignments return a changed copy."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._dtypes import Array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value, by_channel
from vkops.testing.reference._fixed_point import away, centred, rescale, split_ratio, to_stored
from vkops.testing.reference._rules import common_dtype, scale_and_zero


def _moved(x: Value, move: Callable[[Array], Any], origins: Sequence[Any] | None = None) -> Value:
    """`move(x)`. `origins` says which axis of `x` each axis of the result is, for the scales of
    channels to follow. By default the axes line up at the end."""
    if not isinstance(x, Quantized):
        return np.array(move(np.asarray(x)))
    stored, quant = np.array(move(x.stored)), x.quant
    if quant.axis is None:
        return Quantized(stored, quant)
    if origins is None:
        origins = range(x.stored.ndim - stored.ndim, x.stored.ndim)
    axis = origins.index(quant.axis) if quant.axis in origins else None
    if x.shape[quant.axis] == 1 and (axis is None or stored.shape[axis] != 1):
        scales, zero_points = by_channel(quant)
        return Quantized(stored, Quant(scales[0], zero_points[0]))
    return Quantized(stored, Quant(quant.scale, quant.zero_point, axis))


def _axes(x: Value) -> list[int]:
    return list(range(len(x.shape)))


def _selected(x: Value, axis: int, kept: Array) -> Value:
    """These slices of `x`, each with its own scale if the axis has them."""
    if not isinstance(x, Quantized) or x.quant.axis != _axes(x)[axis]:
        return _moved(x, lambda array: array.take(kept, axis))
    scales, zero_points = by_channel(x.quant)
    quant = Quant(scales[0], zero_points[0])
    if kept.size:
        quant = Quant(scales[kept], zero_points[kept], axis)
    return Quantized(x.stored.take(kept, axis), quant)


def reshape(x: Value, shape: Any) -> Value:
    if not isinstance(x, Quantized):
        return np.array(np.reshape(x, shape))
    # An axis is kept where the result has one of its size, with as many elements after it.
    old, new = (
        [(size, math.prod(sizes[axis + 1 :])) for axis, size in enumerate(sizes)]
        for sizes in (x.shape, x.stored.reshape(shape).shape)
    )
    axis = x.quant.axis
    origins = [axis if axis is not None and place == old[axis] else None for place in new]
    return _moved(x, lambda array: array.reshape(shape), origins)


def copy(x: Value) -> Value:
    return _moved(x, np.copy)


def squeeze(x: Value, axis: Any = None) -> Value:
    named = _axes(x) if axis is None else np.take(_axes(x), axis)
    kept = [index for index in _axes(x) if x.shape[index] != 1 or not np.isin(index, named)]
    return _moved(x, lambda array: np.squeeze(array, axis), kept)


def expand_dims(x: Value, axis: Any) -> Value:
    return _moved(x, lambda array: np.expand_dims(array, axis), _after(np.expand_dims, x, axis))


def transpose(x: Value, axes: Any = None) -> Value:
    return _moved(x, lambda array: np.transpose(array, axes), _after(np.transpose, x, axes))


def swapaxes(x: Value, axis1: int, axis2: int) -> Value:
    return transpose(x, _after(np.swapaxes, x, axis1, axis2))


def moveaxis(x: Value, source: Any, destination: Any) -> Value:
    return transpose(x, _after(np.moveaxis, x, source, destination))


def _after(function: Callable[..., Array], x: Value, *arguments: Any) -> list[int]:
    """The axes of `x` after `function`, told apart by their sizes in a probe. New ones are -1."""
    probe = np.broadcast_to(0, [axis + 2 for axis in _axes(x)])
    return [size - 2 for size in function(probe, *arguments).shape]


def broadcast_to(x: Value, shape: Any) -> Value:
    return _moved(x, lambda array: np.broadcast_to(array, shape))


def tile(x: Value, reps: Any) -> Value:
    return _moved(x, lambda array: np.tile(array, reps))


def flip(x: Value, axis: Any = None) -> Value:
    for index in _axes(x) if axis is None else np.ravel(axis).tolist():
        x = _selected(x, index, np.arange(x.shape[index])[::-1])
    return x


def split(x: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    parts = np.split(np.arange(x.shape[axis]), indices_or_sections)
    return [_selected(x, axis, part) for part in parts]


def take(x: Value, indices: Any, axis: int | None = None, *, mode: Any = "raise") -> Value:
    if axis is None:
        x, axis = reshape(x, -1), 0
    picks = np.asarray(indices, np.int64)
    origins: list[int | None] = [*_axes(x)]
    origins[axis : axis + 1 or None] = [None] * picks.ndim
    return _moved(x, lambda array: array.take(picks, axis, mode=mode), origins)


def gather_nd(x: Value, indices: Any) -> Value:
    coordinates = np.moveaxis(np.asarray(indices), -1, 0)
    origins = [*[None] * (coordinates.ndim - 1), *_axes(x)[len(coordinates) :]]
    return _moved(x, lambda array: array[tuple(coordinates)], origins)


def pad(x: Value, pad_width: Any, mode: Any = "constant", constant_values: Any = None) -> Value:
    if not x.shape:
        return copy(x)
    if mode != "constant":
        return _moved(x, lambda array: np.pad(array, pad_width, mode))
    fill = 0 if constant_values is None else constant_values
    if isinstance(x, Quantized):
        scale, zero_point = (values[0] for values in by_channel(x.quant))
        with np.errstate(over="ignore", under="ignore"):
            steps = away(np.nan_to_num(np.float32(fill) / scale))
        fill = to_stored(steps, Quant(scale, zero_point), x.dtype).stored
    return _moved(x, lambda array: np.pad(array, pad_width, constant_values=fill))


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
        common = common_dtype(*(x.dtype for x in plain)) if dtype is None else dtype
        with np.errstate(over="ignore"):
            return np.concatenate([x.astype(common) for x in plain], axis)
    stored = np.concatenate([x.stored for x in parts], axis)
    along = [x for x in parts if axis is not None and x.quant.axis == axis % stored.ndim]
    if not along:
        return Quantized(stored, parts[0].quant)
    scales, zero_points = map(
        np.concatenate, zip(*(by_channel(x.quant) for x in along), strict=True)
    )
    return Quantized(stored, Quant(scales, zero_points, axis))


def _rescaled(x: Quantized, out_quant: Quant | None) -> Quantized:
    if out_quant is None or x.quant == out_quant:
        return x
    (scale, zero_point), (out_scale, _) = scale_and_zero(x.quant), scale_and_zero(out_quant)
    if x.dtype.itemsize > 1:
        return to_stored(rescale(centred(x), *split_ratio(scale / out_scale)), out_quant, x.dtype)
    ratio = np.float32(scale) * (1 / np.float32(out_scale))
    return to_stored(away(x.stored * ratio + -zero_point * ratio), out_quant, x.dtype)


def getitem(x: Value, index: Any) -> Value:
    if isinstance(x, Quantized):
        return Quantized(x.stored[index], x.quant)
    return np.array(x[index])


def take_along_axis(x: Value, indices: Array, axis: int | None = -1) -> Value:
    if isinstance(x, Quantized):
        return Quantized(np.take_along_axis(x.stored, indices, axis), x.quant)
    return np.take_along_axis(x, indices, axis)


def setitem(x: Value, index: Any, value: Any) -> Value:
    changed = np.array(x.stored if isinstance(x, Quantized) else x)
    changed[index] = value.stored if isinstance(value, Quantized) else value
    return Quantized(changed, x.quant) if isinstance(x, Quantized) else changed


def on_copy(change: Callable[..., None]) -> Callable[..., Array]:
    def changed(x: Array, *arguments: Any) -> Array:
        with np.errstate(all="ignore"):
            change(result := np.array(x), *arguments)
        return result

    return changed


def add_at(x: Array, index: Any, value: Any) -> Array:
    return on_copy(np.add.at)(x, index, np.asarray(value).astype(x.dtype))


copyto, putmask = on_copy(np.copyto), on_copy(np.putmask)
fill_diagonal, put_along_axis = on_copy(np.fill_diagonal), on_copy(np.put_along_axis)
sliding_window_view = np.lib.stride_tricks.sliding_window_view
