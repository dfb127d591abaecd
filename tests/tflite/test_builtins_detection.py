"""Detectors' and MediaPipe's ops against LiteRT."""

import struct

import litert
import numpy as np
import pytest
from model_files import Builder, detector, one_op

import vkops as vk
from vkops.testing import assert_matches

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
RNG = np.random.default_rng(0)


@cases(
    "options",
    [
        {},
        {"quantized": True, "nms_score_threshold": 0.0},
        {"nms_score_threshold": 0.98, "num_classes": 4},
        {"max_classes_per_detection": 2},
        {"max_classes_per_detection": 5},
        {"use_regular_nms": True, "quantized": True, "nms_score_threshold": 0.5},
        {"use_regular_nms": True, "detections_per_class": 2, "max_classes_per_detection": 2},
        {"use_regular_nms": True, "nms_score_threshold": 2.0},
    ],
    ids=str,
)
def test_detection_post_process(options):
    builder = detector(**options)
    interpreter = litert.load(builder.bytes())
    for each in interpreter.get_output_details():  # LiteRT leaves the unused rows as they were
        interpreter.tensor(each["index"])().fill(0)
    expected = litert.invoke(interpreter, builder.feeds)
    boxes, *rest = vk.tflite.load(builder.bytes())(*builder.feeds)
    assert_matches(rest, expected[1:])
    assert_matches(boxes, expected[0], atol=3e-7)


@cases(
    ("options", "pattern"),
    [
        ({"num_classes": 7}, "one image with 7 classes"),
        ({"max_detections": 0}, "max_detections must be a positive"),
        ({"y_scale": "ten"}, "y_scale must be a real number"),
        ({"nms_iou_threshold": 2.0}, "from 0 to 1"),
        ({"max_detections": 2**30}, "limit"),
    ],
)
def test_bad_detectors(options, pattern):
    with pytest.raises(vk.ModelError, match=pattern):
        vk.tflite.load(detector(**options).bytes())


@cases("sigma", [None, 0.0, 0.4])
@cases(("iou", "least"), [(0.25, 0.5), (0.5, 0.0), (0.0, 0.0)])
def test_non_max_suppression(sigma, iou, least):
    corners = RNG.integers(0, 8, (64, 2))
    sizes = RNG.choice([-2, 1, 2, 3, 4], corners.shape)  # LiteRT picks an empty box over and over
    boxes = np.float32(np.hstack([corners, corners + sizes]))
    operands = [boxes, np.float32(RNG.permutation(64) / 64), 40, iou, least]
    if sigma is None:
        builder = one_op("NON_MAX_SUPPRESSION_V4", operands, "int32", "int32")
    else:
        builder = one_op("NON_MAX_SUPPRESSION_V5", [*operands, sigma], "int32", "float32", "int32")
    indices, *_ = builder.agree(ulp=16 * bool(sigma))
    if sigma is None and iou:  # the public op keeps a box whose overlap equals the threshold
        options = {"max_outputs": 40, "iou_threshold": iou - 1e-6, "score_threshold": least}
        assert_matches(vk.maximum(vk.non_max_suppression(*operands[:2], **options)[0], 0), indices)


def floats(*shape):
    return RNG.standard_normal(shape, np.float32)


@cases(("padding", "size", "shape"), [(1, 2, (8, 15)), (1, 4, (8, 15)), (2, 3, (9, 15))])
def test_transposed_convolution_with_bias(padding, size, shape):
    b = Builder()
    operands = [b.input(floats(1, 4, 5, 3)), *map(b.constant, (floats(2, size, 3, 3), floats(2)))]
    options = struct.pack("<3i", padding, 3, 2)
    y = b.custom("Convolution2DTransposeBias", operands, "float32", options=options)
    b.graph.tensors[y].shape = [1, *shape, 2]
    b.agree("default", atol=1e-5)  # only XNNPACK has these ops


def test_pooling_and_unpooling():
    b, options = Builder(), struct.pack("<10i", 2, 3, 2, 3, 2, 0, 0, 0, 0, 0)
    x = b.input(floats(1, 4, 9, 5))
    b.custom("MaxPoolingWithArgmax2D", [x], "float32", "float32", options=options)
    pooled = b.graph.outputs
    y = b.custom("MaxUnpooling2D", pooled, "float32", options=options)
    for index in pooled:
        b.graph.tensors[index].shape = [1, 2, 3, 5]
    b.graph.tensors[y].shape = [1, 4, 9, 5]
    b.agree("default")
    b.graph.operators[0].customOptions = [1, 0, 0, 0]
    with pytest.raises(vk.ModelError, match="not a padding and 4 sizes"):
        vk.tflite.load(b.bytes())
