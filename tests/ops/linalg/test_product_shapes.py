"""Batching, broadcasting and window geometry, against the references."""

import harness
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from product_tools import check

import vkops as vk
from vkops.testing import Quantized, reference
from vkops.testing._case import KINDS, random_case

# Each alignment, layout and kind compiles a pipeline, so these sizes are all odd.
ODD = st.sampled_from((3, 5, 9))
PAIR = st.tuples(st.integers(1, 3), st.integers(1, 3))
PADS = st.tuples(st.integers(0, 3), st.integers(0, 3))
TWO_KINDS = pytest.mark.parametrize("kind", ["float32", "quantized uint8"])


def image_shape(layout, *nhwc):
    return tuple(nhwc["NHWC".index(axis)] for axis in layout)


@TWO_KINDS
@settings(max_examples=60)
@given(data=st.data())
def test_batches_and_bias_broadcast(lavapipe, kind, data):
    batches = data.draw(mutually_broadcastable_shapes(num_shapes=2, max_dims=8, max_side=2))
    m, n, k = data.draw(st.tuples(st.sampled_from((1, 5)), ODD, ODD))
    shape = (*batches.result_shape, m, n)
    kept = data.draw(st.tuples(*(st.sampled_from((size, 1)) for size in shape)))
    bias = kept[data.draw(st.integers(0, 2)) :]
    a, b = batches.input_shapes
    rng = np.random.default_rng(0)
    check(lavapipe, random_case(rng, "matmul", KINDS[kind], (*a, m, k), (*b, k, n), bias))


@pytest.mark.parametrize(
    ("a", "b", "bias"),
    [
        ((5,), (5,), ()),
        ((5,), (2, 5, 3), (2, 1)),
        ((2, 3, 5), (5,), (3,)),
        ((2, 3, 5), (5,), (2, 3)),
        ((2, 1, 5), (5, 3), (2, 1, 3)),
    ],
)
def test_vectors_lose_their_axis(driver, a, b, bias):
    case = random_case(np.random.default_rng(0), "matmul", KINDS["int32"], a, b, bias)
    expected = np.matmul(*case.args, dtype=np.int64) + case.kwargs["bias"]
    assert check(driver, case).tolist() == expected.astype(np.int32).tolist()


@pytest.mark.parametrize("x", [(7,), (2, 3, 2, 7)])
def test_linear_keeps_leading_axes(driver, x):
    check(
        driver, random_case(np.random.default_rng(0), "linear", KINDS["float32"], x, (5, 7), (5,))
    )


@TWO_KINDS
@pytest.mark.parametrize("op", ["conv2d", "depthwise_conv2d"])
@settings(max_examples=40)
@given(data=st.data())
def test_windows(lavapipe, op, kind, data):
    window, stride, dilation = data.draw(st.tuples(PAIR, PAIR, PAIR))
    padding = data.draw(st.sampled_from(("same", "valid", 1)) | PADS | st.tuples(PADS, PADS))
    height, width = data.draw(st.tuples(st.integers(8, 11), st.integers(10, 12)))
    layout, groups = data.draw(
        st.tuples(st.sampled_from(("NHWC", "NCHW")), st.sampled_from((1, 3)))
    )
    sliding = {"stride": stride, "padding": padding, "dilation": dilation, "layout": layout}
    if op == "conv2d":
        channels, w, sliding["groups"] = 3 * groups, (3 * groups, *window, 3), groups
    else:
        channels, w = 3, (1, *window, 3 * groups)
    x = image_shape(layout, 2, height, width, channels)
    rng = np.random.default_rng(0)
    check(lavapipe, random_case(rng, op, KINDS[kind], x, w, (3 * groups,), **sliding))


@TWO_KINDS
@settings(max_examples=50)
@given(data=st.data())
def test_transposed_windows(lavapipe, kind, data):
    stride, size = data.draw(PAIR), data.draw(st.tuples(st.integers(7, 9), st.integers(7, 9)))
    window = data.draw(st.tuples(st.integers(1, 5), st.integers(1, 5)))
    padding = data.draw(st.sampled_from(("same", "valid")) | st.tuples(PADS, PADS))
    layout = data.draw(st.sampled_from(("NHWC", "NCHW")))
    x, w = image_shape(layout, 2, *size, 3), (5, *window, 3)
    sliding = {"stride": stride, "padding": padding, "layout": layout}
    if data.draw(st.booleans()):
        usual = vk.validate(vk.conv2d_transpose, vk.Spec(x, "f4"), vk.Spec(w, "f4"), **sliding)
        sign = -1 if padding == "same" else 1
        sliding["output_shape"] = [
            usual.output.shape[layout.index(axis)] + sign * data.draw(st.integers(0, step - 1))
            for axis, step in zip("HW", stride, strict=True)
        ]
    rng = np.random.default_rng(0)
    check(lavapipe, random_case(rng, "conv2d_transpose", KINDS[kind], x, w, (5,), **sliding))


@pytest.mark.parametrize("padding", ["same", "valid", ((2, 0), (1, 1))])
def test_the_transposed_reference_is_the_adjoint(padding):
    rng = np.random.default_rng(0)
    x, w = rng.integers(-9, 9, (1, 9, 8, 2), np.int32), rng.integers(-9, 9, (3, 4, 3, 2), np.int32)
    y = reference.conv2d(x, w, stride=(2, 3), padding=padding)
    z = rng.integers(-9, 9, y.shape, np.int32)
    back = reference.conv2d_transpose(
        z, w.swapaxes(0, 3), stride=(2, 3), padding=padding, output_shape=x.shape
    )
    assert (y * z).sum() == (x * back).sum()


@pytest.mark.parametrize(
    ("op", "x", "w", "sliding"),
    [
        ("conv2d", (1, 6, 6, 12), (8, 3, 3, 12), {"padding": 1}),  # loaded in words
        ("conv2d", (1, 6, 6, 24), (8, 1, 1, 24), {}),  # a plain product
        ("conv2d", (1, 6, 6, 8), (16, 3, 3, 1), {"groups": 8}),  # depthwise, in conv2d's form
        ("conv2d_transpose", (1, 1, 1, 16), (4, 2, 2, 16), {"stride": 10**9}),
    ],
)
def test_special_forms(lavapipe, op, x, w, sliding):
    rng = np.random.default_rng(0)
    check(lavapipe, random_case(rng, op, KINDS["per-channel int8"], x, w, w[:1], **sliding))


@pytest.mark.parametrize("kind", ["float16", "per-channel int8"])
def test_no_terms_leave_the_bias(device, kind):
    rng, kind = np.random.default_rng(0), KINDS[kind]
    result = check(device, random_case(rng, "matmul", kind, (5, 0), (0, 3), (3,))).numpy()
    assert (result == result[0]).all()
    assert len(set(result[0].tolist())) == 3
    check(device, random_case(rng, "conv2d", kind, (1, 4, 4, 0), (3, 2, 2, 0), (3,)))


@pytest.mark.parametrize(
    ("op", "x", "w", "sliding"),
    [
        ("matmul", (0, 3), (3, 4), {}),
        ("matmul", (2, 3), (3, 0), {}),
        ("matmul", (0, 2, 3), (0, 3, 4), {}),
        ("linear", (2, 0, 3), (4, 3), {}),
        ("conv2d", (0, 4, 4, 2), (3, 2, 2, 2), {}),
        ("conv2d", (1, 4, 4, 2), (0, 2, 2, 2), {}),
        ("conv2d", (1, 0, 4, 2), (3, 2, 2, 2), {"padding": "same"}),
        ("depthwise_conv2d", (1, 4, 4, 0), (1, 2, 2, 0), {}),
        ("conv2d_transpose", (0, 4, 4, 2), (3, 2, 2, 2), {"stride": 2}),
        ("conv2d_transpose", (1, 0, 4, 2), (3, 2, 2, 2), {"stride": 2, "padding": "same"}),
    ],
)
@TWO_KINDS
def test_empty_results(lavapipe, op, x, w, sliding, kind):
    case = random_case(np.random.default_rng(0), op, KINDS[kind], x, w, None, **sliding)
    assert check(lavapipe, case).size == 0


def test_a_hundred_thousand_terms(device):
    ones = np.ones((1, 100_000), np.float32)
    assert harness.run(device, "matmul", ones, ones.T.copy()).tolist() == [[100_000]]
    x = Quantized(np.full((1, 100_000), 255, np.uint8), vk.Quant(1, 55))
    w = Quantized(np.full((3, 100_000), -128, np.int8), vk.Quant(1, -28))
    result = harness.run(device, "linear", x, w, out_quant=vk.Quant(10**7, 255))
    assert result.tolist() == [[55] * 3]


def test_a_window_of_ninety_thousand_taps(lavapipe):
    ones = np.ones((1, 300, 300, 4), np.float32)
    assert harness.run(lavapipe, "depthwise_conv2d", ones, ones).tolist() == [[[[90_000] * 4]]]


def test_more_workgroups_than_one_axis_holds(lavapipe):
    rng = np.random.default_rng(0)
    check(lavapipe, random_case(rng, "matmul", KINDS["int32"], (16 * 66_000 + 1, 1), (1, 3), None))
