"""average_pool2d, max_pool2d and resize."""

import numpy as np
import pytest
from harness import check, refused, run
from hypothesis import given
from hypothesis import strategies as st

import vkops as vk
from vkops.testing import Quantized, assert_matches
from vkops.testing._case import random_array, random_quantized

POOLS = ["average_pool2d", "max_pool2d"]
IMAGE = np.ones((1, 4, 4, 2), np.float32)
CLOSE = {"ulp": 4, "atol": 4e-6}  # pixels are a few units, and cancel

sides = st.integers(1, 12)
layouts = st.sampled_from(["NHWC", "NCHW"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@st.composite
def images(draw, layout):
    batch, channels = draw(st.integers(1, 2)), draw(st.sampled_from([1, 3, 8]))
    size = draw(sides), draw(sides)
    shape = (batch, *size, channels) if layout == "NHWC" else (batch, channels, *size)
    return random_array(np.random.default_rng(shape), shape, "int8"), size


@pytest.mark.parametrize("op", POOLS)
@given(layout=layouts, data=st.data())
def test_pool_geometry(device, op, layout, data):
    x, extents = data.draw(images(layout))
    size = [data.draw(st.integers(1, extent)) for extent in extents]
    explicit = st.tuples(*[st.tuples(*[st.integers(0, taps - 1)] * 2) for taps in size])
    padding = data.draw(st.sampled_from(["valid", "same"]) | explicit)
    stride = data.draw(st.none() | st.tuples(st.integers(1, 4), st.integers(1, 4)))
    check(device, op, x, size, stride=stride, padding=padding, layout=layout)


@pytest.mark.parametrize("op", POOLS)
@pytest.mark.parametrize("channels", [3, 4])
def test_large_and_global_windows(driver, rng, op, channels):
    x = random_array(rng, (2, 37, 41, channels), "float32")
    check(driver, op, x, (20, 17), stride=(5, 7), padding="same", tolerance=CLOSE)
    check(driver, op, x, (37, 41), activation="relu", tolerance=CLOSE)
    check(driver, op, x[:, :3, :2], 9, stride=1, padding="same", tolerance=CLOSE)


@pytest.mark.parametrize("size", [(300, 300), (300, 299)])
def test_averages_past_32_bits(driver, rng, size):
    x = rng.integers(30_000, 32_768, (1, 300, 300, 2), np.int16) * np.array([1, -1], np.int16)
    check(driver, "average_pool2d", x, size, stride=1)


@pytest.mark.parametrize("size", [(2**14, 1), (2**14, 2), (1, 2**14)])
def test_the_longest_windows_outlast_a_driver_loop_limit(driver, rng, size):
    x = random_array(rng, (1, size[0] + 1, size[1] + 1, 1), "int8") // 2 + 60
    check(driver, "average_pool2d", x, size, stride=1)


def test_padding_does_not_count(driver):
    x = np.full((1, 2, 2, 1), -4, np.int8)
    for op in POOLS:
        assert (run(driver, op, x, 3, stride=1, padding=2).numpy() == -4).all()


@pytest.mark.parametrize("dtype", ["float16", "uint32", "int8"])
def test_activation(driver, rng, dtype):
    x = rng.integers(0, 9, (1, 6, 6, 4)).astype(dtype)
    check(driver, "max_pool2d", x, 2, activation=(5.5, 7.25))


@pytest.mark.parametrize("op", POOLS)
def test_pools_keep_nan_and_infinity(driver, op):
    x = np.array([[np.nan, 1], [1, np.nan], [np.inf, 1], [-np.inf] * 2], np.float32)
    result = run(driver, op, x.reshape(1, 4, 2, 1), (1, 2), activation="relu")
    assert_matches(result.numpy().ravel(), np.array([np.nan, np.nan, np.inf, 0], np.float32))


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@given(layout=layouts, size=st.tuples(st.integers(1, 30), st.integers(1, 30)), data=st.data())
def test_resize_geometry(device, method, layout, size, data):
    x, _ = data.draw(images(layout))
    options = data.draw(
        st.sampled_from([{}, {"align_corners": True}, {"half_pixel_centers": False}])
    )
    check(device, "resize", x, size, method=method, layout=layout, **options)


def test_resize_samples_half_pixel_centres_by_default(lavapipe):
    x = np.array([0, 12], np.float32).reshape(1, 1, 2, 1)
    for options, expected in [
        ({}, [0, 3, 9, 12]),
        ({"align_corners": True}, [0, 4, 8, 12]),
        ({"half_pixel_centers": False}, [0, 6, 12, 12]),
    ]:
        result = run(lavapipe, "resize", x, (1, 4), **options)
        assert result.numpy().ravel() == pytest.approx(expected)


def test_resize_to_the_same_size_keeps_special_values(driver):
    x = np.array([0x7F800000, 1 << 31, 0xFFC01234, 0x3F800000], np.uint32).view(np.float32)
    x = x.reshape(1, 2, 2, 1)
    assert_matches(run(driver, "resize", x, 2), x)
    assert_matches(run(driver, "resize", x, 2, method="nearest"), x, bitwise=True)


def test_resize_stays_inside_where_the_fixed_point_step_overshoots(driver, rng):
    check(driver, "resize", random_quantized(rng, (1, 1, 3, 1), "int8"), (2, 2040))


@pytest.mark.parametrize("op", [*POOLS, "resize"])
def test_out_quant_requantizes(lavapipe, rng, op):
    check(lavapipe, op, random_quantized(rng, (1, 6, 6, 3), "int8"), 2, out_quant=vk.Quant(0.2, 9))


@pytest.mark.parametrize("op", [*POOLS, "resize"])
def test_empty(lavapipe, op):
    assert run(lavapipe, op, IMAGE[:0], 2).shape == (0, 2, 2, 2)
    assert run(lavapipe, op, IMAGE[..., :0], 2).shape == (1, 2, 2, 0)


@pytest.mark.parametrize(
    ("error", "pattern", "op", "x", "kwargs"),
    [
        (vk.ShapeError, "4 axes NHWC", "max_pool2d", IMAGE[0], {}),
        (vk.ArgumentError, "layout", "resize", IMAGE, {"layout": "HWC"}),
        (vk.ArgumentError, "at least 1", "max_pool2d", IMAGE, {"size": 0}),
        (vk.ArgumentError, "at least 1", "max_pool2d", IMAGE, {"stride": 0}),
        (vk.ArgumentError, "'valid', 'same'", "max_pool2d", IMAGE, {"padding": "full"}),
        (vk.ArgumentError, "before, after", "max_pool2d", IMAGE, {"padding": (1, 1, 1)}),
        (vk.ArgumentError, "at least 0", "max_pool2d", IMAGE, {"padding": -1}),
        (vk.ShapeError, "more than the padded", "average_pool2d", IMAGE, {"size": 5}),
        (vk.ShapeError, "none of them", "average_pool2d", IMAGE, {"padding": 2}),
        (vk.ShapeError, "none of them", "max_pool2d", IMAGE, {"padding": ((0, 2), 0)}),
        (vk.LimitError, "within", "max_pool2d", IMAGE, {"stride": 2**40}),
        (
            vk.LimitError,
            "two steps",
            "max_pool2d",
            np.ones((1, 1, 20_000, 1), bool),
            {"size": (1, 17_000), "stride": 1},
        ),
        (vk.DTypeError, "astype", "average_pool2d", IMAGE.astype("int32"), {}),
        (vk.DTypeError, "astype", "resize", IMAGE.astype(bool), {}),
        (vk.ArgumentError, "method", "resize", IMAGE, {"method": "cubic"}),
        (
            vk.ArgumentError,
            "not both",
            "resize",
            IMAGE,
            {"align_corners": True, "half_pixel_centers": True},
        ),
        (vk.ShapeError, "no pixels", "resize", IMAGE[:, :0], {}),
        (vk.LimitError, "a side", "resize", IMAGE, {"size": (1, 2**30)}),
        (vk.LimitError, "elements", "resize", IMAGE, {"size": 2**20}),
        (
            vk.QuantError,
            "dequantize",
            "resize",
            Quantized(IMAGE.astype("int8"), vk.Quant([1, 2], 0, 3)),
            {},
        ),
    ],
)
def test_bad_input(lavapipe, error, pattern, op, x, kwargs):
    refused(error, pattern, op, x, **{"size": 2, **kwargs})
