"""Lets a task run the elementwise steps that follow it before it stores its results."""

import functools

from vkops._compiler.graph import Computed, Graph
from vkops._kernels.elementwise.fusion import SUPPLY, rewired
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task


def fuse_epilogues(graph: Graph) -> None:
    @functools.cache
    def followed(task: Task, steps: Elementwise, position: int, others: range) -> Task | None:
        """`task` supplies the input of `steps` at `position`; the others get new numbers."""
        chain = rewired(steps.chain, (*others[:position], SUPPLY, *others[position:]))
        return task.with_steps_after(chain, steps.output, graph.device) if chain else None

    for node in graph:
        if not isinstance(steps := node.task, Elementwise):
            continue
        for position, source in enumerate(node.inputs):
            if not isinstance(source, Computed) or not graph.is_only_for(source, node):
                continue
            if node.inputs.count(source) == 1 and graph.can_merge(source, node):
                inputs = [*source.inputs, *(each for each in node.inputs if each is not source)]
                others = range(len(source.inputs), len(inputs))
                if task := followed(source.task, steps, position, others):
                    graph.rewire(node, task, inputs, source)
                    break
