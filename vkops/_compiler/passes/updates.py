"""Lets an assignment write into its tensor's memory, if nothing needs the old values after it."""

import functools

from vkops._compiler.graph import Argument, Computed, Constant, Further, Graph, Node
from vkops._kernels.elementwise.fusion import rewired
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.layout.scatter import OnCopy, Scatter
from vkops._kernels.task import Task, Update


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


def fuse_assigned_values(graph: Graph) -> None:
    """An assignment in place takes on the elementwise steps behind its values, for all readers."""

    @functools.cache
    def fused(scatter: Scatter, steps: Elementwise, inputs: range) -> Task | None:
        chain = rewired(steps.chain, tuple(inputs))
        return scatter.with_values_from(chain, steps.output, graph.device) if chain else None

    overwritten: set[Node | None] = set()
    for node in graph:
        if isinstance(node.task, Update):
            overwritten.add(node.inputs[0])
        if not isinstance(node.task, Scatter) or not isinstance(source := node.inputs[1], Computed):
            continue
        is_free = node.inputs.count(source) == 1 and graph.is_first_use(source, node)
        can_wait = overwritten.isdisjoint(source.inputs) and graph.can_merge(source, node)
        if not (isinstance(source.task, Elementwise) and is_free and can_wait):
            continue
        inputs = [None if each is source else each for each in (*node.inputs, *source.inputs)]
        if task := fused(node.task, source.task, range(len(node.inputs), len(inputs))):
            graph.rewire(node, task, inputs, source)
            graph.forward(source, [Further(node, 1)])


def overwrite_arguments(graph: Graph) -> None:
    """Lets elementwise steps write what an argument is to become over that argument."""
    updated = {node.inputs[0] for node in graph if isinstance(node.task, Update)}
    for argument, position in graph.assigned.items():
        result = graph.results[position]
        node = result.of if isinstance(result, Further) else result
        if not isinstance(node, Computed) or not isinstance(node.task, Elementwise):
            continue
        reads = {place for place, each in enumerate(node.inputs) if each is argument}
        is_spent = graph.is_last_use(argument, node) and argument not in updated
        fits = argument.nbytes == result.nbytes == node.nbytes and reads <= node.task.overwrites
        if is_spent and fits:
            graph.in_place.setdefault(result, argument)
