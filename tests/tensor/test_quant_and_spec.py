"""Quant and Spec, which need no device."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest

import vkops as vk


def test_quants_are_frozen_hashable_and_rounded_to_float32():
    quant = vk.Quant(0.1, np.int8(-3))
    assert (quant.scale, quant.zero_point, quant.axis) == (float(np.float32(0.1)), -3, None)
    assert {quant: 1}[vk.Quant(np.float32(0.1), zero_point=-3)] == 1
    assert repr(quant) == "Quant(0.1, zero_point=-3)"
    with pytest.raises(dataclasses.FrozenInstanceError):
        quant.scale = 1


def test_per_channel_quants_are_equal_however_they_were_spelled():
    quant = vk.Quant([0.5, 2], axis=1)
    assert quant == vk.Quant(np.float16([0.5, 2]), [0, 0], np.int64(1))
    assert vk.Spec((3, 2), "int8", vk.Quant((0.5, 2), axis=-1)).quant == quant
    assert repr(quant) == "Quant([0.5, 2. ], zero_point=0, axis=1)"


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        *(((scale,), "positive and finite") for scale in (0, -1, np.nan, np.inf, 1e39, 1e-50)),
        (("0.5",), "a number"),
        (([], 0, 0), "a number"),
        (([[1], [1, 2]], 0, 0), "a number"),
        ((1, 0.5), "an integer"),
        (([1, 2],), "need the axis"),
        ((1, 0, 0), "sequence of scales"),
        (([1, 2], [0, 1, 2], 0), "3 zero points"),
        (([1, 2], 0, 1.5), "axis must be an integer"),
    ],
)
def test_bad_quants(arguments, pattern):
    with pytest.raises(vk.QuantError, match=pattern):
        vk.Quant(*arguments)


@pytest.mark.parametrize(
    ("low", "high", "dtype", "expected"),
    [
        (0, 1, "uint8", vk.Quant(1 / 255, 0)),
        (2, 255, "int8", vk.Quant(1, -128)),
        (-255, -7, "uint8", vk.Quant(1, 255)),
        (-1, 3, "int8", vk.Quant(4 / 255, -64)),
        (-32768, 32767, "int16", vk.Quant(1, 0)),
        (0, 0, "int8", vk.Quant(1, 0)),
    ],
)
def test_from_range_includes_zero(low, high, dtype, expected):
    assert vk.Quant.from_range(low, high, dtype) == expected


def test_bad_ranges():
    for low, high in ((1, 0), (0, np.inf), (np.nan, 1)):
        with pytest.raises(vk.QuantError, match="finite low <= high"):
            vk.Quant.from_range(low, high, "int8")
    with pytest.raises(vk.DTypeError):
        vk.Quant.from_range(0, 1, "float32")


def test_specs_are_values():
    spec = vk.Spec([np.int64(2), 3], ">i2", vk.Quant(1))
    assert (spec.shape, spec.dtype, spec.ndim, spec.size, spec.nbytes) == (
        (2, 3),
        "int16",
        2,
        6,
        12,
    )
    assert spec == vk.Spec((2, 3), np.int16, vk.Quant(1.0)) != vk.Spec((2, 3), "int16")
    assert spec == pickle.loads(pickle.dumps(spec)) == copy.deepcopy(spec)
    assert repr(spec) == "Spec((2, 3), 'int16', Quant(1.0, zero_point=0))"
    with pytest.raises(AttributeError):
        spec.shape = ()


@pytest.mark.parametrize(
    ("error", "arguments"),
    [
        (vk.ShapeError, ((-1,), "int8")),
        (vk.ArgumentError, ((1.5,), "int8")),
        (vk.DTypeError, ((1,), "longdouble")),
        (vk.DTypeError, ((1,), None)),
        (vk.DTypeError, ((1,), "float32", vk.Quant(1))),
        (vk.QuantError, ((1,), "uint8", vk.Quant(1, -1))),
        (vk.QuantError, ((1,), "uint8", (0.5, 0))),
        (vk.QuantError, ((2,), "int8", vk.Quant([1, 2], axis=1))),
    ],
)
def test_bad_specs(error, arguments):
    with pytest.raises(error):
        vk.Spec(*arguments)


def test_errors_pickle_under_their_public_names():
    with pytest.raises(vk.ShapeError) as raised:
        vk.add([1, 2], [1, 2, 3])
    # Once Dask is imported, an error's own pickle also has its traceback, with files' names.
    assert b"_errors" not in pickle.dumps(raised.type)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_errors_are_also_the_builtin_kinds():
    kinds = {
        ValueError: (vk.ShapeError, vk.QuantError, vk.LimitError, vk.ModelError, vk.ArgumentError),
        TypeError: (vk.DTypeError,),
        RuntimeError: (vk.DeviceError,),
        vk.DeviceError: (vk.NoDeviceError, vk.DeviceLostError),
        MemoryError: (vk.OutOfMemoryError,),
    }
    for kind, errors in kinds.items():
        assert all(issubclass(error, kind) and issubclass(error, vk.VkopsError) for error in errors)
