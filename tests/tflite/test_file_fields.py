"""Each field of a file means what it does to LiteRT."""

import inspect

import litert
import numpy as np
import pytest
import tflite
from ai_edge_litert import schema_py_generated as schema
from model_files import Builder, Const, agree, one_op

import vkops as vk
from vkops.testing import Quantized, assert_matches
from vkops.tflite._builtins import BUILTINS
from vkops.tflite._file import enum_names, read_options
from vkops.tflite._reader import Reader

pytestmark = pytest.mark.usefixtures("lavapipe")
cases = pytest.mark.parametrize
X = np.float32([[2, -3]])


@cases("unset", ["builtinCode", "deprecatedBuiltinCode"])
def test_the_op_code_is_the_larger_of_two_fields(unset):
    builder = one_op("MUL", [np.float32([2, 3]), [10.0, 10.0]])
    setattr(builder.model.operatorCodes[0], unset, 0)
    assert builder.agree()[0].tolist() == [20, 30]


@cases("enum", ["BuiltinOperator", "BuiltinOptions", "TensorType", "ActivationFunctionType"])
def test_enums_have_litert_s_names(enum):
    members = vars(getattr(schema, enum)).items()
    assert enum_names(enum) == {value: name for name, value in members if name[0] != "_"}


def test_the_accessors_are_litert_s_but_for_those_that_the_reader_replaces():
    def code(table, name):
        lines = inspect.getsource(getattr(table, name)).splitlines() if hasattr(table, name) else []
        return [line.strip() for line in lines if "import" not in line]

    graph = ["Model", "SubGraph", "Operator", "OperatorCode", "Tensor", "Buffer"]
    parts = ["QuantizationParameters", "SparsityParameters", "DimensionMetadata"]
    different = {
        f"{table}.{name}"
        for table in [*graph, *parts, *filter("NONE".__ne__, enum_names("BuiltinOptions").values())]
        for name, member in vars(getattr(schema, table)).items()
        if inspect.isfunction(member) and not name.endswith(("Length", "IsNone", "AsNumpy"))
        if code(getattr(schema, table), name) != code(getattr(tflite, table), name)
    }
    unread = {"Model.ExternalBuffers", "Model.ExternalBufferGroups"}
    replaced = {"OperatorCode.BuiltinCode", "Tensor.ExternalBuffer"}
    assert different <= {*unread, *replaced, "FullyConnectedOptions.QuantSpec"}


def test_every_builtin_finds_its_own_options():
    # The first two share a table with no fields, and `read_branches` reads that of the third.
    for builtin in BUILTINS.keys() - {"MAXIMUM", "MINIMUM", "STABLEHLO_CASE"}:
        builder = one_op(builtin, [X])
        operator = builder.graph.operators[0]
        written = operator.builtinOptions or operator.builtinOptions2
        reader = Reader(builder.bytes(), BUILTINS)
        options = read_options(reader.file, reader.model.Subgraphs(0).Operators(0), builtin)
        assert bool(options) == bool(written and vars(written)), builtin


def test_another_ops_options_are_ignored():
    builder = one_op("ADD", [X, X], fused_activation_function="RELU")
    code = builder.model.operatorCodes[0]
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.MUL
    builder.feeds[1] = -X
    assert builder.agree()[0].tolist() == [[-4, -9]]


def test_a_buffer_may_be_padded_and_its_own_data_comes_first():
    builder = one_op("ADD", [X, X.tolist()])
    builder.store(1, np.float32([1, 2, 99]))
    builder.model.buffers[-1].offset, builder.model.buffers[-1].size = 8, 8
    assert builder.agree()[0].tolist() == [[3, -1]]


def test_a_file_without_constants_needs_no_buffer():
    builder = one_op("NEG", [X])
    builder.model.buffers = []
    builder.agree()


def test_newer_features_are_refused_by_name():
    external, special = (one_op("FULLY_CONNECTED", [X, X.tolist()]) for _ in range(2))
    external.graph.tensors[1].externalBuffer = 1
    special.graph.operators[0].builtinOptions.quantSpec = [1, 2]
    for builder, cause in [(external, "external file"), (special, "quant_spec")]:
        with pytest.raises(vk.ModelError, match=cause):
            vk.tflite.load(builder.bytes())


@cases("narrow", ["int8", "int16"])
def test_quantize_reads_the_scale_of_an_int32(narrow):
    wide = Quantized(np.int32([7831066, -90000, 0, 2**30]), vk.Quant(1.5e-7, 11))
    agree("QUANTIZE", [wide], (narrow, vk.Quant(9e-4, 3 * (narrow == "int8"))))


def test_only_quantize_reads_the_scale_of_an_int32():
    b, wide = Builder(), ("int32", vk.Quant(1.5e-7))
    x = b.input(Quantized(np.int16([-32768, -7, 0, 1266, 32767]), vk.Quant(5e-4)))
    x = b.op("QUANTIZE", [x], wide)
    b.op("QUANTIZE", [b.op("ADD", [x, x], wide)], ("int16", vk.Quant(1e-3)))
    b.graph.outputs.append(x)
    b.agree()


@cases("name", ["quantize0", "quantize1", "mnist_quantized"])
def test_published_files(public_data, name):
    data = (public_data / "models" / "more" / f"{name}.tflite").read_bytes()
    model = vk.tflite.load(data)
    (spec,) = model.inputs.values()
    reach = {"int32": 2**28, "int16": 2**15, "int8": 128, "float32": 2}[spec.dtype.name]
    x = np.random.default_rng(0).uniform(-reach, reach, spec.shape).astype(spec.dtype)
    assert_matches(model(x)[0].numpy(), litert.invoke(litert.load(data), [x])[0], atol=1e-6)


def test_an_int4_result_saturates():
    b = Builder()
    x = b.op("QUANTIZE", [b.input(np.float32([-99, -3, 2, 99]))], ("int8", vk.Quant(0.5)))
    b.graph.tensors[x].type = schema.TensorType.INT4
    b.op("DEQUANTIZE", [x], "float32")
    assert b.agree()[0].tolist() == [-4, -3, 2, 3.5]


def test_a_uint8_table_of_embeddings_holds_int8():
    table = Quantized(np.uint8([[1, 255], [128, 7]]), vk.Quant(0.5))
    (rows,) = agree("EMBEDDING_LOOKUP", [np.int32([1, 0]), Const(table)], "float32")
    assert rows.tolist() == [[-64, 3.5], [0.5, -0.5]]


def test_weights_whose_scales_are_all_zero():
    w = Quantized(np.int8([[1, 2], [3, 4]]), vk.Quant([1, 1], axis=0))
    builder = one_op("FULLY_CONNECTED", [X, Const(w), [1.0, 2.0]])
    builder.graph.tensors[1].quantization.scale = [0, 0]
    assert builder.agree()[0].tolist() == [[1, 2]]
