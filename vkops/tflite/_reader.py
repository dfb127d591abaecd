"""Reads a file's main graph, and checks every index in it."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from vkops._dtypes import Array
from vkops._errors import ModelError
from vkops.tflite._file import File, checked_index, entries, enum_names, reading, schema
from vkops.tflite._graph import Graph, Node, in_running_order, writers
from vkops.tflite._tensors import read_slot

_SCHEMA_VERSION = 3
_OMITTED = -1


def read_graph(data: bytes, supported: Collection[str]) -> Graph:
    """The graph of a model whose ops are all `supported`."""
    file = File(data)
    with reading("the model's tables"):
        model = schema().Model.GetRootAs(file.data)
        graph = _main_graph(model)
        file.text(model.Description())
        codes = entries("op codes", model.OperatorCodesLength(), model.OperatorCodes)
        builtins = [_builtin_name(file, code) for code in codes]
        operators = entries("ops", graph.OperatorsLength(), graph.Operators)
        tensors = entries("tensors", graph.TensorsLength(), graph.Tensors)
    with reading("the model's buffers"):
        buffers = [
            _buffer(file, b) for b in entries("buffers", model.BuffersLength(), model.Buffers)
        ]
    with reading("the model's inputs and outputs"):
        inputs = _slots(file, graph.InputsAsNumpy(), len(tensors))
        outputs = _slots(file, graph.OutputsAsNumpy(), len(tensors))
    nodes = []
    for index, operator in enumerate(operators):
        with reading(f"op {index}"):
            nodes.append(_node(file, index, operator, builtins, len(tensors)))
    _refuse_missing_ops(nodes, supported)
    if not outputs:
        raise ModelError("the model has no outputs")

    written = writers(nodes, inputs)
    nodes = in_running_order(nodes, written, outputs)
    used = {*inputs, *outputs, *(slot for node in nodes for slot in (*node.reads, *node.results))}
    slots = {}
    for index in sorted(used):
        with reading(f"tensor {index}"):
            slots[index] = read_slot(file, tensors[index], buffers, constant=index not in written)
    return Graph(slots, nodes, inputs, outputs)


def _main_graph(model: Any) -> Any:
    if model.Version() != _SCHEMA_VERSION:
        raise ModelError(f"the schema version is {model.Version()}, not {_SCHEMA_VERSION}")
    if not model.SubgraphsLength():
        raise ModelError("there is no graph")
    return model.Subgraphs(0)


def _builtin_name(file: File, code: Any) -> str:
    number = code.BuiltinCode()
    name = enum_names("BuiltinOperator").get(number, f"unknown builtin {number}")
    return f"custom op {file.text(code.CustomCode())[:100]!r}" if name == "CUSTOM" else name


def _buffer(file: File, buffer: Any) -> Array:
    if buffer.Offset() > 1:  # the data follows the FlatBuffer, as converters write large models
        return np.frombuffer(file.data, np.uint8, buffer.Size(), buffer.Offset())
    return np.empty(0, np.uint8) if buffer.DataIsNone() else np.asarray(buffer.DataAsNumpy())


def _slots(file: File, vector: Array | int, count: int) -> tuple[int, ...]:
    return tuple(checked_index("tensor", index, count) for index in file.numbers(vector).tolist())


def _node(file: File, index: int, operator: Any, builtins: Sequence[str], count: int) -> Node:
    builtin = builtins[checked_index("op code", operator.OpcodeIndex(), len(builtins))]
    operands = tuple(
        None if slot == _OMITTED else checked_index("tensor", slot, count)
        for slot in file.numbers(operator.InputsAsNumpy()).tolist()
    )
    results = _slots(file, operator.OutputsAsNumpy(), count)
    return Node(index, builtin, operands, results, _options(file, operator))


def _options(file: File, operator: Any) -> dict[str, Any]:
    table = operator.BuiltinOptions()
    name = enum_names("BuiltinOptions").get(operator.BuiltinOptionsType(), "NONE")
    if table is None or name == "NONE":
        return {}
    options = getattr(schema(), name)()
    options.Init(table.Bytes, table.Pos)
    scalars, vectors = _fields(name)
    return {field: getattr(options, field)() for field in scalars} | {
        field: file.numbers(getattr(options, f"{field}AsNumpy")()).tolist() for field in vectors
    }


@functools.cache
def _fields(table: str) -> tuple[list[str], list[str]]:
    """The scalar and the vector fields of a table, going by the names of its accessors."""
    accessors = vars(getattr(schema(), table))
    vectors = [name.removesuffix("AsNumpy") for name in accessors if name.endswith("AsNumpy")]
    others = ("_", "Init", "GetRootAs", table, *vectors)
    return [name for name in accessors if not name.startswith(others)], vectors


def _refuse_missing_ops(nodes: Sequence[Node], supported: Collection[str]) -> None:
    if missing := sorted({node.builtin for node in nodes if node.builtin not in supported}):
        raise ModelError(f"the model has ops that vkops lacks: {', '.join(missing)}")
