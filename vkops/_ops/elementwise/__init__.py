"""The elementwise ops."""

from vkops._ops.elementwise.binary import (
    add,
    divide,
    floor_divide,
    maximum,
    minimum,
    multiply,
    power,
    squared_difference,
    subtract,
)
from vkops._ops.elementwise.conversions import astype, dequantize, quantize, requantize
from vkops._ops.elementwise.conversions import lookup as lookup

__all__ = [
    "add",
    "astype",
    "dequantize",
    "divide",
    "floor_divide",
    "maximum",
    "minimum",
    "multiply",
    "power",
    "quantize",
    "requantize",
    "squared_difference",
    "subtract",
]
