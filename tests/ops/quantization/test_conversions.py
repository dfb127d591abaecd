"""astype, quantize, dequantize and requantize against their references."""

import numpy as np
import pytest
from harness import USUAL_DTYPES, check
from samples import all_halves, edge_values, every_exponent, pairs

import vkops as vk
from vkops._dtypes import QUANTIZED_DTYPES
from vkops.testing import Quantized
from vkops.testing._case import random_array


@pytest.mark.parametrize("source", USUAL_DTYPES, ids=str)
def test_astype_between_all_dtypes(driver, source):
    values = pairs(source)[0]
    if source.kind == "f":
        values = all_halves() if source.itemsize == 2 else every_exponent()
    for target in USUAL_DTYPES:
        check(driver, "astype", values, target)


@pytest.mark.parametrize(
    ("source", "target"),
    [("int32", "uint8"), ("int8", "uint32"), ("uint32", "int32"), ("uint16", "int8")],
)
def test_astype_saturates(device, source, target):
    check(device, "astype", pairs(source)[0], target, overflow="saturate")


def test_floats_saturate_at_the_very_edge(driver):
    edges = np.float32([2**31, -(2**31), 2**32, 255, 256, -1, -128, -129])
    values = np.concatenate([edges, np.nextafter(edges, np.float32(0)), edges * np.float32(1.01)])
    for target in ("int32", "uint32", "uint8", "int8"):
        check(driver, "astype", values, target)


def test_float16_rounds_ties_to_even(device):
    halves = all_halves()[:0x7C00].astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    around = [np.nextafter(ties, np.float32(towards)) for towards in (0, np.inf)]
    check(device, "astype", np.concatenate([ties, -ties, *around]), "float16")
    for real in (np.float32, np.float64):
        assert vk.astype(real([1.000732421875, 7e4]), "float16").tolist() == [1.0009765625, np.inf]


@pytest.mark.parametrize("dtype", QUANTIZED_DTYPES, ids=str)
def test_quantize_saturates_and_sends_nan_to_the_zero_point(device, dtype):
    for scale in (1.0, 0.037, 1e-44, 1e-38, 1e-31, 3e31, 3e38):
        subnormal = np.float32([1e-45, -7e-45, 3e-44, 5e-39, 1.1e-38])
        check(device, "quantize", np.append(every_exponent(), subnormal), vk.Quant(scale, 3), dtype)
    quantized = vk.quantize([np.nan, np.inf, -np.inf, 3e9], vk.Quant(1, 3), dtype)
    assert quantized.tolist() == [3, np.iinfo(dtype).max, np.iinfo(dtype).min, np.iinfo(dtype).max]


@pytest.mark.parametrize("source", ["float16", "uint8", "int32"])
def test_quantize_takes_any_plain_dtype(driver, source):
    check(driver, "quantize", edge_values(source), vk.Quant(0.3, -7), "int8")


@pytest.mark.parametrize(("shape", "axis"), [((5, 7, 3), -1), ((5, 32), 0), ((2, 16, 3), 1)])
def test_per_channel(device, shape, axis):
    rng = np.random.default_rng(0)
    for zero_point in (0, rng.integers(-9, 9, shape[axis])):
        quant = vk.Quant(rng.uniform(0.01, 0.1, shape[axis]), zero_point, axis)
        stored = check(device, "quantize", random_array(rng, shape, "float32"), quant, "int8")
        check(device, "dequantize", Quantized(stored.numpy(), quant))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32"])
@pytest.mark.parametrize("real", ["float32", "float16"])
def test_dequantize(driver, dtype, real):
    check(driver, "dequantize", Quantized(pairs(dtype)[0], vk.Quant(0.0123, 5)), real)


@pytest.mark.parametrize("source", ["uint8", "int16", "int32"])
def test_requantize_saturates_at_any_ratio(device, source):
    x = Quantized(pairs(source)[0], vk.Quant(1.0))
    for scale in (1e-30, 2**-17, 0.3, 1, 7, 1e6, 1e30):
        result = check(device, "requantize", x, vk.Quant(scale, -3), "int16").numpy()
        assert np.abs(result - np.clip(x.real() / scale - 3, -32768, 32767)).max() <= 1


def test_two_roundings(driver):
    accumulator = vk.asarray([7984], quant=vk.Quant(1583594044 * 2.0**-40))
    assert vk.requantize(accumulator, vk.Quant(1), "int8").tolist() == [12]


def test_large_uint32_rounds_once_to_float32(driver):
    x = np.random.default_rng(0).integers(2**31, 2**32, 5000, dtype=np.uint32)
    check(driver, "astype", x, "float32")
