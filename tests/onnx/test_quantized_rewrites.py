"""What ONNX Runtime's quantizers write runs on integer kernels, and weights stay packed."""

import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx_graphs import checked, count, graph, layers_checked, normal, quantize, transposes
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic

import vkops as vk

IMAGES = normal(2, 8, 8, 8)


def classifier():
    body = """c = Conv<pads = [1, 1, 1, 1]>(x, w, b) r = Relu(c)
        d = Conv<pads = [1, 1, 1, 1], group = 8>(r, deep, b2) a = Add(d, r)
        p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a) s = Sigmoid(p) m = Mul(s, p)
        j = Concat<axis = 1>(m, p) g = GlobalAveragePool(j) f = Flatten(g)
        y = Gemm<transB = 1>(f, dense, b3)"""
    weights = {"w": normal(8, 8, 3, 3) / 8, "deep": normal(8, 1, 3, 3) / 3, "dense": normal(8, 16)}
    biases = dict(zip(("b", "b2", "b3"), normal(3, 8), strict=True))
    return graph("(float[2, 8, 8, 8] x) => (float[2, 8] y)", body, **weights, **biases)


def output_step(model):
    (scale,) = (each for each in model.graph.initializer if each.name == "y_scale")
    return onnx.numpy_helper.to_array(scale).item()


@pytest.mark.parametrize(
    ("form", "activations", "per_channel"),
    [(QuantFormat.QDQ, QuantType.QInt8, True), (QuantFormat.QOperator, QuantType.QUInt8, False)],
)
def test_static_quantizer(lavapipe, tmp_path, form, activations, per_channel):
    options = {"quant_format": form, "activation_type": activations, "per_channel": per_channel}
    quantize(classifier(), tmp_path / "q.onnx", [{"x": IMAGES}], **options)
    model = onnx.load(tmp_path / "q.onnx")
    dispatches = checked(model, atol=1.01 * output_step(model), x=IMAGES)
    products = [each for each in dispatches if "products" in each.shader]
    assert len(products) == 3
    assert all("integer" in each.op or "QLinear" in each.op for each in products)
    assert products[0].output.dtype.itemsize == 1
    assert transposes(dispatches) == 1
    assert len(dispatches) <= 12


@pytest.mark.parametrize(
    "op",
    [
        "LeakyRelu<alpha = 0.2>(x)",
        "Softmax<axis = 1>(x)",
        "AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x)",
        "Where(odd, x, other)",
    ],
)
def test_other_qlinear_ops(lavapipe, tmp_path, op):
    constants = {"odd": np.arange(8) % 2 == 1, "other": normal(8), "b": normal(8, 1)}
    ends = "(float[2, 8, 8, 8] z) => (float[2, 8, 8, 8] y)"
    model = graph(ends, f"x = Add(z, b) y = {op}", **constants)
    options = {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8}
    options["extra_options"] = {"ForceQuantizeNoInputCheck": True}
    quantize(model, tmp_path / "q.onnx", [{"z": IMAGES}], **options)
    model = onnx.load(tmp_path / "q.onnx")
    assert "QLinear" + re.split("[<(]", op)[0] in [node.op_type for node in model.graph.node]
    checked(model, atol=1.01 * output_step(model), z=IMAGES)


def test_4_bit_activations_after_a_convolution(lavapipe):
    body = "c = Conv(x, w) q = QuantizeLinear(c, half, z) y = DequantizeLinear(q, half, z)"
    constants = {"w": np.eye(8).reshape(8, 8, 1, 1), "z": np.array(1, ml_dtypes.int4)}
    model = graph("(float[2, 8, 8, 8] x) => (float[2, 8, 8, 8] y)", body, half=0.5, **constants)
    checked(model, x=IMAGES)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_gather_block_quantized(lavapipe, dtype):
    body = "y = com.microsoft.GatherBlockQuantized<block_size = 32>(w, ids, scales)"
    w = abs(normal(16, 64) * 2).astype("int8").astype(dtype)
    model = graph("(int64[3] ids) => (float[3, 64] y)", body, w=w, scales=normal(16, 2) / 8)
    assert all("packed" in each.op for each in checked(model, ids=np.array([3, -1, 0])))


def test_dynamic_quantizer(lavapipe, tmp_path):
    model = graph("(float[4, 16] x) => (float[4, 8] y)", "y = MatMul(x, w)", w=normal(16, 8))
    quantize_dynamic(model, tmp_path / "q.onnx", per_channel=True)
    assert count(checked(onnx.load(tmp_path / "q.onnx"), x=normal(4, 16)), "products") == 1


def test_ties_round_to_even_on_every_device(device):
    body = """a = DequantizeLinear(x, half, z) b = DequantizeLinear(w, one, z) p = MatMul(a, b)
        c = Clip(p, low, high) q = QuantizeLinear(c, one, three) d = DequantizeLinear(q, one, three)
        r = Reshape(d, flat) y = QuantizeLinear(r, one, three)"""
    constants = {"half": 0.5, "one": 1.0, "low": -20.5, "high": 31.5, "flat": [-1]}
    x, w = ((normal(*shape) * 3).astype("int8") for shape in ((16, 16), (16, 8)))
    ends = "(int8[16, 16] x) => (int8[128] y)"
    model = graph(ends, body, w=w, z=np.int8(0), three=np.int8(3), **constants)
    (only,) = checked(model, atol=0, x=x)
    assert "integer product" in only.op


@pytest.mark.parametrize("axis", [0, 1])
def test_float_bias_and_scales_along_the_wrong_axis(lavapipe, axis):
    body = f"""a = DequantizeLinear(x, half) v = DequantizeLinear<axis = {axis}>(w, scales)
        y = Conv(a, v, b)"""
    constants = {"w": (normal(8, 8, 1, 1) * 9).astype("int8"), "scales": abs(normal(8)) / 64}
    ends = "(int8[2, 8, 8, 8] x) => (float[2, 8, 8, 8] y)"
    model = graph(ends, body, half=0.5, b=normal(8), **constants)
    dispatches = checked(model, x=(IMAGES * 9).astype("int8"))
    assert count(dispatches, "products") == 1


@pytest.mark.parametrize(("bits", "has_zeros"), [(4, False), (4, True), (8, True)])
def test_matmul_n_bits(lavapipe, bits, has_zeros):
    rng, blocks = np.random.default_rng(0), 3
    model = graph(
        "(float[1, 4, 80] x) => (float[1, 4, 8] y)",
        f"""y = com.microsoft.MatMulNBits<K = 80, N = 8, bits = {bits}, block_size = 32>
            (x, w, scales{", zeros" * has_zeros})""",
        w=rng.integers(0, 256, (8, blocks, 4 * bits), np.uint8),
        scales=normal(8, blocks) / 2**bits,
        zeros=rng.integers(0, 256, (8, -(-blocks * bits // 8)), np.uint8),
    )
    (only,) = checked(model, x=normal(1, 4, 80))
    assert "packed" in only.op


def test_int4_table_stays_packed(lavapipe):
    body = """t = DequantizeLinear<axis = 1, block_size = 32>(w, scales) e = Gather(t, ids)
        y = Gemm<transB = 1>(e, t)"""
    w = (normal(16, 64) * 2).astype("int8").astype(ml_dtypes.int4)
    model = graph("(int64[3] ids) => (float[3, 16] y)", body, w=w, scales=normal(16, 2) / 8)
    assert all("packed" in each.op for each in checked(model, ids=np.array([3, -1, 0])))


def test_damaged_contrib_op_is_refused():
    model = graph("(uint8[2] x) => (uint8[2] y)", "y = com.microsoft.QLinearAdd(x)")
    with pytest.raises(vk.ModelError, match="lacks a tensor or a scale"):
        vk.onnx.load(model)


def test_each_layer_of_a_residual_block(lavapipe, tmp_path):
    body = """a = Conv<pads = [1, 1, 1, 1]>(x, w) b = Relu(a) c = Conv<pads = [1, 1, 1, 1]>(b, v)
    d = Add(c, b) e = MaxPool<kernel_shape = [2, 2]>(d) y = GlobalAveragePool(e)"""
    weights = {"w": normal(8, 3, 3, 3), "v": normal(8, 8, 3, 3) / 8}
    source = graph("(float[1, 3, 12, 12] x) => (float[1, 8, 1, 1] y)", body, **weights)
    feeds = {"x": normal(1, 3, 12, 12)}
    quantize(source, tmp_path / "int8.onnx", [feeds], per_channel=True)
    assert layers_checked(onnx.load(tmp_path / "int8.onnx"), feeds) == 6
