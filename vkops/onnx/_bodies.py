"""Runs a standard op that has no row by the function that the format defines it as.

Many such functions depend on their operands' types and shapes, so they are built during the walk.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from vkops._errors import ModelError
from vkops._model.graph import with_subgraphs
from vkops._model.operators import Operator, Value, Visit, refuse_missing_ops
from vkops._model.walk import Network, Walk
from vkops.onnx._file import PACKAGE_ERRORS, File, type_of
from vkops.onnx._nodes import OnnxNode, schema_of
from vkops.onnx._ops.table import Row
from vkops.onnx._reader import Reader

_UNUSED = np.zeros((), bool)  # for a result that the file leaves out


def with_bodies(rows: Mapping[str, Operator], reader: Reader) -> dict[str, Operator]:
    """`rows`, and one more for each op that the reader has found to have a body."""

    def run(visit: Visit, *operands: Value | None) -> list[Value]:
        assert isinstance(visit.node, OnnxNode)
        return _call(visit.node, operands, rows)

    return {**dict.fromkeys(reader.bodied, Row(run, passes_on=True)), **rows}


def _call(
    node: OnnxNode, operands: Sequence[Value | None], rows: Mapping[str, Operator]
) -> list[Value]:
    proto = onnx.NodeProto.FromString(node.proto)
    if (schema := schema_of(proto.domain, proto.op_type, node.opset)) is None:
        raise ModelError(f"opset {node.opset} has no such op")
    reader, wanted = Reader(File(b""), rows), [bool(name) for name in proto.output]
    graph = reader.function(
        _body(schema, node, operands),
        [each is not None for each in operands],
        {each.name: each for each in proto.attribute},
        {"": OnnxNode.opset, proto.domain: node.opset},
        wanted,
    )
    operators = with_bodies(rows, reader)
    refuse_missing_ops((each for part in with_subgraphs(graph) for each in part.nodes), operators)
    reader.read_constants(graph)
    walk = Walk(Network(graph, operators), {}, {})
    results = iter(walk.call(graph, [each for each in operands if each is not None], {}))
    return [next(results) if each else _UNUSED for each in wanted]


def _body(schema: OpSchema, node: OnnxNode, operands: Sequence[Value | None]) -> onnx.FunctionProto:
    maker: Any = schema  # the package's stubs lack these methods
    versions = maker.all_function_opset_versions
    version = max((each for each in versions if each <= node.opset), default=min(versions))
    types = [onnx.TypeProto() if x is None else type_of(x.shape, x.dtype) for x in operands]
    function = onnx.FunctionProto()
    try:
        function.ParseFromString(
            maker.get_function_with_opset_version(version)
            if version in maker.function_opset_versions
            else maker.get_context_dependent_function_with_opset_version(
                version, node.proto, [each.SerializeToString() for each in types]
            )
        )
    except PACKAGE_ERRORS as error:
        raise ValueError(error) from None
    if not function.node:
        raise ValueError("the format defines no function for them")
    return function
