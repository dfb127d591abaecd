"""Reductions, pooling and resizing, each as a one-op model against LiteRT's reference kernels."""

import numpy as np
import pytest
from model_files import agree, like, one_op

import vkops as vk
from vkops.testing import Quantized
from vkops.testing._case import random_array, random_quant, random_quantized

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
NEAR = {"ulp": 16, "atol": 1e-5}
AXES = [([1, 2], True), ([-1, 0, 3], False), (1, False), ([], False)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@cases("builtin", ["SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"])
@cases("dtype", ["float32", "int32"])
def test_reductions(rng, builtin, dtype):
    x = random_array(rng, (2, 3, 5, 4), "float32").astype(dtype)
    for axes, keep in AXES:
        agree(builtin, [x, axes], keep_dims=keep, tolerance=NEAR)


@cases("builtin", ["SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN"])
@cases("dtype", ["uint8", "int8"])
def test_quantized_reductions(rng, builtin, dtype):
    for axes, keep in AXES[:3]:
        x = random_quantized(rng, (2, 3, 5, 4), dtype)
        quant = x.quant if "REDUCE" in builtin else random_quant(rng, dtype)
        agree(builtin, [x, axes], (dtype, quant), keep_dims=keep)


@cases("builtin", ["REDUCE_ANY", "REDUCE_ALL"])
def test_truth(rng, builtin):
    agree(builtin, [random_array(rng, (9, 2, 7), "bool"), [1]], keep_dims=True)


@cases("builtin", ["ARG_MAX", "ARG_MIN"])
def test_positions(rng, builtin):
    agree(builtin, [random_array(rng, (4, 9, 3), "float32"), [-2]], "int32", output_type="INT32")
    agree(builtin, [random_quantized(rng, (9, 300), "int8"), 1], "int64", output_type="INT64")


@cases("exclusive", [False, True])
@cases("reverse", [False, True])
def test_cumsum(rng, exclusive, reverse):
    for dtype, size in [("float32", 11), ("int32", 8), ("int32", 1)]:
        x = random_array(rng, (2, size, 3), "float32").astype(dtype)
        agree("CUMSUM", [x, 1], exclusive=exclusive, reverse=reverse, tolerance=NEAR)


def test_top_k(rng):
    ties = np.array([[1, -np.inf, 3, 1, -np.inf]], np.float32)
    for x in (ties, random_quantized(rng, (2, 3, 600), "uint8")):
        agree("TOPK_V2", [x, 5], like(x), "int32")
    agree("TOPK_V2", [x, 599], like(x), "int32")


def test_float_normalization(rng):
    x = random_array(rng, (2, 3, 4, 11), "float32")
    x[0, 0, 0] = 0
    agree("SOFTMAX", [x], beta=0.7, tolerance=NEAR)
    agree("LOG_SOFTMAX", [x], tolerance=NEAR)
    agree("L2_NORMALIZATION", [x], tolerance=NEAR)
    for radius in (0, 2, 20):
        options = {"radius": radius, "bias": 1.5, "alpha": 0.1, "beta": 0.75}
        # The reference kernel's window lacks its last channel, unlike the op's definition.
        one_op("LOCAL_RESPONSE_NORMALIZATION", [x], **options).agree("optimized", **NEAR)


@cases("dtype", ["uint8", "int8"])
@cases(("length", "scale"), [(1, 0.5), (2, 0.01), (11, 0.1), (300, 0.03), (40, 1.5)])
def test_quantized_normalization(rng, dtype, length, scale):
    x, lowest = random_quantized(rng, (3000, length), dtype), int(np.iinfo(dtype).min)
    x = Quantized(x.stored, vk.Quant(scale, x.quant.zero_point))
    x.stored[:9] = x.quant.zero_point
    x.stored[1:9, 0] += np.arange(8, dtype=dtype)
    agree("SOFTMAX", [x], (dtype, vk.Quant(1 / 256, lowest)), beta=0.7)
    agree("LOG_SOFTMAX", [x], (dtype, vk.Quant(1 / 16, lowest + 255)))
    agree("L2_NORMALIZATION", [x], (dtype, vk.Quant(1 / 128, lowest + 128)))


@cases("builtin", ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"])
@cases(("padding", "activation"), [("SAME", "NONE"), ("VALID", "RELU_N1_TO_1")])
def test_pooling(rng, builtin, padding, activation):
    options = {"filter_height": 3, "filter_width": 2, "stride_h": 2, "stride_w": 3}
    options |= {"padding": padding, "fused_activation_function": activation}
    agree(builtin, [random_array(rng, (2, 8, 7, 3), "float32")], tolerance=NEAR, **options)
    if builtin != "L2_POOL_2D":
        agree(builtin, [random_quantized(rng, (2, 8, 7, 3), "int8")], **options)


@cases("builtin", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@cases(("corners", "centres"), [(False, False), (False, True), (True, False)])
def test_resizing(rng, builtin, corners, centres):
    shape = 2, 5, 7, 3
    plain = [random_array(rng, shape, dtype) for dtype in ("float32", "uint8", "int8")]
    for x in (*plain, random_quantized(rng, shape, "int8")):
        options = {"align_corners": corners, "half_pixel_centers": centres}
        agree(builtin, [x, [11, 4]], tolerance=NEAR, **options)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "scale", "zero_point"), [("int8", 0.011, 5), ("int16", 5e-5, 0)])
def test_quantized_product(dtype, scale, zero_point):
    most = np.iinfo(dtype).max
    stored = np.random.default_rng(0).integers(-most, most, (2, 40, 2), dtype)
    x, result = Quantized(stored, vk.Quant(scale, zero_point)), vk.Quant(scale * 0.7, -zero_point)
    agree("REDUCE_PROD", [x, [0, 2]], (dtype, result))
