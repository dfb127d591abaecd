"""Recurrent layers against LiteRT, over several calls, as their state carries on."""

import litert
import numpy as np
import pytest
from model_files import Builder

import vkops as vk
from vkops._model import walk
from vkops.testing import Quantized, assert_matches

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
RNG = np.random.default_rng(0)
BATCH, STEPS, INPUTS, CELLS = 2, 3, 5, 8
OUT = vk.Quant(0.0083, -7)


def agree_in_calls(b, atol=2e-6):
    data = b.bytes()
    model, interpreter = vk.tflite.load(data), litert.load(data)
    feeds = [b.feeds, [x[..., ::-1] for x in b.feeds], b.feeds]
    expected = [litert.invoke(interpreter, each) for each in feeds]
    assert not np.array_equal(expected[0][0], expected[2][0])
    for each, outputs in zip(feeds, expected, strict=True):
        assert_matches([y.numpy() for y in model(*each)], outputs, atol=atol)
    model.reset()
    assert_matches([y.numpy() for y in model(*b.feeds)], expected[0], atol=atol)
    return model


def values(shape, dtype="float32", reach=0.6, zero_point=0):
    if dtype == "float32":
        return np.float32(RNG.uniform(-reach, reach, shape))
    most = 2**13 if dtype == "int32" else np.iinfo(dtype).max
    quant = vk.Quant(reach * RNG.uniform(0.8, 1.2) / most, zero_point)
    return Quantized(RNG.integers(-most, most, shape, dtype), quant)


def gates(b, form, extras, cells=CELLS):
    """The 17 operands that are weights, and the size of the output."""
    is_integer, outputs = form == "integer", cells - 2 * ("projection" in extras)
    w = "float32" if form == "float" else "int8"
    bias, peephole = ("int32", "int16") if is_integer else ("float32", w)
    own = (cells,) if "diagonal" in extras else (cells, outputs)
    found = [values(shape, w) for shape in [(cells, INPUTS)] * 4 + [own] * 4]
    found += [values(cells, peephole) if "peephole" in extras else None for _ in range(3)]
    found += [values(cells, bias) for _ in range(4)]
    found += [values((outputs, cells), w), values(outputs, bias)] if outputs < cells else [None] * 2
    for place in (0, 4, 8, 11) if "coupled" in extras else ():
        found[place] = None
    return [None if each is None else b.constant(each) for each in found], outputs


def lstm(form, extras="", builtin="UNIDIRECTIONAL_SEQUENCE_LSTM", cell_bits=11, **options):
    b, is_integer = Builder(), form == "integer"
    shape = (STEPS, BATCH) if options.get("time_major") else (BATCH, STEPS)
    shape = (BATCH,) if builtin == "LSTM" else shape
    x = b.input(values((*shape, INPUTS), *(("int8", 4, 9) if is_integer else ("float32", 2))))
    weights, outputs = gates(b, form, extras)
    kinds = [("int8", OUT), ("int16", vk.Quant(2.0**-cell_bits))] if is_integer else [()] * 2
    state = [
        b.variable([BATCH, size], *kind) for size, kind in zip((outputs, CELLS), kinds, strict=True)
    ]
    norms = [b.constant(values(CELLS, "int16" if is_integer else "float32", 1.5)) for _ in range(4)]
    norms[0] = None if "coupled" in extras else norms[0]
    operands = [x, *weights, *state, *(norms if "norm" in extras else [None] * 4)]
    options.setdefault("fused_activation_function", "TANH")
    b.op(builtin, operands, kinds[0] or "float32", **options)
    if is_integer:
        inner = [("int16", vk.Quant(RNG.uniform(1e-4, 4e-4))) for _ in range(4)]
        hidden = vk.Quant(0.007, 5) if "projection" in extras else OUT
        b.graph.operators[0].intermediates = list(map(b._result, [*inner, ("int8", hidden)]))
    return b


@cases("form", ["float", "hybrid", "integer"])
@cases(
    ("extras", "options"),
    [
        ("", {}),
        ("coupled peephole", {"time_major": True, "cell_clip": 0.4}),
        ("projection", {"proj_clip": 0.3, "asymmetric_quantize_inputs": True}),
        pytest.param("norm peephole", {"builtin": "LSTM"}, marks=pytest.mark.slow),
    ],
)
def test_lstm(form, extras, options):
    agree_in_calls(lstm(form, extras, **options))


@pytest.mark.slow
def test_an_integer_lstm_gives_the_same_bytes_everywhere(device):
    b = lstm("integer")
    model, interpreter = vk.tflite.load(b.bytes(), device=device), litert.load(b.bytes())
    for _ in range(2):
        assert_matches(model(*b.feeds)[0].numpy(), *litert.invoke(interpreter, b.feeds))


def test_other_activations_and_diagonal_weights():
    options = {"fused_activation_function": "RELU6", "diagonal_recurrent_tensors": True}
    agree_in_calls(lstm("float", "diagonal", **options))


@cases("cell_bits", [9, 10, 12, 15])
def test_the_integer_cell_on_many_values(cell_bits):
    b = lstm("integer", builtin="LSTM", cell_bits=cell_bits)
    b.feeds = [RNG.integers(-128, 128, (4096, INPUTS), np.int8)]
    for tensor in b.graph.tensors:
        if tensor.isVariable or tensor is b.graph.tensors[0]:
            tensor.shape[0] = 4096
    b.store(b.graph.operators[0].inputs[13], np.full(CELLS, 2**15, np.int32))  # it forgets little
    model, interpreter = vk.tflite.load(b.bytes()), litert.load(b.bytes())
    for _ in range(24):
        assert_matches(model(*b.feeds)[0].numpy(), *litert.invoke(interpreter, b.feeds))


def test_a_sequence_too_long_to_unroll_runs_eagerly(monkeypatch):
    monkeypatch.setattr(walk.Walk.__init__, "__defaults__", (20,))
    b = lstm("float")
    assert not agree_in_calls(b).explain(*b.feeds)


@cases("merge_outputs", [False, True])
def test_bidirectional_lstm(merge_outputs):
    b = Builder()
    x = b.input(values((BATCH, BATCH, INPUTS)))
    (forward, first), (backward, second) = (
        gates(b, "float", "projection"),
        gates(b, "float", "projection peephole"),
    )
    state = [b.variable([BATCH, size]) for size in (first, CELLS, second, CELLS)]
    options = {
        "merge_outputs": merge_outputs,
        "time_major": merge_outputs,  # merged otherwise, LiteRT misplaces the state
        "fused_activation_function": "TANH",
    }
    results = ["float32"] * (2 - merge_outputs)
    b.op(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        [x, *forward, *backward, *state, *[None] * 9],
        *results,
        **options,
    )
    agree_in_calls(b)


@cases("dtype", ["float32", "int8"])
@cases("builtin", ["RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN"])
def test_rnn(builtin, dtype):
    b, ways = Builder(), 1 + builtin.startswith("BI")
    operands = [b.input(values((BATCH, INPUTS) if builtin == "RNN" else (BATCH, STEPS, INPUTS)))]
    for _ in range(ways):
        weights = values((CELLS, INPUTS), dtype), values((CELLS, CELLS), dtype), values(CELLS)
        operands += [*map(b.constant, weights), b.variable([BATCH, CELLS])]
    operands += [None] * 3 * (ways - 1)
    b.op(builtin, operands, *["float32"] * ways, fused_activation_function="TANH")
    agree_in_calls(b)


@cases(
    "dtypes",
    [
        ("float32", "float32", "float32", "float32"),
        ("float32", "int8", "int8", "float32"),
        ("int8", "int8", "int16", "int32"),
    ],
)
def test_svdf(dtypes):
    b, is_integer = Builder(), dtypes[0] == "int8"
    x, *weights = map(values, [(BATCH, INPUTS), (6, INPUTS), (6, 4), (3,)], dtypes)
    state = b.variable([BATCH, 24], *(("int16", vk.Quant(1e-4)) if is_integer else ()))
    result = ("int8", OUT) if is_integer else "float32"
    operands = [b.input(x), *map(b.constant, weights), state]
    b.op("SVDF", operands, result, rank=2, fused_activation_function="RELU")
    agree_in_calls(b)


@cases(
    ("change", "pattern"),
    [
        (lambda op, tensors: op.inputs.__setitem__(6, -1), "one of its gates lacks"),
        (lambda op, tensors: op.inputs.__setitem__(19, -1), "lacks its operand 19"),
        (lambda op, tensors: op.intermediates.pop(), "5 intermediates"),
        (lambda op, tensors: tensors[0].shape.__setitem__(0, 7), "again for this batch size"),
        (lambda op, tensors: tensors[2].shape.__setitem__(0, 7), "gates differ in size"),
        (lambda op, tensors: setattr(tensors[2], "quantization", None), "needs a scale"),
    ],
)
def test_bad_lstms(change, pattern):
    b = lstm("integer")
    change(b.graph.operators[0], b.graph.tensors)
    with pytest.raises(vk.ModelError, match=pattern):
        vk.tflite.load(b.bytes())
