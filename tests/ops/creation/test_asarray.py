"""Getting data in and out."""

import numpy as np
import pytest
from harness import USUAL_DTYPES

import vkops as vk
from vkops.testing import assert_matches

GRID = np.arange(60, dtype=np.int16).reshape(3, 4, 5)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize("dtype", USUAL_DTYPES, ids=str)
def test_every_bit_survives(driver, dtype):
    for size in (0, 1, 3, 1001):
        raw = np.random.default_rng(0).integers(
            2 if dtype == "bool" else 256, size=size * dtype.itemsize
        )
        values = raw.astype(np.uint8).view(dtype)
        assert_matches(vk.asarray(values), values, bitwise=True)


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(GRID),
        GRID[::-1, 1::2, ::-2],
        GRID.astype(">i2"),
        np.broadcast_to(GRID[0, 0], (7, 5)),
        unaligned(GRID),
        np.ma.masked_array(GRID),
        memoryview(GRID),
        GRID[1, 2, 3],
    ],
    ids=[
        "fortran",
        "strided",
        "big-endian",
        "broadcast",
        "unaligned",
        "unmasked",
        "buffer",
        "scalar",
    ],
)
def test_however_an_array_is_laid_out(lavapipe, array):
    expected = np.array(np.asarray(array), np.int16)
    assert_matches(vk.asarray(array), expected)
    assert_matches(vk.add(array, array), expected * 2)


@pytest.mark.parametrize("shape", [(3, 1_500_001), (2_000_003, 3)])
def test_strided_arrays_larger_than_the_staging_memory(lavapipe, shape):
    array = np.arange(np.prod(shape), dtype=np.int32).reshape(shape[::-1]).T
    assert_matches(vk.asarray(array), array)


def test_a_bool_array_holding_other_bytes_is_true(lavapipe):
    odd = np.uint8([0, 1, 2, 255]).view(bool)
    assert vk.astype(odd, "uint8").tolist() == [0, 1, 1, 1]
    assert vk.astype(odd[2:3].reshape(()), "uint8").item() == 1


@pytest.mark.parametrize("data", [[1, 2**40], [0.1], True, np.uint64([2**64 - 1]), [], range(3)])
def test_data_has_numpys_dtype(lavapipe, data):
    x, expected = vk.asarray(data), np.array(data)
    assert (x.dtype, x.tolist()) == (expected.dtype, expected.tolist())


@pytest.mark.parametrize(
    ("error", "pattern", "data", "options"),
    [
        (vk.DTypeError, "2147483648 does not fit int32", [2**31], {"quant": vk.Quant(1)}),
        (vk.DTypeError, "does not fit uint32", np.uint64([2**32]), {"dtype": "uint32"}),
        (vk.DTypeError, "-1 does not fit uint8", [-1], {"dtype": "uint8"}),
        (vk.DTypeError, "nan does not fit", [np.nan], {"dtype": "int8"}),
        (vk.DTypeError, "pass numbers", [2**70], {}),
        (vk.DTypeError, "pass numbers", ["1"], {}),
        (vk.DTypeError, "filled", np.ma.masked_array([1, 2], [True, False]), {}),
        (vk.DTypeError, "imaginary parts", [1j], {"dtype": "float64"}),
        (vk.QuantError, "vk.quantize", [0.5], {"quant": vk.Quant(1)}),
        (vk.QuantError, "vk.quantize", [0.5], {"quant": vk.Quant(1), "dtype": "int8"}),
        (vk.ArgumentError, "vk.devices", [1], {"device": 0}),
        (vk.LimitError, "rank 11", np.zeros((1,) * 11), {}),
        (vk.LimitError, "elements", np.broadcast_to(0.0, (10**6, 10**6)), {}),
    ],
)
def test_refused(error, pattern, data, options):
    with pytest.raises(error, match=f"^asarray: .*{pattern}"):
        vk.asarray(data, **options)


def test_a_list_of_tensors_is_stacked_and_keeps_its_quantization(lavapipe):
    x = vk.asarray([1], "int8", quant=vk.Quant(2))
    assert vk.dequantize([x, x]).tolist() == [[2], [2]]
    with pytest.raises(vk.QuantError, match="quantized and plain"):
        vk.dequantize(([[1], x],))


def test_an_empty_shape_that_numpy_cannot_hold_is_refused():
    assert "past the limit" in vk.validate(vk.zeros, (0, *[2**31 - 1] * 3)).reason


def test_arrays_and_tensors_share_nothing(lavapipe):
    source = np.float32([1, 2])
    x = vk.asarray(source)
    source[:] = 0
    x.numpy()[:] = 0
    assert x.tolist() == [1, 2]
    x[0] = 5
    assert not source.any()
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


def test_declaring_a_quantization_copies_nothing(lavapipe):
    quant = vk.Quant(0.5, 1)
    x = vk.asarray([1, 5], "int8", quant=quant)
    assert (x.stored.quant, x.stored.with_quant(quant).spec) == (None, x.spec)
    assert x.stored._storage is x._storage
    assert (x.tolist(), vk.dequantize(x).tolist()) == ([1, 5], [0, 2])


def test_ops_run_where_their_operands_are(lavapipe, swiftshader):
    x = vk.asarray([1, 2], "int8", quant=vk.Quant(2), device=lavapipe)
    moved = x.to_device(swiftshader)
    assert (moved.device, vk.add(x.stored, [1, 1]).device) == (swiftshader, lavapipe)
    assert_matches(moved, x)
    with pytest.raises(vk.ArgumentError, match=r"^maximum: .*llvmpipe.*SwiftShader.*to_device"):
        vk.maximum(x, moved)


def test_round_and_divmod(lavapipe):
    assert round(vk.asarray(2.5)) == 2
    assert_matches(round(vk.asarray([0.26]), 1), np.array([0.3]))
    assert_matches(divmod(vk.asarray([7, -7]), 2), divmod(np.array([7, -7]), 2))
