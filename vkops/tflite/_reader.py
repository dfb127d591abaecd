"""Reads a file's graphs, checks every index in them, and finds the ops that set variables."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vkops._dtypes import Array
from vkops._errors import ModelError
from vkops._model.graph import (
    Graph,
    Node,
    Slot,
    check_nesting,
    in_running_order,
    slot_named,
    with_subgraphs,
    writers,
)
from vkops._model.operators import last_reached, refuse_missing_ops
from vkops.tflite._file import (
    MAX_ENTRIES,
    File,
    checked_index,
    custom_name,
    entries,
    enum_names,
    int32_field,
    read_branches,
    read_custom_options,
    read_options,
    reading,
    schema,
)
from vkops.tflite._tensors import Role, read_quant, read_slot

_SCHEMA_VERSION = 3
_OMITTED = -1
_TAKE_INT2 = ("FULLY_CONNECTED", "EMBEDDING_LOOKUP", "DEQUANTIZE", "CAST")
_TAKE_BLOCKS = ("FULLY_CONNECTED", "EMBEDDING_LOOKUP", "DEQUANTIZE")
_TAKE_COMPLEX = (
    *("RFFT2D", "REAL", "IMAG", "COMPLEX_ABS", "SHAPE", "RESHAPE", "SQUEEZE", "EXPAND_DIMS"),
    *("TRANSPOSE", "SLICE", "STRIDED_SLICE", "CONCATENATION", "PACK", "UNPACK", "GATHER"),
)
_NO_DATA = np.empty(0, np.uint8)
_BUILTIN_CODE_FIELD = 3  # the package's accessor ignores it for codes below 127
_SUBGRAPH_OPTIONS = {
    "IF": ("ThenSubgraphIndex", "ElseSubgraphIndex"),
    "WHILE": ("CondSubgraphIndex", "BodySubgraphIndex"),
    "CALL_ONCE": ("InitSubgraphIndex",),
    "STABLEHLO_COMPOSITE": ("DecompositionSubgraphIndex",),
    "STABLEHLO_SCATTER": ("UpdateComputationSubgraphIndex",),
    "STABLEHLO_REDUCE_WINDOW": ("BodySubgraphIndex",),
}


class Entry(NamedTuple):
    """A way into a file: a subgraph, with the names and slots of its inputs and outputs."""

    subgraph: int
    inputs: list[tuple[str, int]]
    outputs: list[tuple[str, int]]


class Reader:
    """Reads each subgraph when it is first needed. Tensor t of subgraph s is slot `s * 2^16 + t`.

    `supported` are the names of the ops that can run.
    """

    def __init__(self, data: bytes, supported: Collection[str]) -> None:
        self.file, self._supported = File(data), supported
        self._slots: dict[int, Slot] = {}
        self._graphs: dict[int, Graph] = {}
        self._tensors: dict[int, list[Any]] = {}
        self._variables: dict[tuple[str, str], int] = {}
        with reading("the model's tables"):
            self.model = model = schema().Model.GetRootAs(data)
            if model.Version() != _SCHEMA_VERSION:
                raise ModelError(f"the schema version is {model.Version()}, not {_SCHEMA_VERSION}")
            self._subgraphs = entries("subgraphs", model.SubgraphsLength(), model.Subgraphs)
            if not self._subgraphs:
                raise ModelError("there is no graph")
            self.file.text(model.Description())
            codes = entries("op codes", model.OperatorCodesLength(), model.OperatorCodes)
            self._ops = [_op_name(self.file, code) for code in codes]
        with reading("the model's buffers"):
            tables = entries("buffers", model.BuffersLength(), model.Buffers)
            self.buffers = [_NO_DATA, *(_buffer(data, table) for table in tables[1:])]  # 0 is none

    def main(self) -> Entry:
        inputs, outputs = self._ends(0)
        return Entry(0, *([(self._name(x), x) for x in slots] for slots in (inputs, outputs)))

    def signatures(self) -> dict[str, Entry]:
        def named(subgraph: int, count: int, entry: Any) -> list[tuple[str, int]]:
            maps = self.file.tables("names", count, entry)
            return [(self.file.text(m.Name()), self._slot(subgraph, m.TensorIndex())) for m in maps]

        found, model = {}, self.model
        with reading("the model's signatures"):
            for table in entries("signatures", model.SignatureDefsLength(), model.SignatureDefs):
                index = checked_index("subgraph", table.SubgraphIndex(), len(self._subgraphs))
                inputs = named(index, table.InputsLength(), table.Inputs)
                outputs = named(index, table.OutputsLength(), table.Outputs)
                found[self.file.text(table.SignatureKey())] = Entry(index, inputs, outputs)
        return found

    def stopping_at(self, entry: Entry, names: Sequence[str]) -> Entry:
        """`entry` with these tensors, or outputs of its own, as its outputs."""
        first = entry.subgraph * MAX_ENTRIES
        slots = range(first, first + len(self._tensors_of(entry.subgraph)))
        by_name = {self._name(slot): slot for slot in reversed(slots)} | dict(entry.outputs)
        return entry._replace(outputs=[(name, slot_named(name, by_name)) for name in names])

    def graph(self, entry: Entry, *, whole: bool = True) -> Graph:
        """Unless `whole`, it leaves out the effects of ops that its outputs do not depend on."""
        inputs, outputs = (tuple(slot for _, slot in end) for end in (entry.inputs, entry.outputs))
        graph = self._assembled((entry.subgraph,), inputs, outputs, whole)
        graphs = with_subgraphs(graph)
        nodes = [node for each in graphs for node in each.nodes]
        if any(node.op not in self._supported for node in nodes):
            reached = last_reached(graph.nodes, lambda node: node.op in self._supported)
            stops = list(map(self._name, reached))
            refuse_missing_ops(nodes, self._supported, stops if all(stops) else ())
        if not outputs:
            raise ModelError("the model has no outputs")
        for each in graphs:
            self._read_slots(each)
        return graph

    def _subgraph(self, index: int, path: tuple[int, ...]) -> Graph:
        """`path` has the subgraphs that lead to this one."""
        if checked_index("subgraph", index, len(self._subgraphs)) in path:
            raise ModelError(f"the subgraphs form a cycle through subgraph {index}")
        check_nesting(len(path))
        if index not in self._graphs:
            self._graphs[index] = self._assembled((*path, index), *self._ends(index), whole=True)
        return self._graphs[index]

    def _assembled(
        self, path: tuple[int, ...], inputs: tuple[int, ...], outputs: tuple[int, ...], whole: bool
    ) -> Graph:
        table, nodes = self._subgraphs[path[-1]], []
        with reading("the model's tables"):
            operators = self.file.tables("ops", table.OperatorsLength(), table.Operators)
        for index, operator in enumerate(operators):
            with reading(f"op {index}"):
                nodes.append(self._node(index, operator, path))
        written = writers(nodes, inputs)
        kept = effects(nodes, self._supported) if whole else effects_for(nodes, written, outputs)
        return Graph(self._slots, in_running_order(nodes, written, outputs, kept), inputs, outputs)

    def _node(self, index: int, operator: Any, path: tuple[int, ...]) -> Node:
        op = self._ops[checked_index("op code", operator.OpcodeIndex(), len(self._ops))]
        operands = tuple(
            None if tensor == _OMITTED else self._slot(path[-1], tensor)
            for tensor in self.file.numbers(operator.InputsAsNumpy()).tolist()
        )
        results = self._slots_in(path[-1], operator.OutputsAsNumpy())
        options = read_options(self.file, operator, op)
        if op.startswith("custom op") and op in self._supported:
            options = read_custom_options(self.file, operator)
        node = Node(index, op, operands, results, options)
        if op.endswith("LSTM"):  # the scales of values inside the op
            inner = self._slots_in(path[-1], operator.IntermediatesAsNumpy())
            tables = (self._tensors[path[-1]][slot % MAX_ENTRIES].Quantization() for slot in inner)
            options["Intermediates"] = [read_quant(self.file, table) for table in tables]
        if op == "VAR_HANDLE":
            name = options.get("Container", ""), options.get("SharedName", "")
            options["Variable"] = self._variables.setdefault(name, len(self._variables))
        if op == "STABLEHLO_COMPOSITE" and custom_name(options.get("Name", "")) in self._supported:
            return replace(node, op=custom_name(options["Name"]), options=options["Attributes"])
        called = [options.get(name, 0) for name in _SUBGRAPH_OPTIONS.get(op, ())]
        called = read_branches(self.file, operator) if op == "STABLEHLO_CASE" else called
        return replace(node, subgraphs=tuple(self._subgraph(each, path) for each in called))

    def _read_slots(self, graph: Graph) -> None:
        users: dict[int, list[Node]] = {slot: [] for slot in (*graph.inputs, *graph.outputs)}
        for node in graph.nodes:
            for slot in (*node.operands, *node.results):
                if slot is not None:
                    users.setdefault(slot, []).append(node)
        constants = set(graph.captures)
        for slot in sorted(users.keys() - self._slots.keys()):
            role = Role(
                constant=slot in constants,
                requantized=any(node.op == "QUANTIZE" for node in users[slot]),
            )
            subgraph, index = divmod(slot, MAX_ENTRIES)
            with reading(f"tensor {index}" + f" of subgraph {subgraph}" * bool(subgraph)):
                found = read_slot(self.file, self._tensors[subgraph], index, self.buffers, role)
                _refuse_misplaced(found, users[slot])
            self._slots[slot] = found

    def _tensors_of(self, subgraph: int) -> list[Any]:
        if subgraph not in self._tensors:
            table = self._subgraphs[subgraph]
            with reading("the model's tables"):
                tensors = self.file.tables("tensors", table.TensorsLength(), table.Tensors)
            self._tensors[subgraph] = tensors
        return self._tensors[subgraph]

    def _ends(self, subgraph: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        table = self._subgraphs[subgraph]
        self._tensors_of(subgraph)
        with reading("the model's inputs and outputs"):
            inputs, outputs = table.InputsAsNumpy(), table.OutputsAsNumpy()
            return self._slots_in(subgraph, inputs), self._slots_in(subgraph, outputs)

    def _slots_in(self, subgraph: int, vector: Array | int) -> tuple[int, ...]:
        return tuple(self._slot(subgraph, index) for index in self.file.numbers(vector).tolist())

    def _slot(self, subgraph: int, tensor: int) -> int:
        count = len(self._tensors_of(subgraph))
        return subgraph * MAX_ENTRIES + checked_index("tensor", tensor, count)

    def _name(self, slot: int) -> str:
        subgraph, index = divmod(slot, MAX_ENTRIES)
        with reading(f"tensor {index}"):
            return self.file.text(self._tensors[subgraph][index].Name())


def _op_name(file: File, code: Any) -> str:
    number = max(code.DeprecatedBuiltinCode(), int32_field(code, _BUILTIN_CODE_FIELD))
    name = enum_names("BuiltinOperator").get(number, f"unknown builtin {number}")
    return custom_name(file.text(code.CustomCode())) if name == "CUSTOM" else name


def _buffer(data: bytes, buffer: Any) -> Array:
    if not buffer.DataIsNone():
        return np.asarray(buffer.DataAsNumpy())
    if buffer.Offset() > 1:  # the data follows the FlatBuffer, as converters write large models
        return np.frombuffer(data, np.uint8, buffer.Size(), buffer.Offset())
    return _NO_DATA


def _refuse_misplaced(slot: Slot, users: Sequence[Node]) -> None:
    """Google's quantizer also gives convolutions int2 weights, which LiteRT then misreads."""
    for node in users:
        if slot.file_type == "INT2" and node.op not in _TAKE_INT2:
            raise ModelError(f"{node} has no kernel for INT2; quantize it to 4 or 8 bits")
        if slot.spec.quant and slot.spec.quant.block_size and node.op not in _TAKE_BLOCKS:
            raise ModelError(f"{node} has no kernel for blockwise weights; scale them by channel")
        if slot.file_type == "COMPLEX64" and node.op not in _TAKE_COMPLEX:
            raise ModelError(f"{node} has no kernel for COMPLEX64")


def effects(nodes: Sequence[Node], supported: Collection[str]) -> set[int]:
    """Their indices. An unknown op may have any effect."""
    return {
        node.index
        for node in nodes
        if any(each.op == "ASSIGN_VARIABLE" or each.op not in supported for each in _within([node]))
    }


def effects_for(
    nodes: Sequence[Node], written: Mapping[int, Node | None], outputs: Collection[int]
) -> set[int]:
    """Only those that may change what these outputs are in a later call."""
    handles = {
        n.results[0]: n.options["Variable"] for n in nodes if n.op == "VAR_HANDLE" and n.results
    }
    touched = {
        node.index: _variables([node]) | {handles[slot] for slot in node.reads if slot in handles}
        for node in nodes
        if any(each.op == "ASSIGN_VARIABLE" for each in _within([node]))
    }
    kept: set[int] = set()
    while True:
        used = _variables(in_running_order(nodes, written, outputs, kept))
        if not (more := {index for index, own in touched.items() if own & used} - kept):
            return kept
        kept |= more


def _variables(nodes: Iterable[Node]) -> set[int]:
    return {node.options["Variable"] for node in _within(nodes) if node.op == "VAR_HANDLE"}


def _within(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        for graph in with_subgraphs(*node.subgraphs):
            yield from graph.nodes
