"""Files with float64 keep its digits, and files without it never use it."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_files import one_op
from onnx_graphs import checked, count, graph, normal

import vkops as vk

X = np.random.default_rng(0).standard_normal((2, 4, 6, 6))
VECTORS = {"a": X[0, :, 0, 0], "b": X[1, :, 0, 0], "v": X[0, :, 1, 1] ** 2, "w": X[0, 0, 0]}
SPELLED_OUT = """m = ReduceMean(x, last) d = Sub(x, m) s = Mul(d, d) t = ReduceMean(s, last)
    u = Add(t, tiny) r = Sqrt(u) y = Div(d, r)"""


def doubles(body, opset=21, **constants):
    model = graph("(double[2, 4, 6, 6] x) => (double[?, ?, ?, ?] y)", body, opset)
    used = {name: value for name, value in (VECTORS | constants).items() if f" {name}" in body}
    arrays = (onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in used.items())
    model.graph.initializer.extend(arrays)
    return model


@pytest.mark.parametrize(
    "body",
    [
        "y = MatMul(x, x)",
        "e = Exp(x) y = Pow(e, w)",
        "y = Softmax(x)",
        "y = CumSum(x, axis)",
        "y = ReduceLogSumExp(x, last)",
        "y = LayerNormalization(x, w, w)",
        "y = BatchNormalization(x, a, b, a, v)",
        "y = MaxPool<kernel_shape = [3, 2], pads = [1, 0, 1, 1]>(x)",
        "y = LpNormalization(x)",
        "n = Cast<to = 1>(x) d = Cast<to = 11>(n) y = Sub(x, d)",
        SPELLED_OUT,
    ],
)
def test_a_layer_has_onnx_runtimes_digits(lavapipe, body):
    checked(doubles(body, last=[-1], axis=2, tiny=1e-5), x=X, atol=2e-13)


@pytest.mark.parametrize(
    "body",
    [
        "y = Conv(x, filters)",
        "y = Conv<group=2, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 1]>(x, half, a)",
        "y = ConvTranspose<strides = [2, 3], pads = [1, 0, 2, 1]>(x, filters, a)",
        "y = ConvTranspose<strides = [2, 3], output_padding = [1, 2]>(x, filters)",
        "y = AveragePool<kernel_shape = [3, 2], pads = [1, 0, 1, 1]>(x)",
        "y = AveragePool<kernel_shape = [3, 2], pads = [1, 0, 1, 1], count_include_pad = 1>(x)",
    ],
)
def test_windows_keep_the_digits(lavapipe, body):
    """ONNX Runtime has no float64 kernels for these."""
    filters = np.tile(X[..., :3, :3], (2, 1, 1, 1))
    model = doubles(body, filters=filters, half=filters[:, :2])
    (expected,) = ReferenceEvaluator(model).run(None, {"x": X})
    vk.testing.assert_matches(vk.onnx.load(model)(X)[0], expected, atol=1e-13)


def test_groups_of_a_transposed_convolution_and_a_response_norm_keep_the_digits(lavapipe):
    filters = X[0, :, None, :1, :1]
    (found,) = vk.onnx.load(doubles("y = ConvTranspose<group = 4>(x, filters)", filters=filters))(X)
    vk.testing.assert_matches(found, X * filters[:, 0])
    (found,) = vk.onnx.load(doubles("y = LRN<size = 9, alpha = 9.0, beta = 0.5>(x)"))(X)
    vk.testing.assert_matches(found, X / np.sqrt(1 + (X * X).sum(1, keepdims=True)), ulp=8)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_recurrent_layer_keeps_the_digits(lavapipe, op, gates):
    x, rng = X[0], np.random.default_rng(1)
    weights = [rng.standard_normal((1, gates * 5, size)) for size in (6, 5)]
    model = one_op(op, [x], [*weights, rng.standard_normal((1, gates * 10))], hidden_size=5)
    (expected,) = ReferenceEvaluator(model).run(None, {model.graph.input[0].name: x})
    vk.testing.assert_matches(vk.onnx.load(model)(x)[0], expected, atol=1e-13)


def test_a_cast_inside_a_model_keeps_the_digits(lavapipe):
    body = "d = Cast<to = 11>(x) e = Add(d, d) f = Sub(e, d) y = Cast<to = 7>(f)"
    model = vk.onnx.load(graph("(int64[1] x) => (int64[1] y)", body))
    assert model([2**40 + 1])[0].tolist() == [2**40 + 1]


def test_arguments_take_the_declared_dtype(lavapipe):
    model = vk.onnx.load(graph("(float[2] x, int32[1] i) => (float[1] y)", "y = Gather(x, i)"))
    for convert in (np.asarray, vk.asarray):
        (y,) = model(convert([0.5, 0.1]), convert([1]))
        assert (y.dtype, y.item()) == (np.float32, np.float32(0.1))
        with pytest.raises(vk.DTypeError, match="does not fit int32"):
            model(convert([0.5, 0.1]), convert([2**32]))[0].item()


def test_a_supplied_op_does_not_widen_the_model(lavapipe):
    model = graph("(float[2] x) => (float[2] y)", "r = Relu(x) y = Neg(r)")
    (y,) = vk.onnx.load(model, ops={"Relu": lambda x: x * [1.0, 2.0]})([1.0, 1.0])
    assert (y.dtype, y.tolist()) == (np.float32, [-1, -2])


@pytest.mark.parametrize(
    "body",
    [
        "y = Pow(x, three)",
        "y = Hardmax(x)",
        "g = Slice(x, zero, two, last) y = GridSample(x, g)",
        'y = ScatterElements<reduction = "add">(x, places, x)',
    ],
)
def test_integers_beside_float32_bring_in_no_float64(lavapipe, body):
    constants = {"three": 3, "zero": [0], "two": [2], "last": [-1], "places": [[[[0] * 3] * 3]]}
    used = {name: value for name, value in constants.items() if f" {name}" in body}
    model = graph("(float[1, 1, 3, 3] x) => (float[?, ?, ?, ?] y)", body, **used)
    assert count(checked(model, x=normal(1, 1, 3, 3)), "double") == 0
