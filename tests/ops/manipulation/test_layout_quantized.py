"""Quantized tensors: fills, scales per channel, and joining unequal operands."""

import litert
import numpy as np
import pytest
from harness import refused
from layout_inputs import check, noise

import vkops as vk
from vkops.testing import Quantized, assert_matches, reference
from vkops.testing._case import random_quantized

SCALES = (0.5, 0.25, 2.0, 8.0)


def per_channel(shape, axis, zero_point=3):
    return Quantized(noise(shape, "int8"), vk.Quant(SCALES[: shape[axis]], zero_point, axis))


@pytest.mark.parametrize(
    ("value", "stored"),
    [(None, -3), (1.0, -1), (0.25, -2), (-0.25, -4), (1e30, 127), (-np.inf, -128), (np.nan, -3)],
)
def test_the_fill_is_a_real_value(lavapipe, value, stored):
    x = Quantized(np.int8([9]), vk.Quant(0.5, -3))
    assert check(lavapipe, "pad", x, 1, constant_values=value).tolist() == [stored, 9, stored]


@pytest.mark.parametrize(
    ("op", "axis", "args", "out_axis"),
    [
        ("copy", 1, (), 1),
        ("reshape", 3, ((-1, 4),), 1),
        ("reshape", 1, ((2, 2, 4, 4, 4),), 2),
        ("expand_dims", 1, ((0, -1),), 2),
        ("transpose", 3, ((0, 3, 1, 2),), 1),
        ("swapaxes", 0, (0, 2), 2),
        ("moveaxis", 1, (0, -1), 0),
        ("broadcast_to", 0, ((2, 4, 4, 4, 4),), 1),
        ("tile", 2, ((1, 2),), 2),
        ("flip", 3, ((1, 3),), 3),
        ("pad", 3, (((0, 0), (1, 2), (2, 1), (0, 0)),), 3),
        ("depth_to_space", 0, (2,), 0),
        ("space_to_depth", 0, (2,), 0),
        ("space_to_batch", 3, (2, 1), 3),
        ("batch_to_space", 3, (2, 1), 3),
        ("take", 2, (np.int32([[0, 1], [3, 3]]), 1), 3),
        ("gather_nd", 3, (np.int32([[0, 1], [3, 3]]),), 2),
    ],
)
def test_scales_follow_their_axis(lavapipe, op, axis, args, out_axis):
    x = per_channel((4, 4, 4, 4), axis)
    result = check(lavapipe, op, x, *args)
    assert result.quant.axis == out_axis
    assert_matches(
        Quantized(result.numpy(), result.quant).real(), getattr(reference, op)(x.real(), *args)
    )


def test_a_single_channel_that_loses_its_axis_becomes_the_only_scale(lavapipe):
    x = per_channel((1, 4), 0)
    assert check(lavapipe, "transpose", x).quant == vk.Quant([0.5], 3, 1)
    for op, args in [("squeeze", ()), ("reshape", (4,)), ("tile", ((2, 1),))]:
        assert check(lavapipe, op, x, *args).quant == vk.Quant(0.5, 3)


@pytest.mark.parametrize(
    ("op", "axis", "args"),
    [
        ("reshape", 1, ((16, 16),)),
        ("tile", 3, (2,)),
        ("pad", 3, (1, "edge")),
        ("depth_to_space", 3, (2,)),
        ("space_to_depth", 1, (2,)),
        ("space_to_batch", 1, (2, 2)),
        ("batch_to_space", 1, (2, 2)),
        ("take", 1, (np.int32([3, 2, 1, 0]), 1)),
        ("take", 1, (np.int32([0]),)),
    ],
)
def test_scales_that_cannot_follow_are_refused(lavapipe, op, axis, args):
    refused(vk.QuantError, "dequantize first", op, per_channel((4, 4, 4, 4), axis), *args)


def test_padding_needs_one_stored_fill(lavapipe):
    widths, message = ((1, 1), (0, 0)), "not one stored value"
    refused(vk.QuantError, message, "pad", per_channel((3, 2), 1, (0, 1)), widths)
    refused(vk.QuantError, message, "pad", per_channel((3, 2), 1), widths, constant_values=1)


def test_slices_keep_the_scales_of_their_channels(lavapipe):
    x = vk.asarray(noise((2, 4), "int8"), quant=vk.Quant(SCALES, (1, 2, 3, 4), 1))
    assert x[None, :, ::-2].quant == vk.Quant((8.0, 0.25), (4, 2), 2)
    assert x[1].quant == vk.Quant(SCALES, (1, 2, 3, 4), 0)
    assert x[:, 2].quant == vk.squeeze(x[:, 2:3]).quant == vk.Quant(2.0, 3)
    assert x[:, :0].shape == (2, 0)
    host = Quantized(x.numpy(), x.quant)
    parts = check(lavapipe, "split", host, [1, 1], 1)
    assert_matches(vk.concatenate(parts, 1), host)
    assert_matches(reference.concatenate(reference.split(host, [1, 1], 1), 1), host)


def test_joining_along_another_axis_keeps_the_scales(lavapipe):
    x = per_channel((2, 4), 1)
    assert check(lavapipe, "concatenate", [x, x]).quant == x.quant
    assert check(lavapipe, "stack", [x, x], 1).quant.axis == 2


def test_unequal_uint8_operands_match_litert(driver):
    rng = np.random.default_rng(0)
    every_byte = np.arange(256, dtype=np.uint8)
    for trial in range(60):
        scales = [
            rng.uniform(0.01, 1, 5),
            2.0 ** rng.integers(-4, 1, 5),
            rng.integers(1, 10, 5) / 10,
        ]
        *quants, out = map(vk.Quant, scales[trial % 3], rng.integers(0, 256, 5))
        parts = [Quantized(every_byte, quant) for quant in (*quants, out)]
        result = check(driver, "concatenate", parts, out_quant=out)
        inputs = [litert.Tensor(x.stored, x.quant.scale, x.quant.zero_point) for x in parts]
        output = litert.Output(np.uint8, out.scale, out.zero_point)
        assert_matches(result.numpy(), litert.run("CONCATENATION", inputs, output, axis=0))


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_unequal_operands_come_within_a_step_of_their_real_values(lavapipe, dtype):
    rng = np.random.default_rng(0)
    parts = [random_quantized(rng, (300,), dtype) for _ in range(3)]
    out = vk.Quant(2 * max(x.quant.scale for x in parts))
    result = check(lavapipe, "stack", parts, out_quant=out).numpy()
    assert np.abs(result - reference.stack([x.real() for x in parts]) / out.scale).max() <= 1


def test_extreme_scales_saturate(lavapipe):
    x = vk.asarray(np.uint8([0, 5, 6]), quant=vk.Quant(1e30, 5))
    assert vk.concatenate([x], out_quant=vk.Quant(1e-40, 9)).tolist() == [0, 9, 255]
    tiny = x.with_quant(vk.Quant(1e-40, 5))
    assert vk.concatenate([tiny], out_quant=vk.Quant(1e-40, 9)).tolist() == [4, 9, 10]
