"""Elementwise builtins of one operand."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import Array
from vkops._errors import ModelError
from vkops._quant import per_tensor
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call
from vkops.tflite._builtins.tables import rescaled, tabulated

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
    scale, out_scale = map(float, _scales(call, x))

    def leaky(steps: Array) -> Array:
        below = rescaled(steps, scale * alpha / out_scale)
        return np.where(steps < 0, below, rescaled(steps, scale / out_scale))

    return tabulated(x, leaky, call.dtype, call.quant)


def elu(call: Call, x: Tensor) -> Tensor:
    if x.quant is None:
        # Unlike exp(x) - 1, this keeps its digits near 0.
        return vk.where(x < 0, vk.tanh(x * 0.5) * (vk.exp(x) + 1), x)
    scale, out_scale = _scales(call, x)

    def exponential(steps: Array) -> Array:
        real = steps.astype(np.float32) * scale
        result = np.where(real < 0, np.expm1(real), real) * (1 / out_scale)
        return np.asarray(np.trunc(result + np.copysign(0.5, result, dtype=np.float64)))

    return tabulated(x, exponential, call.dtype, call.quant)


def _scales(call: Call, x: Tensor) -> tuple[np.float32, np.float32]:
    scale, out_scale = per_tensor("x", x.quant)[0], per_tensor("the result", call.quant)[0]
    return np.float32(scale), np.float32(out_scale)
