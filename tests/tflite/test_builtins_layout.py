"""Builtins that move data, each as a one-op model against LiteRT's reference kernels."""

import numpy as np
import pytest
from model_files import Const, agree, like

import vkops as vk
from vkops.testing import Quantized
from vkops.testing._case import random_array, random_quant, random_quantized

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["float32", "int8"])
def draw(request, rng):
    """Makes float32 tensors, and then int8 ones of one quantization."""

    def drawn(*shape):
        array = random_array(rng, shape, request.param)
        return array if request.param == "float32" else Quantized(array, vk.Quant(0.3, -7))

    return drawn


WIDTHS = [[0, 1], [2, 0], [1, 3], [0, 0]]


@cases(
    ("builtin", "shape", "constants", "options"),
    [
        ("RESHAPE", (2, 3, 4), [[4, -1]], {}),
        ("RESHAPE", (2, 3, 4), [], {"new_shape": [6, 4]}),
        ("RESHAPE", (1, 1), [[]], {}),
        ("SQUEEZE", (1, 3, 1, 2), [], {}),
        ("SQUEEZE", (1, 3, 1, 2), [], {"squeeze_dims": [-2, 2]}),
        ("EXPAND_DIMS", (2, 3), [-1], {}),
        ("TRANSPOSE", (2, 3, 4), [[2, 0, 1]], {}),
        ("REVERSE_V2", (2, 3, 4), [[1]], {}),
        ("TILE", (2, 3), [[2, 3]], {}),
        ("BROADCAST_TO", (3, 1), [[2, 3, 4]], {"version": 2}),
        ("PAD", (2, 3, 4, 3), [WIDTHS], {}),
        ("PAD", (2, 3, 4, 3), [Const(np.array(WIDTHS, np.int64))], {}),
        ("MIRROR_PAD", (2, 3, 4, 3), [WIDTHS], {"mode": "REFLECT"}),
        ("MIRROR_PAD", (2, 3, 4, 3), [WIDTHS], {"mode": "SYMMETRIC"}),
        ("DEPTH_TO_SPACE", (1, 2, 3, 8), [], {"block_size": 2}),
        ("SPACE_TO_DEPTH", (1, 6, 3, 2), [], {"block_size": 3}),
        ("SPACE_TO_BATCH_ND", (2, 3, 4, 2), [[2, 3], [[1, 0], [0, 2]]], {}),
        ("SPACE_TO_BATCH_ND", (2, 5, 3), [[2], [[1, 2]]], {}),
        ("BATCH_TO_SPACE_ND", (6, 3, 4, 2), [[2, 3], [[1, 0], [0, 2]]], {}),
        ("BATCH_TO_SPACE_ND", (4, 5, 3), [[2], [[1, 2]]], {}),
        ("SLICE", (4, 5, 6), [[1, 0, 2], [2, -1, 3]], {}),
        ("GATHER", (4, 5, 6), [[[4, 0], [1, 1]]], {"axis": -2}),
        ("GATHER", (4, 5), [2], {}),
        ("GATHER", (2, 3, 5, 2), [[[4, 0, 2], [1, 1, 3]]], {"axis": 2, "batch_dims": 1}),
        ("GATHER", (2, 5), [[[4, 0, 2], [1, 1, 3]]], {"axis": 1, "batch_dims": -1}),
        ("GATHER_ND", (4, 5, 2), [[[3, 4], [0, 1]]], {}),
        ("MATRIX_DIAG", (2, 3), [], {}),
    ],
)
def test_one_tensor(draw, builtin, shape, constants, options):
    agree(builtin, [draw(*shape), *constants], **options)


@cases(
    ("begin", "end", "strides", "options"),
    [
        ([1, -4, 0], [3, 9, -1], [1, 2, 3], {}),
        ([-1, 4, 9], [0, -9, 2], [-1, -2, -1], {}),
        ([1, 1, 1], [2, 2, 2], [1, -1, 1], {"begin_mask": 3, "end_mask": 6}),
        ([-1, 2], [0, 4], [1, 1], {"shrink_axis_mask": 1}),
        ([0, 1], [0, 2], [1, 1], {"ellipsis_mask": 1, "shrink_axis_mask": 2}),
        ([1, 0, 0, 2], [3, 0, 0, 5], [1, 1, 1, 1], {"new_axis_mask": 2, "ellipsis_mask": 4}),
        ([1, -3, 2], [2, 3, 3], [1, 1, 2], {"offset": True}),
        ([3, 0, 0], [1, 5, 6], [1, 1, 1], {}),
    ],
)
def test_strided_slice(draw, begin, end, strides, options):
    agree("STRIDED_SLICE", [draw(4, 5, 6), begin, end, strides], **options)


def test_joining(draw):
    agree("CONCATENATION", [draw(2, 3, 4), Const(draw(2, 1, 4)), draw(2, 2, 4)], axis=-2)
    agree("PACK", [draw(2, 3), draw(2, 3), draw(2, 3)], axis=-1, values_count=3)


def test_concatenation_rescales_uint8(rng):
    parts = [random_quantized(rng, (3, 100), "uint8") for _ in range(3)]
    agree("CONCATENATION", parts, ("uint8", random_quant(rng, "uint8")), axis=1)


def test_splitting(draw):
    x = draw(2, 6, 3)
    results = [like(x)] * 3
    agree("UNPACK", [x], *results, axis=-1, num=3)
    agree("SPLIT", [1, x], *results, num_splits=3)
    agree("SPLIT_V", [x, [1, -1, 2], 1], *results, num_splits=3)


def test_padding_with_a_value(draw):
    agree("PADV2", [draw(2, 3, 4, 3), WIDTHS, Const(draw())])
    agree("PADV2", [draw(2, 3, 4, 3), WIDTHS, draw(1)])


def test_indices_from_an_input(draw):
    indices = np.array([[3, 0], [1, 1]], np.int64)
    agree("GATHER", [draw(4, 5), indices], axis=1)
    agree("GATHER", [draw(2, 5, 3), indices], axis=1, batch_dims=1)
    agree("GATHER_ND", [draw(4, 5), indices])
    table = draw(4, 5)
    agree("EMBEDDING_LOOKUP", [np.array([3, 0, 3], np.int32), Const(table)], like(table))


@cases("quant", [vk.Quant(0.1), vk.Quant([0.1, 0.2, 0.3, 0.4], axis=0)])
def test_embedding_lookup_dequantizes(rng, quant):
    table = Quantized(random_array(rng, (4, 5), "int8"), quant)
    agree("EMBEDDING_LOOKUP", [np.array([3, 0, 3], np.int32), Const(table)], "float32")


def test_updates(draw):
    for starts in ([1, 0, 2], [9, 1, -4]):
        agree("DYNAMIC_UPDATE_SLICE", [draw(4, 3, 5), draw(2, 3, 1), np.array(starts, np.int32)])
    for shape in [(2, 3, 5), (2, 5, 3)]:
        agree("MATRIX_SET_DIAG", [draw(*shape), draw(2, 3)])


def test_sizes(draw):
    agree("SHAPE", [draw(2, 3, 4)], "int64", out_type=4)
    agree("RANK", [draw(2, 3, 4)], "int32")
    agree("BROADCAST_ARGS", [[3, 1], [2, 1, 4]], "int32")
    agree("FILL", [[2, 3], draw()])


def test_creation():
    agree("ZEROS_LIKE", [np.ones((2, 3), np.float32)])
    agree("RANGE", [9, -2, -3], "int32")
    agree("RANGE", [0.0, 0.3, 0.1], "float32", tolerance={"ulp": 2})
    indices = np.array([[0, 3, -1], [2, 7, 1]], np.int32)
    for axis in (-1, 0, 1):
        agree("ONE_HOT", [indices, 4, 2.5, -1.0], "float32", axis=axis)
