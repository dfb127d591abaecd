"""Elementwise builtins, and conversions."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import vkops as vk
from vkops._arguments import activation_bounds
from vkops._dtypes import FLOAT32, INT8, INT16, INT32, Array, DType, is_float
from vkops._errors import ModelError, ShapeError
from vkops._kernels.elementwise.tables import Formula, Levels, rescale, tabulate
from vkops._kernels.fixed_point import round_away, stored_bounds
from vkops._model.integers import check_divisor, integer_power, truncated_quotient
from vkops._ops.indexing.take import taken
from vkops._ops.quantization.conversions import lookup
from vkops._quant import Quant, per_tensor
from vkops._spec import Spec
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call

Unary = Callable[[Call, Tensor], Any]

Binary = Callable[[Call, Tensor, Tensor], Any]

_POWER_OF_TWO_SLACK = 1e-3  # of the scale's logarithm, as in LiteRT
_COMPARISON_HEADROOM = 2**8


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


def plain(op: str) -> Binary:
    return lambda call, a, b: getattr(call.ops, op)(a, b)


def fused(op: str) -> Binary:
    """An op with a fused activation and, if quantized, a result of its own scale."""
    return lambda call, a, b: getattr(call.ops, op)(
        a, b, activation=call.activation, out_quant=call.quant
    )


def add_or_subtract(op: str) -> Binary:
    def run(call: Call, a: Tensor, b: Tensor) -> Any:
        if shifts := _power_of_two_shifts(call, a, b):
            bounds = stored_bounds(activation_bounds(call.activation), call.quant, INT16)
            shifted = map(_rounding_shift, (a, b), shifts)
            return getattr(vk, op)(*shifted, activation=bounds, dtype=INT16, overflow="saturate")
        return fused(op)(call, a, b)

    return run


def _power_of_two_shifts(call: Call, a: Tensor, b: Tensor) -> tuple[int, int] | None:
    """How far int16 operands shift to the result's scale, where LiteRT adds them that way."""
    if not call.option("PotScaleInt16") or call.quant is None:
        return None
    exponents = []
    for spec in (a.spec, b.spec, call.results[0]):
        if spec.dtype != INT16 or spec.quant is None:
            return None
        scale, zero_point = per_tensor("each tensor", spec.quant)
        exponents.append(round(math.log2(scale)))
        if zero_point or abs(math.log2(scale) - exponents[-1]) >= _POWER_OF_TWO_SLACK:
            return None
    shifts = exponents[2] - exponents[0], exponents[2] - exponents[1]
    return shifts if min(shifts) == 0 else None


def _rounding_shift(x: Tensor, bits: int) -> Tensor:
    """The stored values over 2^bits, with ties away from zero."""
    if not bits:
        return x.stored
    wide, half = x.stored.astype(INT32), 2 ** (min(bits, 30) - 1)
    return vk.floor_divide(wide + half - vk.less(wide, 0), 2 * half)


def divide(call: Call, a: Tensor, b: Tensor) -> Any:
    if is_float(call.dtype) or call.quant is not None:
        return fused("divide")(call, a, b)
    check_divisor(call.visit, a, b)
    return call.activated(truncated_quotient(call.ops, a, b))


def flooring(op: str) -> Binary:
    def run(call: Call, a: Tensor, b: Tensor) -> Any:
        check_divisor(call.visit, a, b)
        return getattr(call.ops, op)(a, b)

    return run


def power(call: Call, a: Tensor, b: Tensor) -> Any:
    result = call.ops.power(a, b) if is_float(a.dtype) else integer_power(call.ops, a, b)
    if result.dtype != INT32:
        return result
    # LiteRT works in float64, and x86-64 converts whatever does not fit to the lowest int32.
    estimate = call.ops.power(*(call.ops.astype(x, FLOAT32) for x in (a, b)))
    has_wrapped = abs(estimate - call.ops.astype(result, FLOAT32)) > 2.0**30
    return call.ops.where(has_wrapped & (b > 0), -(2**31), result)


def right_shift(call: Call, x: Tensor, bits: Tensor) -> Any:
    return call.ops.right_shift(x, call.ops.clip(bits, 0, 8 * x.dtype.itemsize - 1))


def add_n(call: Call, *terms: Tensor) -> Any:
    return functools.reduce(call.ops.add, terms)


def comparison(op: str) -> Binary:
    def run(call: Call, a: Tensor, b: Tensor) -> Any:
        if all(getattr(x, "quant", None) and x.dtype.itemsize == 1 for x in (a, b)):
            scales = [per_tensor("each operand", x.quant)[0] for x in (a, b)]
            if max(scales) < 1:  # LiteRT aborts on any other, so there the real values decide
                a, b = map(_comparable, (a, b))
        return getattr(call.ops, op)(a, b)

    return run


def _comparable(x: Tensor) -> Tensor:
    """LiteRT compares real values rounded to steps of 1/256."""

    def rounded(levels: Levels) -> Array:
        return rescale(levels.centred * _COMPARISON_HEADROOM, levels.scale)

    return tabulated(x, rounded, INT32, vk.Quant(1)).stored


def select(call: Call, condition: Tensor, a: Tensor, b: Tensor) -> Any:
    if condition.ndim == 1 < a.ndim:  # one choice for each row
        condition = condition.reshape(-1, *[1] * (a.ndim - 1))
    return call.ops.where(condition, a, b)


def select_v2(call: Call, condition: Tensor, a: Tensor, b: Tensor) -> Any:
    return call.ops.where(condition, a, b)


def prelu(call: Call, x: Tensor, alpha: Tensor) -> Tensor:
    if x.dtype == INT16 and alpha.dtype == INT8:
        alpha = alpha.stored.astype(INT16).with_quant(alpha.quant)
    return vk.prelu(x, alpha, out_quant=call.quant)


def cast(call: Call, x: Tensor) -> Any:
    return call.ops.astype(x, call.dtype)


def quantize(call: Call, x: Tensor) -> Tensor:
    if call.quant is None:
        raise ModelError(f"the result must be a quantized integer, not plain {call.dtype}")
    if x.quant is None:
        return vk.quantize(x, call.quant, call.dtype)
    scale, zero_point = per_tensor("x", x.quant)
    if x.dtype == INT32:
        x = (x.stored - zero_point).with_quant(vk.Quant(scale))
    elif call.dtype == INT32:
        ratio = min(scale / per_tensor("the result", call.quant)[0], 2.0**31)
        return tabulated(x, lambda levels: rescale(levels.centred, ratio), INT32, call.quant)
    return vk.requantize(x, call.quant, call.dtype)


def dequantize(call: Call, x: Tensor) -> Any:
    return (call.ops.astype if is_float(x.dtype) else call.ops.dequantize)(x, call.dtype)


def fake_quant(call: Call, x: Tensor) -> Tensor:
    """Round to the levels of a range, which is first nudged so that 0 is one of them."""
    bits, low, high = (call.option(name) for name in ("NumBits", "Min", "Max"))
    if not (2 <= bits <= 16 and -1e38 < low < high < 1e38 and high - low > 1e-30):
        raise ModelError(f"{bits} bits over [{low}, {high}] are no quantization")
    steps = 2**bits - 1 - bool(call.option("NarrowRange"))
    scale = (np.float32(high) - np.float32(low)) / np.float32(steps)
    below = round_away(min(max(float(np.float32(-low) / scale), 0), steps))
    start, end = (float(np.float32(level) * scale) for level in (-below, steps - below))
    levels = vk.floor((vk.clip(x, start, end) - start) * float(1 / scale) + 0.5)
    return levels * float(scale) + start


def bucketize(call: Call, x: Tensor) -> Tensor:
    boundaries = np.array(call.options.get("Boundaries", ()), np.float32)
    return vk.sum(vk.greater_equal(x[..., None], boundaries), -1, INT32)


def atan2(call: Call, y: Tensor, x: Tensor) -> Tensor:
    return vk.atan2(y, x)


def bitcast(call: Call, x: Tensor) -> Tensor:
    """A wider element takes up the last axis, and a narrower one adds an axis."""
    ratio = x.dtype.itemsize / call.dtype.itemsize
    if ratio < 1 and x.shape[-1:] != (1 / ratio,):
        raise ShapeError(f"the last axis of shape {x.shape} does not make one {call.dtype}")
    shape = x.shape if ratio == 1 else x.shape[:-1] if ratio < 1 else (*x.shape, int(ratio))
    return x.reshape(-1).view(call.dtype).reshape(shape)


def tabulated(x: Tensor, formula: Formula, dtype: DType, quant: Quant | None) -> Tensor:
    per_tensor("the result", quant)
    table = tabulate(formula, x.spec, Spec((), dtype, quant))
    if x.dtype.itemsize == 1:
        return lookup(x, table, quant)
    # Negative indices count from the end.
    return taken(vk.asarray(table), x.stored).with_quant(quant)
