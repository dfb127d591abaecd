"""conv1d and conv1d_transpose, and the groups and dilation of the transposed convolutions."""

import numpy as np
import pytest
from compiled import dispatches, inputs
from harness import refused
from product_tools import check

import vkops as vk
from vkops.testing import reference
from vkops.testing._case import KINDS, random_case

X, W = np.ones((1, 5, 4), np.float32), np.ones((2, 3, 4), np.float32)


@pytest.mark.parametrize(
    ("op", "x", "w", "options"),
    [
        ("conv1d", (2, 19, 8), (6, 3, 4), {"stride": 2, "padding": (2, 0), "groups": 2}),
        ("conv1d", (2, 8, 19), (8, 4, 1), {"dilation": 3, "groups": 8, "layout": "NCL"}),
        ("conv1d_transpose", (2, 9, 8), (4, 5, 8), {"stride": 3, "output_shape": (2, 30, 4)}),
        ("conv1d_transpose", (1, 8, 9), (4, 4, 8), {"output_padding": 2, "layout": "NCW"}),
    ],
)
@pytest.mark.parametrize("kind", ["float32", "per-channel int8"])
def test_sequences(lavapipe, kind, op, x, w, options):
    rng = np.random.default_rng(0)
    check(lavapipe, random_case(rng, op, KINDS[kind], x, w, w[:1], **options))


@pytest.mark.parametrize(
    ("stride", "dilation", "padding"),
    [((2, 3), 1, "same"), ((4, 3), (6, 2), ((1, 2), (3, 0))), ((1, 2), (6, 2), "valid")],
)
@pytest.mark.parametrize("kind", ["float32", "per-channel int8"])
def test_transposed_groups_and_dilation(driver, kind, stride, dilation, padding):
    options = {"stride": stride, "dilation": dilation, "padding": padding, "groups": 3}
    shapes, rng = ((2, 5, 4, 12), (6, 3, 4, 4), (6,)), np.random.default_rng(0)
    options["output_padding"] = 1, 0
    check(driver, random_case(rng, "conv2d_transpose", KINDS[kind], *shapes, **options))


def test_the_reference_is_the_adjoint_of_conv2d():
    rng, options = np.random.default_rng(0), {"stride": (4, 3), "dilation": (6, 2), "groups": 3}
    x, w = rng.integers(-9, 9, (1, 29, 16, 6), np.int32), rng.integers(-9, 9, (12, 3, 4, 2), "i4")
    forward = reference.conv2d(x, w, padding=1, **options)
    y = rng.integers(-9, 9, forward.shape, np.int32)
    turned = w.reshape(3, 4, 3, 4, 2).swapaxes(1, 4).reshape(6, 3, 4, 4)
    back = reference.conv2d_transpose(y, turned, padding=1, output_shape=(29, 16), **options)
    assert (forward * y).sum() == (back * x).sum()


def test_a_pad_and_an_activation_fuse_with_conv1d(lavapipe):
    def layer(x, w):
        return vk.tanh(vk.conv1d(vk.pad(x, [(0, 0), (2, 0), (0, 0)]), w))

    assert dispatches(layer, *inputs((2, 19, 8), (4, 3, 8))) == 1


@pytest.mark.parametrize(
    ("error", "pattern", "op", "x", "options"),
    [
        (vk.ShapeError, "3 axes NWC", "conv1d", X[0], {}),
        (vk.ShapeError, r"\(1, 5, 4\) has 5 channels in NCW", "conv1d", X, {"layout": "NCW"}),
        (vk.ArgumentError, "'NWC'", "conv1d", X, {"layout": "NHWC"}),
        (vk.ArgumentError, r"\(before, after\)", "conv1d", X, {"padding": (1, 2, 3)}),
        (vk.ArgumentError, "stride must be an integer", "conv1d", X, {"stride": 1.5}),
        (vk.ShapeError, "a length or a whole", "conv1d_transpose", X, {"output_shape": (1, 7)}),
        (
            vk.ArgumentError,
            "one of",
            "conv1d_transpose",
            X,
            {"output_shape": 7, "output_padding": 1},
        ),
    ],
)
def test_bad_input(lavapipe, error, pattern, op, x, options):
    refused(error, pattern, op, x, W, **options)
