"""layer_norm, rms_norm and log_softmax."""

import numpy as np
import pytest
from compiled import dispatches, inputs
from harness import check, refused, run

import vkops as vk
from ci.as_gpu import as_gpu
from vkops.testing import Quantized
from vkops.testing._case import random_array
from vkops.testing._cases.networks import LOGARITHMS, NORMALIZED

ONES = np.ones((2, 3), np.float32)
# [outer, length, inner]: along and across lines, aligned or not, in registers or not.
SHAPES = [(67, 3, 1), (9, 64, 1), (3, 1001, 1), (2, 20_000, 1), (3, 21, 44), (2, 700, 7)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_layout(device, rng, shape):
    x = random_array(rng, shape, "float32")
    weight, bias = random_array(rng, (2, shape[1]), "float32")
    check(device, "layer_norm", x, weight, bias, axis=1, tolerance=NORMALIZED)


@pytest.mark.parametrize("shape", [(9, 576, 1), (3, 21, 44), (2, 20_000, 1)])
def test_the_teams_that_gpus_get(driver, rng, shape):
    x, weight = random_array(rng, shape, "float16"), random_array(rng, shape[1], "float16")
    check(as_gpu(driver), "layer_norm", x, None, weight, axis=1, tolerance=NORMALIZED)


@pytest.mark.parametrize("shape", [(5, 77, 1), (3, 21, 7)])
def test_halves_that_share_words(driver, rng, shape):
    x, weight = random_array(rng, shape, "float16"), random_array(rng, shape[1], "int8")
    check(driver, "rms_norm", x, weight, axis=1, tolerance={"ulp": 1})


@pytest.mark.parametrize("length", [64, 2**18, 2**18 + 4])
def test_a_large_mean_cancels_nothing(driver, rng, length):
    x = 1e6 + rng.standard_normal((2, length), np.float32)
    check(driver, "layer_norm", x, tolerance=NORMALIZED)


def test_squares_of_halves_do_not_overflow(lavapipe):
    x = np.full((2, 64), 60_000, np.float16)
    assert (run(lavapipe, "rms_norm", x).numpy() == 1).all()


def test_special_values(driver):
    x = np.tile(np.float32([[7.3] * 4, [0] * 4, [1, np.nan, 2, 3], [1, np.inf, 2, 3]]), 16)
    assert not check(driver, "layer_norm", x, tolerance=NORMALIZED).numpy()[:2].any()
    check(driver, "rms_norm", x, tolerance=NORMALIZED)


@pytest.mark.parametrize(
    ("axis", "shape"), [((1, 2), (4, 6)), ((2, 0), (3, 6)), (1, (4, 1)), ((), ())]
)
def test_axes(lavapipe, rng, axis, shape):
    x, weight = random_array(rng, (3, 4, 6), "float32"), random_array(rng, shape, "float32")
    check(lavapipe, "layer_norm", x, weight, weight, axis=axis, tolerance=NORMALIZED)


@pytest.mark.parametrize("op", ["layer_norm", "rms_norm", "log_softmax"])
def test_one_dispatch_and_empty_operands(lavapipe, op):
    assert dispatches(getattr(vk, op), *inputs((9, 64))) == 1
    for shape in [(0, 3), (3, 0)]:
        assert run(lavapipe, op, np.zeros(shape, np.float32)).shape == shape


@pytest.mark.parametrize("shape", [(67, 3, 1), (3, 1001, 1), (2, 100, 7), (2, 20_000, 1)])
def test_log_softmax(driver, rng, shape):
    check(driver, "log_softmax", random_array(rng, shape, "float32") * 30, 1, tolerance=LOGARITHMS)


def test_log_softmax_of_special_values(driver):
    inf = np.inf
    x = np.float32([[0, -inf, 1], [1e4, 1e4, -1e4], [0, np.nan, 1], [0, inf, 1], [-inf] * 3])
    result = check(driver, "log_softmax", x, tolerance=LOGARITHMS).numpy()
    assert result[0, 1] == -inf
    assert np.isnan(result[2:]).all()


@pytest.mark.parametrize(
    ("error", "pattern", "op", "args", "kwargs"),
    [
        (vk.ShapeError, "out of range", "rms_norm", [ONES], {"axis": 2}),
        (vk.ShapeError, r"weight needs shape \(3,\)", "layer_norm", [ONES, ONES], {}),
        (vk.ShapeError, r"bias needs shape \(2,\)", "layer_norm", [ONES, None, ONES], {"axis": 0}),
        (vk.ArgumentError, "not negative", "rms_norm", [ONES], {"epsilon": -1}),
        (vk.ArgumentError, "finite", "rms_norm", [ONES], {"epsilon": np.nan}),
        (vk.DTypeError, "not int8", "layer_norm", [ONES], {"dtype": "int8"}),
        *(
            (vk.QuantError, "dequantize", op, [Quantized(ONES.astype("int8"), vk.Quant(1))], {})
            for op in ("layer_norm", "log_softmax")
        ),
    ],
)
def test_bad_input(lavapipe, error, pattern, op, args, kwargs):
    refused(error, pattern, op, *args, **kwargs)


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
def test_batch_and_local_response_norms(lavapipe, dtype):
    rng, close = np.random.default_rng(1), {"ulp": 8, "atol": 1e-5}
    x, vectors = rng.uniform(0, 9, (2, 5, 3)).astype(dtype), rng.random((4, 5), np.float32)
    check(lavapipe, "batch_norm", x, *vectors, axis=1, tolerance=close)
    check(lavapipe, "batch_norm", x, *vectors[:2, :3], tolerance=close)
    for size in (1, 2, 3, 4, 99):
        check(lavapipe, "local_response_norm", x, size, axis=1, alpha=0.5, tolerance=close)
    refused(vk.ShapeError, "the 3 channels", "batch_norm", x, *vectors)


def test_one_hot(lavapipe):
    indices = np.int8([[0, 3], [-1, 4]])
    for axis in (0, 1, -1):
        check(lavapipe, "one_hot", indices, 4, axis=axis, dtype="uint8")
    assert vk.one_hot(np.uint8([44]), 301).sum().item() == 1  # 300 is 44 in a byte
    refused(vk.DTypeError, "integers", "one_hot", indices.astype(np.float32), 4)
