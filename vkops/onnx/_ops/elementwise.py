"""Elementwise arithmetic, logic, casts and activations."""

import functools
import math
from collections.abc import Callable
from typing import Any

import vkops as vk
from vkops._dtypes import FLOAT64, INT32, at_least_float32, is_float
from vkops._model.integers import check_divisor, integer_power, truncated_quotient
from vkops._model.operators import Value, Visit
from vkops._model.shape_arithmetic import HOST_OPS
from vkops._ops.creation.ranges import positions
from vkops._ops.reductions import extreme_at
from vkops._tensor import Tensor
from vkops.onnx._file import dtype_of
from vkops.onnx._ops.table import axis_of, chosen, lined_up, opset, row, widened

_SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Equal Erf Exp Expm1 Floor Greater
IsNaN Less Log Log1p Reciprocal Relu Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh Where Add"""
_FUNCTIONS = {
    **{name: name.lower() for name in _SAME_NAME.split()},
    "And": "logical_and",
    "BitwiseAnd": "bitwise_and",
    "BitwiseNot": "invert",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "GreaterOrEqual": "greater_equal",
    "HardSwish": "hard_swish",
    "LessOrEqual": "less_equal",
    "Mul": "multiply",
    "Neg": "negative",
    "Not": "logical_not",
    "Or": "logical_or",
    "Sub": "subtract",
    "Xor": "logical_xor",
}


def _calling(function: str) -> Callable[..., Any]:
    return lambda visit, *operands: getattr(visit.ops, function)(*operands)


def _folding(function: str) -> Callable[..., Any]:
    return lambda visit, *operands: functools.reduce(getattr(visit.ops, function), operands)


for _name, _function in _FUNCTIONS.items():
    row(_name, on_host=hasattr(HOST_OPS, _function))(_calling(_function))
for _name, _function in {"Max": "maximum", "Min": "minimum", "Sum": "add"}.items():
    row(_name, on_host=True)(_folding(_function))


@row("Mean")
def mean(visit: Visit, *operands: Tensor) -> Tensor:
    return functools.reduce(vk.add, operands) / len(operands)


@row("Div", on_host=True)
def divide(visit: Visit, a: Any, b: Any) -> Any:
    """Integers round toward zero."""
    ops = visit.ops
    if is_float(a.dtype):
        return ops.divide(a, b)
    check_divisor(visit, a, b)
    return truncated_quotient(ops, a, b)


@row("Mod", on_host=True)
def modulo(visit: Visit, a: Any, b: Any, *, fmod: int) -> Any:
    ops = visit.ops
    check_divisor(visit, a, b)
    if not fmod:
        return ops.remainder(a, b)
    if is_float(a.dtype):
        rest = ops.remainder(ops.abs(a), ops.abs(b))
        return ops.where(ops.equal(a, 0), ops.multiply(a, rest), _signed_as(ops, rest, a))
    rest = ops.remainder(a, b)
    differ = ops.logical_and(ops.not_equal(rest, 0), ops.not_equal(ops.less(a, 0), ops.less(b, 0)))
    return ops.where(differ, ops.subtract(rest, b), rest)


def _signed_as(ops: Any, magnitude: Any, x: Any) -> Any:
    return ops.where(ops.less(x, 0), ops.negative(magnitude), magnitude)


@row("Pow", on_host=True)
def power(visit: Visit, x: Any, y: Any) -> Any:
    exponent = visit.known[1]
    if exponent is not None and exponent.size == 1 and y.ndim <= x.ndim and exponent.item() == 2:
        return visit.ops.square(x)
    if is_float(x.dtype) and not is_float(y.dtype):
        return _to_whole_power(visit.ops, x, y)
    if is_float(y.dtype) and not is_float(x.dtype):
        x, dtype = visit.ops.astype(x, FLOAT64), x.dtype
        return visit.ops.astype(visit.ops.power(x, y), dtype)
    if not is_float(x.dtype):
        return integer_power(visit.ops, x, y)
    return visit.ops.astype(visit.ops.power(x, y), x.dtype)


def _to_whole_power(ops: Any, x: Any, y: Any) -> Any:
    """Without float64, unless `x` has it. A float may not show whether a large `y` is odd."""
    power = ops.power(ops.abs(x), ops.astype(y, at_least_float32(x.dtype)))
    signed = ops.where(ops.equal(ops.remainder(y, 2), 1), ops.copysign(power, x), power)
    return ops.astype(signed, x.dtype)


@row("Clip", on_host=True)
def clip(visit: Visit, x: Any, low: Any = None, high: Any = None) -> Any:
    for bound, function in (low, visit.ops.maximum), (high, visit.ops.minimum):
        if bound is not None:
            x = function(x, visit.ops.astype(bound.reshape(()), x.dtype))
    return x


@row("BitShift")
def shift(visit: Visit, x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    return chosen("direction", direction, {"LEFT": vk.left_shift, "RIGHT": vk.right_shift})(x, y)


@row("IsInf")
def is_infinite(visit: Visit, x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    return vk.isinf(x) & vk.where(x < 0, bool(detect_negative), bool(detect_positive))


@row("Cast", on_host=True)
def cast(visit: Visit, x: Any, *, to: int) -> Any:
    return visit.ops.astype(x, dtype_of(to))


@row("CastLike", passes_on=True)
def cast_like(visit: Visit, x: Value, like: Value) -> Any:
    """A constant stays on the host, even if `like` is a tensor."""
    return (vk if isinstance(x, Tensor) else HOST_OPS).astype(x, like.dtype)


@row("BitCast")
def bit_cast(visit: Visit, x: Tensor, *, to: int) -> Tensor:
    return x.view(dtype_of(to))


@row("LeakyRelu")
def leaky_relu(visit: Visit, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return vk.prelu(x, alpha)


@row("PRelu")
def prelu(visit: Visit, x: Tensor, slope: Tensor) -> Tensor:
    return vk.where(x < 0, x * slope, x)


@row("ThresholdedRelu")
def thresholded_relu(visit: Visit, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return vk.where(x > alpha, x, 0)


@row("Elu")
def elu(visit: Visit, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return vk.where(x < 0, (vk.expm1(widened(x)) * alpha).astype(x.dtype), x)


@row("Selu")
def selu(visit: Visit, x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    return (elu(visit, widened(x), alpha=alpha) * gamma).astype(x.dtype)


@row("HardSigmoid")
def hard_sigmoid(visit: Visit, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return vk.clip(widened(x) * alpha + beta, 0, 1).astype(x.dtype)


@row("Softplus")
def softplus(visit: Visit, x: Tensor) -> Tensor:
    return vk.logaddexp(x, 0)


@row("Softsign")
def softsign(visit: Visit, x: Tensor) -> Tensor:
    return x / (abs(x) + 1)


@row("Gelu")
def gelu(visit: Visit, x: Tensor, *, approximate: str) -> Tensor:
    """Its formula gives NaN for minus infinity, where `vk.gelu` gives the limit."""
    curve = vk.gelu(x, chosen("approximate", approximate, {"none": False, "tanh": True}))
    return vk.where(x == -math.inf, math.nan, curve)


def _hardmax(x: Tensor, axis: int) -> Tensor:
    places = lined_up(positions(x.shape[axis]), axis, x.ndim)
    return vk.equal(extreme_at(x, axis, True, "max", INT32), places).astype(x.dtype)


@row("Softmax", "LogSoftmax", "Hardmax")
def softmax(visit: Visit, x: Tensor, *, axis: int) -> Tensor:
    functions: dict[str, Callable[[Tensor, int], Tensor]] = {
        "Softmax": vk.softmax,
        "LogSoftmax": vk.log_softmax,
        "Hardmax": _hardmax,
    }
    function, axis = functions[visit.node.op], axis_of(axis, x.ndim)
    if opset(visit) >= 13:
        return function(x, axis)
    # These ran over all the axes from `axis` on.
    return function(x.reshape(*x.shape[:axis], math.prod(x.shape[axis:])), axis).reshape(x.shape)
