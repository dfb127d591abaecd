"""Bad calls get a clear error before anything is recorded."""

import harness
import numpy as np
import pytest

import vkops as vk
from vkops import ArgumentError, DTypeError, LimitError, Quant, QuantError, ShapeError
from vkops.testing import Quantized


def f(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


def q(*shape, dtype="int8", scale=0.5, zero_point=0, axis=None):
    return Quantized(np.zeros(shape, dtype), Quant(scale, zero_point, axis))


IMAGE, FILTER = f(1, 5, 5, 4), f(6, 3, 3, 4)
X, W, OUT = q(2, 3), q(4, 3), {"out_quant": Quant(1)}
INTEGERS = f(3, 3, dtype="int8")

REFUSALS = [
    (ShapeError, r"\(2, 3\) and \(4, 5\) do not fit", "matmul", (f(2, 3), f(4, 5)), {}),
    (ShapeError, "scalar; use multiply", "matmul", (f(), f(3)), {}),
    (ShapeError, r"batch axes of \(2, 1, 1\)", "matmul", (f(2, 1, 1), f(3, 1, 1)), {}),
    (ShapeError, r"bias of shape \(3,\)", "matmul", (f(3, 2), f(2, 4)), {"bias": f(3)}),
    (ShapeError, r"bias of shape \(1, 3\)", "matmul", (f(2), f(2, 3)), {"bias": f(1, 3)}),
    (ShapeError, r"w \[out, in\]", "linear", (f(2, 3), f(3, 4)), {}),
    (ShapeError, r"w \[out, in\]", "linear", (f(), f(3, 1)), {}),
    (ShapeError, r"bias needs shape \(4,\)", "linear", (f(2, 3), f(4, 3), f(3)), {}),
    (ShapeError, "4 axes NHWC", "conv2d", (f(5, 5, 4), FILTER), {}),
    (ShapeError, r"w must be \[out,", "conv2d", (IMAGE, f(3, 3)), {}),
    (ShapeError, "5 channels in NCHW", "conv2d", (IMAGE, FILTER), {"layout": "NCHW"}),
    (ShapeError, "into 2 groups", "conv2d", (IMAGE, f(5, 1, 1, 2)), {"groups": 2}),
    (ShapeError, "window is empty", "conv2d", (IMAGE, f(6, 0, 3, 4)), {}),
    (ShapeError, "window is empty", "conv2d_transpose", (IMAGE, f(6, 3, 0, 4)), {}),
    (ShapeError, r"spans \(7, 7\)", "conv2d", (IMAGE, FILTER), {"dilation": 3}),
    (ShapeError, r"w must be \[1,", "depthwise_conv2d", (IMAGE, FILTER), {}),
    (ShapeError, "x has 4 channels", "depthwise_conv2d", (IMAGE, f(1, 3, 3, 6)), {}),
    (ShapeError, "takes 3", "conv2d_transpose", (IMAGE, f(4, 3, 3, 3)), {}),
    (ShapeError, "crop less", "conv2d_transpose", (IMAGE, FILTER), {"padding": 4}),
    *(
        (
            ShapeError,
            "1 images and 6 channels" if len(shape) == 4 else r"from \(11, 11\) to \(12, 12\)",
            "conv2d_transpose",
            (IMAGE, FILTER),
            {"stride": 2, "output_shape": shape},
        )
        for shape in ((13, 11), (1, 11, 11, 5), (2, 11, 11, 6), (11,), (), (1, 11, 11))
    ),
    (ArgumentError, "stride must be at least 1", "conv2d", (IMAGE, FILTER), {"stride": 0}),
    (ArgumentError, "stride must be an int", "conv2d_transpose", (IMAGE, FILTER), {"stride": {}}),
    (ArgumentError, "groups must be an int", "conv2d", (IMAGE, FILTER), {"groups": 1.0}),
    (ArgumentError, "padding must be", "conv2d", (IMAGE, FILTER), {"padding": "full"}),
    (ArgumentError, "padding must be", "conv2d_transpose", (IMAGE, FILTER), {"padding": -1}),
    (ArgumentError, "rounding must be", "linear", (X, W), {**OUT, "rounding": "nearest"}),
    (ArgumentError, "low <= high", "linear", (X, W), {**OUT, "activation": (1, 0)}),
    (LimitError, "must each be within", "conv2d", (IMAGE, FILTER), {"padding": 10**30}),
    (LimitError, "must each be within", "conv2d_transpose", (IMAGE, FILTER), {"stride": 10**30}),
    (LimitError, "past the limit", "conv2d_transpose", (IMAGE, FILTER), {"stride": 10**6}),
    (LimitError, "past the limit", "linear", (q(10**5, 1), q(10**5, 1)), OUT),
    (DTypeError, "float32 bias needs astype", "linear", (INTEGERS, INTEGERS, f(3)), {}),
    (DTypeError, "not float32; use astype", "matmul", (INTEGERS, INTEGERS), {"dtype": "f4"}),
    (DTypeError, "not int32; use astype", "matmul", (f(3), f(3)), {"dtype": "int32"}),
    (DTypeError, "not int32; use requantize", "linear", (q(2, 3, dtype="int32"), W), OUT),
    (DTypeError, "need int16 activations", "linear", (X, q(4, 3, dtype="int16")), OUT),
    (DTypeError, "int32 bias, not float32", "linear", (X, W, f(4)), OUT),
    (DTypeError, "not float32", "linear", (X, W), {**OUT, "dtype": "float32"}),
    (QuantError, "need out_quant", "linear", (X, W), {}),
    (QuantError, "must be a vk.Quant", "linear", (X, W), {"out_quant": 0.5}),
    (QuantError, "outside int8", "linear", (X, W), {"out_quant": Quant(1, 200)}),
    (QuantError, "one scale", "linear", (X, W), {"out_quant": Quant([1] * 4, axis=1)}),
    (QuantError, "needs quantized operands", "matmul", (f(3), f(3)), OUT),
    (QuantError, "quantized bias needs", "matmul", (f(3), f(3)), {"bias": q(dtype="int32")}),
    (QuantError, "one is plain; use quantize", "linear", (X, f(4, 3)), OUT),
    (QuantError, "one is plain", "conv2d", (IMAGE, q(*FILTER.shape)), {}),
    (QuantError, "one scale", "linear", (q(2, 3, scale=[1, 2], axis=0), W), OUT),
    (QuantError, "not 3 scales along axis 1", "linear", (X, q(4, 3, scale=[1] * 3, axis=1)), OUT),
    (QuantError, "a vector has none", "matmul", (X, q(3, scale=[1] * 3, axis=0)), OUT),
    (QuantError, "needs zero point 0", "linear", (q(2, 3, dtype="int16", zero_point=1), W), OUT),
    (QuantError, "an activation needs", "linear", (X, W), {"dtype": "int32", "activation": "relu"}),
    (QuantError, "scale is 0.5, but .* 0.25", "linear", (X, W, q(4, dtype="int32")), OUT),
    (
        QuantError,
        "scale for channel 2 is 1,",
        "linear",
        (X, W, q(4, dtype="int32", scale=[0.25, 0.25, 1, 0.25], axis=0)),
        OUT,
    ),
    (
        QuantError,
        "bias needs zero point 0",
        "linear",
        (X, W, q(4, dtype="int32", scale=0.25, zero_point=1)),
        OUT,
    ),
]


@pytest.mark.parametrize(
    ("error", "pattern", "op", "args", "kwargs"), REFUSALS, ids=[row[1] for row in REFUSALS]
)
def test_refused(lavapipe, error, pattern, op, args, kwargs):
    harness.refused(error, pattern, op, *args, **kwargs)


def test_a_wrong_number_of_scales():
    with pytest.raises(QuantError, match="3 scales do not fit axis 0"):
        vk.Spec((4, 3), "int8", Quant([1, 2, 3], axis=0))


def test_a_refused_call_packs_nothing(lavapipe):
    w = vk.asarray(INTEGERS)
    with pytest.raises(ShapeError):
        vk.linear(f(2, dtype="int8"), w)
    assert not w._derived[1]
