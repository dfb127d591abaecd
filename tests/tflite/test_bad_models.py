"""A file that is not a sound model gives a ModelError that names the cause."""

import gzip
import math
import tracemalloc

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from model_files import Builder, as_shape_arithmetic, classifier, one_op, sparse_model

import vkops as vk
from vkops._model.operators import arity
from vkops.testing import Quantized
from vkops.tflite._builtins import BUILTINS

cases = pytest.mark.parametrize
X = np.ones((2, 3), np.float32)


def refused(data, pattern):
    with pytest.raises(vk.ModelError, match=pattern):
        vk.tflite.load(data.bytes() if isinstance(data, Builder) else data)


@cases(
    ("data", "pattern"),
    [
        (b"", "empty or truncated"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "another format"),
        (b"PK\3\4" + bytes(99), "zip archive"),
        (gzip.compress(b"model", mtime=0), "gzip"),
        (b"version https://git-lfs", "git lfs pull"),
        (b"<!DOCTYPE html>", "web page"),
        (b"\xff\xff\xff\x7fTFL3", "truncated or corrupt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats(data, pattern):
    refused(data, pattern)


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.write(classifier().bytes())
        file.truncate(2**31)
    refused(tmp_path / "huge", "past the limit of 2,147,483,647")


def test_truncation():
    data = classifier().bytes()
    for size in [*range(0, len(data), 23), *range(len(data) - 12, len(data))]:
        refused(data[:size], "truncated")


@cases(
    ("change", "pattern"),
    [
        ("model.version = 2", "schema version is 2"),
        ("model.subgraphs = []", "no graph"),
        ("graph.outputs = []", "no outputs"),
        ("graph.inputs = [99]", "tensor index 99 is out of range"),
        ("graph.inputs = [0, 0]", "tensor 0 is written twice"),
        ("graph.inputs = []", "tensor 0: .*no data and no op writes it"),
        ("ops[2].inputs[0] = -2", "op 2: tensor index -2 is out of range"),
        ("ops[2].opcodeIndex = 50", "op 2: op code index 50 is out of range"),
        ("ops[2].inputs[1] = -1", r"op 2 \(CONV_2D\) lacks its operand 1"),
        ("ops[2].inputs = [0]", "takes 2 to 3 operands, not 1"),
        ("ops[2].inputs[0] = ops[4].outputs[0]", "cycle"),
        ("ops[2].inputs[0] = ops[2].outputs[0]", r"cycle through op 2 \(CONV_2D\)"),
        ("ops[3].outputs = ops[2].outputs", "written twice: by op 2 .* and by op 3"),
        ("ops[2].builtinOptions.strideW = 0", r"op 2 \(CONV_2D\): .*stride"),
        ("ops[2].builtinOptions.padding = 9", "9 is no value of the option Padding"),
        ("ops[2].builtinOptions.fusedActivationFunction = 5", "fused activation SIGN_BIT"),
        ("tensors[4].buffer = 77", "tensor 4: buffer index 77 is out of range"),
        ("tensors[4].shape[1] = 5", "takes 180 bytes, but its buffer has 108"),
        ("tensors[4].quantization.quantizedDimension = 1", "4 scales do not fit"),
        ("tensors[4].isVariable = True", "variable"),
        ("tensors[0].type = 5", "tensor 0: vkops lacks its type, STRING"),
        ("tensors[0].shape = [1, -8, 8, 3]", "negative size"),
        ("tensors[0].shape = [1] * 11", "rank 11 is past the limit of 10"),
        ("tensors[0].shape = [2**31 - 1] * 4", "past the limit of 2,147,483,647 elements"),
        ("tensors[0].shape = [1, 2**15, 2**14, 3]", "past the limit of 1,073,741,824"),
        ("tensors[0].quantization.scale = [-1]", "positive and finite"),
        ("tensors[0].quantization.zeroPoint = [2**40]", "zero point"),
        ("tensors[-1].type = 0", r"op 8 \(SOFTMAX\)"),
        ("builder.store(2, np.int32([[0, 0], [2**26, 0], [0, 0], [0, 0]]))", r"\(PAD\).*limit"),
    ],
)
def test_corrupt_fields(change, pattern):
    builder = classifier()
    graph = builder.graph
    names = {"ops": graph.operators, "tensors": graph.tensors, "builder": builder, "np": np}
    exec(change, names | {"model": builder.model, "graph": graph})
    refused(builder, pattern)


def test_all_missing_ops_are_named():
    builder = one_op("HASHTABLE", [X])
    for builtin in ("SKIP_GRAM", "CUSTOM", "ADD", "NEG"):
        builder.op(builtin, [0], "float32")
    builder.model.operatorCodes[2].customCode = "Mine\x1b[2J"
    builder.model.operatorCodes[3].builtinCode = 999
    builder.graph.tensors[1].type = schema.TensorType.COMPLEX64
    refused(
        builder, r"lacks: HASHTABLE, SKIP_GRAM, custom op 'Mine\\x1b\[2J', unknown builtin 999; "
    )


@cases(
    ("builtin", "operands", "pattern"),
    [
        ("GATHER", [X, [0, 2]], "index 2 is out of range"),
        ("GATHER_ND", [X, [[1, 3]]], "index 3 is out of range"),
        ("SLICE", [X, [1, 0], [2, 1]], "out of range"),
        ("TRANSPOSE", [X, [0.0, 1.0]], "must be integers"),
        ("PAD", [X, [1, 1]], "must be 4 integers"),
        ("LESS", [X, X], "gives bool here, but the file asks for float32"),
        ("TOPK_V2", [X, 2], "gives 2 results, but the file lists 1"),
    ],
)
def test_bad_operands(builtin, operands, pattern):
    refused(one_op(builtin, operands), pattern)


def test_shape_arithmetic_is_bounded():
    b = Builder()
    ones = b.op("FILL", [b.constant([2**28]), b.constant(1)], "int32")
    b.op("RESHAPE", [b.input(X), ones], "float32")
    refused(b, r"op 1 \(RESHAPE\).*limit of 1,024 elements")


def test_a_small_file_cannot_take_much_memory():
    shared = Builder()
    first = shared.constant(np.zeros(2**13, np.float64))
    copies = [shared.constant(np.zeros(0, np.float64)) for _ in range(4000)]
    for tensor in shared.graph.tensors:
        tensor.buffer, tensor.shape = shared.graph.tensors[first].buffer, [2**13]
    shared.op("ADD_N", copies, "float64")
    sparse = sparse_model(np.zeros((2, 2), np.float32) + np.float32([0, 1]), 1)
    sparse.graph.tensors[0].shape = [2, 2**27]
    for data in (shared.bytes(), sparse.bytes()):
        tracemalloc.start()
        refused(data, "unfold to over")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2**27


def loads_and_runs(data):
    """Any outcome but a ModelError or a model that works fails the test."""
    try:
        model = vk.tflite.load(data)
    except vk.ModelError:
        return False
    specs = [*model.inputs.values(), *model.outputs.values()]
    # Damage can make a shape an input, and then the outputs' shapes are not known beforehand.
    if max(spec.size for spec in specs) < 2**16 and vk.validate(model, *model.inputs.values()):
        results = model(*(np.ones(spec.shape, spec.dtype) for spec in model.inputs.values()))
        assert [result.numpy().shape for result in results] == [
            s.shape for s in model.outputs.values()
        ]
    return True


@cases(
    ("build", "count"), [(classifier, 400), (lambda: sparse_model(np.eye(4, dtype="f"), 2), 600)]
)
def test_mutated_bytes(lavapipe, build, count):
    original, rng, loaded = build().bytes(), np.random.default_rng(0), 0
    for _ in range(count):
        data = bytearray(original)
        for place in rng.integers(0, len(data), rng.integers(1, 4)):
            data[place] = rng.choice([0, 1, 0x7F, 0x80, 0xFF, data[place] ^ 1 << rng.integers(8)])
        loaded += loads_and_runs(data)
    assert 0 < loaded < count


def odd_operand(rng):
    shape = [(), (1,), (2,), (4,), (0,), (2, 2), (4, 2), (2, 0), (1, 2, 2), (1, 2, 2, 2)][
        rng.integers(10)
    ]
    dtype = rng.choice(["float32", "float32", "int32", "int32", "int8", "int16", "uint8", "bool"])
    numbers = [0, 1, 1, 1, 2, 2, -1, 2**31 - 1, -(2**31)]
    array = np.asarray(rng.choice(numbers[: rng.integers(4, 10)], shape)).astype(dtype)
    if dtype in ("int8", "int16", "uint8") and rng.integers(4):
        return Quantized(array, vk.Quant(rng.choice([1e-44, 0.1, 1, 3e38]), rng.integers(2)))
    return array


def odd_model(rng, builtin):
    """One op with operands, results and options drawn at random, from values that often fit."""
    b, first = Builder(), odd_operand(rng)
    values = [first] + [
        rng.choice([lambda _: first, odd_operand, odd_operand])(rng) for _ in range(3)
    ]
    static, (required, optional) = BUILTINS[builtin].static, arity(BUILTINS[builtin].run)
    operands = [
        b.constant(value) if place in static or not rng.integers(3) else b.input(value)
        for place, value in enumerate(values[: required + rng.integers(2 if optional != 0 else 1)])
    ]
    result = first if rng.integers(3) else odd_operand(rng)
    b.op(
        builtin,
        operands,
        *[(result.dtype, getattr(result, "quant", None))] * rng.choice([1, 1, 1, 2]),
    )
    table = b.graph.operators[0].builtinOptions
    for name, value in vars(table or Builder).items():
        if table and isinstance(value, int | float) and not rng.integers(3):
            choices = [0, 1, 2, -1, 127] + [math.nan, math.inf, 1e38] * isinstance(value, float)
            setattr(table, name, type(value)(choices[rng.integers(len(choices))]))
    return b


def test_any_op_on_any_operands_is_refused_or_loads():
    rng, loaded = np.random.default_rng(0), 0
    for builtin in [*BUILTINS] * 20:
        try:
            builder = odd_model(rng, builtin)
            data = (builder if rng.integers(3) else as_shape_arithmetic(builder)).bytes()
        except TypeError:  # an option that its field cannot hold
            continue
        try:
            loaded += bool(vk.tflite.load(data).outputs)
        except vk.ModelError:
            continue
    assert loaded > 200
