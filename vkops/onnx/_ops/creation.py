"""Ops that make tensors from sizes, and random ones."""

from typing import Any

import vkops as vk
from vkops._dtypes import FLOAT32, Array, is_float
from vkops._model.operators import Visit, integers
from vkops._tensor import Tensor
from vkops.onnx._nodes import RANDOM_OPS
from vkops.onnx._ops.table import axis_of, lined_up, row
from vkops.onnx._tensors import dtype_of


@row("ConstantOfShape", static=(0,), on_host=True)
def constant_of_shape(visit: Visit, shape: Array, *, value: Array | None = None) -> Any:
    fill, dtype = (0, FLOAT32) if value is None else (value.item(), value.dtype)
    return visit.ops.full(integers("shape", shape), fill, dtype)


@row("Range", static=(0, 1, 2), on_host=True)
def range_(visit: Visit, start: Array, limit: Array, delta: Array) -> Any:
    working = FLOAT32 if is_float(start.dtype) else start.dtype
    steps = visit.ops.arange(start.item(), limit.item(), delta.item(), working)
    return visit.ops.astype(steps, start.dtype)


@row("EyeLike")
def eye_like(visit: Visit, x: Tensor, *, k: int, dtype: int | None = None) -> Tensor:
    rows, columns = x.shape
    return vk.eye(rows, columns, k=k, dtype=dtype_of(dtype) if dtype else x.dtype)


@row("OneHot", static=(1,))
def one_hot(visit: Visit, indices: Tensor, depth: Array, values: Tensor, *, axis: int) -> Tensor:
    count, axis = int(depth.item()), axis_of(axis, indices.ndim + 1)
    wanted = vk.expand_dims(indices.astype("int32", overflow="saturate"), axis)
    places = lined_up(vk.arange(count), axis, wanted.ndim)
    return vk.where(vk.where(wanted < 0, wanted + count, wanted) == places, values[1], values[0])


@row(*RANDOM_OPS, stateful=True)
def random(visit: Visit, state: Tensor, like: Tensor | None = None, **attributes: Any) -> Tensor:
    generator = object.__new__(vk.random.Generator)
    generator._state = vk.copy(state)
    shape, dtype = (attributes["shape"], FLOAT32) if like is None else (like.shape, like.dtype)
    values: Tensor
    if visit.node.op.startswith("RandomNormal"):
        values = generator.standard_normal(shape) * attributes["scale"] + attributes["mean"]
    elif like is not None and visit.node.op == "Bernoulli":
        values = generator.random(shape) < like
    else:
        values = generator.uniform(attributes["low"], attributes["high"], shape)
    visit.walk.state[visit.node.operands[0]] = generator._state
    return values.astype(dtype_of(attributes["dtype"]) if "dtype" in attributes else dtype)
