"""Builtins that reshape, join, repeat and pad."""

import itertools
import math
from typing import Any

import numpy as np

import vkops as vk
from vkops._arguments import axis_index
from vkops._dtypes import BOOL, Array
from vkops._errors import ModelError, ShapeError
from vkops._model.operators import integer, integers, pairs
from vkops._ops.creation.ranges import positions
from vkops._quant import per_tensor
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call


def identity(call: Call, x: Tensor) -> Tensor:
    return x


def reshape(call: Call, x: Tensor, shape: Array | None = None) -> Any:
    if shape is not None and shape.ndim == 1:
        sizes = integers("the shape", shape)
    elif (sizes := call.options.get("NewShape", [])) == [0]:  # as old converters wrote rank 0
        sizes = []
    if 0 in sizes and sizes.count(-1) == 1:  # LiteRT then goes by the sizes that are not 0
        rest = math.prod(filter(None, x.shape)) // math.prod(size for size in sizes if size > 0)
        sizes = [rest if size == -1 else size for size in sizes]
    return call.ops.reshape(x, sizes)


def squeeze(call: Call, x: Tensor) -> Any:
    axes = {axis_index(axis, x.ndim) for axis in call.options.get("SqueezeDims", ())}
    return call.ops.squeeze(x, tuple(axes) or None)


def expand_dims(call: Call, x: Tensor, axis: Array) -> Any:
    return call.ops.expand_dims(x, integer("the axis", axis))


def transpose(call: Call, x: Tensor, axes: Array) -> Any:
    return call.ops.transpose(x, integers("the axes", axes))


def reverse(call: Call, x: Tensor, axes: Array) -> Any:
    return call.ops.flip(x, tuple(integers("the axes", axes)))


def tile(call: Call, x: Tensor, counts: Array) -> Any:
    return call.ops.tile(x, integers("the counts", counts, x.ndim))


def broadcast_to(call: Call, x: Tensor, shape: Array) -> Any:
    return call.ops.broadcast_to(x, integers("the shape", shape))


def concatenate(call: Call, *parts: Tensor) -> Any:
    parts = tuple(call.ops.reshape(part, 1) if not part.ndim else part for part in parts)
    return call.activated(call.ops.concatenate(parts, call.option("Axis"), out_quant=call.quant))


def pack(call: Call, *parts: Tensor) -> Any:
    return call.ops.stack(parts, call.option("Axis"))


def unpack(call: Call, x: Tensor) -> list[Any]:
    axis = axis_index(call.option("Axis"), x.ndim)
    if x.shape[axis] != len(call.results):
        raise ShapeError(f"axis {axis} of shape {x.shape} does not have {len(call.results)} parts")
    return [call.ops.squeeze(part, axis) for part in call.ops.split(x, x.shape[axis], axis)]


def split(call: Call, axis: Array, x: Tensor) -> Any:
    return call.ops.split(x, len(call.results), integer("the axis", axis))


def split_v(call: Call, x: Tensor, sizes: Array, axis: Array) -> Any:
    index = axis_index(integer("the axis", axis), x.ndim)
    asked = integers("the sizes", sizes, len(call.results))
    parts = [x.shape[index] - sum(asked) - 1 if size == -1 else size for size in asked]
    if min(parts) < 0 or sum(parts) != x.shape[index] or asked.count(-1) > 1:
        raise ShapeError(f"sizes {asked} do not make up axis {index} of shape {x.shape}")
    return call.ops.split(x, list(itertools.accumulate(parts[:-1])), index)


def pad(call: Call, x: Tensor, paddings: Array, fill: Tensor | None = None) -> Any:
    widths = pairs("the paddings", paddings, x.ndim)
    if fill is None:
        zero = 0 if call.quant is None else per_tensor("the result", call.quant)[1]
        return call.ops.pad(x, widths, constant_values=zero)
    if fill.size != 1 or fill.dtype != x.dtype:
        raise ModelError(f"the padding is one {x.dtype}, not {fill.dtype} of shape {fill.shape}")
    if (value := call.known[2]) is not None:
        return call.ops.pad(x, widths, constant_values=value.reshape(()))
    inside = vk.pad(vk.ones(x.shape, BOOL), widths)
    return vk.where(inside, vk.pad(x, widths), fill.reshape(()))


def mirror_pad(call: Call, x: Tensor, paddings: Array) -> Tensor:
    mode: Any = call.enum("Mode", "MirrorPadMode").lower()
    return vk.pad(x, pairs("the paddings", paddings, x.ndim), mode)


def depth_to_space(call: Call, x: Tensor) -> Tensor:
    return vk.depth_to_space(x, call.option("BlockSize"))


def space_to_depth(call: Call, x: Tensor) -> Tensor:
    return vk.space_to_depth(x, call.option("BlockSize"))


def space_to_batch(call: Call, x: Tensor, block: Array, paddings: Array) -> Tensor:
    return _with_batch(vk.space_to_batch, x.with_quant(call.quant), block, paddings)


def batch_to_space(call: Call, x: Tensor, block: Array, crops: Array) -> Tensor:
    return _with_batch(vk.batch_to_space, x, block, crops)


def _with_batch(op: Any, x: Tensor, block: Array, margins: Array) -> Tensor:
    count = 1 if x.ndim == 3 else 2
    sizes, widths = integers("the block", block, count), pairs("the margins", margins, count)
    if x.ndim == 3:  # a sequence is an image of width 1
        return vk.squeeze(op(vk.expand_dims(x, 2), [*sizes, 1], [*widths, [0, 0]]), 2)
    result: Tensor = op(x, sizes, widths)
    return result


def matrix_diag(call: Call, diagonal: Tensor) -> Tensor:
    return _on_diagonal(diagonal, diagonal.shape[-1:] * 2, np.zeros((), diagonal.dtype))


def matrix_set_diag(call: Call, x: Tensor, diagonal: Tensor) -> Tensor:
    if x.ndim < 2 or diagonal.shape != (*x.shape[:-2], min(x.shape[-2:])):
        raise ShapeError(f"shape {diagonal.shape} is not that of a diagonal of shape {x.shape}")
    return _on_diagonal(diagonal, x.shape[-2:], x)


def _on_diagonal(diagonal: Tensor, size: tuple[int, ...], elsewhere: Any) -> Tensor:
    if not diagonal.ndim:
        raise ShapeError("a diagonal needs at least one axis")
    values = diagonal[..., None] if size[0] < size[1] else diagonal[..., None, :]
    return vk.where(positions(size[0])[:, None] == positions(size[1]), values, elsewhere)
