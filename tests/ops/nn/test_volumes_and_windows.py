"""Convolutions of volumes, and pools over one to three axes."""

import itertools

import numpy as np
import pytest
from harness import check, refused

import vkops as vk
from vkops.testing import assert_matches, reference
from vkops.testing._case import KINDS, random_array, random_case, random_quantized

cases = pytest.mark.parametrize
CLOSE = {"ulp": 4, "atol": 2e-5}
LAYOUTS = {1: ("NWC", "NCW"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}
WINDOWS = [
    {},
    {"stride": (2, 1, 3), "padding": "same"},
    {"stride": 2, "padding": ((1, 0), (0, 2), 1), "dilation": (2, 1, 1), "groups": 2},
    {"padding": 1, "layout": "NCDHW", "groups": 4, "activation": "relu"},
]


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@cases("op", ["conv3d", "conv3d_transpose"])
@cases("kind", ["float32", "int8", "per-channel uint8"])
def test_convolutions_of_volumes(lavapipe, rng, op, kind):
    for window in WINDOWS:
        shape = (2, 4, 5, 4, 7) if "layout" in window else (2, 5, 4, 7, 4)
        weights = 8, 2, 3, 2, 4 // window.get("groups", 1)
        case = random_case(rng, op, KINDS[kind], shape, weights, (8,), **window)
        check(lavapipe, op, *case.args, tolerance=case.tolerance, **case.kwargs)


@cases(
    "size",
    [
        {"output_shape": (7, 8, 7)},
        {"output_shape": (1, 6, 7, 6, 2)},
        {"output_shape": (5, 6, 5), "padding": "same"},
        {"output_padding": (1, 0, 3)},
    ],
)
def test_the_size_of_a_transposed_volume(lavapipe, rng, size):
    x, w = (rng.integers(-9, 9, shape, np.int8) for shape in ((1, 3, 3, 3, 2), (2, 2, 3, 2, 2)))
    check(lavapipe, "conv3d_transpose", x, w, np.int32([5, 6]), stride=2, **size)


@cases("rank", [1, 2, 3])
@cases("dtype", ["float16", "int8", "quantized"])
def test_pools(lavapipe, rng, rank, dtype):
    shape = 2, *[5, 6, 7][:rank], 5
    is_quantized = dtype == "quantized"
    x = random_quantized(rng, shape, "uint8") if is_quantized else random_array(rng, shape, dtype)
    for layout in LAYOUTS[rank]:
        for window in (
            {},
            {"stride": 1, "padding": "same", "activation": "relu6"},
            {"stride": 2, "padding": 1, "dilation": 2},
        ):
            check(lavapipe, f"average_pool{rank}d", x, 2, layout=layout, tolerance=CLOSE, **window)
            check(lavapipe, f"max_pool{rank}d", x, 2, layout=layout, **window)
            check(lavapipe, f"max_pool{rank}d", x, 2, layout=layout, return_indices=True, **window)


def test_an_index_is_that_of_the_first_maximum_or_nan_and_never_of_padding(lavapipe):
    x = np.float32([[-np.inf, 1, 7], [-np.inf, 7, np.nan]]).reshape(1, 2, 3, 1)
    window = {"stride": 1, "padding": (0, 1), "return_indices": True}
    maxima, indices = check(lavapipe, "max_pool2d", x, 2, **window)
    assert_matches(maxima.ravel(), np.float32([-np.inf, 7, np.nan, np.nan]))
    assert indices.ravel().tolist() == [0, 4, 5, 5]


@cases("layout", LAYOUTS[2])
def test_unpooling_puts_each_maximum_back(lavapipe, rng, layout):
    x, first = rng.random((2, 4, 4, 4), np.float32), layout == "NCHW"
    maxima, indices = (t.numpy() for t in vk.max_pool2d(x, 2, layout=layout, return_indices=True))
    back = check(lavapipe, "max_unpool", maxima, indices, (4, 4), channels_first=first).numpy()
    assert np.count_nonzero(back) == maxima.size
    assert_matches(back[back != 0], x[back != 0])


@cases("reduction", ["sum", "prod", "min", "max"])
@cases("dtype", ["float32", "int8", "bool"])
def test_reduce_window(lavapipe, rng, reduction, dtype):
    x, window = random_array(rng, (3, 7, 8), dtype), {"stride": (1, 2, 1), "dilation": (1, 1, 2)}
    tolerance = {"rtol": 1e-6, "atol": 2e-5}
    check(lavapipe, "reduce_window", x, reduction, (1, 3, 2), tolerance=tolerance, **window)
    check(lavapipe, "reduce_window", x, reduction, 2, padding="same", tolerance=tolerance)
    assert vk.reduce_window(x, reduction, (4, 1, 1)).shape == (0, 7, 8)


def test_a_volume_is_a_sum_of_images(rng):
    """So the reference for volumes stands on that for images, which LiteRT's results check."""
    x, w = (rng.integers(-9, 9, shape, np.int8) for shape in ((1, 2, 4, 4, 3), (5, 2, 3, 3, 3)))
    layers = reference.conv2d(x[:, 0], w[:, 0]) + reference.conv2d(x[:, 1], w[:, 1])
    assert_matches(reference.conv3d(x, w)[:, 0], layers)


def test_bad_arguments(lavapipe):
    x, w = np.ones((1, 2, 2, 2, 3), np.float32), np.ones((4, 2, 2, 2, 3), np.float32)
    refused(vk.ShapeError, "5 axes NDHWC", "conv3d", x[0], w)
    refused(vk.ShapeError, "w must be", "conv3d", x, w[0])
    refused(vk.ShapeError, "3 channels", "conv3d", x, w[..., :2])
    refused(vk.ShapeError, "pad more", "conv3d", x, w, dilation=(2, 1, 1))
    refused(vk.ArgumentError, r"\(depth, height, width\)", "conv3d", x, w, stride=(1, 2))
    refused(vk.ShapeError, "output_shape", "conv3d_transpose", x, w, output_shape=(9, 3, 3))
    refused(vk.ShapeError, "none of them", "max_pool3d", x, 2, padding=2)
    refused(vk.DTypeError, "averaging", "average_pool3d", x.astype(np.int32), 2)
    refused(vk.ArgumentError, "reduction", "reduce_window", x, "mean", 1)
    refused(vk.ShapeError, "one shape", "max_unpool", x, np.zeros(3, np.int32), (4, 4, 4))


@cases("op", [vk.max_pool1d, vk.average_pool1d])
def test_a_pool_is_refused_just_where_a_window_holds_only_padding(op):
    for cells, taps, stride, gap, *pads in itertools.product(
        (1, 2, 3), (2, 3), (1, 2), (1, 2, 3, 4), range(6), (0, 2, 5)
    ):
        starts = range(-pads[0], cells + pads[1] - (taps - 1) * gap, stride)
        hits = [any(0 <= start + tap * gap < cells for tap in range(taps)) for start in starts]
        x = vk.Spec((1, cells, 1), "float32")
        status = vk.validate(op, x, taps, stride=stride, dilation=gap, padding=pads)
        assert bool(status) == (bool(hits) and all(hits)), (cells, taps, stride, gap, pads)
