"""Quantized inputs, and what LiteRT's reference kernels give for them."""

import litert
import numpy as np
from samples import edge_values

import vkops as vk
from vkops.testing import Quantized, assert_matches, reference
from vkops.testing._case import random_array
from vkops.testing._values import on_device


def values(rng, dtype):
    """All 256 values of an 8-bit dtype, or 256 of int16 with its extremes."""
    if dtype != "int16":
        return np.arange(256).astype(dtype)
    edges = edge_values(dtype)
    return np.concatenate([edges, random_array(rng, 256 - edges.size, dtype)])


def draw_quant(rng, dtype, around=0.05):
    """A third of the scales are powers of two and a third have one digit, to force ties."""
    scale = around * 2 ** rng.uniform(-3, 3) / (256 if dtype == "int16" else 1)
    scale = rng.choice([scale, 2 ** np.round(np.log2(scale)), float(f"{scale:.0e}")])
    return vk.Quant(scale, 0 if dtype == "int16" else random_array(rng, (), dtype))


def all_pairs(rng, dtype, a_quant, b_quant):
    a, b = np.meshgrid(values(rng, dtype), values(rng, dtype))
    return Quantized(a, a_quant), Quantized(b, b_quant)


def oracle(builtin, operands, dtype, quant, **options):
    output = litert.Output(dtype, *((quant.scale, quant.zero_point) if quant else ()))
    result = litert.run(builtin, [litert.operand(each) for each in operands], output, **options)
    return Quantized(result, quant) if quant else result


def assert_same_as(expected, device, op, *args, **kwargs):
    assert_matches(getattr(vk, op)(*on_device(args, device), **kwargs), expected)
    assert_matches(getattr(reference, op)(*args, **kwargs), expected)
