"""`multiply.at`, `maximum.at` and `minimum.at`, against NumPy's."""

import numpy as np
import pytest

import vkops as vk
from vkops._dtypes import DTYPES, is_float
from vkops.testing import assert_matches
from vkops.testing._case import random_array

cases = pytest.mark.parametrize
NAMES = ["multiply", "maximum", "minimum"]


def assert_like_numpy(name, x, index, values):
    tensor, expected = vk.asarray(x), x.copy()
    getattr(vk, name).at(tensor, index, vk.asarray(values))
    with np.errstate(all="ignore"):
        getattr(np, name).at(expected, index, values)
    assert_matches(tensor, expected)


@cases("name", NAMES)
@cases("dtype", DTYPES, ids=str)
def test_few_and_thousands_of_values_for_one_element(lavapipe, name, dtype):
    rng = np.random.default_rng(0)
    index = rng.permutation(np.repeat(np.arange(5), [1, 0, 7, 5000, 2100]))
    x, values = (random_array(rng, size, dtype) for size in (5, index.size))
    if name == "multiply":  # so that products neither vanish nor round
        values = np.sign(values) if is_float(dtype) else values | dtype.type(1)
    assert_like_numpy(name, x, index, values)


@cases("name", NAMES)
def test_kinds_of_index_and_nan(driver, name):
    x = np.float32([[1, -2, np.nan], [4, 5, -6]])
    for index in (1, np.s_[:, [0, 0, 2]], x > 0, np.s_[[1, 1], 1:]):
        assert_like_numpy(name, x, index, np.float32(3))
    assert_like_numpy(name, x, [0, 0], np.float32([[np.nan], [2]]))


def test_numpys_own_reach_the_device_and_it_compiles(lavapipe):
    def largest(x, index):
        np.maximum.at(x, index, [7, 9, 8])

    x = vk.zeros(3, "int32")
    vk.compile(largest)(x, vk.asarray([2, 2, 0]))
    assert x.tolist() == [8, 0, 9]


def test_a_value_that_would_wrap_is_refused(lavapipe):
    x = vk.asarray([5], "uint8")
    for value in (np.array([-1]), vk.asarray([-1])):
        with pytest.raises(vk.DTypeError, match=r"^maximum\.at: .*astype"):
            vk.maximum.at(x, [0], value)
    assert x.tolist() == [5]
