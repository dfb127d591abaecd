"""Fuses into a product of one row the product beside it and the norm before it."""

import functools

from vkops._compiler.graph import Computed, Graph, Node
from vkops._kernels.products.geometry import X
from vkops._kernels.products.one_row import OneRow
from vkops._kernels.products.product import Product
from vkops._kernels.reduce.norm import Norm
from vkops._kernels.task import Task


def fuse_siblings(graph: Graph) -> None:
    """As in `silu(linear(x, gate)) * linear(x, up)`, once the first product has the steps."""

    @functools.cache
    def paired(task: Task, index: int, sibling: Product, count: int, own: int) -> Task | None:
        row = OneRow.of(task, graph.device)
        return row and row.with_sibling(
            index, sibling, (X, *range(count, count + own)), graph.device
        )

    for node in graph:
        for index, source in enumerate(node.inputs):
            if not isinstance(source, Computed) or not isinstance(source.task, Product):
                continue
            x, *own = source.inputs
            is_free = len(graph.uses(source)) == 1 and graph.can_merge(source, node)
            if not is_free or x is not node.inputs[X]:
                continue
            if task := paired(node.task, index, source.task, len(node.inputs), len(own)):
                inputs = [None if each is source else each for each in node.inputs]
                graph.rewire(node, task, [*inputs, *own], source)
                break


def fuse_norms(graph: Graph) -> None:
    """Each of the products that read a norm repeats it, which is quicker than a dispatch."""

    @functools.cache
    def normed(task: Task, norm: Norm, count: int, own: int) -> Task | None:
        row = OneRow.of(task, graph.device)
        return row and row.with_norm(norm, (X, *range(count, count + own)), graph.device)

    for node in graph:
        if not isinstance(norm := node.task, Norm):
            continue
        line, *own = node.inputs
        tasks: dict[Computed, Task] = {}
        for user, position in graph.uses(node):
            if user is None or position != X or not graph.can_merge(node, user):
                break
            if not (task := normed(user.task, norm, len(user.inputs), len(own))):
                break
            tasks[user] = task
        else:
            for user, task in tasks.items():
                inputs: list[Node | None] = [line, *user.inputs[1:], *own]
                graph.rewire(user, task, inputs, node)
