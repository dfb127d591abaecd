"""Builtins on the largest integers, on NaN and on no elements at all."""

import numpy as np
import pytest
from model_files import Builder, Const, agree, like, one_op

import vkops as vk
from vkops.testing import Quantized, assert_matches

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
LOWEST, HIGHEST = -(2**31), 2**31 - 1


def run(builder):
    return vk.tflite.load(builder.bytes())(*builder.feeds)


def test_an_integer_mean_whose_sum_leaves_32_bits():
    (mean,) = agree("MEAN", [np.full((256, 256), 40000, np.int32), [0, 1]])
    assert mean.item() == 40000
    rng = np.random.default_rng(0)
    for shape, axes in [((7, 3, 5), [0, 2]), ((4, 200_003), [1])]:
        for ends in [(LOWEST, LOWEST + 3), (LOWEST, HIGHEST), (HIGHEST - 3, HIGHEST), (-2, 1)]:
            agree("MEAN", [rng.integers(*ends, shape, np.int32, endpoint=True), axes])


def test_an_integer_power_does_not_wrap():
    bases = np.int32([46340, 46341, -2, -2, 2, 3, HIGHEST, HIGHEST, -1])
    agree("POW", [bases, np.int32([2, 2, 31, 33, 31, 99, 1, 2, HIGHEST])], waits=True)


@cases("dtype", ["int8", "uint8", "int16", "int32", "uint32"])
def test_a_shift_is_clamped_to_the_width(dtype):
    x = np.array([[-100], [100]]).astype(dtype).repeat(5, 1)
    agree("RIGHT_SHIFT", [x, np.array([[-1, 0, 8, 32, 100]] * 2).astype(dtype)])


def test_prelu_of_int16_takes_int8_slopes():
    x = Quantized(np.int16([-32768, -300, 0, 32767]), vk.Quant(1e-3))
    agree("PRELU", [x, Const(Quantized(np.int8([-128, 127, 5, 5]), vk.Quant(0.004)))])


@cases(
    ("builtin", "x", "others", "options"),
    [
        ("MUL", [50000], [Const(np.int64([1000003]))], {}),
        ("ADD", [HIGHEST], [Const(np.int64([2**40]))], {}),
        ("ADD", [HIGHEST], [Const(np.int64([1]))], {"fused_activation_function": "RELU6"}),
        ("SUB", [LOWEST], [Const(np.int64([1]))], {}),
        ("MINIMUM", [2**62, 5], [Const(np.int64([2**40]))], {}),
        ("FLOOR_MOD", [2**62 + 1, -(2**40)], [Const(np.int64([1000]))], {}),
        ("NEG", [LOWEST], [], {}),
        ("SUM", [HIGHEST, 1, 0], [[0]], {}),
        ("MEAN", [-(2**60), 1, 0], [[0]], {}),
        ("CUMSUM", [HIGHEST, 1, -1], [0], {}),
        ("REDUCE_PROD", [2**16, 2**16, 3], [[0]], {}),
    ],
)
def test_64_bit_results_keep_their_high_bits(builtin, x, others, options):
    agree(builtin, [np.int64(x), *others], **options)


@cases("x", [np.uint32([HIGHEST, 2**31]), np.float32([LOWEST, 2**40])])
def test_a_cast_to_64_bits(x):
    assert agree("CAST", [x], "int64")[0].dtype == "int64"


def test_an_int64_input_takes_int32_and_lists():
    model = vk.tflite.load(one_op("NEG", [np.int64([1])]).bytes())
    for x in (np.int32([7]), vk.asarray([7]), [2**40]):
        assert model(x)[0].tolist() == [-int(x[0])]
    assert [spec.dtype for spec in model.inputs.values()] == ["int64"]


@cases("other", [7, 2**40])
def test_an_int64_output_has_the_files_dtype(other):
    b = Builder()
    x = b.input(np.float32([[1, 5, 2]]))
    best = b.op("ARG_MAX", [x, b.constant(1)], "int64", output_type="INT64")
    both = b.op("CONCATENATION", [best, b.constant(np.int64([other]))], "int64")
    b.graph.outputs = [best, both]
    assert [each.dtype for each in b.agree()] == ["int64", "int64"]


@cases("dtype", ["float32", "int32", "int8"])
def test_no_elements(dtype):
    empty, x = np.zeros((0, 2, 3), dtype), np.ones((2, 3), dtype)
    agree("TOPK_V2", [x, 0], like(x), "int32")
    for builtin in ("REDUCE_MAX", "REDUCE_MIN"):
        agree(builtin, [empty, [0]], keep_dims=True)
        agree(builtin, [empty, [1]])
    for shape in ([0, -1], [-1, 0], [2, -1, 0], [-1, 3]):
        agree("RESHAPE", [empty, shape])


def test_rows_of_no_elements():
    x = np.zeros((2, 0), np.float32)
    agree("LOG_SOFTMAX", [x])
    agree("MEAN", [x.astype(np.int32), [1]], waits=True)
    agree("FULLY_CONNECTED", [x, Const(np.zeros((3, 0), np.float32))], keep_num_dims=True)


def test_top_k_keeps_every_element_beside_nan():
    x = np.float32([4, np.nan, -np.inf, 2, np.nan, np.inf])
    values, indices = run(one_op("TOPK_V2", [x, 6], "float32", "int32"))
    assert indices.tolist() == [1, 4, 5, 0, 3, 2]
    assert_matches(values, x[indices.numpy()])


def test_nan_and_infinities_are_as_the_manual_says():
    x = np.float32([4, np.nan, 2])
    assert run(one_op("ARG_MAX", [x, 0], "int32", output_type="INT32"))[0].item() == 1
    assert_matches(run(one_op("DIV", [x, 0.0]))[0], np.float32([np.inf, np.nan, np.inf]))
    assert_matches(run(one_op("MAXIMUM", [x, 3.0]))[0], np.float32([4, np.nan, 3]))
    assert run(one_op("CAST", [x], "int32"))[0].tolist() == [4, 0, 2]
