"""zeros, ones, full, arange and the *_like forms."""

import numpy as np
import pytest
from harness import check, refused

import vkops as vk
from vkops.testing import Quantized, assert_matches


@pytest.mark.parametrize("dtype", [None, "bool", "int8", "uint16", "float16"])
def test_constants(driver, dtype):
    for shape in [(), 1, (3, 0), (7, 151)]:
        check(driver, "zeros", shape, dtype)
        check(driver, "ones", shape, dtype)
        check(driver, "full", shape, 2.75, dtype)


def test_full_takes_its_dtype_and_bits_from_the_value(driver):
    assert [check(driver, "full", 3, v).dtype for v in (True, 2, 2.0)] == [
        "bool",
        "int64",
        "float64",
    ]
    payloads = np.array([0x7FA00001, 0x80000000, 1], np.uint32).view(np.float32)
    check(driver, "full", (5, 3), payloads, tolerance={"bitwise": True})
    check(driver, "full", (5, 3), np.arange(5, dtype="int8")[:, None], "float32")
    check(driver, "full", 2, 2**32 - 1, "uint32")
    check(driver, "full", 2, 16777217.0, "int32")
    check(driver, "full", 2, 2**40, "bool")


def test_quantized_constants_are_real_values(driver):
    quant, per_channel = vk.Quant(0.5, -3), vk.Quant([0.5, 0.25], [1, 2], axis=0)
    assert check(driver, "zeros", 2, "int8", quant=quant).tolist() == [-3, -3]
    assert check(driver, "full", 1, 1000, "int8", quant=quant).tolist() == [127]
    assert check(driver, "ones", (2, 1), "uint8", quant=per_channel).tolist() == [[3], [6]]
    assert check(driver, "arange", 0, 2, 0.5, "int8", quant=quant).tolist() == [-3, -2, -1, 0]


def test_like_forms(lavapipe):
    x = Quantized(np.ones((2, 3), "int8"), vk.Quant(0.5, -3))
    assert check(lavapipe, "zeros_like", x).quant == x.quant
    assert check(lavapipe, "ones_like", x, "float16").quant is None
    assert check(lavapipe, "full_like", x, 4, shape=5).tolist() == [5] * 5
    assert check(lavapipe, "full_like", [1, 2], 2.5).tolist() == [2, 2]


def test_tensors_are_made_where_they_are_asked_for(lavapipe, swiftshader):
    x = vk.zeros(2, device=lavapipe)
    assert x.device is vk.ones_like(x).device is vk.arange(3, device=lavapipe).device is lavapipe
    assert vk.ones(2).device is vk.zeros_like(x, device=swiftshader).device is swiftshader
    assert vk.full(2, x).device is lavapipe


def test_nothing_is_filled_on_the_host(lavapipe, monkeypatch):
    sizes, upload = [0], lavapipe._backend.upload
    monkeypatch.setattr(lavapipe._backend, "upload", lambda a: sizes.append(a.size) or upload(a))
    assert vk.full(100_000, 31.5).numpy().min() == 31.5
    assert vk.arange(100_000).numpy().max() == 99_999
    assert max(sizes) <= 1


@pytest.mark.parametrize(
    "args",
    [
        (0,),
        (70_001,),
        (5, 2),
        (9, -9, -4),
        (1, 2, 2**40),
        (-(2**31), 2**31, 2**20 + 1),
        (2**32 - 5, 2**32, 1, "uint32"),
        (250, 300, 1, "uint8"),
        (0.5, 9, 2.25, "int32"),
        (np.int16(4),),
    ],
    ids=str,
)
def test_integer_ranges(driver, args):
    check(driver, "arange", *args)


@pytest.mark.parametrize(
    "args",
    [
        (5.0,),
        (0, 1, 0.1),
        (1, 1.3, 0.1),
        (1e10, 0, -3.3e6),
        (2**24 - 9, 2**24 + 99, 1, "float32"),
        (0, 70_000, 7, "float16"),
        (0, 1e39, 1e37),
        (1e-30, 1e-29, 1e-32),
    ],
    ids=str,
)
def test_float_ranges_are_numpys_rounded_once(driver, args):
    check(driver, "arange", *args)
    if len(args) < 4:
        check(driver, "arange", *args, dtype="float32")


def test_a_float_range_stays_accurate_where_it_crosses_zero(driver):
    expected = np.arange(-1000, 1000, 0.01).astype(np.float32)
    assert_matches(vk.arange(-1000, 1000, 0.01, "float32"), expected, ulp=1, atol=1e-10)
    assert_matches(vk.arange(-1000, 1000, 0.01), np.arange(-1000, 1000, 0.01))


@pytest.mark.lavapipe_only
def test_a_range_past_one_binding_goes_on_in_the_next(lavapipe):
    count = lavapipe.limits.max_buffer_range // 4 + 5000
    assert np.array_equal(vk.arange(count).numpy(), np.arange(count, dtype=np.int32))


QUANT = {"quant": vk.Quant(1)}


@pytest.mark.parametrize(
    ("error", "pattern", "op", "args", "kwargs"),
    [
        (vk.ShapeError, "negative", "zeros", (-1,), {}),
        (vk.ArgumentError, "integer", "zeros", (2.5,), {}),
        (vk.LimitError, "limit", "ones", ((10**9, 10**9),), {}),
        (vk.DTypeError, "use complex128", "zeros", (2, np.clongdouble), {}),
        (vk.DTypeError, "not float64", "zeros", (2,), QUANT),
        (vk.DTypeError, "needs a dtype", "full", (2, 1), QUANT),
        (vk.ArgumentError, "vk.devices", "zeros", (2,), {"device": "gpu"}),
        (vk.ArgumentError, "vk.devices", "arange", (2,), {"device": "gpu"}),
        (vk.DTypeError, "300 does not fit", "full", (2, 300, "uint8"), {}),
        (vk.DTypeError, "nan does not fit", "full", (2, np.nan, "uint8"), {}),
        (vk.DTypeError, "pass numbers", "full", (2, "1"), {}),
        (vk.ShapeError, "does not fit", "full", (2, [[1], [2]]), {}),
        (vk.QuantError, "real", "full", (2, Quantized(np.int8(1), vk.Quant(1))), {}),
        (vk.ArgumentError, "not be 0", "arange", (0, 1, 0), {}),
        (vk.ArgumentError, "finite", "arange", (np.nan,), {}),
        (vk.ArgumentError, "finite", "arange", (10**400,), {}),
        (vk.ArgumentError, "real number", "arange", ("3",), {}),
        (vk.LimitError, "limit", "arange", (0, 1e300, 1e-300), {}),
        (vk.DTypeError, "does not fit int64", "arange", (0, 2**65, 2**62), {}),
        (vk.DTypeError, "-1 does not fit", "arange", (-1, 5, 1, "uint8"), {}),
        (vk.DTypeError, "bools", "arange", (2,), {"dtype": bool}),
    ],
)
def test_refusals(error, pattern, op, args, kwargs):
    refused(error, pattern, op, *args, **kwargs)
