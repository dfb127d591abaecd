"""softmax, in one pass and in several."""

import numpy as np
import pytest
from harness import check, refused, run

import vkops as vk
from ci.as_gpu import as_gpu
from vkops.testing import Quantized, assert_matches, reference
from vkops.testing._case import random_array, random_quantized

ACCURATE = {"ulp": 8, "atol": 2e-38}  # subnormal results may flush to zero
ONES = np.ones((2, 3), np.float32)

# [outer, length, inner]: teams along and across lines, aligned or not, and too long for a team.
SHAPES = [(301, 3, 1), (67, 21, 1), (9, 64, 1), (3, 1001, 1), (2, 8192, 1), (3, 8193, 1)]
SHAPES += [(1, 1001, 1), (3, 21, 44), (2, 100, 7), (2, 300, 8)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", SHAPES)
def test_float32_at_each_kernel_edge(device, rng, shape):
    check(device, "softmax", random_array(rng, shape, "float32") * 4, 1, tolerance=ACCURATE)


@pytest.mark.parametrize("shape", [(3, 21, 44), (3, 1001, 1), (2, 300, 8), (1, 4000, 8)])
def test_small_weights_after_the_peak_still_count(device, shape):
    x = np.full(shape, np.log(0.99 * 2**-24), "float32")  # each is lost if it is added to 1
    x[:, 0] = 0
    check(device, "softmax", x, 1, tolerance=ACCURATE)


def test_the_constant_loops_that_gpus_get(swiftshader, rng):
    gpu = as_gpu(swiftshader)
    for shape in [(9, 1024, 1), (3, 1025, 1), (3, 21, 44), (2, 100, 7)]:
        check(gpu, "softmax", random_array(rng, shape, "float32"), 1, tolerance=ACCURATE)


@pytest.mark.parametrize("shape", [(5, 3, 1), (9, 64, 1), (3, 1001, 1), (1, 1001, 1), (3, 21, 44)])
def test_narrow_results(driver, rng, shape):
    check(driver, "softmax", random_array(rng, shape, "float16"), 1, tolerance={"ulp": 1})
    check(driver, "softmax", random_quantized(rng, shape, "int8"), 1)


@pytest.mark.parametrize("beta", [0.37, -2.9, 1e-6, 0])
def test_beta(driver, rng, beta):
    check(
        driver, "softmax", random_array(rng, (99, 24), "float32") * 9, beta=beta, tolerance=ACCURATE
    )
    check(driver, "softmax", random_quantized(rng, (5, 3), "int8"), beta=beta)


def test_every_exponent_of_the_result(driver, rng):
    x = rng.uniform(-1, 1, (5000, 3)) + np.outer(np.linspace(0, 110, 5000), [0, -1, -0.5])
    check(driver, "softmax", x.astype(np.float32), tolerance=ACCURATE)


@pytest.mark.parametrize("repeats", [1, 2731])
def test_special_values(driver, repeats):
    inf, big = np.inf, 3e38
    rows = [[0, -inf, 1], [1e4, 1e4, -1e4], [big, -big, 0], [-big] * 3]
    rows += [[0, np.nan, 1], [0, inf, 1], [-inf] * 3]
    x = np.tile(np.array(rows, np.float32), repeats)
    result = check(driver, "softmax", x, tolerance=ACCURATE).numpy()
    assert np.isfinite(result[:4]).all()
    assert np.isnan(result[4:]).all()
    assert result[0, 1] == 0


@pytest.mark.parametrize(
    ("dtype", "result", "length"),
    [("int8", "int8", 600), ("int8", "int16", 9001), ("int16", "int16", 70_001)],
)
def test_totals_past_litert_are_within_a_step(driver, rng, dtype, result, length):
    x = Quantized(rng.integers(0, 3, (2, length), dtype), vk.Quant(0.05))
    shares = check(driver, "softmax", x, dtype=result)
    real = Quantized(shares.numpy(), shares.quant).real()
    assert_matches(real, reference.softmax(x.real()), atol=shares.quant.scale)


@pytest.mark.parametrize("quant", [vk.Quant(1 / 256, -128), vk.Quant(0.001, 5)])
def test_out_quant(lavapipe, rng, quant):
    x = random_quantized(rng, (9, 64), "int8")
    result = check(lavapipe, "softmax", x, out_quant=quant)
    steps = np.minimum(reference.softmax(x.real()) / quant.scale + quant.zero_point, 127)
    assert np.abs(result.numpy() - steps).max() < 1


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_empty(lavapipe, shape):
    assert run(lavapipe, "softmax", np.zeros(shape, np.float32)).shape == shape


@pytest.mark.parametrize(
    ("error", "pattern", "x", "kwargs"),
    [
        (vk.ShapeError, "out of range", ONES, {"axis": 2}),
        (vk.ShapeError, "rank 0", np.array(1, np.float32), {}),
        (vk.ArgumentError, "finite", ONES, {"beta": 1e39}),
        (vk.ArgumentError, "real number", ONES, {"beta": "1"}),
        (vk.DTypeError, "quantize", ONES, {"dtype": "int8"}),
        (vk.QuantError, "vk.quantize", ONES, {"out_quant": vk.Quant(1)}),
        (
            vk.DTypeError,
            "out_quant",
            Quantized(ONES.astype("int16"), vk.Quant(1)),
            {"dtype": "int8"},
        ),
    ],
)
def test_bad_input(lavapipe, error, pattern, x, kwargs):
    refused(error, pattern, "softmax", x, **kwargs)
