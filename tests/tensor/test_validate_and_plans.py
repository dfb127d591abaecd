"""validate needs no device, and a repeated op is not planned again."""

import os
import subprocess
import sys

import numpy as np
import pytest

import vkops as vk
from vkops._kernels.common import divisor
from vkops._keys import value_key
from vkops._ops.math import arithmetic


def test_validate_needs_no_device():
    program = """if True:
        import vkops as vk
        x = vk.Spec((2, 3), "int8")
        print(vk.validate(vk.add, x, [1, 2, 3], activation="relu").output)
        print(vk.validate(lambda t: (t * 0.5).T, x).output)
        print(vk.validate(vk.add, x, vk.Spec(2, "int8")).reason)
    """
    no_driver = {**os.environ, "VK_DRIVER_FILES": os.devnull}
    printed = subprocess.check_output([sys.executable, "-c", program], env=no_driver, text=True)
    assert printed.splitlines() == [
        "Spec((2, 3), 'int64')",
        "Spec((3, 2), 'float64')",
        "add: shapes (2, 3) and (2,) do not broadcast",
    ]


def test_validate_takes_tensors_and_reports_limits(lavapipe):
    assert vk.validate(vk.add, vk.asarray([1]), 1).output == vk.Spec(1, "int64")
    status = vk.validate(vk.add, vk.Spec(2**40, "int8"), 1)
    assert (bool(status), status.output) == (False, None)
    assert status.reason.startswith("add: shape (1099511627776,) is past the limit")
    with pytest.raises(vk.DTypeError, match="validate"):
        vk.add(vk.Spec(1, "int8"), 1)


def test_validate_takes_any_function_of_ops():
    spec = vk.Spec(4, "int8")
    status = vk.validate(lambda x: {"halves": vk.split(x, 2), "rank": x.ndim}, spec)
    assert status.output == {"halves": (vk.Spec(2, "int8"),) * 2, "rank": 1}
    with pytest.raises(vk.ArgumentError, match="needs an op"):
        vk.validate("add", spec, spec)


def test_a_repeated_op_is_checked_once(lavapipe, monkeypatch):
    calls, check = [], arithmetic._check_binary
    monkeypatch.setattr(
        arithmetic, "_check_binary", lambda *args: calls.append(args) or check(*args)
    )
    for n in range(3):
        assert vk.add(np.float32([n]), n, activation=[0, 3]).tolist() == [min(2 * n, 3)]
    assert len(calls) == 1


def test_attributes_are_told_apart_by_type_and_bits():
    values = [1, 1.0, True, 0.0, -0.0, (1,), (1.0,), (True,), np.int8(1), np.uint8(1), "1", None]
    assert len(set(map(value_key, values))) == len(values)
    assert value_key([1, (2.5, np.nan)]) == value_key([1, (2.5, np.nan)])


def test_multipliers_divide_every_index_exactly():
    rng = np.random.default_rng(0)
    for value in (
        1,
        2,
        3,
        7,
        641,
        2**16,
        2**30 + 1,
        2**31 - 1,
        *rng.integers(1, 2**31, 200).tolist(),
    ):
        multiplier, top = divisor(value)[1], (2**31 - 1) // value * value
        assert multiplier < 2**32
        for n in (0, value - 1, value, top - 1, top, 2**31 - 1):
            assert ((n * multiplier >> 32) + n) >> (value - 1).bit_length() == n // value


def test_families_are_imported_on_first_use():
    program = """if True:
        import sys, vkops as vk
        assert "vkops._ops.layout" not in sys.modules and not hasattr(vk, "__wrapped__")
        assert vk.asarray([1, 2])[1].item() == 2
        from vkops import *
        assert (conv2d, compile, Quant) == (vk.conv2d, vk.compile, vk.Quant)
        assert not hasattr(vk, "no_such_op")
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
