"""The builtins that share their code with ONNX's ops, over awkward parameters, against LiteRT."""

import random

import numpy as np
import pytest
from model_files import Const, agree, one_op

import vkops as vk
from vkops.testing._case import random_array, random_quantized

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
NEAR = {"rtol": 2e-5, "atol": 1e-4}


def window(pick):
    strides = {"stride_h": pick([1, 2, 3]), "stride_w": pick([1, 2, 5])}
    return strides | {"padding": pick(["SAME", "VALID"])}


def resizing(pick, x):
    corners, centres = pick([(False, False), (False, True), (True, False)])
    size = [pick([1, 3, 7, 14, 41, 47]) for _ in "hw"]
    options = {"align_corners": corners, "half_pixel_centers": centres}
    return pick(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]), [x, size], options


def pooling(pick, x):
    sizes = {"filter_height": pick([1, 2, 3]), "filter_width": pick([1, 3])}
    return pick(["AVERAGE_POOL_2D", "MAX_POOL_2D"]), [x], window(pick) | sizes


def padding(pick, x):
    widths = [[0, 0], *([pick([0, 1, 2]), pick([0, 2])] for _ in "hw"), [0, 1]]
    mirror = "MIRROR_PAD", [x, widths], {"mode": pick(["REFLECT", "SYMMETRIC"])}
    return pick([mirror, ("PAD", [x, widths], {})])


def convolution(pick, x):
    x = np.float32(getattr(x, "stored", x)) / 64
    rng, channels = np.random.default_rng(0), x.shape[-1]
    op, outputs = pick([("CONV_2D", 3), ("DEPTHWISE_CONV_2D", channels)])
    shape = 3 if op == "CONV_2D" else 1, pick([1, 2]), pick([1, 2, 3]), channels
    constants = [Const(random_array(rng, each, "float32")) for each in (shape, outputs)]
    return op, [x, *constants], window(pick) | {"dilation_h_factor": pick([1, 2])}


def slicing(pick, x):
    starts, ends = ([pick([-99, -2, 0, 1, 3, 99]) for _ in range(4)] for _ in range(2))
    masks = {"begin_mask": pick([3, 9, 15]), "end_mask": pick([5, 11, 15])}
    return "STRIDED_SLICE", [x, starts, ends, [pick([-2, -1, 1, 3]) for _ in range(4)]], masks


def norms(pick, x):
    x = np.float32(getattr(x, "stored", x))
    return pick(["SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"]), [x], {}


def reductions(pick, x):
    axes = pick([[1], [-1, 1], [1, 2], [0, 2, 2]])
    op = pick(["SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN"])
    return op, [x, axes], {"keep_dims": pick([False, True])}


@cases("seed", range(12))
@cases("family", [resizing, pooling, padding, convolution, slicing, norms, reductions])
def test_builtin(family, seed):
    pick, rng = random.Random(f"{family.__name__} {seed}").choice, np.random.default_rng(seed)
    shape = pick([1, 2]), pick(range(3, 21)), pick(range(3, 21)), pick([2, 3, 5])
    dtype = pick(["float32", "float32", "int8", "uint8"])
    x = (random_array if dtype == "float32" else random_quantized)(rng, shape, dtype)
    builtin, operands, options = family(pick, x)
    agree(builtin, operands, tolerance=NEAR, **options)


def test_a_mean_of_integers_never_wraps():
    x = np.int64([[2**63 - 1, 2**63 - 3], [-3, -4]])
    assert vk.tflite.load(one_op("MEAN", [x, 1]).bytes())(x)[0].tolist() == [2**63 - 2, -3]


@cases(
    ("builtin", "second", "error"),
    [
        *((op, [1, 0], "divided by zero") for op in ("DIV", "FLOOR_DIV", "FLOOR_MOD")),
        ("GATHER", [-1], "out of range"),
        ("GATHER_ND", [[-1]], "out of range"),
    ],
)
@cases("is_constant", [False, True])
def test_where_litert_stops_it_is_an_error(builtin, second, error, is_constant):
    builder = one_op(builtin, [np.int32([4, 5]), second if is_constant else np.int32(second)])
    with pytest.raises(vk.VkopsError, match=error):
        vk.tflite.load(builder.bytes())(*builder.feeds)[0].numpy()


def test_an_input_in_another_layout_is_refused_where_it_would_be_scrambled():
    model = vk.tflite.load(one_op("RESHAPE", [np.zeros((1, 3, 2, 2), "f4"), [-1, 12]]).bytes())
    assert model(np.zeros((4, 3, 2, 2)))[0].shape == (4, 12)
    with pytest.raises(vk.ShapeError, match=r"has shape \(1, 3, 2, 2\), not \(1, 2, 2, 3\)"):
        model(np.zeros((1, 2, 2, 3)))
