"""References of arithmetic and of functions. Floats are computed widely and rounded once."""

import builtins
import decimal
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import Activation
from vkops._dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT8, INT16, UINT8, Array, DType
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference import _quantized
from vkops.testing.reference._creation import dequantize, requantize
from vkops.testing.reference._fixed_point import away, centred, to_stored
from vkops.testing.reference._logic import promoted
from vkops.testing.reference._quantized import litert_steps, quantized_binary
from vkops.testing.reference._rules import (
    clamp_bounds,
    common_dtype,
    is_float,
    is_integer,
    value_range,
)

_FIXED_QUANTS = {
    "sigmoid": {UINT8: Quant(1 / 256), INT8: Quant(1 / 256, -128), INT16: Quant(1 / 32768)},
    "tanh": {UINT8: Quant(1 / 128, 128), INT8: Quant(1 / 128), INT16: Quant(1 / 32768)},
}

_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "floor_divide": np.floor_divide,
    "remainder": np.remainder,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "squared_difference": lambda a, b: np.square(a - b),
    "power": np.power,
}

_PI = Decimal("3.1415926535897932384626433832795")


def unary(name: str, function: Callable[[Any], Any], exact: bool = False) -> Callable[..., Value]:
    """With `exact`, the function runs in the operand's own dtype."""

    @np.errstate(all="ignore")
    def reference(x: Any, *, out_quant: Quant | None = None) -> Value:
        if isinstance(x, Quantized):
            quant = out_quant or _FIXED_QUANTS[name][x.dtype]
            steps = litert_steps(name, x, quant)
            if steps is None:
                real = np.maximum(x.real(), 0) if name == "log" else x.real()
                steps = away(function(real) / quant.scale)
            return to_stored(np.nan_to_num(steps), quant, x.dtype)
        x = np.asarray(x)
        if exact:
            return np.asarray(function(x))
        dtype = x.dtype if is_float(x.dtype) else common_dtype(x.dtype, FLOAT16)
        return np.asarray(function(_widened(x.astype(dtype)))).astype(dtype)

    return reference


def _widened(x: Array) -> Array:
    """With more bits, where the host has them."""
    return x.astype(np.longdouble if x.dtype == FLOAT64 else np.float64)


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _gated(gate: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """`x * gate(x)`, with its limit of 0 at minus infinity."""
    return lambda x: np.maximum(x, -1e3) * gate(x)


def _whole(function: Callable[[Array], Any]) -> Callable[[Array], Any]:
    return lambda x: function(x) if is_float(x.dtype) else x


abs = unary("abs", np.abs, exact=True)
negative = unary("negative", np.negative, exact=True)
sign = unary("sign", np.sign, exact=True)
square = unary("square", np.square, exact=True)
floor = unary("floor", _whole(np.floor), exact=True)
ceil = unary("ceil", _whole(np.ceil), exact=True)
trunc = unary("trunc", _whole(np.trunc), exact=True)
rint = unary("rint", np.rint)
exp = unary("exp", np.exp)
log = unary("log", np.log)
sqrt = unary("sqrt", lambda x: np.sqrt(x, dtype=np.float64))
rsqrt = unary("rsqrt", lambda x: 1 / np.sqrt(x))
sin = unary("sin", np.sin)
cos = unary("cos", np.cos)
tanh = unary("tanh", np.tanh)
sigmoid = unary("sigmoid", _sigmoid)
hard_swish = unary("hard_swish", _gated(lambda x: np.clip(x + 3, 0, 6) / 6))
_gelu = unary("gelu", _gated(lambda x: _quantized.erfc(-x / math.sqrt(2)) / 2))
_approximate_gelu = unary(
    "approximate_gelu", _gated(lambda x: _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)))
)


def gelu(x: Any, approximate: bool = False, *, out_quant: Quant | None = None) -> Value:
    result = (_approximate_gelu if approximate else _gelu)(x, out_quant=out_quant)
    if isinstance(result, Quantized) or result.dtype != FLOAT64:
        return result
    with decimal.localcontext(decimal.Context(prec=40)):
        doubles = [
            _double_gelu(each, approximate) for each in np.asarray(x, float).ravel().tolist()
        ]
    return np.reshape(doubles, result.shape)


def _double_gelu(value: float, approximate: bool) -> float:
    """Its tail magnifies any error in the gate's argument, and not every host has longer floats."""
    if not -40 < value < 40:
        return max(value, -0.0)
    x = Decimal(value)
    if approximate:
        return float(x / (1 + (-(8 / _PI).sqrt() * (x + Decimal("0.044715") * x**3)).exp()))
    argument = -x / Decimal(2).sqrt()
    near = Decimal(float(argument))  # a step along the slope restores the rest
    step = 2 / _PI.sqrt() * (-near * near).exp() * (argument - near)
    return float(x * (Decimal(math.erfc(near)) - step) / 2)


def round(x: Any, decimals: int = 0, *, out_quant: Quant | None = None) -> Value:
    def rounded(x: Array) -> Any:
        if not is_float(x.dtype):
            nearest = np.frompyfunc(lambda n: builtins.round(n, decimals) % 2**64, 1, 1)
            return np.asarray(nearest(x), np.uint64).astype(x.dtype)
        wide = x.astype(np.promote_types(x.dtype, np.float32))
        overflows = np.isinf(wide * 10.0**decimals)
        return np.where(overflows, wide, np.round(wide, decimals)).astype(x.dtype)

    return unary("round", rounded, exact=True)(x, out_quant=out_quant)


def clip(x: Any, min: Any = None, max: Any = None, *, out_quant: Quant | None = None) -> Value:
    if isinstance(x, Quantized):
        quant, high = out_quant or x.quant, math.inf if max is None else max
        low = np.minimum(-math.inf if min is None else min, high)
        return to_stored(centred(requantize(x, quant)), quant, x.dtype, (low, high))
    result = np.asarray(x)
    for bound, function, side in ((min, np.maximum, 0), (max, np.minimum, 1)):
        if type(bound) is int and is_integer(result.dtype):
            bound = (builtins.max, builtins.min)[side](bound, value_range(result.dtype)[side])
        if bound is not None:
            result = np.asarray(function(*promoted(result, bound)))
    return result


def _clamp(high: int | None) -> Callable[..., Value]:
    def reference(x: Any, *, out_quant: Quant | None = None) -> Value:
        if not isinstance(x, Quantized) and np.asarray(x).dtype == BOOL:
            return np.asarray(x)
        return clip(x, 0, high, out_quant=out_quant)

    return reference


relu, relu6 = _clamp(None), _clamp(6)


@np.errstate(all="ignore")
def prelu(x: Any, alpha: Any, *, out_quant: Quant | None = None) -> Value:
    if not isinstance(x, Quantized):
        x, alpha = promoted(x, alpha)
        return np.asarray(np.where(x < 0, x * alpha, x))
    assert out_quant is not None
    sloped = multiply(x, alpha, out_quant=out_quant)
    assert isinstance(sloped, Quantized)
    kept = requantize(x, out_quant)
    return Quantized(np.where(centred(x) < 0, sloped.stored, kept.stored), out_quant)


acos = unary("acos", np.acos)
acosh = unary("acosh", np.acosh)
asin = unary("asin", np.asin)
asinh = unary("asinh", np.asinh)
atan = unary("atan", np.atan)
atanh = unary("atanh", np.atanh)
cosh = unary("cosh", np.cosh)
erf = unary("erf", np.vectorize(math.erf, otypes=[float]))
erfc = unary("erfc", _quantized.erfc)
expm1 = unary("expm1", np.expm1)
log10 = unary("log10", np.log10)
log1p = unary("log1p", np.log1p)
log2 = unary("log2", np.log2)
reciprocal = unary("reciprocal", lambda x: np.divide(1, x, dtype=np.float64))
silu = unary("silu", lambda x: np.maximum(x, -1e3) / (1 + np.exp(-x)))
sinh = unary("sinh", np.sinh)
tan = unary("tan", np.tan)


def _binary(name: str) -> Callable[..., Value]:
    @np.errstate(all="ignore")
    def reference(
        a: Any,
        b: Any,
        *,
        activation: Activation = None,
        overflow: str = "wrap",
        dtype: DTypeLike | None = None,
        out_quant: Quant | None = None,
    ) -> Value:
        if isinstance(a, Quantized):
            quant = out_quant or a.quant
            return quantized_binary(name, _FUNCTIONS[name], a, b, quant, activation)
        a, b = (each if np.isscalar(each) else np.asarray(each) for each in (a, b))
        output = _result_dtype(name, a, b) if dtype is None else np.dtype(dtype)
        low, high = clamp_bounds(activation)
        if is_float(output):
            is_double = any(getattr(each, "dtype", each) is FLOAT64 for each in (a, b, output))
            held = FLOAT64 if is_double else FLOAT32
            result = _in_floats(name, *(_rounded(each, output, held) for each in (a, b)))
            return np.asarray(np.clip(result, held.type(low), held.type(high))).astype(output)
        lowest, highest = value_range(output)
        is_long = any(getattr(each, "itemsize", 0) == 8 for each in (a, b, output))
        compute = _in_python_integers if is_long else _in_integers
        result = compute(name, a, b, output, overflow == "saturate" or output == BOOL)
        low, high = (min(max(bound, lowest), highest) for bound in (low, high))
        return np.asarray(np.clip(result, math.ceil(low), math.floor(high))).astype(output)

    reference.__name__ = name
    return reference


def _result_dtype(name: str, a: Any, b: Any) -> DType:
    common = common_dtype(*(x if type(x) in (bool, int, float) else np.asarray(x) for x in (a, b)))
    if name == "divide" and not is_float(common):
        return FLOAT64
    if common == BOOL and name in ("floor_divide", "remainder", "power"):
        return INT8
    return common


def _rounded(operand: Any, output: DType, held: DType) -> Array:
    """In `held`; a Python scalar has first taken the result's dtype."""
    weak = type(operand) in (bool, int, float)
    return np.asarray(np.asarray(operand).astype(output) if weak else operand).astype(held)


def _in_floats(name: str, a: Array, b: Array) -> Any:
    if name != "power":
        return _FUNCTIONS[name](a, b)
    return np.power(_widened(a), _widened(b)).astype(a.dtype)  # so it is rounded only once


def _in_integers(name: str, a: Any, b: Any, output: DType, saturates: bool) -> Array:
    """int64 wraps, so its low bits are exact; float64 is exact wherever the result fits 32 bits."""
    a, b = np.asarray(a, np.int64), np.asarray(b, np.int64)
    wrapped = np.asarray(_FUNCTIONS[name](a, b))
    if saturates:
        size = wrapped if name == "floor_divide" else _FUNCTIONS[name](a * 1.0, b * 1.0)
        lowest, highest = value_range(output)
        return np.where(size < lowest, lowest, np.where(size > highest, highest, wrapped))
    return wrapped.astype(output).astype(np.int64)


def _in_python_integers(name: str, a: Any, b: Any, output: DType, saturates: bool) -> Array:
    lowest, highest = value_range(output)

    def one(x: int, y: int) -> int:
        if name == "power" and y < 0:
            raise ValueError("an integer to a negative power is no integer")
        if name == "power":  # a lower exponent of the same parity saturates too
            exact = x ** min(y, 64 + y % 2) if saturates else pow(x, y, 2**64)
        elif name in ("floor_divide", "remainder") and not y:
            exact = 0
        else:
            exact = _FUNCTIONS[name](np.array([x], object), np.array([y], object))[0]
        wrapped = (exact - lowest) % (highest - lowest + 1) + lowest
        return int(min(max(exact, lowest), highest) if saturates else wrapped)

    return np.asarray(np.frompyfunc(one, 2, 1)(a, b), output)


add = _binary("add")
subtract = _binary("subtract")
multiply = _binary("multiply")
divide = _binary("divide")
floor_divide = _binary("floor_divide")
remainder = _binary("remainder")
maximum = _binary("maximum")
minimum = _binary("minimum")
squared_difference = _binary("squared_difference")
power = _binary("power")


def _of_floats(function: np.ufunc, *, widened: bool = True) -> Callable[[Any, Any], Array]:
    @np.errstate(all="ignore")
    def reference(a: Any, b: Any) -> Array:
        pair = np.asarray(a), np.asarray(b)
        dtype = common_dtype(*(x if is_float(x.dtype) else common_dtype(x, FLOAT16) for x in pair))
        floats = (_widened(x.astype(dtype)) if widened else x.astype(dtype) for x in pair)
        return np.asarray(function(*floats)).astype(dtype)

    return reference


atan2, hypot, logaddexp = _of_floats(np.atan2), _of_floats(np.hypot), _of_floats(np.logaddexp)
copysign, nextafter = _of_floats(np.copysign), _of_floats(np.nextafter, widened=False)


def _real(x: Any) -> Array:
    return (dequantize(x) if isinstance(x, Quantized) else np.asarray(x)).astype(np.float64)


@np.errstate(all="ignore")
def signbit(x: Any) -> Array:
    return np.asarray(np.signbit(_real(x)))


@np.errstate(all="ignore")
def isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    return np.asarray(np.isclose(_real(a), _real(b), rtol, atol, equal_nan))
