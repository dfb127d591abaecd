"""Both roundings against LiteRT itself: its reference kernels, and XNNPACK."""

from dataclasses import replace

import harness
import litert
import numpy as np
import pytest
from product_tools import with_options

import vkops as vk
from vkops.testing import Quantized, assert_matches, reference
from vkops.testing._case import KINDS, Case, accumulators, random_case

RESOLVERS = {"litert": "reference", "xnnpack": "default"}
ACTIVATIONS = {None: "NONE", "relu": "RELU", "relu1": "RELU_N1_TO_1", "relu6": "RELU6"}
OPS = ("linear", "conv2d", "depthwise_conv2d", "conv2d_transpose")
CHANNELS = 32


def random_layer(rng, op, kind):
    """Sizes vary but alignments do not, as each alignment compiles a pipeline."""
    if op == "linear":
        depth = 16 * int(rng.integers(1, 9))
        return random_case(rng, op, kind, (6, depth), (CHANNELS, depth), (CHANNELS,))
    window, stride, dilation = rng.integers((2, 1, 1), (5, 3, 3), (2, 3)).T.tolist()
    sliding = {"stride": stride, "padding": str(rng.choice(["same", "valid"]))}
    if op != "conv2d_transpose":
        sliding["dilation"] = dilation
    if op == "depthwise_conv2d":
        x, w = (1, 9, 10, CHANNELS // int(rng.integers(1, 3))), (1, *window, CHANNELS)
    else:
        x, w = (1, 9, 10, 16), (CHANNELS, *window, 16)
    return random_case(rng, op, kind, x, w, (CHANNELS,), **sliding)


def as_litert_takes_it(rng, case, round_scales):
    """int8 weights are symmetric there. Round scales make exact ties common."""
    x, w = case.args
    quant, zero_point = case.kwargs["out_quant"], 0 if w.dtype == np.int8 else w.quant.zero_point
    w_quant = vk.Quant(w.quant.scale, zero_point, w.quant.axis)
    if round_scales:
        x = Quantized(x.stored, vk.Quant(2.0**-4, x.quant.zero_point))
        w_quant = vk.Quant(np.round(w_quant.scale, 2), zero_point, w.quant.axis)
        quant = vk.Quant(float(f"{quant.scale:.0e}"), quant.zero_point)
    elif rng.random() < 0.5:  # small enough for the activations to cut
        x = Quantized(x.stored, vk.Quant(x.quant.scale / 20, x.quant.zero_point))
        quant = vk.Quant(quant.scale / 20, quant.zero_point)
    return with_options(replace(case, args=(x, Quantized(w.stored, w_quant))), out_quant=quant)


def on_boundaries(rng, case):
    """Set the bias so that each channel's first sum is at or beside a change of result."""
    x, w = case.args
    quant = case.kwargs["out_quant"]
    quant = vk.Quant(quant.scale * 2 ** int(rng.integers(0, 10)), quant.zero_point)
    ratio = x.quant.scale * np.array(w.quant.scale) / quant.scale
    info = np.iinfo(x.dtype)
    steps = rng.integers(info.min, info.max, CHANNELS) - quant.zero_point + 0.5
    wanted = np.rint(steps / ratio).astype(np.int64) + rng.integers(-1, 2, CHANNELS)
    bias = case.kwargs["bias"] + wanted - accumulators(case).reshape(-1, CHANNELS)[0]
    return with_options(case, bias=bias.astype(np.int32), out_quant=quant)


def litert_result(case, shape, resolver):
    (x, w), keywords = case.args, case.kwargs
    quant = keywords["out_quant"]
    output = litert.Output(x.dtype, quant.scale, quant.zero_point, shape=shape)
    inputs = [litert.operand(x), litert.operand(w, const=True)]
    if case.op == "matmul":
        return litert.run("BATCH_MATMUL", inputs, output, resolver=resolver)
    scales = np.float32(x.quant.scale) * np.float32(w.quant.scale)
    inputs.append(litert.Tensor(keywords["bias"], scales, const=True))
    options = {"fused_activation_function": ACTIVATIONS[keywords["activation"]]}
    if case.op == "linear":
        return litert.run("FULLY_CONNECTED", inputs, output, resolver=resolver, **options)
    options["padding"] = keywords["padding"].upper()
    options["stride_h"], options["stride_w"] = keywords["stride"]
    if case.op == "conv2d_transpose":
        inputs = [litert.const(shape), inputs[1], inputs[0], inputs[2]]
        return litert.run("TRANSPOSE_CONV", inputs, output, resolver=resolver, version=4, **options)
    options["dilation_h_factor"], options["dilation_w_factor"] = keywords["dilation"]
    if case.op == "conv2d":
        return litert.run("CONV_2D", inputs, output, resolver=resolver, **options)
    options["depth_multiplier"] = CHANNELS // x.shape[3]
    return litert.run("DEPTHWISE_CONV_2D", inputs, output, resolver=resolver, **options)


def compare(device, case, rounding):
    case = with_options(case, rounding=rounding)
    result = harness.run(device, case.op, *case.args, **case.kwargs)
    expected = litert_result(case, result.shape, RESOLVERS[rounding])
    assert_matches(result.numpy(), expected)
    assert_matches(getattr(reference, case.op)(*case.args, **case.kwargs).stored, expected)


def compare_layers(device, op, kind, rounding, count):
    rng = np.random.default_rng(0)
    for turn in range(count):
        case = as_litert_takes_it(rng, random_layer(rng, op, KINDS[kind]), turn % 3 == 0)
        case = on_boundaries(rng, case) if turn % 2 else case
        activation = rng.choice([None, None, *ACTIVATIONS])
        compare(device, with_options(case, activation=activation), rounding)


@pytest.mark.parametrize("rounding", RESOLVERS)
@pytest.mark.parametrize("kind", ["quantized uint8", "quantized int8", "per-channel int8"])
@pytest.mark.parametrize("op", OPS)
def test_layers(lavapipe, op, kind, rounding):
    compare_layers(lavapipe, op, kind, rounding, count=24)


@pytest.mark.parametrize("rounding", RESOLVERS)
@pytest.mark.parametrize("op", ["linear", "conv2d"])
def test_layers_without_64_bit_arithmetic(swiftshader, op, rounding):
    compare_layers(swiftshader, op, "per-channel int8", rounding, count=24)


@pytest.mark.parametrize("rounding", RESOLVERS)
def test_matmul(lavapipe, rounding):
    """BATCH_MATMUL is int8 only, and has no bias. XNNPACK takes it if b is symmetric."""
    rng = np.random.default_rng(0)
    for turn in range(20):
        case = random_case(rng, "matmul", KINDS["quantized int8"], (2, 96, 48), (2, 48, 96), None)
        symmetric = as_litert_takes_it(rng, case, turn % 3 == 0)
        compare(lavapipe, symmetric if rounding == "xnnpack" or turn % 2 else case, rounding)


def test_linear_rounds_to_float64_before_it_rounds_to_a_step(driver):
    """With a ratio of 1/d, exact products fall just short of ties that float64's then reach."""
    x = Quantized(np.zeros((1, 16), np.int8), vk.Quant(1))
    w = Quantized(np.zeros((256, 16), np.int8), vk.Quant(1))
    for d in (6, 10, 14, 98, 206, 1_000_002, 16_000_006):
        bias = (np.arange(-128, 128) * d + d // 2).astype(np.int32)
        keywords = {"bias": bias, "out_quant": vk.Quant(d), "activation": None}
        compare(driver, Case("linear", "", (x, w), keywords), "litert")
