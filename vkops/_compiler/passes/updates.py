"""Lets an assignment write into its tensor's memory, if nothing needs the old values after it."""

from vkops._compiler.graph import Argument, Constant, Graph, Node
from vkops._kernels.layout.on_copy import OnCopy


def update_in_place(graph: Graph) -> None:
    last_reader = {source: node for node in graph for source in node.inputs}
    results = set(graph.results)
    firsts: dict[Node, Node] = {}  # for each update that can do without a copy, whose memory it has
    for node in graph:
        if isinstance(node.task, OnCopy) and (source := node.inputs[0]) is not None:
            is_spent = last_reader[source] is node and source not in results
            if is_spent and node.inputs.count(source) == 1 and not isinstance(source, Constant):
                firsts[node] = firsts.get(source, source)

    # The caller's tensor keeps its memory, so only what it is to become may be written there.
    kept = {each for each, at in graph.assigned.items() if firsts.get(graph.results[at]) is each}
    for node in graph:
        if node in firsts and isinstance(task := node.task, OnCopy):
            is_spared = isinstance(node.inputs[0], Argument) and node.inputs[0] not in kept
            node.task = task if is_spared else task.update
