"""The stored format of tensors, specs and quantizations."""

import copy
import copyreg
import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import USUAL_DTYPES

import vkops as vk
from vkops._pickling import VERSION, load
from vkops.testing import assert_matches

# Never make this file again: it stands for users' files. A new format adds a file beside it.
FORMAT_1 = Path(__file__).with_name("format_1.pickle")
FORMAT_2 = Path(__file__).with_name("format_2.pickle")
FORMAT_3 = Path(__file__).with_name("format_3.pickle")
FORMAT_4 = Path(__file__).with_name("format_4.pickle")
PER_CHANNEL = vk.Quant([0.1, 0.25], [1, -2], axis=0)


def sample():
    tensors = {
        dtype.name: vk.asarray(np.array([[0, 1, 258]]).astype(dtype)) for dtype in USUAL_DTYPES
    }
    return tensors | {
        "nan": vk.asarray(np.array(0x7FC12345, np.uint32).view(np.float32)),
        "empty": vk.asarray(np.zeros((2, 0), np.float16)),
        "quantized": vk.asarray(np.int16([-300, 7]), quant=vk.Quant(0.1, -3)),
        "per channel": vk.asarray(np.int8([[1], [2]]), quant=PER_CHANNEL),
        "spec": vk.Spec((2, 3), "int8", PER_CHANNEL),
        "quant": vk.Quant(0.05, 128),
    }


def assert_is_the_sample(loaded):
    assert loaded.keys() == sample().keys()
    for name, expected in sample().items():
        if isinstance(expected, vk.Tensor):
            assert_matches(loaded[name], expected, bitwise=True)
        else:
            assert loaded[name] == expected


def test_format_1_opens_for_ever(driver):
    assert_is_the_sample(pickle.loads(FORMAT_1.read_bytes()))


def newer_sample():
    values = {"int64": [-(2**63), 2**53 + 1], "uint64": [2**64 - 1, 1], "bfloat16": [1.5, -3e38]}
    blocks = vk.Quant([[0.5, 2], [1, 4]], axis=1, block_size=2)
    weights = vk.quantize([[-4.0, 3.5, 2, 6], [1, 0, -8, 28]], blocks, "int4")
    return {name: vk.asarray(each, name) for name, each in values.items()} | {"int4": weights}


def test_format_2_opens_for_ever(lavapipe):
    for data in (FORMAT_2.read_bytes(), pickle.dumps(newer_sample())):
        loaded, expected = pickle.loads(data), newer_sample()
        assert {name: each.dtype.name for name, each in loaded.items()} == {n: n for n in expected}
        assert_matches(list(loaded.values()), list(expected.values()), bitwise=True)


def float64_sample():
    bits = np.array([0x7FF8000012345678, 1, 2**63, 0x3FB999999999999A], np.uint64)
    x = vk.asarray(bits.view(np.float64))  # a NaN's payload, a subnormal, -0.0 and 0.1
    return [x, x[3]]


def test_format_3_opens_for_ever(driver):
    for data in (FORMAT_3.read_bytes(), pickle.dumps(float64_sample())):
        loaded = pickle.loads(data)
        assert [each.dtype for each in loaded] == [np.float64] * 2
        assert_matches(loaded, float64_sample(), bitwise=True)


def complex_sample():
    x = vk.asarray([[1 - 2j, complex(-0.0, np.inf)], [0.1j, np.nan]])
    return [x.T, x.astype("complex64"), x[0, 0]]


def test_format_4_opens_for_ever(driver):
    for data in (FORMAT_4.read_bytes(), pickle.dumps(complex_sample())):
        loaded = pickle.loads(data)
        assert [each.dtype.name for each in loaded] == ["complex128", "complex64", "complex128"]
        assert_matches(loaded, complex_sample(), bitwise=True)


def test_a_new_dtype_makes_an_older_vkops_say_to_upgrade():
    _, record = copyreg.dispatch_table[vk.Spec](vk.Spec(1, "complex64"))
    assert record == (4, "spec", (1,), "complex64", None)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_round_trip(lavapipe, protocol):
    assert_is_the_sample(pickle.loads(pickle.dumps(sample(), protocol)))


def test_a_pickle_names_the_loader_alone_and_holds_little_endian_bytes(lavapipe):
    class Records(pickle.Unpickler):
        def find_class(self, module, name):
            assert (module, name) == ("vkops._pickling", "load")
            return lambda *record: record

    records = Records(io.BytesIO(pickle.dumps(sample()))).load()
    spec = (4, "spec", (2,), "int16", (4, "quant", float(np.float32(0.1)), -3, None))
    assert records["quantized"] == (4, "tensor", spec, b"\xd4\xfe\x07\x00")


def test_a_tensor_loads_on_the_default_device(lavapipe, swiftshader):
    assert pickle.loads(pickle.dumps(vk.asarray([1], device=lavapipe))).device is swiftshader


def test_specs_and_quants_copy():
    spec = vk.Spec((2,), "int8", PER_CHANNEL)
    assert copy.deepcopy([spec, PER_CHANNEL]) == [spec, PER_CHANNEL]


def test_a_newer_format_says_to_upgrade():
    with pytest.raises(vk.ArgumentError, match=f"format {VERSION + 1}.*upgrade vkops"):
        load(VERSION + 1, "anything", "at all")


@pytest.mark.parametrize(
    "record", [(1,), (0, "quant", 1, 0, None), (1, "tensor", vk.Spec(10**9, "int8"), b"short")]
)
def test_a_damaged_record_is_refused(record):
    with pytest.raises(vk.ArgumentError, match="not a whole"):
        load(*record)


def test_a_pools_worker_reports_that_it_has_no_device(lavapipe):
    script = """if True:
        import multiprocessing, operator, vkops as vk
        x = vk.asarray([1, 2])
        with multiprocessing.get_context("fork").Pool(1) as pool:
            for use in (vk.Tensor.tolist, operator.neg, vk.compile(vk.negative)):
                try:
                    pool.map_async(use, [x]).get(60)
                except vk.DeviceError as error:
                    print(error)
    """
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ["spawn" in line for line in ran.stdout.splitlines()] == [True] * 3, ran.stderr
