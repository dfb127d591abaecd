"""Bad calls of binary ops and conversions."""

import numpy as np
import pytest
from harness import refused

import vkops as vk
from vkops.testing import Quantized

F32, I8, BOOLS = np.ones(3, "float32"), np.ones(3, "int8"), np.ones(3, bool)
QUANT = vk.Quant(0.5)
Q8 = Quantized(I8, QUANT)
PER_CHANNEL = Quantized(I8, vk.Quant([1, 2, 3], axis=0))
OUT = {"out_quant": QUANT}


@pytest.mark.parametrize(
    ("error", "pattern", "op", "args", "kwargs"),
    [
        (vk.ShapeError, r"\(3,\) and \(2,\)", "add", (F32, F32[:2]), {}),
        (vk.ShapeError, "rectangular", "add", (F32, [[1], [1, 2]]), {}),
        (vk.DTypeError, "pass numbers", "add", (F32, "3"), {}),
        (vk.DTypeError, "pass numbers", "add", (F32, None), {}),
        (vk.DTypeError, "no complex numbers", "floor_divide", (F32, 1j), {}),
        (vk.DTypeError, "300 does not fit int8", "add", (I8, 300), {}),
        (vk.DTypeError, "use float64", "add", (F32, F32), {"dtype": np.longdouble}),
        (vk.DTypeError, "not a dtype", "add", (F32, F32), {"dtype": "flaot"}),
        (vk.DTypeError, "astype", "add", (F32, F32), {"dtype": "int32"}),
        (vk.DTypeError, "astype", "divide", (I8, I8), {"dtype": "int8"}),
        (vk.DTypeError, "logical_xor", "subtract", (BOOLS, BOOLS), {}),
        (vk.ArgumentError, "'relu6'", "add", (F32, F32), {"activation": "gelu"}),
        (vk.ArgumentError, "low <= high", "add", (F32, F32), {"activation": (1, 0)}),
        (vk.ArgumentError, "low <= high", "add", (F32, F32), {"activation": (np.nan, 0)}),
        (vk.ArgumentError, "a name or", "add", (F32, F32), {"activation": {0: 1}}),
        (vk.ArgumentError, "'saturate'", "add", (I8, I8), {"overflow": "clip"}),
        (vk.ArgumentError, "float exponent", "power", (I8, -1), {}),
        (vk.QuantError, "need out_quant", "add", (Q8, Q8), {}),
        (vk.QuantError, "vk.quantize", "add", (Q8, F32), OUT),
        (vk.QuantError, "vk.quantize", "multiply", (Q8, 2), OUT),
        (vk.QuantError, "vk.quantize", "add", (F32, F32), OUT),
        (vk.QuantError, "vk.Quant", "add", (Q8, Q8), {"out_quant": 0.5}),
        (vk.QuantError, "outside int8", "add", (Q8, Q8), {"out_quant": vk.Quant(1, 200)}),
        (vk.QuantError, "one scale", "add", (Q8, PER_CHANNEL), OUT),
        (vk.QuantError, "need out_quant", "maximum", (Q8, Quantized(I8, vk.Quant(2))), {}),
        (vk.QuantError, "dequantize", "power", (Q8, Q8), OUT),
        (vk.QuantError, "dequantize", "floor_divide", (Q8, Q8), OUT),
        (vk.DTypeError, "requantize", "add", (Q8, Quantized(I8.astype("uint8"), QUANT)), OUT),
        (vk.DTypeError, "requantize", "add", (Q8, Q8), {"dtype": "int16", **OUT}),
        (vk.QuantError, "dequantize.*stored", "astype", (Q8, "float32"), {}),
        (vk.DTypeError, "imaginary parts", "astype", (F32 * 1j, "int8"), {}),
        (vk.QuantError, "requantize", "quantize", (Q8, QUANT, "int8"), {}),
        (vk.DTypeError, "uint8, int8 or int16", "quantize", (F32, QUANT, "uint16"), {}),
        (vk.QuantError, "2 scales", "quantize", (F32, vk.Quant([1, 2], axis=0), "int8"), {}),
        (vk.QuantError, "with_quant", "dequantize", (I8,), {}),
        (vk.DTypeError, "are floats", "dequantize", (Q8, "int32"), {}),
        (vk.QuantError, "one scale", "requantize", (PER_CHANNEL, QUANT), {}),
        (
            vk.LimitError,
            "elements",
            "add",
            (np.ones((10**5, 1), "int8"), np.ones(10**5, "int8")),
            {},
        ),
    ],
)
def test_refused(error, pattern, op, args, kwargs):
    refused(error, pattern, op, *args, **kwargs)
