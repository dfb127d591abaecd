"""Published models against LiteRT's reference kernels. They need VKOPS_TEST_DATA."""

import copy
import functools

import litert
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

import vkops as vk
from vkops.testing import assert_matches
from vkops.testing._case import random_array

MODELS = [
    "mobilenet_v1_0.25_128_quant",
    "tf2_mobilenet_v2_1.0_224_ptq",
    "pretrainedResnet_quant",
    "pretrainedResnet",
    "deeplabv3_mnv2_dm05_pascal_quant",
    "movenet_single_pose_lightning_ptq",
    "face_detection_short_range",
    "ncnet_x3_int8",
    "dilated_conv",
]


def inputs(path, spec):
    """Both photos and noise. Models that leave the size open get an odd one."""
    height, width = (47, 66) if spec.shape[1] == 1 else spec.shape[1:3]
    for photo in ("chelsea.png", "astronaut.png"):
        with Image.open(path.with_name(photo)) as image:
            pixels = np.asarray(image.convert("RGB").resize((width, height)), np.int32)[None]
        if spec.dtype.kind == "f" and "Resnet" not in path.name:
            pixels = pixels / 127.5 - 1
        yield (pixels - 128 * (spec.dtype == np.int8)).astype(spec.dtype)
    yield random_array(np.random.default_rng(0), pixels.shape, spec.dtype)


@functools.cache
def examples(path):
    """Inputs with their outputs in LiteRT, once for all drivers."""
    model, interpreter = vk.tflite.load(path), litert.load(path.read_bytes())
    arrays = list(inputs(path, *model.inputs.values()))
    interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], arrays[0].shape)
    interpreter.allocate_tensors()
    return [(array, litert.invoke(interpreter, [array])) for array in arrays]


@pytest.mark.parametrize("name", MODELS)
def test_model_matches_litert(driver, public_data, name):
    path = public_data / "models" / f"{name}.tflite"
    model = vk.tflite.load(path)
    for array, outputs in examples(path):
        for result, expected in zip(model(array), outputs, strict=True):
            floats = 1e-6 if "movenet" in name else 1e-4 * np.ptp(expected)
            assert_matches(result.numpy(), expected, atol=floats)
    memory = model.memory(array)
    assert memory.arena_bytes <= 1.25 * memory.peak_live_bytes


@pytest.mark.parametrize(
    "name",
    [
        *("trained_lstm", "trained_lstm_int8", "mnist_quantized", "matmul_quant"),
        *("quantize0", "quantize1", "simple_composite", "l2_norm_composite", "two_signatures"),
        pytest.param("traffic_model", marks=pytest.mark.slow),
    ],
)
def test_other_kinds_match_litert_call_after_call(lavapipe, public_data, name):
    data, rng = (
        (public_data / "models" / "more" / f"{name}.tflite").read_bytes(),
        np.random.default_rng(0),
    )
    model = vk.tflite.load(data)
    interpreter = litert.load(data)
    for _ in range(2):
        arrays = [random_array(rng, spec.shape, spec.dtype) for spec in model.inputs.values()]
        # LiteRT's own int32 arithmetic overflows on the largest values.
        arrays = [x >> 12 if x.dtype == np.int32 else x for x in arrays]
        for result, expected in zip(
            model(*arrays), litert.invoke(interpreter, arrays), strict=True
        ):
            assert_matches(result.numpy(), expected, atol=2e-5)


def for_the_reference_kernels(data):
    """They lack the segmenter's custom op. And they sum a whole image in one float32, which alone
    costs more than the tolerance, so each pool is made one of rows and one of columns."""
    model = schema.ModelT.InitFromPackedBuf(data)
    (graph,), operators = model.subgraphs, []

    def added(tensor):
        graph.tensors.append(tensor)
        return len(graph.tensors) - 1

    for op in graph.operators:
        code = model.operatorCodes[op.opcodeIndex]
        if code.customCode:
            sizes = np.int32(graph.tensors[op.outputs[0]].shape).view(np.uint8)
            model.buffers.append(schema.BufferT(data=sizes))
            shape = schema.TensorT([4], schema.TensorType.INT32, len(model.buffers) - 1)
            x, weights, bias = op.inputs
            op.inputs, op.customOptions = [added(shape), weights, x, bias], None
            op.builtinOptionsType = schema.BuiltinOptions.TransposeConvOptions
            op.builtinOptions = schema.TransposeConvOptionsT(strideW=2, strideH=2)
            code.customCode, code.builtinCode = None, schema.BuiltinOperator.TRANSPOSE_CONV
        elif isinstance(op.builtinOptions, schema.Pool2DOptionsT):
            rows = copy.deepcopy(op)
            rows.builtinOptions.filterHeight = rows.builtinOptions.strideH = 1
            op.builtinOptions.filterWidth = op.builtinOptions.strideW = 1
            rows.outputs = op.inputs = [added(copy.deepcopy(graph.tensors[op.outputs[0]]))]
            operators.append(rows)
        operators.append(op)
    graph.operators = operators
    return litert.packed(model)


@pytest.mark.slow
def test_the_selfie_segmenter_finds_the_person_as_litert_does(lavapipe, public_data):
    data = (public_data / "models" / "more" / "selfie_segmentation.tflite").read_bytes()
    with Image.open(public_data / "models" / "astronaut.png") as image:
        portrait = np.asarray(image.convert("RGB").resize((256, 256)), np.float32)[None] / 255
    (expected,) = litert.invoke(litert.load(for_the_reference_kernels(data)), [portrait])
    assert 0.2 < expected.mean() < 0.8
    assert_matches(vk.tflite.load(data)(portrait)[0].numpy(), expected, atol=2e-5)
