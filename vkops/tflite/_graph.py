"""A model as plain data, and the order in which its ops can run."""

import graphlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vkops._dtypes import Array
from vkops._errors import LimitError, ModelError
from vkops._spec import Spec, check_limits

MAX_TENSOR_BYTES = 2**30


@dataclass(frozen=True)
class Slot:
    """A tensor as the file declares it. Ops work out their own shapes, so its shape may change."""

    name: str
    spec: Spec
    free_axes: tuple[int, ...]  # those whose stored size is only a placeholder
    data: Array | None  # of a constant


@dataclass(frozen=True)
class Node:
    """One op. Operands and results are indices of slots, and None is an operand left out."""

    index: int
    builtin: str
    operands: tuple[int | None, ...]
    results: tuple[int, ...]
    options: Mapping[str, Any]  # by the schema's names, such as "StrideH"

    def __str__(self) -> str:
        return f"op {self.index} ({self.builtin})"

    @property
    def reads(self) -> list[int]:
        return [slot for slot in self.operands if slot is not None]


@dataclass(frozen=True)
class Graph:
    slots: Mapping[int, Slot]
    nodes: Sequence[Node]  # each after those that it reads from
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def check_size(spec: Spec) -> Spec:
    """`spec`, if a model may ask for a tensor that large."""
    if check_limits(spec).nbytes > MAX_TENSOR_BYTES:
        raise LimitError(
            f"{spec.dtype} of shape {spec.shape} takes {spec.nbytes:,} bytes, past the limit of "
            f"{MAX_TENSOR_BYTES:,} for a model's tensor"
        )
    return spec


def writers(nodes: Sequence[Node], inputs: Sequence[int]) -> dict[int, Node | None]:
    """The op that gives each slot its value; None for the model's inputs."""
    found: dict[int, Node | None] = {}
    for node, slots in [(None, inputs), *((node, node.results) for node in nodes)]:
        for slot in slots:
            if slot in found:
                first, second = (each or "an input" for each in (found[slot], node))
                raise ModelError(f"tensor {slot} is written twice: by {first} and by {second}")
            found[slot] = node
    return found


def in_running_order(
    nodes: Sequence[Node], written: Mapping[int, Node | None], outputs: Collection[int]
) -> list[Node]:
    """The ops that the outputs depend on, in the file's order if that is a possible one."""
    sources = {
        node.index: {writer.index for slot in node.reads if (writer := written.get(slot))}
        for node in nodes
    }
    if any(source >= index for index, earlier in sources.items() for source in earlier):
        try:
            nodes = [nodes[index] for index in graphlib.TopologicalSorter(sources).static_order()]
        except graphlib.CycleError as error:
            raise ModelError(f"the ops form a cycle through {nodes[error.args[1][0]]}") from None
    needed, live = set(outputs), []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.results):
            needed.update(node.reads)
            live.append(node)
    return live[::-1]
