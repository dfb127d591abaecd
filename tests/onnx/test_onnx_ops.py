"""Rows against ONNX Runtime, in forms that the package's node tests leave out.

Those give every operand as an input, and few axes, groups or old opsets.
"""

import ml_dtypes
import numpy as np
import pytest
from onnx_files import assert_as_runtime, bytes_of, floats, one_op

F, U8, I8 = np.float32, np.uint8, np.int8
IMAGE, VOLUME, SEQUENCE = floats(2, 4, 7, 6), floats(1, 4, 4, 5, 3), floats(2, 4, 9)
BIG = np.iinfo(np.int64).max


def case(op, inputs, weights=(), note="", **keywords):
    weights = [each if each is None else np.asarray(each) for each in weights]
    return pytest.param(op, list(map(np.asarray, inputs)), weights, keywords, id=f"{op} {note}")


def recurrent(op, gates, note, *more, **attributes):
    weights = floats(2, gates * 3, 4), floats(2, gates * 3, 3), floats(2, gates * 6)
    rest = np.int32([4, 1, 3]), floats(2, 3, 3), *more
    attributes |= {"direction": "bidirectional", "hidden_size": 3, "results": 2 + (op == "LSTM")}
    return case(op, [floats(4, 3, 4)], [*weights, *rest], note, **attributes)


WINDOWS = [
    case(
        "Conv", [SEQUENCE], [floats(6, 2, 3), floats(6)], "1-D", group=2, dilations=[2], pads=[2, 1]
    ),
    case("Conv", [IMAGE], [floats(4, 1, 2, 2)], "depthwise", group=4, auto_pad="SAME_LOWER"),
    case(
        "Conv",
        [VOLUME],
        [floats(2, 2, 2, 3, 2), floats(2)],
        "3-D",
        group=2,
        pads=[1] * 6,
        strides=[2, 1, 2],
    ),
    case(
        "ConvTranspose",
        [SEQUENCE],
        [floats(4, 3, 4), floats(6)],
        "1-D",
        group=2,
        strides=[2],
        pads=[1, 1],
    ),
    case(
        "ConvTranspose",
        [IMAGE],
        [floats(4, 2, 3, 3)],
        "same",
        strides=[2, 2],
        auto_pad="SAME_LOWER",
    ),
    case(
        "ConvTranspose",
        [VOLUME],
        [floats(4, 1, 2, 2, 3), floats(2)],
        "3-D",
        group=2,
        strides=[2, 1, 3],
        pads=[1, 0, 1] * 2,
        output_padding=[1, 0, 2],
    ),
    case(
        "AveragePool",
        [IMAGE],
        note="ceil",
        kernel_shape=[3, 3],
        strides=[3, 2],
        pads=[1] * 4,
        ceil_mode=1,
        count_include_pad=1,
    ),
    case(
        "MaxPool",
        [IMAGE],
        note="places",
        results=2,
        kernel_shape=[2, 3],
        pads=[1] * 4,
        dilations=[2, 1],
        storage_order=1,
    ),
    case(
        "MaxPool", [np.zeros((1, 1, 4), U8)], note="ties", results=1, kernel_shape=[2], pads=[1, 1]
    ),
    case(
        "Resize",
        [IMAGE],
        [None, F([1, 1, 2, 3])],
        "nearest",
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    ),
    case("Resize", [IMAGE], [None, None, [2, 4, 10, 5]], "linear", mode="linear"),
    case("Resize", [SEQUENCE], [None, F([1, 1, 0.7])], "1-D", mode="linear"),
    case("Resize", [IMAGE], [F([1, 1, 1.5, 2])], "opset 10", opset=10, mode="linear"),
    case("Upsample", [IMAGE], note="opset 7", opset=7, scales=[1.0, 1.0, 2.0, 2.0]),
    case(
        "RoiAlign",
        [IMAGE, F([[0, 0, 5, 6], [-3, 1, 2, 2.5]]), [1, 0]],
        note="adaptive",
        opset=16,
        output_height=2,
        output_width=3,
    ),
]
OTHERS = [
    case("Softmax", [SEQUENCE], note="opset 11", opset=11),
    case("Clip", [SEQUENCE], note="opset 7", opset=7, min=-0.5),
    case("Pad", [SEQUENCE], note="opset 7", opset=7, pads=[0, 1, 2, 0, 0, -1], value=3.0),
    case("Slice", [SEQUENCE], note="opset 9", opset=9, starts=[1], ends=[BIG], axes=[2]),
    case("Slice", [SEQUENCE], [[-1, -99], [-BIG, -BIG], [2, 1], [-2, -1]], "backwards"),
    case("Split", [SEQUENCE], note="opset 11", opset=11, results=2, split=[2, 7], axis=-1),
    case("ReduceMean", [np.int32([[-7, 2], [7, 2]])], note="integers", opset=13, axes=[1]),
    case("Div", [[-7, 7, -8, 2**40], [2, -2, 2, -3]], note="int64"),
    case("Pow", [np.int32([2, 3, 7]), F([3, 2, 2])], note="integers"),
    case(
        "ScatterND",
        [IMAGE, [[1, -1], [0, 2], [1, -1]], floats(3, 7, 6)],
        note="min",
        reduction="min",
    ),
    case("DFT", [floats(1, 2**14, 2) / 300], note="long", opset=17),
    case("DFT", [floats(2, 9, 3, 1)], [12], "padded", opset=17, onesided=1),
    case("STFT", [floats(1, 17_000, 1) / 300], [300, floats(2**14)], "long", opset=17),
    case("Unique", [bytes_of(I8, 9, 3) % 2], note="rows", results=4, axis=0),
    recurrent("RNN", 1, "lengths", activations=["LeakyRelu", "Softsign"], activation_alpha=[0.3]),
    recurrent("GRU", 3, "lengths", linear_before_reset=1),
    recurrent("LSTM", 4, "lengths", floats(2, 3, 3), floats(2, 9), clip=1.5),
]
PIXELS, SCALES = bytes_of(U8, 2, 4, 7, 6), np.linspace(0.01, 0.02, 6, dtype=F)
FILTERS = bytes_of(I8, 6, 2, 3, 3)
NIBBLES = (bytes_of(I8, 3, 5) % 16 - 8).astype(ml_dtypes.int4)
QUANTIZED = [
    case("DequantizeLinear", [], [NIBBLES, floats(3, 3), NIBBLES[:, 2:]], "int4", block_size=2),
    case("QuantizeLinear", [np.arange(-300, 300, dtype=F) * F(0.15)], [F(0.3), I8(3)], "ties"),
    case("DequantizeLinear", [PIXELS], [SCALES, bytes_of(U8, 6)], axis=3),
    case("DynamicQuantizeLinear", [IMAGE], results=3),
    case("MatMulInteger", [PIXELS, bytes_of(I8, 6, 5), U8(131)], [bytes_of(I8, 5)]),
    case("ConvInteger", [PIXELS, FILTERS.view(U8), U8(7)], [U8(120)], group=2, pads=[1] * 4),
    case(
        "QLinearMatMul",
        [PIXELS],
        [F(0.5), U8(9), bytes_of(I8, 6, 6), SCALES, np.zeros(6, I8), F(4), U8(128)],
    ),
    case(
        "QLinearConv",
        [PIXELS],
        [
            F(0.5),
            U8(99),
            FILTERS,
            SCALES,
            np.zeros(6, I8),
            F(4),
            U8(128),
            np.arange(6, dtype=np.int32) * 999,
        ],
        group=2,
        pads=[1] * 4,
    ),
]


@pytest.mark.parametrize(("op", "inputs", "weights", "keywords"), [*WINDOWS, *OTHERS])
def test_op(op, inputs, weights, keywords, lavapipe):
    assert_as_runtime(one_op(op, inputs, weights, **keywords), *inputs)


@pytest.mark.parametrize(("op", "inputs", "weights", "keywords"), QUANTIZED)
def test_quantized_op_gives_the_same_bytes_everywhere(op, inputs, weights, keywords, device):
    assert_as_runtime(one_op(op, inputs, weights, **keywords), *inputs)
