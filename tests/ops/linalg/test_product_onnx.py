"""ONNX's rounding and its integer products, against ONNX Runtime."""

import harness
import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_oracle import on_runtime

import vkops as vk
from vkops.testing import Quantized, assert_matches
from vkops.testing._case import random_quantized, random_weights


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def onnx_result(op, *inputs):
    constants = [numpy_helper.from_array(np.asarray(x), str(i)) for i, x in enumerate(inputs)]
    node = helper.make_node(op, [each.name for each in constants], ["y"])
    graph = helper.make_graph([node], op, [], [helper.make_empty_tensor_value_info("y")], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return on_runtime(model, {})[0]


def parameters(quant, dtype):
    return np.float32(quant.scale), np.full(np.shape(quant.scale), quant.zero_point, dtype)


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_quantize_beside_ties(driver, dtype):
    for scale in np.float32([1, 0.1, 0.37, 3e-33]):
        ties = (np.arange(-300, 300, dtype=np.float32) + 0.5) * scale
        x = np.stack([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        quant = vk.Quant(scale, 101)
        result = harness.check(driver, "quantize", x, quant, dtype, rounding="onnx")
        assert_matches(result.numpy(), onnx_result("QuantizeLinear", x, *parameters(quant, dtype)))


@pytest.mark.parametrize(("axis", "offset"), [(None, True), (1, False), (1, True)])
def test_matmul(device, rng, axis, offset):
    x, w = (
        random_quantized(rng, (40, 48), "uint8"),
        random_weights(rng, (48, 20), "uint8", axis, offset=offset),
    )
    quant = vk.Quant(1.3, 121)
    operands = [(each.stored, *parameters(each.quant, each.dtype)) for each in (x, w)]
    result = harness.check(device, "matmul", x, w, out_quant=quant, rounding="onnx")
    expected = onnx_result("QLinearMatMul", *operands[0], *operands[1], *parameters(quant, "uint8"))
    assert_matches(result.numpy(), expected)
    sums = harness.check(device, "matmul", x, w, dtype="int32")
    expected = onnx_result("MatMulInteger", x.stored, w.stored, operands[0][2], operands[1][2])
    assert_matches(sums.numpy(), expected)


def test_convolution(lavapipe, rng):
    x, w = (
        random_quantized(rng, (1, 4, 6, 7), "uint8"),
        random_weights(rng, (8, 3, 3, 4), "uint8", 0),
    )
    quant, bias = vk.Quant(0.9, 99), rng.integers(-999, 999, 8, np.int32)
    result = harness.check(
        lavapipe, "conv2d", x, w, bias, layout="NCHW", out_quant=quant, rounding="onnx"
    )
    inputs = (
        x.stored,
        *parameters(x.quant, "uint8"),
        w.stored.transpose(0, 3, 1, 2),
        *parameters(w.quant, "uint8"),
    )
    assert_matches(
        result.numpy(), onnx_result("QLinearConv", *inputs, *parameters(quant, "uint8"), bias)
    )


@pytest.mark.parametrize("dtype", ["int8", "uint4"])
@pytest.mark.parametrize(
    ("op", "x", "w", "axis"),
    [
        ("conv2d", (1, 5, 5, 4), (8, 3, 3, 4), 0),
        ("depthwise_conv2d", (1, 5, 5, 4), (1, 3, 3, 4), 3),
    ],
)
def test_sums_with_a_zero_point_for_each_channel(lavapipe, rng, dtype, op, x, w, axis):
    x, w = random_quantized(rng, x, "int8"), random_weights(rng, w, dtype, axis, offset=True)
    harness.check(lavapipe, op, x, w, padding="same", dtype="int32")


def test_sums_of_sequences_keep_their_channels(lavapipe, rng):
    x, w = random_quantized(rng, (1, 4, 4), "int8"), random_weights(rng, (8, 3, 4), "int4", 0)
    for layout, axis in [("NWC", 2), ("NCW", 1)]:
        assert (
            harness.run(lavapipe, "conv1d", x, w, layout=layout, dtype="int32").quant.axis == axis
        )


def test_bounds_round_as_quantize_does(lavapipe):
    x, w = Quantized(np.int8([[-9], [9]]), vk.Quant(1)), Quantized(np.int8([[1]]), vk.Quant(1))
    keywords = {"out_quant": vk.Quant(1, 1), "activation": (-0.5, 2.5), "rounding": "onnx"}
    assert harness.check(lavapipe, "linear", x, w, **keywords).tolist() == [[1], [3]]
