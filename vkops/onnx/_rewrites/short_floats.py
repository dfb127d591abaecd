"""Keeps 16-bit floats in float32 from one arithmetic op to the next, as ONNX Runtime does.

Exporters spell out a variance or a scaled product, and count on its steps not to overflow.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto

from vkops._dtypes import FLOAT32, Array
from vkops._model.graph import Graph, Node
from vkops._model.operators import Value, Visit
from vkops.onnx._file import Slots
from vkops.onnx._ops.table import Row, is_short
from vkops.onnx._rewrites.editor import ROWS

_SHORT_CODES = TensorProto.FLOAT16, TensorProto.BFLOAT16
_OWN_DTYPE, _WORKING_DTYPE = "own dtype", "working dtype"

# The result of each has the dtype of its first operand.
_PRODUCTS = "MatMul", "Gemm"  # their operands stay short, for tensor cores
_ON_ALL_OPERANDS = "Add Sub Mul Div Sum Mean Max Min".split()
_ON_THE_FIRST = """Abs Neg Pow Sqrt Reciprocal Exp Log Erf Tanh Sigmoid Softmax LogSoftmax CumSum
ReduceSum ReduceMean ReduceSumSquare ReduceProd ReduceMax ReduceMin ReduceL1 ReduceL2""".split()


def _own_dtype(visit: Visit, x: Value) -> Array:
    return np.zeros((), x.dtype)


def _working_dtype(visit: Visit, x: Value) -> Array:
    return np.zeros((), FLOAT32 if is_short(x.dtype) else x.dtype)


ROWS[_OWN_DTYPE] = Row(_own_dtype, passes_on=True)
ROWS[_WORKING_DTYPE] = Row(_working_dtype, passes_on=True)


def _widened(node: Node) -> Sequence[int | None]:
    """The operands that it can take in float32."""
    return (
        node.operands if node.op in _ON_ALL_OPERANDS else node.operands[: node.op in _ON_THE_FIRST]
    )


def unrounded(graph: Graph, slots: Slots) -> Sequence[Node]:
    """The ops, with casts around each run of arithmetic. Other dtypes pass through those as is."""
    declared = any(
        is_short(slots[x].spec.dtype) for x in (*graph.inputs, *graph.captures) if x in slots
    )
    if not declared and not any(node.options.get("to") in _SHORT_CODES for node in graph.nodes):
        return graph.nodes
    wanted = {slot for node in graph.nodes for slot in _widened(node)}
    wide: dict[int | None, tuple[int, int]] = {}  # a slot in float32, and a scalar of its own dtype
    nodes: list[Node] = []

    def added(like: Node, op: str, *operands: int | None, **changes: Any) -> int:
        fields: Any = {"op": op, "operands": operands, "results": (slots.new(),), "options": {}}
        nodes.append(replace(like, **fields | changes))
        return nodes[-1].results[0]

    def in_float32(like: Node, slot: int | None) -> int:
        if slot in wide:
            return wide[slot][0]
        return added(like, "CastLike", slot, added(like, _WORKING_DTYPE, slot))

    for node in graph.nodes:
        taken, is_product = _widened(node), node.op in _PRODUCTS
        goes_on = (taken or is_product) and node.results[0] in wanted
        if not goes_on and wide.keys().isdisjoint(taken):
            nodes.append(node)
            continue
        first = node.operands[0]
        own = wide[first][1] if first in wide else added(node, _OWN_DTYPE, first)
        operands = *(in_float32(node, slot) for slot in taken), *node.operands[len(taken) :]
        options = {**node.options, "unrounded": True} if is_product else node.options
        wide[node.results[0]] = added(node, node.op, *operands, options=options), own
        added(node, "CastLike", *wide[node.results[0]], results=node.results)
    return nodes
