"""Ops that keep values between bounds."""

from __future__ import annotations

import math
from typing import Any

from vkops._arguments import activation_bounds, broadcast_shapes, real
from vkops._dtypes import integer_range, is_integer, promote
from vkops._errors import ArgumentError, QuantError
from vkops._kernels.elementwise import quantized
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.core import as_tensor, device_of
from vkops._ops.elementwise.binary import refuse_out_quant
from vkops._ops.elementwise.operands import operand_group
from vkops._ops.elementwise.unary_checks import quantized_result
from vkops._ops.engine import apply, op
from vkops._plan import Alias, Task
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def relu(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """`maximum(x, 0)`. `out_quant` defaults to `x`'s own.

    >>> vk.relu([-2, 9]).tolist()
    [0, 9]
    """
    return apply(_check_clamp, (as_tensor(x),), "relu", out_quant)


@op
def relu6(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
    """`clip(x, 0, 6)`. `out_quant` defaults to `x`'s own.

    >>> vk.relu6([-2, 9]).tolist()
    [0, 6]
    """
    return apply(_check_clamp, (as_tensor(x),), "relu6", out_quant)


def _check_clamp(x: Spec, activation: Any, out_quant: Quant | None) -> Task:
    bounds = activation_bounds(activation)
    if x.quant is None:
        refuse_out_quant(out_quant)
        return Elementwise(x, plain_step(Op.CONVERT, operands(x), x.dtype, bounds))
    result = quantized.Result(quantized_result(x, out_quant, x.quant), bounds)
    if result.spec is x:
        return Elementwise(x, plain_step(Op.CONVERT, operands(x), x.dtype, result.stored_bounds))
    values = quantized.scaled(operands(x)[0], x)
    return Elementwise(result.spec, quantized.requantize(values, result))


@op
def clip(
    x: TensorLike,
    min: TensorLike | None = None,
    max: TensorLike | None = None,
    *,
    out_quant: Quant | None = None,
) -> Tensor:
    """`minimum(maximum(x, min), max)`, with broadcasting. None leaves that side open.

    Beside a quantized `x` the bounds are real numbers, and `out_quant` defaults to `x`'s own.

    >>> vk.clip([1, 5, 9], 2, 8).tolist()
    [2, 5, 8]
    """
    x = as_tensor(x, device_of(min, max))
    if x.quant is not None:
        return apply(_check_clamp, (x,), _real_bounds(min, max), out_quant)
    refuse_out_quant(out_quant)
    if is_integer(x.dtype):  # as in NumPy, a bound that cannot bite need not fit the dtype
        lowest, highest = integer_range(x.dtype)
        min = lowest if type(min) is int and min < lowest else min
        max = highest if type(max) is int and max > highest else max
    bounds = [bound for bound in (min, max) if bound is not None]
    return apply(_check_clip, operand_group(x, *bounds), len(bounds), min is None)


def _real_bounds(low: object, high: object) -> tuple[float, float]:
    low = real("min of a quantized tensor", -math.inf if low is None else low)
    high = real("max of a quantized tensor", math.inf if high is None else high)
    if math.isnan(low) or math.isnan(high):
        raise ArgumentError("a quantized tensor cannot hold NaN; pass None for an open side")
    return min(low, high), high


def _check_clip(x: Spec, *bounds_and_attributes: Any) -> Task:
    *bounds, count, open_below = bounds_and_attributes
    if not count:
        return Alias(x)
    if any(bound.quant is not None for bound in bounds):
        raise QuantError("a bound is quantized and the tensor is plain; use vk.dequantize on it")
    shape = broadcast_shapes(x.shape, *(bound.shape for bound in bounds))
    output = Spec(shape, promote(x.dtype, *(bound.dtype for bound in bounds)))
    values, first, *rest = operands(x, *bounds)
    step = plain_step(Op.MINIMUM if open_below else Op.MAXIMUM, (values, first), output.dtype)
    return Elementwise(
        output, plain_step(Op.MINIMUM, (step, *rest), output.dtype) if rest else step
    )
