"""Dtypes are NumPy's by default, and what takes fewer converts."""

import subprocess
import sys

import numpy as np
import pytest
from costs import counted

import vkops as vk
from vkops.testing import assert_matches

cases = pytest.mark.parametrize

PROGRAMS = {
    "the sum of a 4K photo": lambda m: m.full((2160, 3840, 3), 200, "uint8").sum(),
    "differences of timestamps": lambda m: m.diff([1.7e9, 1.7e9 + 1]),
    "exp": lambda m: m.exp(100),
    "a count of elements": lambda m: m.prod((3000, 4000, 300)),
    "large integers in bins": lambda m: m.histogram(m.arange(1700000000, 1700000100), 4)[0],
    "milliseconds beside a float": lambda m: m.asarray([1700000000123]) > 1.7e12,
    "linspace's end": lambda m: m.linspace(0, 20000001, 2, dtype="int32"),
    "percentile": lambda m: m.percentile(m.arange(101), m.asarray([53]), method="lower"),
    "zeros": lambda m: m.zeros(3),
    "ndarray": lambda m: m.ndarray((2, 0), dtype=int),
    "a weak scalar": lambda m: m.ones(2, "float32") * 0.1,
    "a list of floats": lambda m: m.ones(2, "float32") * [0.1, 0.2],
    "integers divided": lambda m: m.arange(1, 4, dtype="int16") / 3,
    "a mean of integers": lambda m: m.asarray([2**31 - 1, 2**31 - 2], "int32").mean(),
    "signed beside uint64": lambda m: m.asarray([2**53 + 2], "uint64") + m.asarray([-2]),
    "a running sum": lambda m: m.cumsum(m.full(3, 2**31 - 1, "int32")),
    "indices": lambda m: m.stack([m.argsort([2, 1]), m.nonzero([1, 1])[0], m.bincount([0, 1])]),
    "a product of int64": lambda m: m.asarray([[2**40, 1]] * 2) @ m.asarray([[3, 1], [5, 1]]),
}


@cases("name", PROGRAMS)
def test_a_program_has_numpys_values_and_dtype(driver, name):
    found, expected = PROGRAMS[name](vk), np.asarray(PROGRAMS[name](np))
    assert found.dtype == expected.dtype
    assert_matches(found, expected, ulp=1)


def test_an_array_keeps_its_digits_when_a_tensor_is_added(lavapipe):
    array = np.array([1e9 + 0.25])
    array += vk.asarray([1.0], "float32")
    assert array.tolist() == [1e9 + 1.25]


@cases(
    "call",
    [
        lambda x: vk.conv2d(x, x),
        lambda x: vk.average_pool2d(x, 2),
        lambda x: vk.max_pool2d(x, 2),
        lambda x: vk.resize(x, (3, 3)),
        lambda x: vk.attention(x, x, x),
        lambda x: vk.layer_norm(x),
        lambda x: vk.rnn(x[0], x[0, 0], x[0, 0, :, :2], state=x[0, 0, :, :2])[0],
    ],
)
def test_ops_of_networks_take_float64_as_float32(lavapipe, call):
    x = np.random.default_rng(0).random((1, 2, 2, 4))
    expected = call(vk.asarray(x, "float32"))
    for given in (x, vk.asarray(x)):
        assert call(given).dtype == np.float32
        assert_matches(call(given), expected, bitwise=True)


@cases("op", ["argmax", "argsort", "sum", "cumsum"])
def test_widening_takes_no_dispatch_of_its_own(lavapipe, op):
    x = vk.zeros((8, 64), "uint8")
    with counted() as costs:
        assert getattr(vk, op)(x, 1).itemsize == 8
    assert costs.dispatches == 1


def test_explain_names_the_cure_only_for_heavy_work_on_a_slow_device(lavapipe):
    def warnings(dtype, size):
        return [each.warning for each in vk.compile(vk.exp).explain(vk.zeros(size, dtype))]

    with lavapipe._without("float64"):
        assert "emulates float64" in warnings("float64", 2**20)[0]
        assert warnings("float64", 100) == warnings("float32", 2**20) == [None]


def test_heavy_float64_warns_once_at_the_users_line(swiftshader):
    script = f"""if True:
        import warnings, vkops as vk
        warnings.simplefilter("always")
        with next(each for each in vk.devices() if each.name == {swiftshader.name!r}):
            vk.ones(9) + 1
            for size in (130, 131):
                vk.ones((size, size)) @ vk.ones((size, size))
    """
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stderr.count("PerformanceWarning") == 1
    assert "<string>:7: PerformanceWarning" in ran.stderr
    assert "dtype='float32'" in ran.stderr
