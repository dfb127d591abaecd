"""Merges elementwise tasks into the one that uses them, so that a chain is one dispatch."""

import functools
from collections.abc import Callable
from typing import TypeAlias

from vkops._capabilities import Capabilities
from vkops._compiler.graph import Computed, Constant, Graph, Node
from vkops._kernels.elementwise.expression import Literal, literal
from vkops._kernels.elementwise.fusion import Graft, Wiring, rewired
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.index_map import SMALL

_WORTH_REPEATING = 2  # the cost of steps that hide behind a large op's memory traffic

_Fuse: TypeAlias = Callable[[Elementwise, Wiring], Elementwise | None]


def fuse_elementwise(graph: Graph) -> None:
    fuse = functools.cache(functools.partial(_fused, graph.device))
    nodes = [node for node in graph if isinstance(node.task, Elementwise) and node.nbytes]
    for node in nodes:
        _absorb(graph, fuse, node, None)
    for node in reversed(nodes):
        refused: set[Computed] = set()
        while producer := _next_producer(graph, node, refused):
            if not _absorb(graph, fuse, node, producer):
                refused.add(producer)


def _next_producer(graph: Graph, node: Computed, refused: set[Computed]) -> Computed | None:
    for source in node.inputs:
        if not isinstance(source, Computed) or not isinstance(source.task, Elementwise):
            continue
        # The steps of an operand that is broadcast would run again for every element.
        size = node.task.output.size
        repeats = source.task.output.size < size > SMALL
        slower = repeats and source.task.chain.cost > _WORTH_REPEATING
        is_free = graph.is_only_for(source, node) and graph.can_delay(source, node)
        if source not in refused and not slower and is_free:
            return source
    return None


def _absorb(graph: Graph, fuse: _Fuse, node: Computed, producer: Computed | None) -> bool:
    """Take in `producer`, if any, and the scalars. Each other input is then read once."""
    inputs: dict[Node, int] = {}

    def wiring(of: Computed) -> Wiring:
        assert isinstance(of.task, Elementwise)
        read = of.task.chain.inputs
        return tuple(
            wire(each) if each and at in read else None for at, each in enumerate(of.inputs)
        )

    def wire(source: Node) -> int | Literal | Graft:
        if source is producer and isinstance(source.task, Elementwise):
            return Graft(source.task.chain, wiring(source))
        if isinstance(source, Constant) and (host := source.literal) is not None:
            return literal(host)
        return inputs.setdefault(source, len(inputs))

    assert isinstance(node.task, Elementwise)
    task = fuse(node.task, wiring(node))
    if task is not None:
        graph.rewire(node, task, inputs, producer)
    return task is not None


def _fused(device: Capabilities, task: Elementwise, wiring: Wiring) -> Elementwise | None:
    if wiring == tuple(range(len(wiring))):
        return task
    chain = rewired(task.chain, wiring)
    fused = chain and Elementwise(task.output, chain.root)
    return fused if fused and fused.is_worth_fusing(device) else None
