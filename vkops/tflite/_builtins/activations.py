"""Elementwise builtins of one operand."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import ModelError
from vkops._kernels.elementwise.levels import Levels, rescale
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call
from vkops.tflite._builtins.tables import tabulated

Unary = Callable[[Call, Tensor], Any]


def unary(op: str) -> Unary:
    def run(call: Call, x: Tensor) -> Any:
        function = getattr(call.ops, op)
        return function(x) if call.quant is None else function(x, out_quant=call.quant)

    return run


def logical_not(call: Call, x: Tensor) -> Any:
    return call.ops.logical_not(x)


def clamp(low: int, high: int | None) -> Unary:
    def run(call: Call, x: Tensor) -> Any:
        return call.ops.clip(x, low, high, out_quant=call.quant)

    return run


def gelu(call: Call, x: Tensor) -> Tensor:
    return vk.gelu(x, bool(call.option("Approximate")), out_quant=call.quant)


def leaky_relu(call: Call, x: Tensor) -> Tensor:
    alpha = call.option("Alpha")
    if not math.isfinite(alpha):
        raise ModelError(f"alpha must be finite, not {alpha}")
    if x.quant is None:
        return vk.where(x > 0, x, x * alpha)
    return tabulated(x, functools.partial(_leaky_steps, alpha), call.dtype, call.quant)


def _leaky_steps(alpha: float, levels: Levels) -> Array:
    steps, scale, out_scale = levels.centred, levels.scale, levels.out_scale
    below = rescale(steps, scale * alpha / out_scale)
    return np.where(steps < 0, below, rescale(steps, scale / out_scale))


def elu(call: Call, x: Tensor) -> Tensor:
    if x.quant is None:
        # Unlike exp(x) - 1, this keeps its digits near 0.
        return vk.where(x < 0, vk.tanh(x * 0.5) * (vk.exp(x) + 1), x)
    return tabulated(x, _elu_steps, call.dtype, call.quant)


def _elu_steps(levels: Levels) -> Array:
    real = levels.float32
    return np.asarray(np.where(real < 0, np.expm1(real), real) * (1 / np.float32(levels.out_scale)))
