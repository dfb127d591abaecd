"""Does repeated work once."""

from collections.abc import Hashable

from vkops._compiler.graph import Computed, Graph, outputs_of


def drop_repeats(graph: Graph) -> None:
    seen: dict[Hashable, Computed] = {}
    for node in graph:
        first = seen.setdefault((node.task, *node.inputs), node)
        if first is not node:
            graph.forward(node, outputs_of(first))
