"""Fused chains are one dispatch, and give the bits that separate ops give."""

import random

import numpy as np
import pytest
from compiled import dispatches, inputs, is_roomy

import vkops as vk

QUANT = vk.Quant(0.07, -3)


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
    assert dispatches(lambda x: ((y := x + 1) * 2, y), *inputs(101)) == 1


def test_quantized_chains(driver):
    def chain(x):
        q = vk.quantize(x * 0.7, QUANT, "int8")
        return vk.dequantize(vk.add(q, q, out_quant=vk.Quant(0.1), activation="relu"))

    assert dispatches(chain, *inputs(1009)) == 1


def test_reshapes_fuse_unless_they_cut_through_a_broadcast(driver):
    x, row = inputs((6, 4), (4,))
    assert dispatches(lambda x, row: (x * 2).reshape(2, 3, 4) + row, x, row) == 1
    assert dispatches(lambda x, row: (x * row).reshape(8, 3) + 1, x, row) == 2
    assert dispatches(lambda x, row: (x * row).reshape(6, 2, 2) + 1, x, row) == 1


def test_chains_split_where_a_dispatch_is_full(device):
    def long(x):
        for n in range(20):
            x = x + n
        return x

    assert dispatches(long, *inputs(33)) == 2
    wide = dispatches(lambda *terms: sum(terms[1:], terms[0]), *inputs(*[33] * 7))
    assert wide == (1 if is_roomy(device) else 3)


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


def test_repeated_work_is_done_once(driver):
    def twice(x):
        return vk.softmax(x.T @ x), vk.softmax(x.T @ x)

    assert dispatches(twice, *inputs((5, 9))) == 2
    assert dispatches(lambda x: (x + 0.0, x + -0.0, x + 0.0), *inputs(9)) == 2


def test_costly_steps_do_not_run_again_for_each_row(driver):
    large, small, w = inputs((300, 100), (3, 100), 100)
    assert dispatches(lambda x, w: x * vk.sigmoid(w), large, w) == 2
    assert dispatches(lambda x, w: x * vk.sigmoid(w), small, w) == 1
    assert dispatches(lambda x, w: x * (w + 1), large, w) == 1


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
@pytest.mark.parametrize("shape", [(33, 64), (7, 101), (3, 5)])
@pytest.mark.parametrize("axis", [0, 1])
def test_steps_run_inside_a_reduction(lavapipe, dtype, shape, axis):
    x, row = inputs(shape, shape[1:], dtype=dtype)
    assert dispatches(lambda x: (x * x).sum(axis), x) == 1
    assert dispatches(lambda x, row: abs(x - row).argmax(axis), x, row) == 1


def test_steps_run_in_the_first_of_a_reductions_passes(device):
    (x,) = inputs(100_003)
    alone = dispatches(vk.sum, x)
    assert dispatches(lambda x: (x * x).sum(), x) == alone + (not is_roomy(device))


def test_steps_run_inside_a_quantized_reduction(driver):
    def mean_square(x):
        return vk.mean(vk.multiply(x, x, out_quant=vk.Quant(0.4, -128)), 1)

    assert dispatches(mean_square, *inputs((9, 48), dtype="int8", quant=QUANT)) == 1


def test_a_temporary_is_written_over_the_one_it_is_made_of(driver):
    def long(x):
        for n in range(60):
            x = x * 0.5 + n
        return x

    (x,) = inputs(4096)
    assert dispatches(long, x) == 8
    assert vk.compile(long).memory(x).arena_bytes == x.nbytes


def test_a_dispatch_is_named_for_the_users_ops(lavapipe):
    compiled = vk.compile(lambda a, b: vk.softmax(vk.relu(a @ b.T + 1)))
    names = [each.op for each in compiled.profile(*inputs((4, 8), (4, 8)))]
    assert names == ["matmul > add > relu", "softmax"]
