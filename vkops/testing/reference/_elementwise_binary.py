"""References of arithmetic on two operands."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import Activation
from vkops._dtypes import BOOL, FLOAT32, INT8, Array, DType
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._elementwise_quantized import quantized_binary
from vkops.testing.reference._rules import (
    clamp_bounds,
    common_dtype,
    is_float,
    narrowed,
    value_range,
)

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
        a, b = (each if np.isscalar(each) else narrowed(each) for each in (a, b))
        output = _result_dtype(name, a, b) if dtype is None else np.dtype(dtype)
        low, high = clamp_bounds(activation)
        if is_float(output):
            result = _in_float32(name, _rounded(a, output), _rounded(b, output))
            return np.asarray(np.clip(result, np.float32(low), np.float32(high))).astype(output)
        lowest, highest = value_range(output)
        is_long = any(getattr(each, "itemsize", 0) == 8 for each in (a, b, output))
        compute = _in_python_integers if is_long else _in_integers
        result = compute(name, a, b, output, overflow == "saturate" or output == BOOL)
        low, high = (min(max(bound, lowest), highest) for bound in (low, high))
        return np.asarray(np.clip(result, math.ceil(low), math.floor(high))).astype(output)

    reference.__name__ = name
    return reference


def _result_dtype(name: str, a: Any, b: Any) -> DType:
    common = common_dtype(*(x if type(x) in (bool, int, float) else narrowed(x) for x in (a, b)))
    if name == "divide" and not is_float(common):
        return FLOAT32
    if common == BOOL and name in ("floor_divide", "remainder", "power"):
        return INT8
    return common


def _rounded(operand: Any, output: DType) -> Array:
    """In float32; a Python scalar has first taken the result's dtype."""
    weak = type(operand) in (bool, int, float)
    return np.asarray(np.asarray(operand).astype(output) if weak else operand).astype(np.float32)


def _in_float32(name: str, a: Array, b: Array) -> Any:
    if name != "power":
        return _FUNCTIONS[name](a, b)
    return np.float_power(a, b).astype(np.float32)  # in float64, so it is rounded only once


def _in_integers(name: str, a: Any, b: Any, output: DType, saturates: bool) -> Array:
    """int64 wraps, so its low bits are exact; float64 is exact wherever the result fits 32 bits."""
    a, b = np.asarray(a, np.int64), np.asarray(b, np.int64)
    if name == "power":
        a, b = np.where((b < 0) & (np.abs(a) != 1), 0, a), np.abs(b)
    wrapped = np.asarray(_FUNCTIONS[name](a, b))
    if saturates:
        size = wrapped if name == "floor_divide" else _FUNCTIONS[name](a * 1.0, b * 1.0)
        lowest, highest = value_range(output)
        return np.where(size < lowest, lowest, np.where(size > highest, highest, wrapped))
    return wrapped.astype(output).astype(np.int64)


def _in_python_integers(name: str, a: Any, b: Any, output: DType, saturates: bool) -> Array:
    lowest, highest = value_range(output)

    def one(x: int, y: int) -> int:
        if name == "power" and y < 0 and abs(x) != 1:
            return 0
        if name == "power":  # a lower exponent of the same parity saturates too
            exact = x ** min(abs(y), 64 + y % 2) if saturates else pow(x, abs(y), 2**64)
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
