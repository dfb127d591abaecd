"""Merges elementwise tasks into the task that uses them, so that a chain is one dispatch."""

import functools
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._compiler.graph import Computed, Constant, Node
from vkops._kernels.elementwise.expression import Index, Operand, Source, Step, constant
from vkops._kernels.elementwise.program import Elementwise
from vkops._ops.core import LITERAL
from vkops._plan import Input


class _CannotFuseError(Exception):
    pass


def fused(
    nodes: Sequence[Computed], results: Collection[Node], device: Capabilities
) -> list[Computed]:
    """`nodes`, less those that moved into another. The nodes that took them are changed."""
    users: defaultdict[Node, set[Computed]] = defaultdict(set)
    for user in nodes:
        for source in user.inputs:
            users[source].add(user)
    absorbed: set[Computed] = set()
    for root in reversed(nodes):
        if root in absorbed or not _is_elementwise(root):
            continue
        group = {root}
        best = _graft(root, group, device) or (root.task, root.inputs)
        waiting = list(root.inputs)
        while waiting:
            node = waiting.pop(0)
            # A value that is needed elsewhere too has to be stored anyway.
            if not isinstance(node, Computed) or node in group or node in results:
                continue
            if _is_elementwise(node) and users[node] <= group:
                grafted = _graft(root, group | {node}, device)
                if grafted:
                    best = grafted
                    group.add(node)
                    waiting += node.inputs
        root.task, root.inputs = best
        absorbed |= group - {root}
    return [node for node in nodes if node not in absorbed]


def _is_elementwise(node: Computed) -> bool:
    return isinstance(node.task, Elementwise) and node.task.output.size > 0


def _graft(
    root: Computed, group: Collection[Computed], device: Capabilities
) -> tuple[Elementwise, Sequence[Node]] | None:
    """One task for the whole group, with its inputs; or None if one dispatch cannot hold it."""
    inputs: dict[Node, Input] = {}
    output = root.task.output

    @functools.cache
    def copied(node: Computed, shape: Shape, source: Source) -> Source:
        """`source` of `node`'s task, whose output is seen with `shape` after any reshaping."""
        if isinstance(source, Step):
            return replace(source, sources=tuple(copied(node, shape, s) for s in source.sources))
        if isinstance(source, Index) and math.prod(shape) != output.size:
            raise _CannotFuseError
        if not isinstance(source, Operand) or source.shape is None:
            return source
        source = replace(source, shape=_reshaped(source.shape, node.task.output.shape, shape))
        if not isinstance(source.buffer, Input):
            return source
        producer = node.inputs[source.buffer.index]
        if isinstance(producer, Computed) and producer in group:
            assert isinstance(producer.task, Elementwise)
            return copied(producer, source.shape, producer.task.root)
        if isinstance(producer, Constant) and LITERAL in (host := producer.tensor._derived or {}):
            return constant(host[LITERAL])
        return replace(source, buffer=inputs.setdefault(producer, Input(len(inputs))))

    assert isinstance(root.task, Elementwise)
    try:
        step = copied(root, output.shape, root.task.root)
    except _CannotFuseError:
        return None
    assert isinstance(step, Step)
    task = Elementwise(output, step)
    return (task, list(inputs)) if task.fits(device) else None


def _reshaped(operand: Shape, output: Shape, seen: Shape) -> Shape:
    """An operand's shape once its op's output is reshaped, which a true broadcast forbids."""
    if seen == output:
        return operand
    if math.prod(operand) == 1:
        return ()
    if math.prod(operand) == math.prod(output):
        return seen
    raise _CannotFuseError
