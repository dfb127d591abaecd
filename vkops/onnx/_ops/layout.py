"""Shapes, ops that only move elements, and ops that make tensors from sizes."""

import itertools
import math
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import FLOAT32, Array, at_least_float32, is_float
from vkops._errors import ModelError, ShapeError
from vkops._model.operators import Value, Visit, integer, integers
from vkops._tensor import Tensor
from vkops.onnx._file import dtype_of
from vkops.onnx._nodes import RANDOM_OPS
from vkops.onnx._ops.table import Sizes, along, axis_of, chosen, row

Widths = list[tuple[int, int]]  # before and after, for each axis


@row("Shape", passes_on=True)
def shape_of(visit: Visit, x: Value, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


@row("Size", passes_on=True)
def size_of(visit: Visit, x: Value) -> Array:
    return np.array(x.size, np.int64)


@row("Identity", "OptionalGetElement", on_host=True, passes_on=True)
def identity(visit: Visit, x: Any) -> Any:
    return x


@row("Reshape", static=(1,), on_host=True)
def reshape(visit: Visit, x: Any, shape: Array, *, allowzero: int = 0) -> Any:
    sizes = integers("shape", shape)
    if not allowzero:
        sizes = [size or x.shape[axis] for axis, size in enumerate(sizes)]
    return visit.ops.reshape(x, sizes)


@row("Flatten", on_host=True)
def flatten(visit: Visit, x: Any, *, axis: int) -> Any:
    axis = axis if axis == x.ndim else axis_of(axis, x.ndim)
    return visit.ops.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@row("Squeeze", static=(1,), on_host=True)
def squeeze(visit: Visit, x: Any, axes: Array | None = None) -> Any:
    return visit.ops.squeeze(x, None if axes is None else tuple(integers("axes", axes)))


@row("Unsqueeze", static=(1,), on_host=True)
def unsqueeze(visit: Visit, x: Any, axes: Array) -> Any:
    return visit.ops.expand_dims(x, tuple(integers("axes", axes)))


@row("Transpose", on_host=True)
def transpose(visit: Visit, x: Any, *, perm: Sizes | None = None) -> Any:
    return visit.ops.transpose(x, perm)


@row("Expand", static=(1,), on_host=True)
def expand(visit: Visit, x: Any, shape: Array) -> Any:
    return visit.ops.broadcast_to(x, np.broadcast_shapes(x.shape, integers("shape", shape)))


@row("Tile", static=(1,), on_host=True)
def tile(visit: Visit, x: Any, repeats: Array) -> Any:
    return visit.ops.tile(x, integers("repeats", repeats, x.ndim))


@row("Concat", on_host=True)
def concatenate(visit: Visit, *parts: Any, axis: int) -> Any:
    # PyTorch lets an empty vector join tensors of any rank.
    return visit.ops.concatenate([x for x in parts if x.shape != (0,)] or parts, axis)


@row("Split", static=(1,), on_host=True)
def split(visit: Visit, x: Any, sizes: Array | None = None, *, axis: int) -> list[Any]:
    length, count = x.shape[axis_of(axis, x.ndim)], len(visit.node.results)
    if sizes is not None:
        return cut(x, integers("split", sizes, count), axis)
    each = -(-length // count)
    return cut(x, [min(each, max(length - each * place, 0)) for place in range(count)], axis)


def cut(x: Any, sizes: Sizes, axis: int) -> list[Any]:
    axis, ends = axis_of(axis, x.ndim), [0, *itertools.accumulate(sizes)]
    if ends[-1] != x.shape[axis] or min(sizes, default=0) < 0:
        raise ShapeError(f"parts of {sizes} do not make up a size of {x.shape[axis]}")
    return [x[along(axis, slice(*pair))] for pair in itertools.pairwise(ends)]


@row("Slice", static=(1, 2, 3, 4), on_host=True)
def slice_(
    visit: Visit,
    x: Any,
    starts: Array,
    ends: Array,
    axes: Array | None = None,
    steps: Array | None = None,
) -> Any:
    count, index = starts.size, [slice(None)] * x.ndim
    for start, end, axis, step in zip(
        integers("starts", starts),
        integers("ends", ends, count),
        range(count) if axes is None else integers("axes", axes, count),
        [1] * count if steps is None else integers("steps", steps, count),
        strict=True,
    ):
        size = x.shape[axis_of(axis, x.ndim)]
        # Python would find nothing in going back from before the start.
        index[axis] = slice(max(start, -size), end, step)
    return x[tuple(index)]


@row("Pad", static=(1, 2, 3), on_host=True)
def pad(
    visit: Visit,
    x: Any,
    pads: Array,
    value: Array | None = None,
    axes: Array | None = None,
    *,
    mode: str,
) -> Any:
    padded = range(x.ndim) if axes is None else integers("axes", axes)
    flat, widths = integers("pads", pads, 2 * len(padded)), [(0, 0)] * x.ndim
    for place, axis in enumerate(padded):
        widths[axis_of(axis, x.ndim)] = flat[place], flat[place + len(padded)]
    if mode == "constant":
        return pad_or_crop(
            visit.ops, x, widths, value.item() if value is not None and value.size else 0
        )
    return visit.ops.pad(_cropped(x, widths), _added(widths), mode)


def pad_or_crop(ops: Any, x: Any, widths: Widths, fill: float = 0) -> Any:
    """A negative width removes elements."""
    return _cropped(ops.pad(x, _added(widths), constant_values=fill), widths)


def _added(widths: Widths) -> Widths:
    return [(max(before, 0), max(after, 0)) for before, after in widths]


def _cropped(x: Any, widths: Widths) -> Any:
    return x[tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in widths)]


@row("DepthToSpace")
def depth_to_space(visit: Visit, x: Tensor, *, blocksize: int, mode: Any = "DCR") -> Tensor:
    return vk.depth_to_space(x, blocksize, layout="NCHW", mode=mode)


@row("SpaceToDepth")
def space_to_depth(visit: Visit, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    order = chosen("mode", mode, {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)})
    batch, channels, height, width = x.shape
    height, width = height // blocksize, width // blocksize
    blocks = x.reshape(batch, channels, height, blocksize, width, blocksize).transpose(order)
    return blocks.reshape(batch, channels * blocksize**2, height, width)


@row("Trilu", static=(1,))
def triangle(visit: Visit, x: Tensor, k: Array | None = None, *, upper: int) -> Tensor:
    return (vk.triu if upper else vk.tril)(x, k=0 if k is None else integer("k", k))


@row("Dropout", static=(1, 2))
def dropout(
    visit: Visit, x: Tensor, ratio: Array | None = None, training: Array | None = None
) -> list[Tensor]:
    if training is not None and training.item() and (ratio is None or ratio.item()):
        raise ModelError("it is in training mode; export the model for inference")
    return [x, vk.ones(x.shape, bool)] if len(visit.node.results) > 1 else [x]


@row("ConstantOfShape", static=(0,), on_host=True)
def constant_of_shape(visit: Visit, shape: Array, *, value: Array | None = None) -> Any:
    fill, dtype = (0, FLOAT32) if value is None else (value.item(), value.dtype)
    return visit.ops.full(integers("shape", shape), fill, dtype)


@row("Range", static=(0, 1, 2), on_host=True)
def range_(visit: Visit, start: Array, limit: Array, delta: Array) -> Any:
    working = at_least_float32(start.dtype) if is_float(start.dtype) else start.dtype
    steps = visit.ops.arange(start.item(), limit.item(), delta.item(), working)
    return visit.ops.astype(steps, start.dtype)


@row("EyeLike")
def eye_like(visit: Visit, x: Tensor, *, k: int, dtype: int | None = None) -> Tensor:
    rows, columns = x.shape
    return vk.eye(rows, columns, k=k, dtype=dtype_of(dtype) if dtype else x.dtype)


@row("OneHot", static=(1,))
def one_hot(visit: Visit, indices: Tensor, depth: Array, values: Tensor, *, axis: int) -> Tensor:
    count, wanted = int(depth.item()), indices.astype("int32", overflow="saturate")
    is_hot = vk.one_hot(vk.where(wanted < 0, wanted + count, wanted), count, axis=axis, dtype=bool)
    return vk.where(is_hot, values[1], values[0])


@row(*RANDOM_OPS, stateful=True)
def random(visit: Visit, state: Tensor, like: Tensor | None = None, **attributes: Any) -> Tensor:
    generator = object.__new__(vk.random.Generator)
    generator._state = vk.copy(state)
    shape, dtype = (attributes["shape"], FLOAT32) if like is None else (like.shape, like.dtype)
    dtype = dtype_of(attributes["dtype"]) if "dtype" in attributes else dtype
    values: Tensor
    if visit.node.op.startswith("RandomNormal"):
        values = (
            generator.standard_normal(shape, at_least_float32(dtype)) * attributes["scale"]
            + attributes["mean"]
        )
    elif like is not None and visit.node.op == "Bernoulli":
        values = generator.random(shape, at_least_float32(like.dtype)) < like
    else:
        low, high = attributes["low"], attributes["high"]
        values = generator.random(shape, at_least_float32(dtype)) * (high - low) + low
    visit.walk.state[visit.node.operands[0]] = generator._state
    return values.astype(dtype)
