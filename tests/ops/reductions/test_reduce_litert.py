"""Quantized reductions, softmax, pooling and resizing equal LiteRT's reference kernels."""

import litert
import numpy as np
import pytest
from harness import check

import vkops as vk
from vkops.testing import Quantized, assert_matches, reference
from vkops.testing._case import random_array, random_quantized
from vkops.testing._values import on_device

every_dtype = pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
ACTIVATIONS = {"none": "NONE", "relu": "RELU", "relu1": "RELU_N1_TO_1", "relu6": "RELU6"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw(rng, shape, dtype):
    """A quantized array. A third have a power-of-two scale, which makes ties."""
    x = random_quantized(rng, shape, dtype)
    if rng.integers(3):
        return x
    return Quantized(x.stored, vk.Quant(2 ** np.round(np.log2(x.quant.scale)), x.quant.zero_point))


def agree(device, op, x, kwargs, builtin, *constants, **options):
    """The op, its NumPy reference and LiteRT's `builtin` give the same bytes."""
    expected = getattr(reference, op)(x, **kwargs)
    assert_matches(getattr(vk, op)(on_device(x, device), **kwargs), expected)
    inputs = [litert.operand(x), *map(litert.const, constants)]
    output = litert.Output(expected.dtype)
    if isinstance(expected, Quantized):
        output = litert.Output(expected.dtype, expected.quant.scale, expected.quant.zero_point)
        expected = expected.stored
    assert_matches(expected, litert.run(builtin, inputs, output, **options))


@every_dtype
@pytest.mark.parametrize("op", ["sum", "mean"])
def test_sum_and_mean(driver, rng, op, dtype):
    for _ in range(60):
        x = draw(rng, (3, *rng.integers(2, 8, 2), 8), dtype)
        axis = [(1,), (1, 2), (0, 2)][rng.integers(3)]
        other = draw(rng, (), dtype).quant
        wider = vk.Quant(other.scale * (4 if op == "sum" else 0.5), other.zero_point)
        kwargs = {
            "axis": axis,
            "keepdims": True,
            "out_quant": wider if rng.integers(4) else x.quant,
        }
        agree(driver, op, x, kwargs, op.upper(), axis, keep_dims=True)


@pytest.mark.parametrize("ratio", [2.0**-33, 1.3 * 2**-27, 0.01, 1, 90])
def test_mean_in_several_passes_at_any_ratio(driver, rng, ratio):
    x = Quantized(random_array(rng, (1, 33, 33, 160), "int8"), vk.Quant(0.1, -1))
    kwargs = {"axis": (1, 2), "out_quant": vk.Quant(0.1 / ratio, 7)}
    agree(driver, "mean", x, kwargs, "MEAN", (1, 2))


@pytest.mark.parametrize(("op", "scale"), [("sum", 2.0**17), ("sum", 2.0**33), ("mean", 1.3)])
def test_sums_past_32_bits_are_within_a_step(driver, rng, op, scale):
    stored = rng.integers(20_000, 32_768, (150_001, 2), np.int16) * np.array([1, -1], np.int16)
    x = Quantized(stored, vk.Quant(1, -77))
    result = check(driver, op, x, axis=0, out_quant=vk.Quant(scale, 5))
    assert np.abs(getattr(np, op)(x.real(), 0) / scale + 5 - result.numpy()).max() <= 1


def test_extremes(driver, rng):
    x = draw(rng, (40, 37, 21), "uint8")
    for name in ("max", "min"):
        agree(driver, name, x, {"axis": 1}, f"REDUCE_{name.upper()}", [1])
        agree(driver, f"arg{name}", x, {"axis": 2}, f"ARG_{name.upper()}", [2], output_type="INT64")


@pytest.mark.parametrize(
    ("dtype", "result"),
    [("uint8", "uint8"), ("int8", "int8"), ("int8", "int16"), ("int16", "int16")],
)
def test_softmax(driver, rng, dtype, result):
    for _ in range(40):
        x = draw(rng, [(500, 12), (20, 301)][rng.integers(2)], dtype)
        beta = float(np.float32(2 ** rng.uniform(-8, 6))) if rng.integers(2) else 1.0
        agree(driver, "softmax", x, {"beta": beta, "dtype": result}, "SOFTMAX", beta=beta)


@every_dtype
@pytest.mark.parametrize("op", ["average_pool2d", "max_pool2d"])
def test_pooling(driver, rng, op, dtype):
    for _ in range(40):
        x = draw(rng, (2, *rng.integers(7, 12, 2), 4), dtype)
        size, stride = rng.integers(1, 7, 2).tolist(), rng.integers(1, 4, 2).tolist()
        padding, activation = rng.choice(["valid", "same"]), rng.choice(list(ACTIVATIONS))
        kwargs = {"size": size, "stride": stride, "padding": padding, "activation": activation}
        options = {
            "filter_height": size[0],
            "filter_width": size[1],
            "stride_h": stride[0],
            "stride_w": stride[1],
            "padding": padding.upper(),
            "fused_activation_function": ACTIVATIONS[activation],
        }
        agree(driver, op, x, kwargs, op.upper().replace("2D", "_2D"), **options)


@every_dtype
@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_resize(driver, rng, method, dtype):
    builtin = {"bilinear": "RESIZE_BILINEAR", "nearest": "RESIZE_NEAREST_NEIGHBOR"}[method]
    modes = [(False, False), (False, True), (True, False)] + [(True, True)] * (method == "nearest")
    for corners, centres in modes * 15:
        x = draw(rng, (2, *rng.integers(1, 17, 2), rng.choice([3, 4])), dtype)
        size = rng.integers(1, 41, 2).tolist()
        options = {"align_corners": corners, "half_pixel_centers": centres}
        agree(
            driver,
            "resize",
            x,
            {"size": size, "method": method, **options},
            builtin,
            size,
            **options,
        )


def test_resize_at_a_segmentation_model_size(driver, rng):
    x = draw(rng, (1, 33, 33, 3), "uint8")
    kwargs = {"size": 513, "align_corners": True}
    agree(driver, "resize", x, kwargs, "RESIZE_BILINEAR", [513, 513], align_corners=True)


def test_float_resize_samples_where_litert_does(driver, rng):
    x, size = random_array(rng, (1, 301, 7, 4), "float32"), [997, 5]
    inputs, output = [litert.operand(x), litert.const(size)], litert.Output(np.float32)
    expected = litert.run("RESIZE_BILINEAR", inputs, output, half_pixel_centers=True)
    assert_matches(vk.resize(x, size), expected, atol=4e-6)
