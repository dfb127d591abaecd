"""The fusions that shorten a language model's token. Each keeps the bits of the separate ops."""

import numpy as np
import pytest
from compiled import dispatches, inputs, is_roomy
from conftest import named_device

import vkops as vk
from ci.as_gpu import as_gpu
from ci.imitations import MODELS
from vkops._variants import Kernel, Tile, Variant
from vkops.testing._case import random_weights
from vkops.testing._values import on_device


def weights(device, dtype, shape, count):
    if "int" not in dtype:
        return inputs(*[shape] * count, dtype=dtype, seed=1)
    rng, (axis, block) = np.random.default_rng(1), (1, 32) if dtype == "int4" else (0, None)
    return [on_device(random_weights(rng, shape, dtype, axis, block), device) for _ in range(count)]


def gated(dtype):
    def layer(x, scale, gate, up):
        normal = vk.rms_norm(x, scale, dtype=dtype)
        return vk.silu(vk.linear(normal, gate)) * vk.linear(normal, up)

    return layer


def gated_dispatches(device, x="float32", half="float32", w="float32", depth=576):
    with device:
        row, scale = inputs((1, depth), (depth,), dtype=x)
        return dispatches(gated(half), row, scale / 64, *weights(device, w, (42, depth), 2))


def test_a_norm_and_two_products_are_one_dispatch(planned):
    assert gated_dispatches(planned) == (1 if is_roomy(planned) else 4)


@pytest.mark.parametrize("rules", [lambda device: device, as_gpu], ids=["cpu", "gpu"])
@pytest.mark.parametrize(
    ("x", "half", "w"),
    [
        ("float32", "float16", "float16"),
        ("float32", "bfloat16", "bfloat16"),
        ("float32", "float16", "int4"),
        ("float16", "float32", "int8"),
        ("bfloat16", "bfloat16", "float32"),
    ],
)
def test_each_dtype(lavapipe, rules, x, half, w):
    assert gated_dispatches(rules(lavapipe), x, half, w) == 1
    with rules(lavapipe) as device:
        operands = *inputs((1, 64), dtype=x), *weights(device, w, (9, 64), 1)
        assert dispatches(lambda x, w: vk.linear(vk.rms_norm(x, dtype=half), w), *operands) == 1


@pytest.mark.parametrize("w", ["float16", "int8"])
@pytest.mark.parametrize("extras", [{}, {"dtype": "float32"}, {"activation": "relu"}], ids=str)
def test_a_bias_and_the_other_arguments(lavapipe, w, extras):
    def layer(x, w, bias):
        return vk.linear(vk.layer_norm(x), w, bias, **extras)

    x, bias = inputs((64,), (9,), dtype="float16")
    assert dispatches(layer, x, *weights(lavapipe, w, (9, 64), 1), bias) == 1 + (w == "int8")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("w", "depth"), [("float16", 100), ("int4", 2080)])
def test_as_each_gpu_would_run_it(model, w, depth):
    assert (
        gated_dispatches(named_device(f"lavapipe-as-{model}"), "float32", "float16", w, depth) == 1
    )


def test_a_tuned_product_keeps_its_order_of_sums(lavapipe):
    tile = Tile(Kernel.DIRECT, rows=1, columns=8, down=1, across=2, along=4)
    assert gated_dispatches(as_gpu(lavapipe)._with(variant=Variant(tile=tile, splits=1))) == 1
    assert gated_dispatches(as_gpu(lavapipe)._with(variant=Variant(tile=tile, splits=2))) == 4


def test_a_layer_norm_goes_into_each_product_that_reads_it(planned):
    def layer(x, scale, shift, a, b):
        normal = vk.layer_norm(x, scale, shift)
        return vk.linear(normal, a), normal @ b

    found = dispatches(layer, *inputs((96,), (96,), (96,), (10, 96), (96, 33)))
    assert found == (2 if is_roomy(planned) else 3)


@pytest.mark.parametrize(
    ("shape", "layer"),
    [
        ((2, 64), lambda x, w: vk.linear(vk.rms_norm(x), w)),
        ((1, 62), lambda x, w: vk.linear(vk.rms_norm(x), w)),
        ((1, 64), lambda x, w: (vk.linear(n := vk.rms_norm(x), w), n)),
        ((1, 64), lambda x, w: vk.linear(n := vk.rms_norm(x), w) + n),
    ],
    ids=["two rows", "no whole quads", "returned", "added"],
)
def test_a_norm_that_stays_apart(lavapipe, shape, layer):
    assert dispatches(layer, *inputs(shape, (shape[1], shape[1]))) == 2


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_assignment_computes_its_values(planned, dtype):
    def step(cache, x, turn, position):
        turned = (x * turn + 1).astype(dtype)
        cache[position] = turned[:, 2:]
        return turned[:, :2] * 2

    x, turn = inputs((1, 5, 16), (16,))
    caches, compiled = [vk.zeros((6, 3, 16), dtype) for _ in range(2)], vk.compile(step)
    for position in map(vk.asarray, ([4], [-6])):
        results = [f(c, x, turn, position) for f, c in zip((step, compiled), caches, strict=True)]
        assert vk.array_equal(*results)
    assert vk.array_equal(*caches)
    assert caches[0].any((1, 2)).tolist() == [True, False, False, False, True, False]
    shaders = [each.shader for each in compiled.explain(caches[0], x, turn, position)]
    assert ("layout/scatter_steps" in shaders) == is_roomy(planned)
