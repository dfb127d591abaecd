"""Fused chains are one dispatch, and give the bits that separate ops give."""

import random

import numpy as np
import pytest

import vkops as vk
from vkops.testing import assert_matches
from vkops.testing._case import random_array

QUANT = vk.Quant(0.07, -3)


def inputs(*shapes, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    return [vk.asarray(random_array(rng, shape, dtype)) for shape in shapes]


def dispatches(function, *args):
    """How many dispatches the compiled function takes, once its results prove equal."""
    compiled = vk.compile(function)
    assert_matches(compiled(*args), function(*args), bitwise=True)
    return len(compiled.explain(*args))


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
def test_a_chain_with_broadcasts_and_scalars(device, dtype):
    def chain(x, row, column):
        return vk.maximum((x * row + column) * 3 - x, 1)

    assert dispatches(chain, *inputs((37, 19), (19,), (37, 1), dtype=dtype)) == 1


def test_a_multiply_and_an_add_do_not_contract(driver):
    x = vk.asarray(np.full(8, 1 + 2**-12, np.float32))
    assert vk.compile(lambda a, b: a * a - b)(x, x * x).tolist() == [0] * 8


def test_a_value_used_twice_in_the_chain_is_not_stored(driver):
    assert dispatches(lambda x: (y := x + 1) * y - y, *inputs(101)) == 1


def test_a_value_needed_outside_the_chain_is_stored(driver):
    assert dispatches(lambda x: ((y := x + 1) * 2, y), *inputs(101)) == 2


def test_quantized_chains(driver):
    def chain(x):
        q = vk.quantize(x * 0.7, QUANT, "int8")
        return vk.dequantize(vk.add(q, q, out_quant=vk.Quant(0.1), activation="relu"))

    assert dispatches(chain, *inputs(1009)) == 1


def test_reshapes_fuse_unless_they_cut_through_a_broadcast(driver):
    x, row = inputs((6, 4), (4,))
    assert dispatches(lambda x, row: (x * 2).reshape(2, 3, 4) + row, x, row) == 1
    assert dispatches(lambda x, row: (x * row).reshape(8, 3) + 1, x, row) == 2


def test_chains_split_where_a_dispatch_is_full(device):
    def long(x):
        for n in range(20):
            x = x + n
        return x

    assert dispatches(long, *inputs(33)) == 3
    wide = dispatches(lambda *terms: sum(terms[1:], terms[0]), *inputs(*[33] * 7))
    assert wide == (1 if device.limits.max_storage_buffers >= 8 else 3)


BINARY = ["add", "subtract", "multiply", "divide", "maximum", "minimum", "squared_difference"]


def random_graph(seed):
    def function(*values):
        choose, values = random.Random(seed), list(values)
        for _ in range(10):
            a, b = choose.choice(values[-3:]), choose.choice([*values, 0.3, 3])
            kind = choose.random()
            if kind < 0.6:
                activation = choose.choice([None, None, "relu6"])
                values.append(getattr(vk, choose.choice(BINARY))(a, b, activation=activation))
            elif kind < 0.8:
                values.append(a.astype(choose.choice(["float16", "float32", "int16", "uint8"])))
            elif kind < 0.9:
                values.append(vk.dequantize(vk.quantize(a, QUANT, "int8")))
            else:
                values.append(a.T)
        return values[-1], choose.choice(values)

    return function


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs(driver, seed):
    args = inputs((11, 11), (11,), seed=seed) + inputs((11, 1), dtype="float16", seed=seed)
    assert dispatches(random_graph(seed), *args) >= 1


def on_int8(op, *operands, **attributes):
    return vk.dequantize(op(*(vk.quantize(x, QUANT, "int8") for x in operands), **attributes))


# Each takes two 8 by 8 values and constant weights, and gives another.
EVERY_FAMILY = [
    lambda a, b, w: vk.tanh(a),
    lambda a, b, w: vk.where(a > b, a, 0.5),
    lambda a, b, w: a + vk.arange(8),
    lambda a, b, w: a[:, :1] * b[:1],
    lambda a, b, w: (a.reshape(-1) * 2).reshape(8, 8).T,
    lambda a, b, w: vk.concatenate([a[:3], b[3:]]),
    lambda a, b, w: vk.take(a, vk.argmax(b, 1), 0),
    lambda a, b, w: vk.softmax(a) - a.mean(1, keepdims=True),
    lambda a, b, w: a @ w,
    lambda a, b, w: on_int8(vk.sigmoid, a),
    lambda a, b, w: on_int8(vk.matmul, a, w, out_quant=vk.Quant(0.5)),
]


@pytest.mark.parametrize("seed", range(10))
def test_random_graphs_of_every_family(lavapipe, seed):
    x, weights = inputs((8, 8), (8, 8), seed=seed)

    def function(x):
        choose, values = random.Random(seed), [x]
        for _ in range(9):
            a, b = choose.choice(values[-3:]), choose.choice(values)
            values.append(choose.choice(EVERY_FAMILY)(a, b, weights))
        return values[-1], choose.choice(values)

    assert dispatches(function, x) >= 1
