"""bfloat16: computed in float32, and rounded once."""

import numpy as np
import pytest
from harness import check, run
from ml_dtypes import bfloat16

import vkops as vk
from vkops.testing import assert_matches

EVERY = np.arange(2**16).astype(np.uint16).view(bfloat16)
NORMAL = EVERY[EVERY.view(np.uint16) & 0x7F80 != 0]


def test_every_value_widens_exactly(driver):
    assert_matches(run(driver, "astype", EVERY, "float32"), EVERY.astype(np.float32))


def test_float32_rounds_to_nearest_even(driver):
    bits = np.arange(2**16, dtype=np.uint32)[:, None] << 16 | np.uint32([1, 0x7FFF, 0x8000, 0x8001])
    check(driver, "astype", bits.view(np.float32), "bfloat16")


@pytest.mark.parametrize("op", ["sin", "exp", "log", "rsqrt", "tanh", "sigmoid", "logical_not"])
def test_functions_of_every_value(driver, op):
    check(driver, op, NORMAL, tolerance={"ulp": 1, "atol": 1.2e-38})


def test_extremes_order_as_floats(lavapipe):
    x = np.random.default_rng(0).permutation(EVERY).reshape(-1, 4)
    with np.errstate(invalid="ignore"):
        assert_matches(vk.max(x, 1).astype("float32"), x.astype(np.float32).max(1))


@pytest.mark.parametrize(
    ("other", "common"),
    [("bool", "bfloat16"), ("int8", "bfloat16"), ("int16", "float32"), ("float16", "float32")],
)
def test_promotion(other, common):
    assert vk.validate(vk.add, vk.Spec(1, bfloat16), vk.Spec(1, other)).output.dtype == common


def test_scalars_and_the_host(lavapipe):
    x = vk.asarray([1.0, 2.5], "bfloat16") * 2 + 0.001
    assert (x.dtype, x.tolist(), float(x[1])) == (bfloat16, [2.0, 5.0], 5.0)
    assert "[2, 5]" in repr(x)
