"""Finds the ops that must run though no output depends on them, as they set variables."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from vkops._model.graph import Node, in_running_order, with_subgraphs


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
