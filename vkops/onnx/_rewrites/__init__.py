"""Rewrites of a graph, which run after it is read and before it is walked.

By then each op is an `OnnxNode` in the newest opset's form, with its attributes' defaults filled
in. The file's functions are in line, and constants are slots with data.
See docs/internals/onnx-rewrites.md.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from vkops._model.graph import Graph, Node
from vkops.onnx._file import Slots, reading
from vkops.onnx._ops import TABLE
from vkops.onnx._rewrites import channels_last, contrib, floats, quantized, short_floats
from vkops.onnx._rewrites.contrib import EXPANDED
from vkops.onnx._rewrites.editor import ROWS, GraphEditor, Rule

__all__ = ["EXPANDED", "ROWS", "rewritten"]

# Each is one pass over the ops.
_RULES: tuple[Rule, ...] = (
    floats.fold_batch_norm,
    quantized.keep_integers,
    quantized.fuse_product,
    quantized.fuse_rounding,
    floats.fuse_norm,
    floats.fuse_gelu,
    floats.fuse_attention,
    floats.turn_weights,
)


def rewritten(graph: Graph, slots: Slots, supplied: Collection[str]) -> Graph:
    """`supplied` names the user's ops. A graph in which one replaces a row is only expanded."""
    nodes = [
        replace(node, subgraphs=tuple(rewritten(each, slots, supplied) for each in node.subgraphs))
        for node in graph.nodes
    ]
    graph = _applied(
        lambda editor, node: None if node.op in supplied else contrib.expand(editor, node),
        replace(graph, nodes=nodes),
        slots,
    )
    if any(node.op in supplied and node.op in TABLE for node in graph.nodes):
        return graph
    for rule in _RULES:
        graph = _applied(rule, graph, slots)
    nodes = _live(short_floats.unrounded(graph, slots), graph.outputs)
    return replace(graph, nodes=channels_last.marked(nodes))


def _applied(rule: Rule, graph: Graph, slots: Slots) -> Graph:
    editor = GraphEditor(graph, slots)
    for node in map(editor.begin, graph.nodes):
        with reading(str(node)):
            result = rule(editor, node)
        editor.append(node if result is None else editor.passing_on(result))
    return replace(graph, nodes=_live(editor.nodes, graph.outputs))


def _live(nodes: Sequence[Node], outputs: Collection[int]) -> list[Node]:
    needed, live = set(outputs), []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.results):
            needed.update(node.reads)
            live.append(node)
    return live[::-1]
