"""A tensor's methods, operators and conversions to Python's values."""

import copy
import operator

import numpy as np
import pytest
from PIL import Image

import vkops as vk
from vkops.testing import assert_matches

ARRAY = np.array([[1.5, 4, 0.25], [9, 2, 6.5]], np.float32)


@pytest.mark.parametrize(
    ("method", "args"),
    [
        *((name, (1,)) for name in ("sum", "mean", "max", "min", "argmax", "argmin", "round")),
        *((name, ()) for name in ("any", "all", "ravel", "flatten", "copy", "squeeze")),
        *(("transpose", args) for args in [(), (None,), (1, 0), ((0, 1),)]),
        ("swapaxes", (0, 1)),
        ("reshape", (3, 2)),
        ("clip", (1, 5)),
    ],
)
def test_methods_equal_numpys(lavapipe, method, args):
    call = operator.methodcaller(method, *args)
    assert_matches(call(vk.asarray(ARRAY)), vk.asarray(call(ARRAY)), ulp=1)


def test_methods_keep_dims_and_take_vectors(lavapipe):
    assert vk.asarray(ARRAY).max(axis=1, keepdims=True).tolist() == [[4], [9]]
    assert vk.asarray([1, 2]).transpose(0).tolist() == [1, 2]
    assert vk.zeros((0, 3)).ravel().shape == (0,)


@pytest.mark.parametrize(
    "name", ["mod", "and_", "or_", "xor", "lshift", "rshift", "lt", "le", "gt", "ge", "eq", "ne"]
)
def test_operators_from_both_sides(lavapipe, name):
    function, array = getattr(operator, name), np.array([1, 3, 6], np.int32)
    assert_matches(function(vk.asarray(array), 3), function(array, 3))
    assert_matches(function(3, vk.asarray(array)), function(3, array))


def test_unary_operators(lavapipe):
    x = vk.asarray([-2, 3])
    assert [y.tolist() for y in (-x, +x, abs(x), ~x)] == [[2, -3], [-2, 3], [2, 3], [1, -4]]


@pytest.mark.parametrize("other", [None, "text", np.str_("text"), object(), {}, ..., np.ndarray])
def test_what_is_not_data_is_simply_unequal(lavapipe, other):
    x = vk.asarray(ARRAY)
    assert (x == other) is False
    assert (x != other) is True
    assert other not in x
    with pytest.raises(vk.DTypeError, match="cannot"):
        x + other


def test_an_operand_that_asks_to_answer_does(lavapipe):
    assert vk.asarray(ARRAY) == pytest.approx(ARRAY)


def test_tensors_change_and_so_are_unhashable(lavapipe):
    x = same = vk.asarray([1, 2])
    x += 1
    assert (x.tolist(), same.tolist()) == ([2, 3], [2, 3])
    copies = copy.copy(x), copy.deepcopy([x])[0]
    x[0] = 1
    assert [each.tolist() for each in (x, *copies)] == [[1, 3], [2, 3], [2, 3]]
    with pytest.raises(vk.DTypeError, match="shape cannot change"):
        del x[0]
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


def test_length_iteration_and_membership(lavapipe):
    x = vk.asarray(ARRAY)
    assert len(x) == 2
    assert [row.tolist() for row in x] == ARRAY.tolist()
    assert [row.tolist() for row in reversed(x)] == ARRAY[::-1].tolist()
    assert (6.5 in x, 7 in x) == (True, False)
    for function in (len, iter):
        with pytest.raises(vk.DTypeError, match="rank-0"):
            function(vk.asarray(1))


def test_one_element_converts_to_python(lavapipe):
    x, quantized = vk.asarray([[-2.75]]), vk.asarray(np.int8(4), quant=vk.Quant(0.5, 4))
    assert (bool(x), int(x), float(x), f"{x:.1f}") == (True, -2, -2.75, "-2.8")
    assert (bool(quantized), float(quantized), quantized.item()) == (False, 0, 4)
    assert "abc"[vk.asarray(1)] == "b"
    for function in (bool, int, float):
        with pytest.raises(vk.ShapeError, match=r"vk\.any"):
            function(vk.asarray(ARRAY))
    for other in (vk.asarray(1.0), vk.asarray([1]), vk.asarray(True), quantized):
        with pytest.raises(vk.DTypeError, match="rank 0"):
            operator.index(other)


def test_a_rank_0_tensor_indexes_a_tensor_without_a_readback(lavapipe):
    assert vk.validate(lambda x, i: x[i], vk.Spec((4, 3), "int8"), vk.Spec((), "int32"))


def test_repr(lavapipe):
    x = vk.asarray(np.int8([[1, 2], [3, 4]]), quant=vk.Quant(0.1, -3))
    assert (
        repr(x)
        == f"{x}"
        == (
            "Tensor([[1, 2],\n        [3, 4]], shape=(2, 2), dtype=int8, "
            f"quant=Quant(0.1, zero_point=-3), device={lavapipe.name!r})"
        )
    )
    assert "2, ..., 4997," in " ".join(repr(vk.arange(5000)).split())
    assert repr(vk.zeros(2**21, "int8")).startswith("Tensor(shape=(2097152,), dtype=int8")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "1", "I;16", "I", "F", "P"])
def test_pillow_images(lavapipe, mode):
    pixels = np.random.default_rng(0).integers(256, size=(5, 7, 3), dtype=np.uint8)
    image = Image.fromarray(pixels[..., 0] if mode == "I;16" else pixels).convert(mode)
    expected = np.asarray(image.convert("RGB") if mode == "P" else image)
    assert vk.asarray(image).tolist() == expected.tolist()
    assert vk.asarray(image).dtype == expected.dtype


class TorchLike:
    """Exports as a torch.Tensor does: only from the CPU, and not while it tracks gradients."""

    def __init__(self, values, requires_grad=False, device="cpu"):
        self.values, self.requires_grad, self.device = values, requires_grad, device

    def detach(self):
        return TorchLike(self.values, False, self.device)

    def mode(self):
        raise AssertionError("a method, where a Pillow image has its mode")

    def __array__(self, dtype=None):
        if self.requires_grad:
            raise RuntimeError("the tensor requires grad")
        if self.device != "cpu":
            raise TypeError("use Tensor.cpu() first")
        return self.values


def test_pytorch_tensors(lavapipe):
    assert_matches(vk.asarray(TorchLike(ARRAY.T, requires_grad=True)), ARRAY.T)
    assert_matches(vk.asarray(ARRAY) + TorchLike(ARRAY), 2 * ARRAY)
    assert vk.asarray(TorchLike(np.arange(3))).dtype == "int64"
    with pytest.raises(vk.DTypeError, match=r"cpu\(\)"):
        vk.asarray(TorchLike(ARRAY, device="cuda"))
