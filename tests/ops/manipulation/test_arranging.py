"""The ops that are made of layout ops, at the edges that the differential test does not reach."""

import itertools

import numpy as np
import pytest
from harness import guarded

import vkops as vk
from vkops._dtypes import DTYPES
from vkops.testing import assert_matches
from vkops.testing._case import random_array

CALLS = {
    "roll": lambda xp, x: xp.roll(x, (1, -7, 2), (0, -1, 0)),
    "flat roll": lambda xp, x: xp.roll(x, 5),
    "repeat": lambda xp, x: xp.repeat(x, 3, -1),
    "no repeats": lambda xp, x: xp.repeat(x, 0, 0),
    "uneven repeats": lambda xp, x: xp.repeat(x, list(range(x.shape[1])), 1),
    "tril": lambda xp, x: xp.tril(x, -1),
    "triu": lambda xp, x: xp.triu(x, 1),
    "diagonal": lambda xp, x: xp.diagonal(x, -1, -1, 0),
    "diag": lambda xp, x: xp.diag(xp.ravel(x)[:3], -2),
    "rot90": lambda xp, x: xp.rot90(x, -1, (2, 0)),
    "mT": lambda xp, x: x.mT,
    "unstack": lambda xp, x: list(xp.unstack(x, axis=1)),
    "meshgrid": lambda xp, x: list(xp.meshgrid(x[:1, :1], x[:, :1, :1], x[:1, :, :1])),
    "dstack": lambda xp, x: xp.dstack([x, x]),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_shapes_with_and_without_elements(lavapipe, call):
    for shape in [(2, 3, 4), (1, 1, 1), (0, 3, 4), (2, 0, 4), (2, 3, 0)]:
        array = random_array(np.random.default_rng(0), shape, "int16")
        assert_matches(call(vk, vk.asarray(array)), call(np, array))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_dtype_is_kept(call):
    specs = [vk.Spec((2, 3, 4), dtype) for dtype in DTYPES]
    for spec in [*specs, vk.Spec((2, 3, 4), "int8", vk.Quant(0.5, 3))]:
        output = vk.validate(lambda x: call(vk, x), spec).output
        first = output if isinstance(output, vk.Spec) else output[0]
        assert (first.dtype, first.quant) == (spec.dtype, spec.quant)


def test_the_zeros_of_a_quantized_matrix_are_real_ones(lavapipe):
    x = vk.quantize(vk.ones((2, 2)), vk.Quant(0.5, 3), "int8")
    assert vk.dequantize(vk.triu(x)).tolist() == [[1, 1], [0, 1]]
    assert vk.dequantize(vk.diag(x[0])).tolist() == [[1, 0], [0, 1]]


def test_take_along_each_axis_with_each_broadcast(driver):
    rng = np.random.default_rng(0)
    shapes = [(3, 5, 4), (1, 5, 4), (3, 1, 1)]
    for axis, shape, picks in itertools.product(range(3), shapes, shapes):
        array = random_array(rng, shape, "uint8")
        indices = rng.integers(-shape[axis], shape[axis], picks, np.int16)
        with guarded(driver):
            actual = vk.take_along_axis(array, vk.asarray(indices), axis)
        assert_matches(actual, np.take_along_axis(array, indices, axis))


def test_take_along_axis_is_one_dispatch(lavapipe):
    x, indices = vk.arange(6).reshape(2, 3), vk.asarray([[2, -1], [-3, 1]])
    compiled = vk.compile(vk.take_along_axis)
    assert compiled(x, indices).tolist() == [[2, 2], [3, 4]]
    assert len(compiled.explain(x, indices)) == 1


def test_repeats_in_a_tensor_compile_with_a_size(lavapipe):
    x, counts = vk.asarray([7, 8, 9]), vk.asarray([2, 0, 1])
    assert vk.compile(vk.repeat)(x, counts, size=4).tolist() == [7, 7, 9, 9]
    with pytest.raises(vk.ArgumentError, match="size="):
        vk.compile(vk.repeat)(x, counts)
    with pytest.raises(vk.ArgumentError, match="at least 0"):
        vk.repeat(x, -counts)


def test_array_stacks_tensors_and_numbers_on_the_device(lavapipe):
    half = vk.asarray(0.5, "float16")
    assert_matches(vk.array([[half, 1], (2, 3)]), np.array([[0.5, 1], [2, 3]]))
    assert_matches(vk.array([half, 1], ndmin=2), np.float16([[0.5, 1]]))


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda x: vk.roll(x, (1, 2, 3), (0, 1)), "roll: .*equally long"),
        (lambda x: vk.repeat(x, [1, 2], 1), "repeat: .*one count or 3"),
        (lambda x: vk.repeat(x, 2**40), "repeat: "),
        (lambda x: vk.repeat(x, [2**31 - 1] * 2, 0), "repeat: "),
        (lambda x: vk.array_split(x, 2**40), "array_split: .*past the limit"),
        (lambda x: vk.take_along_axis(x, [0]), "take_along_axis: .*keepdims"),
        (lambda x: vk.take_along_axis(x, [[3]]), "index 3 is out of range"),
        (lambda x: vk.put_along_axis(x.numpy(), [[0]], 1, 0), "must be a tensor"),
        (lambda x: x[0].mT, "no matrix"),
        (lambda x: vk.hstack([]), "hstack: .*at least one"),
        (lambda x: vk.meshgrid(x, indexing="yx"), "meshgrid: indexing must be"),
        (lambda x: vk.broadcast_shapes(x.shape, 2), "do not broadcast"),
    ],
)
def test_bad_arguments(lavapipe, call, pattern):
    with pytest.raises(vk.VkopsError, match=pattern):
        call(vk.zeros((2, 3)))
