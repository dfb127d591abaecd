"""Dense layers and convolutions, each as a one-op model against LiteRT's reference kernels."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from model_files import Const, agree, one_op, sparse_model

import vkops as vk
from vkops.testing import Quantized
from vkops.testing._case import random_array, random_quantized

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
every_kind = cases(
    "kind", ["float", "uint8", "int8", "per-channel", "hybrid", "hybrid per-channel"]
)
NEAR = {"atol": 2e-5}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def layer(rng, kind, x_shape, w_shape, axis=0):
    """x, w, bias and the result."""
    count, dtype = w_shape[axis], "uint8" if kind == "uint8" else "int8"
    scales = rng.uniform(0.001, 0.003, count) if "per-channel" in kind else 0.002
    axes = (axis, 0) if "per-channel" in kind else (None, None)
    stored = random_array(rng, w_shape, dtype).clip(-127)
    w = Quantized(stored, vk.Quant(scales, 120 if kind == "uint8" else 0, axes[0]))
    if kind == "float" or "hybrid" in kind:
        x, bias = random_array(rng, x_shape, "float32"), random_array(rng, count, "float32")
        w = w.real().astype(np.float32) if kind == "float" else w
        return x, Const(w), Const(bias), "float32"
    x = random_quantized(rng, x_shape, dtype)
    bias = rng.integers(-5000, 5000, count, np.int32)
    bias = Quantized(bias, vk.Quant(scales * x.quant.scale, 0, axes[1]))
    return x, Const(w), Const(bias), (dtype, vk.Quant(0.07, x.quant.zero_point))


@every_kind
def test_fully_connected(rng, kind):
    x, w, bias, result = layer(rng, kind, (2, 3, 20), (7, 20))
    agree("FULLY_CONNECTED", [x, w, bias], result, fused_activation_function="RELU", tolerance=NEAR)
    options = {"keep_num_dims": True, "asymmetric_quantize_inputs": True}
    agree("FULLY_CONNECTED", [x, w, None], result, tolerance=NEAR, **options)
    x, w, _, result = layer(rng, kind, (2, 3, 20), (7, 60))
    agree("FULLY_CONNECTED", [x, w], result, tolerance=NEAR)


@cases("asymmetric", [False, True])
def test_hybrid_rows_of_one_sign_or_of_zeros(rng, asymmetric):
    x, w, bias, _ = layer(rng, "hybrid", (3, 20), (7, 20))
    x = np.abs(x) * np.float32([[1], [0], [-1]])
    agree("FULLY_CONNECTED", [x, w, bias], asymmetric_quantize_inputs=asymmetric, tolerance=NEAR)


WINDOWS = [
    {"padding": "SAME", "stride_h": 2, "fused_activation_function": "RELU6"},
    {"padding": "VALID", "stride_w": 2, "dilation_h_factor": 2},
]


@every_kind
@cases("window", WINDOWS)
def test_convolution(rng, kind, window):
    *operands, result = layer(rng, kind, (2, 8, 7, 4), (6, 3, 2, 4))
    agree("CONV_2D", operands, result, tolerance=NEAR, **window)


@cases("kind", ["float", "per-channel", "hybrid per-channel"])
def test_grouped_convolution(rng, kind):
    *operands, result = layer(rng, kind, (2, 8, 7, 4), (6, 3, 2, 2))
    agree("CONV_2D", operands, result, tolerance=NEAR)


@cases("kind", ["float", "uint8", "int8", "per-channel", "hybrid per-channel"])
@cases("window", WINDOWS)
def test_depthwise_convolution(rng, kind, window):
    *operands, result = layer(rng, kind, (2, 8, 7, 3), (1, 3, 2, 6), axis=3)
    agree("DEPTHWISE_CONV_2D", operands, result, depth_multiplier=2, tolerance=NEAR, **window)


@every_kind
def test_transposed_convolution(rng, kind):
    x, w, bias, result = layer(rng, kind, (2, 4, 3, 4), (5, 3, 2, 4))
    options = {"stride_h": 2, "stride_w": 3, "tolerance": NEAR}
    agree("TRANSPOSE_CONV", [[2, 9, 8, 5], w, x], result, padding="VALID", **options)
    options |= {"padding": "SAME", "fused_activation_function": "RELU"}
    agree("TRANSPOSE_CONV", [[2, 8, 9, 5], w, x, bias], result, **options)


@cases("kind", ["float", "int8", "hybrid"])
def test_batch_matmul(rng, kind):
    for adj_x, adj_y in itertools.product([False, True], repeat=2):
        shapes = (2, 3, 9, 4) if adj_x else (2, 3, 4, 9), (3, 5, 9) if adj_y else (3, 9, 5)
        # With two batch axes, LiteRT's hybrid kernel is far from the real product.
        a, b, _, result = layer(rng, kind, shapes[0][kind == "hybrid" :], shapes[1])
        options = {"adj_x": adj_x, "adj_y": adj_y, "asymmetric_quantize_inputs": adj_y}
        agree("BATCH_MATMUL", [a, b], result, tolerance=NEAR, **options)


def test_batch_matmul_gives_its_sums(rng):
    a, b = (random_quantized(rng, shape, "int8") for shape in [(2, 4, 9), (2, 9, 5)])
    agree("BATCH_MATMUL", [a, b], "int32")


def test_int4_weights(rng):
    x, w, bias, _ = layer(rng, "per-channel", (1, 5, 5, 3), (3, 3, 3, 3))
    nibbles = np.append(w.value.stored.view(np.uint8) >> 4, np.uint8(0))
    builder = one_op("CONV_2D", [x, w, bias], ("int8", vk.Quant(0.005)))
    builder.graph.tensors[1].type = schema.TensorType.INT4
    builder.store(1, nibbles[::2] | nibbles[1::2] << 4)
    builder.agree()


def test_a_channel_with_a_scale_of_zero(rng):
    *operands, result = layer(rng, "per-channel", (1, 5, 5, 3), (3, 3, 3, 3))
    builder = one_op("CONV_2D", operands, result)
    for tensor in builder.graph.tensors[1:3]:
        tensor.quantization.scale[1] = 0
    builder.agree()


@cases("op", ["FULLY_CONNECTED", "CONV_2D"])
@cases("bias_dtype", ["int32", "int64"])
def test_int16_activations(rng, op, bias_dtype):
    x = random_quantized(rng, (3, 600) if op == "FULLY_CONNECTED" else (1, 2, 3, 600), "int16")
    w = Quantized(random_array(rng, (5, *[1] * (x.stored.ndim - 2), 600), "int8"), vk.Quant(0.01))
    bias = rng.integers(-(2**24), 2**24, 5, bias_dtype)
    builder = one_op(op, [x, Const(w), Const(bias)], ("int16", vk.Quant(0.03)))
    scaled = builder.graph.tensors[2].quantization = schema.QuantizationParametersT()
    scaled.scale, scaled.zeroPoint = [x.quant.scale * 0.01], [0]
    builder.agree()


@cases("dtype", ["float32", "float16", "int8"])
@cases("block", [1, 2])
def test_densify(rng, dtype, block):
    dense = random_array(rng, (6, 8), dtype) * (rng.random((6, 8)) < 0.3)
    (result,) = sparse_model(dense, block).agree()
    assert result.tolist() == dense.tolist()
