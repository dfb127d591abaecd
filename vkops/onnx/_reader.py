"""Reads a file's graph, with its subgraphs, and with its own functions in line."""

import contextlib
import itertools
from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import onnx
from onnx import AttributeProto

from vkops._errors import ModelError
from vkops._model.graph import (
    MAX_UNFOLDED_OPS,
    Graph,
    Node,
    check_nesting,
    in_running_order,
    slot_named,
    with_subgraphs,
    writers,
)
from vkops._model.mapped import map_of
from vkops.onnx import _contrib, _nodes
from vkops.onnx._file import File, Slots, array_of, declared, reading
from vkops.onnx._nodes import OnnxNode, domain_of, opsets_of, qualified, schema_of
from vkops.onnx._wire import raw_weights

_MAX_TENSORS = 2**19  # named in all, with a function's counted once for each call


@dataclass(frozen=True)
class _Scope:
    """What names mean where an op stands."""

    opsets: Mapping[str, int]
    tensors: ChainMap[str, int | None] = field(default_factory=ChainMap)
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict)  # of a function's call
    depth: int = 0

    def slot(self, name: str) -> int | None:
        if name and name not in self.tensors:
            raise ModelError(f"the model reads a tensor {name!r} that nothing makes")
        return self.tensors[name] if name else None

    def slots(self, names: Iterable[str]) -> tuple[int, ...]:
        """Those of tensors that may not be left out."""
        found = [self.slot(name) for name in names]
        if None in found:
            raise ModelError("a graph or a function lacks one of its inputs or outputs")
        return tuple(slot for slot in found if slot is not None)


class Reader:
    """`rows` names the ops of the table. Other ops that have a function body end up in `bodied`."""

    def __init__(self, file: File, rows: Collection[str]) -> None:
        self._file, self._rows, self.slots = file, rows, Slots()
        self._functions: dict[tuple[str, str, str], onnx.FunctionProto] = {}
        self._unread: dict[int, onnx.TensorProto] = {}  # so that unused constants cost nothing
        self._counter = itertools.count()
        self.bodied: set[str] = set()
        self.names: dict[str, int] = {}  # the main graph's tensors

    def model(
        self, model: onnx.ModelProto, outputs: Sequence[str] | None, given: Sequence[str] = ()
    ) -> Graph:
        """The graph without its constants, and without slots for its inputs and outputs.

        The initializers that are `given` become its last inputs.
        """
        self._functions = {(domain_of(f.domain), f.name, f.overload): f for f in model.functions}
        scope = _Scope(opsets_of(model.opset_import))
        inputs, nodes = self._contents(model.graph, scope, given)
        self.names = {name: slot for name, slot in scope.tensors.items() if slot is not None}
        if outputs is None:
            return self._graph(nodes, inputs, scope.slots(each.name for each in model.graph.output))
        return self._graph(nodes, inputs, tuple(slot_named(name, self.names) for name in outputs))

    def function(
        self,
        function: onnx.FunctionProto,
        given: Sequence[bool],
        attributes: Mapping[str, AttributeProto],
        opsets: Mapping[str, int],
        wanted: Sequence[bool],
    ) -> Graph:
        """A call as a graph of its own, from the `given` operands to the `wanted` results."""
        operands = [self.slots.new() if each else None for each in given]
        nodes: list[Node] = []
        scope = self._inline(function, operands, attributes, _Scope(opsets), nodes)
        inputs = tuple(slot for slot in operands if slot is not None)
        return self._graph(nodes, inputs, scope.slots(itertools.compress(function.output, wanted)))

    def read_constants(self, graph: Graph) -> None:
        used = {slot for each in with_subgraphs(graph) for slot in each.captures}
        tensors = {slot: self._unread.pop(slot) for slot in sorted(used & self._unread.keys())}
        for each in tensors.values():
            if each.data_location == each.EXTERNAL:
                array_of(each, self._file)
        self._file.map_external()
        raw = raw_weights(memoryview(self._file.data)) if map_of(self._file.data) else {}
        in_place = {slot: raw.get(name) for name, slot in self.names.items()}
        for slot, each in tensors.items():
            self.slots.constant(array_of(each, self._file, in_place.get(slot)), each.name, slot)

    def _graph(self, nodes: list[Node], inputs: tuple[int, ...], outputs: tuple[int, ...]) -> Graph:
        live = in_running_order(nodes, writers(nodes, inputs), outputs)
        return Graph(self.slots, live, inputs, outputs)

    def _contents(
        self, graph: onnx.GraphProto, scope: _Scope, given: Sequence[str] = ()
    ) -> tuple[tuple[int, ...], list[Node]]:
        if graph.sparse_initializer:
            raise ModelError("the model has sparse constants, which vkops lacks; save them dense")
        for tensor in graph.initializer:
            self._unread[self._define(tensor.name, scope)] = tensor
        # Old files list their weights among the inputs.
        names = [each.name for each in graph.input if each.name not in scope.tensors.maps[0]]
        inputs = *(self._define(name, scope) for name in names), *scope.slots(given)
        for slot in scope.slots(given):
            del self._unread[slot]
        nodes: list[Node] = []
        self._read(graph.node, scope, nodes)
        return inputs, nodes

    def _subgraph(self, graph: onnx.GraphProto, outer: _Scope) -> Graph:
        check_nesting(outer.depth + 1)
        scope = replace(outer, tensors=outer.tensors.new_child(), depth=outer.depth + 1)
        inputs, nodes = self._contents(graph, scope)
        outputs = scope.slots(each.name for each in graph.output)
        for slot, info in zip(outputs, graph.output, strict=True):
            with contextlib.suppress(ModelError):  # only a loop of no rounds needs these
                self.slots.setdefault(slot, declared(info))
        return self._graph(nodes, inputs, outputs)

    def _define(self, name: str, scope: _Scope) -> int:
        if (slot := self.slots.new()) > _MAX_TENSORS:
            raise ModelError(f"the model has over {_MAX_TENSORS:,} tensors, the limit")
        if name in scope.tensors.maps[0]:
            raise ModelError(f"tensor {name!r} is written twice")
        if name:
            scope.tensors[name] = slot
        return slot

    def _read(self, protos: Sequence[onnx.NodeProto], scope: _Scope, nodes: list[Node]) -> None:
        # All results first, so that ops out of order can be sorted, and a cycle named.
        results = [[self._define(name, scope) for name in _trimmed(each.output)] for each in protos]
        for proto, slots in zip(protos, results, strict=True):
            if next(self._counter) >= MAX_UNFOLDED_OPS:
                raise ModelError(f"the model unfolds to over {MAX_UNFOLDED_OPS:,} ops, the limit")
            with reading(f"op {proto.name or len(nodes)!r} ({proto.op_type})"):
                self._node(proto, slots, scope, nodes)

    def _node(
        self, proto: onnx.NodeProto, results: list[int], scope: _Scope, nodes: list[Node]
    ) -> None:
        domain, op = domain_of(proto.domain), qualified(proto.domain, proto.op_type)
        operands = [scope.slot(name) for name in _trimmed(proto.input)]
        attributes = _resolved(proto.attribute, scope)
        function = self._functions.get((domain, proto.op_type, proto.overload))
        if function is not None and op not in self._rows:
            inner = self._inline(function, operands, attributes, scope, nodes)
            names = function.output[: len(results)]
            for source, result in zip(inner.slots(names), results, strict=True):
                nodes.append(OnnxNode(len(nodes), "Identity", (source,), (result,), {}))
            return
        if not domain and domain not in scope.opsets:
            raise ModelError("the model does not say which opset it uses")
        opset, body = scope.opsets.get(domain, 1), b""
        if op == "LayerNormalization":  # ONNX Runtime had it long before ONNX did
            opset = max(opset, 17)
        if (schema := schema_of(domain, proto.op_type, opset)) is not None:
            _nodes.refuse_outdated(schema)
            _nodes.check(schema, operands, len(results), attributes)
            attributes = _nodes.defaults(schema) | attributes
            if op not in self._rows and op != "Constant" and _nodes.has_body(schema):
                self.bodied.add(op)
                body = _standalone(proto, attributes)
        elif not domain and op in self._rows and onnx.defs.has(op):
            raise ModelError(f"the model has opset {opset}, which has no op {op}")
        if op == "Constant":
            return self._constant(results[0], attributes)
        graphs = {name: each.g for name, each in attributes.items() if each.type == each.GRAPH}
        options = _contrib.defaults(op) | {
            name: _nodes.value_of(each, self._file)
            for name, each in attributes.items()
            if name not in graphs
        }
        _nodes.upgrade(op, opset, operands, options, self.slots)
        subgraphs = tuple(self._subgraph(graphs[name], scope) for name in sorted(graphs))
        fields: Any = tuple(operands), tuple(results), options, subgraphs
        nodes.append(OnnxNode(len(nodes), op, *fields, str(proto.name), opset, body))  # type: ignore[call-arg]

    def _constant(self, slot: int, attributes: Mapping[str, AttributeProto]) -> None:
        ((name, attribute),) = attributes.items()
        if name == "value":
            self._unread[slot] = attribute.t
        elif name.startswith(("value_int", "value_float")):
            value = _nodes.literal(_nodes.value_of(attribute, self._file))
            self.slots.constant(value.astype("float32") if "float" in name else value, slot=slot)
        else:
            raise ModelError(f"the model has a constant with a {name}, which vkops lacks")

    def _inline(
        self,
        function: onnx.FunctionProto,
        operands: Sequence[int | None],
        attributes: Mapping[str, AttributeProto],
        outer: _Scope,
        nodes: list[Node],
    ) -> _Scope:
        """Append a call's ops, and return the scope that names its results."""
        check_nesting(outer.depth + 1)
        if len(operands) > len(function.input):
            raise ValueError(f"it cannot have {len(operands)} operands")
        scope = _Scope(
            {**outer.opsets, **opsets_of(function.opset_import)},
            ChainMap(dict(itertools.zip_longest(function.input, operands))),
            {**{each.name: each for each in function.attribute_proto}, **attributes},
            outer.depth + 1,
        )
        self._read(function.node, scope, nodes)
        return scope


def _trimmed(names: Sequence[str]) -> list[str]:
    """Without those at the end that are left out."""
    found = list(names)
    while found and not found[-1]:
        found.pop()
    return found


def _resolved(attributes: Iterable[AttributeProto], scope: _Scope) -> dict[str, AttributeProto]:
    """In a function, an attribute may refer to one of the call's, which may be left out."""
    found = {
        each.name: scope.attributes.get(each.ref_attr_name) if each.ref_attr_name else each
        for each in attributes
    }
    return {name: each for name, each in found.items() if each is not None}


def _standalone(proto: onnx.NodeProto, attributes: Mapping[str, AttributeProto]) -> bytes:
    """An op with its attributes filled in."""
    node = onnx.NodeProto(
        op_type=proto.op_type,
        domain=domain_of(proto.domain),
        input=_trimmed(proto.input),
        output=_trimmed(proto.output),
        attribute=attributes.values(),
    )
    for name, attribute in zip(attributes, node.attribute, strict=True):
        attribute.name = name
    return bytes(node.SerializeToString())
