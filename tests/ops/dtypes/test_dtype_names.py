"""What can stand for a dtype, and reading bits as another."""

import numpy as np
import pytest

import vkops as vk
from vkops.testing import assert_matches


def test_pythons_types():
    assert [vk.Spec(1, kind).dtype for kind in (float, int, bool)] == ["float64", "int64", "bool"]


@pytest.mark.parametrize(
    ("dtype", "hint"),
    [(np.longdouble, "use float64"), (np.clongdouble, "use complex128"), ("U3", "bfloat16")],
)
def test_a_missing_dtype_names_the_hint(dtype, hint):
    with pytest.raises(vk.DTypeError, match=hint):
        vk.Spec(1, dtype)


@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "float32", "int64"])
def test_view_is_numpys(lavapipe, dtype):
    array = np.arange(12, dtype=np.int32).reshape(3, 4) * 0x01234567
    x = vk.asarray(array)
    assert_matches(x.view(dtype), array.view(dtype), bitwise=True)
    fused = vk.compile(lambda x: (x + 0).view(dtype)[:, ::-1].copy().view("int16") ^ 1)
    assert_matches(fused(x), array.view(dtype)[:, ::-1].copy().view("int16") ^ 1)


def test_a_view_as_bools_holds_only_0_and_1(lavapipe):
    assert vk.asarray(np.uint8([0, 2])).view(bool).copy().view("uint8").tolist() == [0, 1]


def test_a_view_follows_an_assignment(lavapipe):
    x = vk.zeros(2, "int32")
    same, halves = x.view("int32"), x.view("int16")
    x[0] = 1
    assert (same.tolist(), halves.tolist()) == ([1, 0], [1, 0, 0, 0])


def test_views_that_do_not_fit(lavapipe):
    for x in (vk.zeros(3, "float32"), vk.zeros((), "float32")):
        with pytest.raises(vk.ShapeError, match=r"view: .*reshape"):
            x.view("int64")
    with pytest.raises(vk.QuantError, match="stored"):
        vk.zeros(4, "int8", quant=vk.Quant(1)).view("uint8")
