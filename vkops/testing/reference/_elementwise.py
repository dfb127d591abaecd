"""References of the elementwise ops."""

from vkops.testing.reference._elementwise_binary import (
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
from vkops.testing.reference._elementwise_conversions import (
    astype,
    dequantize,
    quantize,
    requantize,
)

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
