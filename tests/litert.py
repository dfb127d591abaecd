"""Build single-operator .tflite models and run them with LiteRT.

    a = Tensor(np.array([1, 2], np.int8), scale=0.5, zero_point=-3)
    b = Tensor(np.array([7, 9], np.int8), scale=0.25)
    run("ADD", [a, b], Output(np.int8, 0.75, 4), fused_activation_function="RELU")

Options are the schema's field names in snake_case (stride_h, keep_dims, ...).
Enum fields take a name ("SAME", "RELU6") or a number. Strides, dilations,
depth_multiplier and beta default to 1; the rest to the schema's default.

LiteRT reports most bad models as RuntimeError or ValueError, but calls abort()
on a few out-of-range scale combinations, so keep generated scales plausible.

Needs ai-edge-litert, flatbuffers and numpy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import ArrayLike, DTypeLike

RESOLVERS = {
    "reference": OpResolverType.BUILTIN_REF,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "default": OpResolverType.AUTO,  # XNNPACK where it accepts the op
}

# Ops whose options table is not named after the op.
_OPTION_TABLES = {
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "L2_POOL_2D": "Pool2DOptions",
    "CONV_3D_TRANSPOSE": "Conv3DOptions",
    **dict.fromkeys(("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"), "RandomOptions"),
    "L2_NORMALIZATION": "L2NormOptions",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNNOptions",
    "MAXIMUM": "MaximumMinimumOptions",
    "MINIMUM": "MaximumMinimumOptions",
    "MEAN": "ReducerOptions",
    "SUM": "ReducerOptions",
    "REDUCE_MAX": "ReducerOptions",
    "REDUCE_MIN": "ReducerOptions",
    "REDUCE_PROD": "ReducerOptions",
}
_ENUM_FIELDS = {
    "padding": schema.Padding,
    "fusedActivationFunction": schema.ActivationFunctionType,
    "mode": schema.MirrorPadMode,
    "outputType": schema.TensorType,
}
_DEFAULT_TO_ONE = (
    "strideH",
    "strideW",
    "dilationHFactor",
    "dilationWFactor",
    "depthMultiplier",
    "beta",
)


@dataclass
class Tensor:
    """An operator input. A sequence of scales means per-channel along `axis`.

    `const` stores the data in the model, as a converter does for weights,
    biases, axes, paddings and sizes.
    """

    data: np.ndarray
    scale: ArrayLike | None = None
    zero_point: ArrayLike = 0
    axis: int = 0
    const: bool = False


@dataclass
class Output:
    """The operator's result. LiteRT infers the shape, but XNNPACK may need it."""

    dtype: DTypeLike
    scale: ArrayLike | None = None
    zero_point: ArrayLike = 0
    axis: int = 0
    shape: Sequence[int] = ()


def const(values: ArrayLike, dtype: DTypeLike = np.int32) -> Tensor:
    """An unquantized constant, such as axes, paddings or a block shape."""
    return Tensor(np.asarray(values, dtype), const=True)


def _tensor(name, dtype, shape, quant, buffer=0):
    tensor = schema.TensorT()
    tensor.name = name
    tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
    tensor.shape = [int(n) for n in shape]
    tensor.buffer = buffer
    if quant.scale is not None:
        scales = np.atleast_1d(np.asarray(quant.scale, np.float32))
        tensor.quantization = params = schema.QuantizationParametersT()
        params.scale = scales.tolist()
        params.zeroPoint = np.broadcast_to(quant.zero_point, scales.shape).tolist()
        params.quantizedDimension = quant.axis
    return tensor


def _set_options(operator, op, options):
    wanted = _OPTION_TABLES.get(op, op.replace("_", "") + "Options").lower()
    union = "2" if hasattr(schema.BuiltinOptions2, op.title().replace("_", "") + "Options") else ""
    names = getattr(schema, f"BuiltinOptions{union}")
    name = next((n for n in vars(names) if n.lower() == wanted), None)
    if name is None:
        if options:
            raise TypeError(f"no options table is known for {op}")
        return
    table = getattr(schema, name + "T")()
    fields = {field.lower(): field for field in vars(table)}
    for field in _DEFAULT_TO_ONE:
        if hasattr(table, field):
            setattr(table, field, 1)
    for key, value in options.items():
        field = fields.get(key.replace("_", "").lower())
        if field is None:
            raise TypeError(f"{name} has no {key!r}; it has {sorted(fields.values())}")
        if isinstance(value, str) and field in _ENUM_FIELDS:
            value = getattr(_ENUM_FIELDS[field], value)
        setattr(table, field, value)
    setattr(operator, f"builtinOptions{union}Type", getattr(names, name))
    setattr(operator, f"builtinOptions{union}", table)


def build(
    op: str, inputs: Sequence[Tensor | None], output: Output, *, version: int = 1, **options
) -> bytes:
    """Serialize a model holding one builtin `op`. None omits an optional input."""
    model, graph, operator = schema.ModelT(), schema.SubGraphT(), schema.OperatorT()
    model.buffers = [schema.BufferT()]  # buffer 0 means "no data"
    graph.tensors, graph.inputs, operator.inputs = [], [], []
    for item in inputs:
        if item is None:
            operator.inputs.append(-1)
            continue
        index, buffer, data = len(graph.tensors), 0, np.asarray(item.data)
        if item.const:
            buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[buffer].data = np.frombuffer(data.tobytes(), np.uint8)
        else:
            graph.inputs.append(index)
        graph.tensors.append(_tensor(f"in{index}", data.dtype, data.shape, item, buffer))
        operator.inputs.append(index)
    graph.outputs = operator.outputs = [len(graph.tensors)]
    graph.tensors.append(_tensor("out", output.dtype, output.shape, output))
    _set_options(operator, op, options)
    graph.operators = [operator]

    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, op)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    code.version = version
    model.version, model.operatorCodes, model.subgraphs = 3, [code], [graph]
    return packed(model)


def packed(model: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def load(model: bytes, resolver: str = "reference") -> Interpreter:
    """A single-threaded interpreter for `model`, ready to invoke."""
    interpreter = Interpreter(
        model_content=model, num_threads=1, experimental_op_resolver_type=RESOLVERS[resolver]
    )
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter: Interpreter, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Feed `arrays` to the model's inputs and return copies of its outputs."""
    for detail, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(detail["index"], np.array(array, order="C"))
    interpreter.invoke()
    return [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]


def run(
    op: str,
    inputs: Sequence[Tensor | None],
    output: Output,
    *,
    resolver: str = "reference",
    version: int = 1,
    **options,
) -> np.ndarray:
    """LiteRT's result for one operator; the reference kernel's unless told otherwise."""
    model = build(op, inputs, output, version=version, **options)
    feeds = [item.data for item in inputs if item is not None and not item.const]
    return invoke(load(model, resolver), feeds)[0]


def operand(value, *, const=False) -> Tensor:
    """The input for an array, or for a vkops.testing.Quantized."""
    if not hasattr(value, "quant"):
        return Tensor(value, const=const)
    quant = value.quant
    return Tensor(value.stored, quant.scale, quant.zero_point, quant.axis or 0, const)
