"""Builtins that make a tensor from sizes, or read a tensor's sizes."""

import math
from typing import Any

import numpy as np

import vkops as vk
from vkops._arguments import axis_index, broadcast_shapes
from vkops._dtypes import INT32, Array, is_float
from vkops._errors import ModelError
from vkops._model.operators import integer, integers
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call


def shape(call: Call, x: Tensor) -> Array:
    return np.array(x.shape, INT32)


def rank(call: Call, x: Tensor) -> Array:
    return np.array(x.ndim, INT32)


def broadcast_args(call: Call, a: Array, b: Array) -> Any:
    shapes = (tuple(integers("a shape", each)) for each in (a, b))
    return call.ops.reshape(np.array(broadcast_shapes(*shapes), INT32), -1)


def fill(call: Call, sizes: Array, value: Tensor) -> Any:
    return call.ops.broadcast_to(value, integers("the shape", sizes))


def zeros_like(call: Call, x: Tensor) -> Any:
    return call.ops.zeros(x.shape, x.dtype)


def range_(call: Call, start: Array, limit: Array, delta: Array) -> Any:
    if any(each.size != 1 or each.dtype != call.dtype for each in (start, limit, delta)):
        raise ModelError(f"start, limit and delta must each be one {call.dtype}")
    first, last, step = (each.item() for each in (start, limit, delta))
    with np.errstate(all="ignore"):
        # Floats are divided in their own precision, which can change the count.
        real = call.dtype if is_float(call.dtype) else np.float64
        count = (np.subtract(limit, start, dtype=real) / delta).item()
    if not 0 <= count < math.inf:
        raise ModelError(f"steps of {step} do not lead from {first} to {last}")
    return call.ops.arange(math.ceil(count), dtype=call.dtype) * step + first


def one_hot(call: Call, indices: Tensor, depth: Array, on: Tensor, off: Tensor) -> Tensor:
    axis = axis_index(call.option("Axis"), indices.ndim + 1)
    classes = vk.arange(integer("the depth", depth))
    classes = classes.reshape(classes.size, *[1] * (indices.ndim - axis))
    return vk.where(vk.expand_dims(indices, axis) == classes, on.reshape(()), off.reshape(()))
