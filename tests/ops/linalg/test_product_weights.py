"""Float activations with quantized weights."""

import numpy as np
import pytest
from compiled import dispatches, inputs
from costs import memory_baseline
from harness import refused
from product_tools import KERNELS, check, forced

import vkops as vk
from ci.as_gpu import as_gpu
from vkops.testing._case import random_weights, weights_case
from vkops.testing._values import on_device

ONES = np.ones((2, 16), np.float32)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kernel", ["portable", "cooperative", "direct", "vector", "subgroups"])
@pytest.mark.parametrize(
    ("dtype", "depth", "axis", "block_size", "offset"),
    [("int4", 96, 1, 32, False), ("uint8", 77, 1, 8, True)],
)
def test_each_kernel(lavapipe, rng, kernel, dtype, depth, axis, block_size, offset):
    w = random_weights(rng, (37, depth), dtype, axis, block_size, offset=offset)
    with forced(lavapipe, KERNELS[kernel]) as device:
        check(device, weights_case(rng, "linear", (35, depth), "float16", w))


@pytest.mark.parametrize(
    ("dtype", "axis", "block_size", "offset"),
    [
        ("int8", 0, None, False),
        ("uint4", 1, 16, True),
        ("int4", None, None, True),
        ("uint4", 1, 999, False),
    ],
)
def test_one_vector(driver, rng, dtype, axis, block_size, offset):
    w = random_weights(rng, (22, 208), dtype, axis, block_size, offset=offset)
    check(driver, weights_case(rng, "linear", (208,), "float32", w))


def test_one_vector_as_on_a_gpu(driver, rng):
    w = random_weights(rng, (50, 4096), "int4", 1, 64)
    check(as_gpu(driver), weights_case(rng, "linear", (1, 4096), "bfloat16", w))


@pytest.mark.parametrize(
    ("shape", "axis", "block_size"),
    [
        ((45, 7), 1, None),
        ((45, 7), 0, 16),
        ((3, 45, 7), 1, 16),
        ((3, 45, 7), 2, None),
        ((45,), 0, 16),
    ],
)
def test_matmul(lavapipe, rng, shape, axis, block_size):
    w = random_weights(rng, shape, "int4", axis, block_size, offset=True)
    bias = rng.standard_normal((5, 1) if len(shape) > 1 else 5, np.float32)
    check(lavapipe, weights_case(rng, "matmul", (3, 5, 45), "float32", w, bias=bias))


def test_split_sums_with_a_bias_and_an_activation(lavapipe, rng):
    w, bias = random_weights(rng, (8, 512), "int4", 1, 32), rng.standard_normal(8, np.float32)
    case = weights_case(rng, "linear", (2, 512), "float32", w, bias=bias, activation="relu")
    with forced(lavapipe, KERNELS["vector"], splits=3) as device:
        check(device, case)


@pytest.mark.parametrize(("x", "w"), [((0, 16), (4, 16)), ((2, 0), (4, 0)), ((2, 16), (0, 16))])
def test_empty(lavapipe, x, w):
    w = vk.asarray(np.zeros(w), "int4", quant=vk.Quant(1))
    assert vk.linear(np.ones(x), w).tolist() == np.zeros((x[0], len(w))).tolist()


def test_weights_are_never_expanded(lavapipe, rng):
    (x,) = inputs((1, 1024))
    before = memory_baseline(lavapipe)
    w = on_device(random_weights(rng, (1024, 1024), "int4", 1, 32), lavapipe)
    vk.linear(x, w)
    assert dispatches(lambda x: vk.linear(x, w) * x, x) == 1
    assert lavapipe.memory_stats().in_use - before < 0.7 * w.size


def test_weights_as_an_argument(lavapipe, rng):
    w = on_device(random_weights(rng, (40, 6), "uint4", 0, 8), lavapipe)
    assert dispatches(vk.matmul, *inputs((2, 40)), w) == 2


@pytest.mark.parametrize(
    ("error", "pattern", "dtype", "axis", "block_size"),
    [
        (vk.QuantError, "along the axis that is summed", "int4", 0, 8),
        (vk.QuantError, "multiple of 8", "int4", 1, 4),
        (vk.QuantError, "one per output channel", "int8", 1, None),
        (vk.QuantError, "4 or 8 bits", "int16", 0, None),
    ],
)
def test_bad_weights(lavapipe, rng, error, pattern, dtype, axis, block_size):
    refused(error, pattern, "linear", ONES, random_weights(rng, (8, 16), dtype, axis, block_size))


def test_compressed_operands_in_other_places(lavapipe, rng):
    w = random_weights(rng, (2, 16), "int8", 1, 8)
    refused(vk.DTypeError, "can only be the weights", "linear", w, ONES)
    refused(vk.DTypeError, "need a vk.Quant", "linear", ONES, ONES.astype("int4"))
    refused(
        vk.DTypeError, "float activations", "linear", random_weights(rng, (2, 16), "int8", None), w
    )
