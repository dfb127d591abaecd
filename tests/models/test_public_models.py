"""Nine published models against LiteRT's reference kernels. They need VKOPS_TEST_DATA."""

import functools

import litert
import numpy as np
import pytest
from model_files import narrowed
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
    return [(array, narrowed(litert.invoke(interpreter, [array]))) for array in arrays]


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
