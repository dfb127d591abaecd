"""Lets a task run the elementwise steps that precede it as it reads its input."""

import functools

from vkops._compiler.graph import Computed, Graph
from vkops._kernels.elementwise.fusion import rewired
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task


def fuse_prologues(graph: Graph) -> None:
    @functools.cache
    def preceded(task: Task, steps: Elementwise, position: int, others: range) -> Task | None:
        """The first input of `steps` goes to `position`, and the others get new numbers."""
        chain = rewired(steps.chain, (position, *others))
        return task.with_steps_before(position, chain, graph.device) if chain else None

    for node in graph:
        for position, source in enumerate(node.inputs):
            if not isinstance(source, Computed) or not isinstance(source.task, Elementwise):
                continue
            if source.nbytes and len(graph.uses(source)) == 1 and graph.can_merge(source, node):
                inputs = [*node.inputs, *source.inputs[1:]]
                inputs[position] = source.inputs[0] if source.inputs else None
                others = range(len(node.inputs), len(inputs))
                if task := preceded(node.task, source.task, position, others):
                    graph.rewire(node, task, inputs, source)
