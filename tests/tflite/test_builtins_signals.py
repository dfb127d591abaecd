"""Spectra, volumes, random values and composites against LiteRT."""

import litert
import numpy as np
import pytest
from model_files import Builder, Const, agree, one_op

import vkops as vk

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape, np.float32)


def test_atan2():
    agree("ATAN2", [floats(3, 7), floats(3, 7)], tolerance={"ulp": 4})


@cases(
    ("shape", "lengths"), [((3, 1, 400), [1, 512]), ((2, 3, 20), [4, 16]), ((1, 5, 40), [2, 2**15])]
)
def test_spectra(shape, lengths):
    b = Builder()
    z = b.op("RFFT2D", [b.input(floats(*shape)), b.constant(lengths)], "complex64")
    z = b.op("RESHAPE", [z, b.constant([shape[0], -1])], "complex64")
    b.graph.outputs = [b.op(name, [z], "float32") for name in ("REAL", "IMAG", "COMPLEX_ABS")]
    b.agree(atol=1e-4)
    b.graph.outputs = [z]
    b.agree(atol=1e-4)


@cases(("padding", "stride", "dilation"), [("SAME", 2, 1), ("VALID", 1, 2), ("VALID", 3, 1)])
def test_volumes(padding, stride, dilation):
    options = {"padding": padding, "stride_d": stride, "stride_w": 2, "dilation_d_factor": dilation}
    x, w, near = floats(2, 8, 4, 5, 3), Const(floats(3, 2, 3, 3, 4)), {"atol": 2e-5}
    bias = Const(floats(4))
    (y,) = agree(
        "CONV_3D", [x, w, bias], tolerance=near, fused_activation_function="RELU", **options
    )
    operands = [list(x.shape), w, floats(*y.shape), Const(floats(3))]
    agree("CONV_3D_TRANSPOSE", operands, tolerance=near, **options)


@cases(
    ("builtin", "operands", "dtype"),
    [
        ("RANDOM_UNIFORM", [[2, 5000]], "float32"),
        ("RANDOM_STANDARD_NORMAL", [[2, 5000]], "float32"),
        ("MULTINOMIAL", [np.float32([[0, 1, -np.inf, 2], [3, 0, 0, np.nan]]), 5000], "int64"),
    ],
)
def test_random_values_follow_literts_law(builtin, operands, dtype):
    b = one_op(builtin, operands, dtype, seed=5, seed2=-1)
    model, (expected,) = vk.tflite.load(b.bytes()), litert.invoke(litert.load(b.bytes()), b.feeds)
    first, second = (model(*b.feeds)[0].numpy() for _ in range(2))
    assert first.shape == expected.shape
    assert first.dtype == expected.dtype
    for mark in (-1, 0.3, 0.8, 1.5, 2.5):  # 0.04 is four standard errors or more
        np.testing.assert_allclose((first < mark).mean(1), (expected < mark).mean(1), atol=0.04)
    assert not np.array_equal(first, second)
    model.reset()
    np.testing.assert_array_equal(model(*b.feeds)[0].numpy(), first)


def kernels(b):
    return " ".join(each.shader for each in vk.tflite.load(b.bytes()).explain(*b.feeds))


@cases(("name", "extra"), [("rms_norm", False), ("l2_norm", False), ("rms_norm", True)])
def test_a_norm_is_one_kernel_unless_its_subgraph_says_more(name, extra):
    b, arrays = Builder(), [floats(3, 40), floats(40)][: 1 + (name == "rms_norm")]
    body = b.subgraph()
    x, *weight = map(body.input, arrays)
    squares, axis = body.op("MUL", [x, x], "float32"), body.constant([1])
    total = body.op("MEAN" if weight else "SUM", [squares, axis], "float32", keep_dims=True)
    y = body.op("RSQRT", [body.op("ADD", [total, body.constant(0.25)], "float32")], "float32")
    if extra:
        weight = [body.op("ADD", [*weight, body.constant(1.0)], "float32")]
    for factor in (x, *weight):
        y = body.op("MUL", [y, factor], "float32")
    b.composite(f"odml.{name}", body, list(map(b.input, arrays)), "float32", epsilon=0.25)
    b.agree(atol=2e-6)
    assert ("norm" in kernels(b)) != extra


@cases("capped", [False, True])
def test_attention_is_our_op_unless_its_subgraph_says_more(capped):
    b, arrays = Builder(), [floats(1, 3, 2, 16), floats(1, 5, 2, 16), floats(1, 5, 2, 16)]
    body, mask = b.subgraph(), floats(1, 1, 3, 5)

    def swapped(x):
        return body.op("TRANSPOSE", [x, body.constant([0, 2, 1, 3])], "float32")

    q, k, v = (swapped(body.input(each)) for each in arrays)
    scores = body.op("BATCH_MATMUL", [q, k], "float32", adj_y=True)
    scores = body.op("MUL", [scores, body.constant(0.125)], "float32")
    scores = body.op("TANH", [scores], "float32") if capped else scores
    shares = body.op("SOFTMAX", [body.op("ADD", [scores, body.input(mask)], "float32")], "float32")
    swapped(body.op("BATCH_MATMUL", [shares, v], "float32"))
    operands = list(map(b.input, [*arrays, mask]))
    b.composite("odml.scaled_dot_product_attention", body, operands, "float32", scale=0.125)
    b.agree(atol=2e-6)
    assert ("attention" in kernels(b)) != capped
