"""A model takes new sizes from a template, and gives what a trace of its own would."""

import gc
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_files import floats, parsed, runtimes_results

import vkops as vk
from vkops._model import resizing
from vkops._model.walk import Walk
from vkops.testing import assert_matches

EXPORTS = Path(__file__).parents[1] / "onnx" / "exports"
cases = pytest.mark.parametrize


@pytest.fixture
def walked(monkeypatch):
    """Grows by one for each op that Python runs."""
    ops, results = [], Walk.results
    monkeypatch.setattr(Walk, "results", lambda *given: ops.append(0) or results(*given))
    return ops


def traced_anew(proto, monkeypatch):
    model = vk.onnx.load(proto)

    def call(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(resizing, "_TRIES", 0)
            return model(*arguments)

    return call


def sentences(batch, length):
    ids = np.random.default_rng(length).integers(0, 64, (batch, length))
    return {"input_ids": ids, "attention_mask": (ids > 9).astype(int), "token_type_ids": ids % 2}


def token_after(length):
    names = [f"past_key_values.{n}.{each}" for n in (0, 1) for each in ("key", "value")]
    feeds = dict(zip(names, floats(4, 1, 1, length, 16), strict=True))
    mask = np.ones((1, length + 1), int)
    return feeds | {"input_ids": [[length]], "attention_mask": mask, "position_ids": [[length]]}


@cases(
    ("name", "feeds"),
    [
        ("bert.onnx", [sentences(2, n) for n in (2, 3, 16, 17, 32, 5, 64, 2)]),
        ("bert.onnx", [sentences(*shape) for shape in ((1, 9), (1, 7), (3, 3), (2, 5), (7, 2))]),
        ("llama.onnx", [token_after(n) for n in (0, 1, 2, 3, 4, 15, 16, 17, 40)]),
    ],
)
def test_the_same_bits_as_a_trace(driver, monkeypatch, name, feeds):
    model, other = vk.onnx.load(EXPORTS / name), traced_anew(EXPORTS / name, monkeypatch)
    for each in feeds:
        assert_matches(list(model(each)), [x.numpy() for x in other(each)])


def layers(count):
    """Each has its own weights, and slices them by the input's length."""
    body = "".join(
        f"""p{n} = MatMul(x{n}, w{n})  s{n} = Shape<end = 1>(p{n})  t{n} = Slice(b{n}, zero, s{n})
        a{n} = Add(p{n}, t{n})  x{n + 1} = Tanh(a{n})
        """
        for n in range(count)
    )
    weights = {f"w{n}": each / 4 for n, each in enumerate(floats(count, 8, 8))}
    weights |= {f"b{n}": each for n, each in enumerate(floats(count, 1100, 8))}
    text = f"g (float[n, 8] x0) => (float[n, 8] x{count}) {{ {body} }}"
    return parsed(text, zero=[0], **weights)


def assert_serves(proto, all_inputs):
    model = vk.onnx.load(proto)
    for inputs in all_inputs:
        for found, expected in zip(model(*inputs), runtimes_results(proto, *inputs), strict=True):
            np.testing.assert_allclose(found.numpy(), expected, 1e-5, 1e-5, strict=True)
    return model


def test_layers_keep_their_own_weights(lavapipe, traces):
    assert_serves(layers(5), [[floats(n, 8)] for n in (3, 5, 6, 7, 8, 9, 200, 1100)])
    assert len(traces) == 1


def test_a_new_length_repeats_one_op_of_each_kind(lavapipe, walked):
    model = vk.onnx.load(EXPORTS / "llama.onnx")
    for length in 20, 21:
        model(token_after(length))
    for length in 22, 23, 50:
        walked.clear()
        model(token_after(length))
        assert 0 < len(walked) < len(onnx.load(EXPORTS / "llama.onnx").graph.node) / 5


def test_sizes_that_were_equal_by_chance_part_again(lavapipe):
    text = """g (float[n] a, float[m] b) => (float[n] y, float[m] z, float w) {
        y = Exp(a)  z = Exp(b)  k = Size(a)  f = Cast<to = 1>(k)
        s = ReduceSum<keepdims = 0>(z)  t = Mul(s, f)  w = Add(t, four) }"""
    pairs = (2, 2), (4, 4), (5, 5), (4, 6), (6, 4), (3, 3), (0, 3), (1, 1)
    assert_serves(parsed(text, four=np.float32(4)), [(floats(n), floats(m)) for n, m in pairs])


def test_a_branch_follows_the_size(lavapipe):
    text = """g (float[n] x) => (float[n] y) { k = Size(x)  long = Greater(k, five)
        y = If<then_branch = t () => (float[n] a) { a = Neg(x) },
               else_branch = e () => (float[n] b) { c = Abs(x)  b = Sqrt(c) }>(long) }"""
    assert_serves(parsed(text, five=5), [[floats(n)] for n in (2, 3, 4, 6, 7, 5, 9)])


def test_results_may_be_inputs_constants_or_each_other(lavapipe):
    text = """g (float[n, 3] x) => (float[n, 3] a, float[n, 3] b, int64[2] s, float[n, 3] z,
        float[3, n] c, float[3, n] d) { a = Identity(x)  c = Transpose(x)  d = Transpose(x)
        b = Transpose(c)  s = Shape(x)  z = ConstantOfShape(s) }"""
    model = assert_serves(parsed(text), [[floats(n, 3)] for n in (2, 4, 5, 400, 401, 402)])
    x = vk.asarray(floats(402, 3))
    for each in model(x):
        each[...] = 7
    expected = runtimes_results(parsed(text), floats(402, 3))
    assert_matches(list(model(x)), expected)


def test_a_size_that_values_decide(lavapipe, traces):
    text = """g (float[9] x) => (float[k] y) { p = Greater(x, zero)  i = Cast<to = 7>(p)
        n = ReduceSum(i)  head = Slice(x, start, n)  y = Exp(head) }"""
    inputs = [[np.arange(9, dtype=np.float32) - n] for n in range(7)]
    assert_serves(parsed(text, zero=np.float32(0), start=[0]), inputs)
    assert len(traces) == 2


def test_random_numbers_go_on_from_size_to_size(lavapipe, monkeypatch, traces):
    text = """g (float[n] x) => (float[n] y) { a = RandomNormalLike<seed = 1.0>(x)
        b = RandomUniformLike<seed = 2.0>(x)  c = Mul(a, x)  y = Add(b, c) }"""
    model, other = vk.onnx.load(parsed(text)), traced_anew(parsed(text), monkeypatch)
    inputs = [floats(n) for n in (3, 5, 6, 6, 7, 3, 900, 5)]
    found = [model(x)[0] for x in inputs]
    assert len(traces) == 1
    assert_matches(found, [other(x)[0].numpy() for x in inputs])


def test_errors_name_their_op_at_any_size(lavapipe):
    model = vk.onnx.load(EXPORTS / "bert.onnx")
    for length in 5, 6, 7:
        model(sentences(1, length))
    with pytest.raises(vk.ShapeError, match=r"op '.*' \(Add\)"):
        model(sentences(1, 8) | {"token_type_ids": np.zeros((1, 9), int)})
    with pytest.raises(IndexError, match="word_embeddings"):
        model(sentences(1, 9) | {"input_ids": np.full((1, 9), 64)})[0].numpy()
    assert len(model.explain(sentences(1, 7))) > 10


@pytest.mark.slow
def test_memory_stays_level_over_a_thousand_lengths(lavapipe):
    model, held = vk.onnx.load(EXPORTS / "llama.onnx"), []
    tracemalloc.start()
    try:
        for length in range(2, 1003):
            model(token_after(length) | {"input_ids": [[1]]})[0].numpy()
            if length in (702, 1002):
                lavapipe.empty_cache()
                gc.collect()
                held.append((tracemalloc.get_traced_memory()[0], lavapipe.memory_stats().in_use))
    finally:
        tracemalloc.stop()
    assert np.all(np.subtract(held[1], held[0]) < 2**19)
