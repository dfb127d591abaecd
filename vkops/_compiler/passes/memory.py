"""Finds how long each temporary lives, and which may be written over the one that it is made of."""

from collections.abc import Collection, Hashable, Sequence

from vkops._compiler.arenas import Lifetime
from vkops._compiler.graph import Computed, Node, outputs_of
from vkops._plan import Update


def homes(nodes: Sequence[Computed]) -> dict[Node, Node]:
    """For each update in place, the node that had its memory first."""
    found: dict[Node, Node] = {}
    for node in nodes:
        if isinstance(node.task, Update) and (source := node.inputs[0]):
            found[node] = found.get(source, source)
    return found


def temporaries(
    nodes: Sequence[Computed], results: Collection[Node]
) -> tuple[dict[Hashable, Lifetime], dict[Node, Node]]:
    """The lifetimes of blocks of memory, and for each temporary the first one in its block."""
    last_read = {source: step for step, node in enumerate(nodes) for source in node.inputs}
    lifetimes: dict[Hashable, Lifetime] = {}
    blocks: dict[Node, Node] = {}
    for step, node in enumerate(nodes):
        spent = [
            blocks[source]
            for source in _overwritable(node)
            if source in blocks and last_read[source] == step and source.nbytes == node.nbytes
        ]
        for output in outputs_of(node):
            if output not in results:
                block = blocks[output] = spent[0] if spent and output is node else output
                lifetime = lifetimes.setdefault(block, Lifetime(output.nbytes, step, step))
                lifetime.last = last_read.get(output, step)
    return lifetimes, blocks


def _overwritable(node: Computed) -> list[Node]:
    sources = (node.inputs[position] for position in sorted(node.task.overwrites))
    return [source for source in sources if source and node.inputs.count(source) == 1]
