"""vkops as an Array API namespace. `make array-api` runs the standard's own tests."""

import numpy as np
import pytest

import vkops as vk
from vkops.testing import assert_matches

pytestmark = pytest.mark.usefixtures("lavapipe")


def test_a_tensor_leads_to_the_namespace():
    x = vk.zeros(1)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is vk
    with pytest.raises(ValueError, match=r"2025\.12"):
        x.__array_namespace__(api_version="1999.12")
    info = vk.__array_namespace_info__()
    assert list(info.dtypes(kind="real floating")) == ["float32", "float64"]
    assert info.default_dtypes()["indexing"] == vk.argmax(x).dtype


def test_dtypes_compare_with_their_names():
    assert vk.zeros(1).dtype == vk.float64 != vk.complex64
    assert vk.isdtype(vk.complex64, "numeric")


@pytest.mark.parametrize(
    "operands",
    [("int32", "uint32"), ("int8", 1.0), ("bool", 1), ("bfloat16", 1.0), ("int64", "float16")],
    ids=str,
)
def test_result_type_is_that_of_add(operands):
    specs = [vk.Spec(1, each) if isinstance(each, str) else each for each in operands]
    assert vk.result_type(*operands) == vk.validate(vk.add, *specs).output.dtype


def test_ranges_are_python_numbers():
    assert vk.finfo(vk.zeros(1, "bfloat16"))[:2] == (16, 2**-7)
    assert vk.iinfo("uint64")[:3] == (64, 2**64 - 1, 0)
    with pytest.raises(vk.DTypeError, match=r"use vk\.iinfo"):
        vk.finfo(vk.int8)


def test_copy():
    x = vk.zeros(2)
    assert vk.asarray(x, copy=False) is x.astype("float64", copy=False) is x
    y = vk.asarray(x, copy=True)
    y[0] = 1
    assert x.tolist() == [0, 0]
    for data in ([1], x):
        with pytest.raises(ValueError, match="leave copy out"):
            vk.asarray(data, "int8", copy=False)


def test_dlpack_in_both_directions():
    array = np.int64([[2**40, -1, 5]]).T
    assert_matches(np.from_dlpack(vk.from_dlpack(array)), array)
    assert vk.from_dlpack(np.ones(2)).dtype == "float64"
    with pytest.raises(BufferError, match="copy"):
        vk.from_dlpack(array, copy=False)
    with pytest.raises(BufferError, match="view"):
        np.from_dlpack(vk.zeros(1, "bfloat16"))
    with pytest.raises(vk.DTypeError, match="asarray"):
        vk.from_dlpack([1])


@pytest.mark.parametrize(
    "arguments", [(-1, 1, 9), (1e30, 1e-30, 7), (3, 0.1, 1), (2, 5, 0), (0, 1, 10, False)], ids=str
)
def test_linspace_is_numpys_rounded_once(arguments):
    for dtype in (None, "float32"):
        assert_matches(vk.linspace(*arguments, dtype=dtype), np.linspace(*arguments, dtype=dtype))


def test_a_tensor_of_rank_0_is_a_number():
    two, half = vk.asarray(2), vk.asarray(0.5)
    x = vk.arange(two * 2, dtype=float)
    assert vk.asarray([half, 3]).tolist() == [0.5, 3]
    assert vk.linspace(half, two, two).tolist() == [0.5, 2]
    assert vk.pad(x, two, constant_values=half)[0] == 0.5
    assert vk.full(two, half).tolist() == [0.5, 0.5]
    assert vk.eye(two, k=two - 1).tolist() == [[0, 1], [0, 0]]
    assert vk.add(x, 0, activation=(half, two)).tolist() == [0.5, 1, 2, 2]
    assert vk.Quant(half, two) == vk.Quant(0.5, 2)
    for beta in (half, two):
        assert_matches(vk.softmax(x, beta=beta), vk.softmax(x, beta=beta.item()))


def test_scalars_alone_are_operands():
    assert [vk.add(1, 2.5).item(), vk.where(True, 1, 2).item(), vk.sum(3).item()] == [3.5, 1, 3]
    assert [vk.maximum(True, 7).item(), vk.less(1, 1.5).item()] == [7, True]
