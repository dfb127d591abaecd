"""Builtins that draw random values. Each has a generator in the model's state."""

import contextlib
import math
import secrets
from collections.abc import Iterator

import vkops as vk
from vkops._dtypes import UINT32, Array
from vkops._errors import ShapeError
from vkops._model.operators import integer, integers
from vkops._ops.generator import Generator
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call


def uniform(call: Call, shape: Array) -> Tensor:
    with _generator(call) as rng:
        return rng.random(integers("the shape", shape))


def normal(call: Call, shape: Array) -> Tensor:
    with _generator(call) as rng:
        return rng.standard_normal(integers("the shape", shape))


def multinomial(call: Call, logits: Tensor, count: Array) -> Tensor:
    if logits.ndim != 2:
        raise ShapeError(f"logits have a row for each item, not shape {logits.shape}")
    totals = vk.cumsum(vk.softmax(vk.where(vk.isfinite(logits), logits, -math.inf)), 1)
    with _generator(call) as rng:
        marks = rng.random((len(logits), integer("the count", count))) * totals[:, -1:]
    return vk.sum(totals[:, None, :-1] <= marks[..., None], -1)


@contextlib.contextmanager
def _generator(call: Call) -> Iterator[Generator]:
    seeds = [call.option(name) % 2**64 for name in ("Seed", "Seed2")]
    rng = Generator(seeds if any(seeds) else secrets.randbits(64))
    state, key = call.visit.walk.state, ("generator", call.visit.node.results)
    rng._state = state.get(key, rng._state).view(UINT32)  # a draw changes this object alone
    yield rng
    state[key] = rng._state
