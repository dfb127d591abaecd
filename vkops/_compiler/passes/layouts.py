"""Lets the tasks that use a slice, transpose, flip, broadcast or pad read its source in place."""

import functools

from vkops._compiler.graph import Computed, Graph
from vkops._kernels.layout.remap import Remap
from vkops._kernels.task import Alias, Task


def fold_layouts(graph: Graph) -> None:
    @functools.cache
    def reading(task: Task, position: int, remap: Remap) -> Task | None:
        return task.with_view(position, remap.view, graph.device) if remap.view else None

    def readers(node: Computed, remap: Remap) -> dict[Computed, Task]:
        """Each user's new task. If one has none, only those that undo the layout skip the node."""
        tasks: dict[Computed, Task] = {}
        is_stored = False
        for user, position in graph.uses(node):
            task = reading(tasks.get(user, user.task), position, remap) if user else None
            if user is None or task is None or not graph.can_merge(node, user):
                is_stored = True
            else:
                tasks[user] = task
        return {k: task for k, task in tasks.items() if not is_stored or isinstance(task, Alias)}

    for node in graph:
        if not isinstance(node.task, Alias | Remap) or (source := node.inputs[0]) is None:
            continue
        if isinstance(node.task, Alias):  # layouts that cancelled out
            graph.forward(node, [source])
            continue
        for user, task in readers(node, node.task).items():
            graph.rewire(
                user, task, [source if each is node else each for each in user.inputs], node
            )
