"""Rounding, and keeping values between bounds."""

from __future__ import annotations

import math
from typing import Any, Unpack

import numpy as np

from vkops import _arguments
from vkops._arguments import activation_bounds, broadcast_shapes, integer
from vkops._dtypes import (
    UINT32,
    UINT64,
    at_least_float32,
    integer_range,
    is_float,
    is_integer,
    is_long,
    promote,
)
from vkops._errors import ArgumentError, QuantError
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import Literal, constant, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.quantized import Result, requantize, scaled
from vkops._kernels.elementwise.tables import real
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Alias, Task
from vkops._ops.decorators import MaskedOutput, Output, op, ufunc
from vkops._ops.engine import apply
from vkops._ops.math.unary import Unary, tabulated, unchanged
from vkops._ops.operands import as_tensor, device_of, operand_group
from vkops._ops.quantization.checks import quantized_result, refuse_out_quant
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_FLOOR = Unary(Op.FLOOR, real(np.floor), unchanged, keeps=("bool", "signed", "unsigned"))
_CEIL = Unary(Op.CEIL, real(np.ceil), unchanged, keeps=("bool", "signed", "unsigned"))
_ROUND = Unary(Op.ROUND, real(np.rint), unchanged, keeps=("bool", "signed", "unsigned"))
_TRUNC = Unary(Op.TRUNCATE, real(np.trunc), unchanged, keeps=("bool", "signed", "unsigned"))
_RINT = Unary(Op.ROUND, real(np.rint))


@ufunc
def floor(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """The nearest whole number that is not larger. A quantized `x` needs `out_quant`.

    >>> vk.floor([-1.5, 1.5]).tolist()
    [-2.0, 1.0]
    """
    return apply(_FLOOR.check, (as_tensor(x),), out_quant)


@ufunc
def ceil(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """The nearest whole number that is not smaller. A quantized `x` needs `out_quant`.

    >>> vk.ceil([-1.5, 1.5]).tolist()
    [-1.0, 2.0]
    """
    return apply(_CEIL.check, (as_tensor(x),), out_quant)


@ufunc
def trunc(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """The nearest whole number towards zero. A quantized `x` needs `out_quant`.

    >>> vk.trunc([-1.5, 1.5]).tolist()
    [-1.0, 1.0]
    """
    return apply(_TRUNC.check, (as_tensor(x),), out_quant)


@ufunc
def rint(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """As `round`, but integers give floats. A quantized `x` needs `out_quant`.

    >>> vk.rint([0.5, 1.5]).tolist()
    [0.0, 2.0]
    """
    return apply(_RINT.check, (as_tensor(x),), out_quant)


@op
def round(
    x: TensorLike, decimals: int = 0, *, out_quant: Quant | None = None, **output: Unpack[Output]
) -> Tensor:
    """`x` rounded to `decimals` places, ties to even. A quantized `x` needs `out_quant`.

    >>> vk.round([15, 25, 26], -1).tolist()
    [20, 20, 30]
    """
    return apply(_check_round, (as_tensor(x),), decimals, out_quant)


def _check_round(x: Spec, decimals: int, out_quant: Quant | None) -> Task:
    decimals = integer("decimals", decimals)
    held = at_least_float32(x.dtype)
    if abs(decimals) > (most := int(math.log10(np.finfo(held).max))):
        raise ArgumentError(f"decimals must be between -{most} and {most}, not {decimals}")
    if decimals == 0:
        return _ROUND.check(x, out_quant)
    if x.quant is not None:
        return tabulated(real(lambda values: np.round(values, decimals)), x, out_quant)
    refuse_out_quant(out_quant)
    power = 10 ** abs(decimals)
    if is_float(x.dtype):
        rounding = Op.ROUND_TO_DECIMALS if decimals > 0 else Op.ROUND_TO_MULTIPLE
        unit = constant(np.array(float(power), held))
    elif decimals > 0:
        return Alias(x)
    elif power < 2**32:
        rounding, unit = Op.ROUND_TO_MULTIPLE, Literal(power, UINT32)
    elif power < 2**64 and is_long(x.dtype):
        rounding, unit = Op.ROUND_TO_MULTIPLE, Literal(power, UINT64)
    else:  # every value is nearest to 0
        rounding, unit = Op.MULTIPLY, Literal(0, UINT32)
    return Elementwise(x, plain_step(rounding, (*operands(x), unit), x.dtype))


def check_clamp(x: Spec, activation: Any, out_quant: Quant | None) -> Task:
    bounds = activation_bounds(activation)
    if x.quant is None:
        refuse_out_quant(out_quant)
        return Elementwise(x, plain_step(Op.CONVERT, operands(x), x.dtype, bounds))
    result = Result(quantized_result(x, out_quant, x.quant), bounds)
    if result.spec is x:
        return Elementwise(x, plain_step(Op.CONVERT, operands(x), x.dtype, result.stored_bounds))
    values = scaled(operands(x)[0], x)
    return Elementwise(result.spec, requantize(values, result))


@ufunc
def clip(
    x: TensorLike,
    min: TensorLike | None = None,
    max: TensorLike | None = None,
    *,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`minimum(maximum(x, min), max)`, with broadcasting. None leaves that side open.

    Beside a quantized `x` the bounds are real numbers, and `out_quant` defaults to `x`'s own.

    >>> vk.clip([1, 5, 9], 2, 8).tolist()
    [2, 5, 8]
    """
    x = as_tensor(x, device_of(min, max))
    if x.quant is not None:
        return apply(check_clamp, (x,), _real_bounds(min, max), out_quant)
    refuse_out_quant(out_quant)
    if is_integer(x.dtype):  # as in NumPy, a bound that cannot bite need not fit the dtype
        lowest, highest = integer_range(x.dtype)
        min = lowest if type(min) is int and min < lowest else min
        max = highest if type(max) is int and max > highest else max
    bounds = [bound for bound in (min, max) if bound is not None]
    return apply(_check_clip, operand_group(x, *bounds), len(bounds), min is None)


def _real_bounds(low: object, high: object) -> tuple[float, float]:
    low = _arguments.real("min of a quantized tensor", -math.inf if low is None else low)
    high = _arguments.real("max of a quantized tensor", math.inf if high is None else high)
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


# Other names, from NumPy and the Array API.
around = round
