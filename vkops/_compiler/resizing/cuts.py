"""Cuts a trace into groups of tasks, where fusion would store a tensor. Any cut would be right."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from vkops._capabilities import Capabilities
from vkops._compiler.graph import Argument, Computed, Constant, Further, Graph, Node, outputs_of
from vkops._compiler.passes import optimize
from vkops._compiler.resizing.steps import Sized
from vkops._kernels.task import Update


class Original(NamedTuple):
    """A node as it was before fusion."""

    sized: Sized
    inputs: Sequence[Any]
    outputs: Sequence[Node]
    labels: tuple[str, ...]
    position: int


class Group(NamedTuple):
    inputs: list[Node]
    tasks: list[Original]
    outputs: list[Node]  # those that later groups or the caller read


def cut(
    device: Capabilities, order: Sequence[Computed], results: Sequence[Node]
) -> tuple[list[Group], list[Node]]:
    """The groups in running order, and the nodes that now stand for `results`."""
    originals, results = _without_repeats(order, results)
    makers = {each: original for original in originals.values() for each in original.outputs}
    optimize(graph := Graph(device, list(results), list(originals), {}))
    stored_at = {value: originals[node].position for value, node in _stored(graph).items()}
    wanted: dict[int, dict[Node, None]] = {}
    for each in filter(makers.__contains__, results):
        wanted.setdefault(stored_at.get(each, makers[each].position), {})[each] = None

    groups, covered = [], set[int]()
    for last in reversed(originals.values()):
        if last.position not in wanted and (last.position in covered or not last.sized.task.checks):
            continue
        outputs, inputs = list(wanted.get(last.position, ())), dict[Node, None]()
        pending, tasks = [last, *(makers[each] for each in outputs)], dict[int, Original]()
        while pending:
            if (task := pending.pop()).position in tasks:
                continue
            tasks[task.position] = task
            for source in task.inputs:
                if stored_at.get(source, last.position) < last.position:
                    wanted.setdefault(stored_at[source], {})[source] = inputs[source] = None
                elif isinstance(source, Argument | Constant):
                    inputs[source] = None
                else:
                    pending.append(makers[source])
        covered.update(tasks)
        groups.append(Group(list(inputs), [tasks[at] for at in sorted(tasks)], outputs))
    return groups[::-1], results


def _stored(graph: Graph) -> dict[Any, Computed]:
    """The original values that the fused graph keeps in memory, with the nodes that write them."""
    writers: dict[Any, Computed] = {each: node for node in graph for each in outputs_of(node)}
    for old, new in graph.forwarded.items():
        if isinstance(new, Further) and new in writers:
            writers[old] = new.of
    for node in graph:  # an update is in place only within a group
        source = node.inputs[0] if isinstance(node.task, Update) else None
        if source is not None and len(graph.uses(source)) == 1:
            writers.pop(source, None)
    return writers


def _without_repeats(
    order: Sequence[Computed], results: Sequence[Node]
) -> tuple[dict[Computed, Original], list[Node]]:
    same: dict[Any, Node] = {}
    firsts: dict[Hashable, Computed] = {}
    originals: dict[Computed, Original] = {}
    for node in order:
        inputs, sized = [same.get(each, each) for each in node.inputs], Sized.of(node)
        if (first := firsts.setdefault((sized, *inputs), node)) is node:
            originals[node] = Original(sized, inputs, outputs_of(node), node.labels, len(originals))
            node.inputs = list(inputs)
        else:
            same |= zip(outputs_of(node), outputs_of(first), strict=True)
    return originals, [same.get(each, each) for each in results]
