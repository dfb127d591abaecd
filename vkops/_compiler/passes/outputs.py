"""Gives a chain several outputs, so that it can take in steps that others need too."""

import functools
import math
from dataclasses import replace

from vkops._capabilities import Capabilities
from vkops._compiler.graph import Computed, Further, Graph, Node
from vkops._kernels.dispatch import Input
from vkops._kernels.elementwise.chain import Chain
from vkops._kernels.elementwise.fusion import Graft, Wiring, rewired
from vkops._kernels.elementwise.task import Elementwise
from vkops._spec import Spec


def fuse_outputs(graph: Graph) -> None:
    """As in a step of Adam, which keeps both of the averages that it updates its weights from."""
    fuse = functools.cache(functools.partial(_fused, graph.device))
    for node in reversed(graph):
        refused: set[Computed] = set()
        while producer := _next_producer(graph, node, refused):
            is_kept = not graph.is_only_for(producer, node)
            inputs: dict[Node, int] = {}
            own, theirs = (_wiring(each, inputs, producer) for each in (node, producer))
            assert isinstance(node.task, Elementwise)
            if task := fuse(node.task, own, producer.task, theirs, is_kept):
                graph.rewire(node, task, inputs, producer)
                if is_kept:
                    graph.forward(producer, [Further(node, len(task.more_outputs))])
            else:
                refused.add(producer)


def _next_producer(graph: Graph, node: Computed, refused: set[Computed]) -> Computed | None:
    if not isinstance(node.task, Elementwise) or not node.nbytes:
        return None
    for source in node.inputs:
        if not isinstance(source, Computed) or source in refused:
            continue
        task = source.task
        is_alike = isinstance(task, Elementwise) and task.output.size == node.task.output.size
        is_free = graph.is_first_use(source, node) and graph.can_merge(source, node)
        if is_alike and is_free and not task.more_outputs:
            return source
    return None


def _wiring(node: Computed, inputs: dict[Node, int], producer: Computed) -> tuple[int | None, ...]:
    """The new number of each input, or -1 for the producer."""
    return tuple(
        -1 if each is producer else None if each is None else inputs.setdefault(each, len(inputs))
        for each in node.inputs
    )


def _fused(
    device: Capabilities,
    task: Elementwise,
    own: tuple[int | None, ...],
    producer: Elementwise,
    theirs: Wiring,
    is_kept: bool,
) -> Elementwise | None:
    grafted = {Input(place) for place, each in enumerate(own) if each == -1}
    shapes = [each.shape or () for each in task.chain.operands if each.buffer in grafted]
    if any(math.prod(shape) != producer.output.size for shape in shapes):
        return None  # it reads only the first elements
    more: tuple[Spec, ...] = (*task.more_outputs, producer.output) if is_kept else task.more_outputs
    root = replace(producer.root, output=len(more)) if is_kept else producer.root
    graft = Graft(Chain(producer.output.shape, root), theirs)
    chain = rewired(task.chain, tuple(graft if each == -1 else each for each in own))
    fused = chain and Elementwise(task.output, chain.root, more_outputs=more)
    return fused if fused and fused.is_worth_fusing(device) else None
