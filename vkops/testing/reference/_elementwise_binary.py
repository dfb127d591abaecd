"""References of arithmetic on two operands."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import Activation, activation_bounds
from vkops._dtypes import FLOAT32, INT8, NARROWED, Array, DType, integer_range
from vkops._ops.host_data import host_array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._elementwise_quantized import quantized_binary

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
        a, b = (each if np.isscalar(each) else host_array(each) for each in (a, b))
        output = _result_dtype(name, a, b) if dtype is None else np.dtype(dtype)
        low, high = activation_bounds(activation)
        if output.kind == "f":
            result = _in_float32(name, _rounded(a, output), _rounded(b, output))
            return np.asarray(np.clip(result, np.float32(low), np.float32(high))).astype(output)
        lowest, highest = integer_range(output)
        result = _in_integers(name, a, b, output, overflow == "saturate" or output.kind == "b")
        low, high = (min(max(bound, lowest), highest) for bound in (low, high))
        return np.asarray(np.clip(result, math.ceil(low), math.floor(high))).astype(output)

    reference.__name__ = name
    return reference


def _result_dtype(name: str, a: Any, b: Any) -> DType:
    common = np.result_type(a, b)
    if name == "divide" and common.kind != "f":
        return FLOAT32
    if common.kind == "b" and name in ("floor_divide", "remainder", "power"):
        return INT8
    return NARROWED[common.kind] if common.itemsize > 4 else common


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
        lowest, highest = integer_range(output)
        return np.where(size < lowest, lowest, np.where(size > highest, highest, wrapped))
    return wrapped.astype(output).astype(np.int64)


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
