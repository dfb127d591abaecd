"""Builtins that read sizes, or make a tensor from them. Random ones keep a generator as state."""

import contextlib
import math
import secrets
from collections.abc import Iterator
from typing import Any

import numpy as np

import vkops as vk
from vkops._arguments import broadcast_shapes
from vkops._dtypes import FLOAT32, INT32, UINT32, Array, is_float
from vkops._errors import ModelError, ShapeError
from vkops._model.operators import integer, integers
from vkops._ops.random import Generator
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
    is_hot = vk.one_hot(indices, integer("the depth", depth), axis=call.option("Axis"), dtype=bool)
    return vk.where(is_hot, on.reshape(()), off.reshape(()))


def uniform(call: Call, shape: Array) -> Tensor:
    with _generator(call) as rng:
        return rng.random(integers("the shape", shape), FLOAT32)


def normal(call: Call, shape: Array) -> Tensor:
    with _generator(call) as rng:
        return rng.standard_normal(integers("the shape", shape), FLOAT32)


def multinomial(call: Call, logits: Tensor, count: Array) -> Tensor:
    if logits.ndim != 2:
        raise ShapeError(f"logits have a row for each item, not shape {logits.shape}")
    totals = vk.cumsum(vk.softmax(vk.where(vk.isfinite(logits), logits, -math.inf)), 1)
    with _generator(call) as rng:
        marks = rng.random((len(logits), integer("the count", count)), FLOAT32) * totals[:, -1:]
    return vk.sum(totals[:, None, :-1] <= marks[..., None], -1, call.dtype)


@contextlib.contextmanager
def _generator(call: Call) -> Iterator[Generator]:
    seeds = [call.option(name) % 2**64 for name in ("Seed", "Seed2")]
    rng = Generator(seeds if any(seeds) else secrets.randbits(64))
    state, key = call.visit.walk.state, ("generator", call.visit.node.results)
    rng._state = +state.get(key, rng._state).view(UINT32)  # a draw changes this object alone
    yield rng
    state[key] = rng._state
