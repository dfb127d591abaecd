"""What <vkops.glsl> offers."""

import re
from pathlib import Path

import numpy as np
import pytest
from conftest import named_device
from own_shaders import VALUES, run, shader

import vkops as vk
from vkops._kernels.custom import glslang
from vkops.testing import assert_matches

pytestmark = pytest.mark.usefixtures("needs_glslang")

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "float16"])
def test_packing(driver, dtype):
    words = RNG.integers(0, 2**32, 999, np.uint32) & 0xFBFF_FBFF  # no NaN
    items = words.view(dtype).reshape(999, -1)
    swizzle = "wzyx"[-items.shape[1] :]
    unpacked = f"vk_unpack_{dtype}(w)"
    body = f"last = {unpacked}.{swizzle[0]}; r = vk_pack_{dtype}({unpacked}.{swizzle});"
    op = vk.elementwise(body, inputs={"w": "uint32"}, outputs={"last": "float32", "r": "uint32"})
    turned = items[:, ::-1].copy().view(np.uint32).ravel()
    assert_matches(op(words), (items[:, -1].astype(np.float32), turned))


@pytest.mark.parametrize("name", ["lavapipe", "lavapipe-worst", "swiftshader"])
def test_division_is_exact(name):
    edges = np.float32([0, -0.0, 1, -3, 49, np.inf, -np.inf, np.nan, 1e-45, 1e-38, 3e38])
    a, b = RNG.integers(0, 2**32, (2, 20_000), np.uint32).view(np.float32)
    a, b = np.r_[a, edges.repeat(edges.size)], np.r_[b, np.tile(edges, edges.size)]
    op = vk.elementwise("r = vk_divide(a, b);", inputs={"a": "f4", "b": "f4"}, outputs={"r": "f4"})
    with named_device(name), np.errstate(all="ignore"):
        found, expected = op(a, b).numpy(), a / b
    assert_matches(found, expected, ulp=1)  # a subnormal quotient is truncated
    exact = (abs(expected) > np.finfo(np.float32).tiny) | (expected == 0)
    assert_matches(found[exact], expected[exact], bitwise=True)


def test_rescale(driver):
    x, multiplier = RNG.integers(-(2**20), 2**20, 999), RNG.integers(2**30, 2**31, 999)
    shift = RNG.integers(-20, 8, 999)
    inputs = dict.fromkeys("xms", "int32")
    op = vk.elementwise("r = vk_rescale(x, m, s);", inputs=inputs, outputs={"r": "int32"})
    high, right = ((x << shift.clip(0)) * multiplier + 2**30) >> 31, (-shift).clip(0)
    rounded = np.sign(high) * ((abs(high) + (1 << right >> 1)) >> right)
    assert_matches(op(x, multiplier, shift), rounded)


def test_only_vk_names_are_taken(lavapipe):
    before = """#include <vkops.glsl>
        #include <vkops.glsl>
        layout(constant_id = 40) const float INFINITY = 0;
        const float TYPE_INT8 = 2; float extend(float a) { return a; }"""
    source = shader("if (i < 37) y[i] = vk_divide(extend(x[i]) * INFINITY, TYPE_INT8);", before)
    assert_matches(run(source, constants={"INFINITY": 6}), VALUES * 3)


def test_each_is_documented():
    page = (Path(__file__).parents[3] / "docs" / "kernels.md").read_text(encoding="utf-8")
    others = {"vk_index", "vk_device", "vk_swiftshader_icd"}
    offered = set(re.findall(r"\bvk_\w+", glslang._helpers()))
    assert offered == set(re.findall(r"\bvk_\w+", page)) - others
