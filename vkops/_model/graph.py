"""A model as plain data, and the order in which its ops can run."""

import difflib
import functools
import graphlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vkops._dtypes import Array
from vkops._errors import ArgumentError, LimitError, ModelError
from vkops._quant import Quant
from vkops._spec import Spec, check_limits

MAX_TENSOR_BYTES = 2**30
MAX_NESTING = 32  # of subgraphs
MAX_UNFOLDED_OPS = 2**17  # with a subgraph counted once for each op that names it


@dataclass(frozen=True)
class Slot:
    """A tensor as the file declares it. Ops work out their own shapes, so its shape may change."""

    name: str
    spec: Spec
    file_type: str  # such as "INT4", which `spec` holds in another dtype
    free_axes: tuple[int, ...]  # those whose stored size is only a placeholder
    data: Array | None  # of a constant, or the first value of a variable
    is_variable: bool = False  # ops read and replace it as `state[slot]`
    symbolic: bool = False  # the file gives no real sizes for its free axes, not even for a batch
    any_rank: bool = False  # the file gives no shape at all
    resizable: bool = False  # the format lets a caller change even the sizes that it states

    @property
    def sizes(self) -> str:
        """Its shape for users, with ? for each size that is left open."""
        sizes = (
            "?" if axis in self.free_axes else size for axis, size in enumerate(self.spec.shape)
        )
        return "(...)" if self.any_rank else str(tuple(sizes)).replace("'", "")


@dataclass(frozen=True)
class Node:
    """One op. Operands and results are indices of slots, and None is an operand left out."""

    index: int  # its place in the file's list
    op: str
    operands: tuple[int | None, ...]
    results: tuple[int, ...]
    options: Mapping[str, Any]  # by the format's names, such as "StrideH"
    subgraphs: tuple["Graph", ...] = ()

    def __str__(self) -> str:
        return f"op {self.index} ({self.op})"

    @property
    def reads(self) -> list[int]:
        captured = (slot for graph in self.subgraphs for slot in graph.captures)
        return [slot for slot in (*self.operands, *captured) if slot is not None]


@dataclass(frozen=True, eq=False)
class Graph:
    """A model's graphs share one `slots`, so a slot's index means the same in all of them."""

    slots: Mapping[int, Slot]  # at least the model's inputs and outputs, and the constants
    nodes: Sequence[Node]  # each after those that it reads from
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    def __post_init__(self) -> None:
        check_nesting(self.depth)
        if self.unfolded_ops > MAX_UNFOLDED_OPS:
            raise ModelError(f"the subgraphs unfold to over {MAX_UNFOLDED_OPS:,} ops, the limit")

    @functools.cached_property
    def subgraphs(self) -> list["Graph"]:
        return [graph for node in self.nodes for graph in node.subgraphs]

    @functools.cached_property
    def depth(self) -> int:
        return max((graph.depth + 1 for graph in self.subgraphs), default=0)

    @functools.cached_property
    def unfolded_ops(self) -> int:
        return len(self.nodes) + sum(graph.unfolded_ops + 1 for graph in self.subgraphs)

    @functools.cached_property
    def captures(self) -> list[int]:
        """What it reads but does not make: constants, and values of the enclosing graphs."""
        made = {*self.inputs, *(slot for node in self.nodes for slot in node.results)}
        read = {*self.outputs, *(slot for node in self.nodes for slot in node.reads)}
        return sorted(read - made)

    def quant(self, slot: int) -> Quant | None:
        return self.slots[slot].spec.quant if slot in self.slots else None


def with_subgraphs(*graphs: Graph) -> list[Graph]:
    """These graphs and all that they lead to, once each."""
    found, pending = {}, list(graphs)
    while pending:
        if (graph := pending.pop()) not in found:
            found[graph] = graph
            pending += graph.subgraphs
    return list(found)


def check_nesting(depth: int) -> None:
    """A reader calls this on its way down, before recursion has used up the stack."""
    if depth > MAX_NESTING:
        raise ModelError(f"subgraphs are nested over {MAX_NESTING} deep, the limit")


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
    nodes: Sequence[Node],
    written: Mapping[int, Node | None],
    outputs: Collection[int],
    effects: Collection[int] = (),
) -> list[Node]:
    """The ops that the outputs depend on, in the file's order if that is a possible one.

    `effects` are the indices of ops that run in any case, as they change state.
    """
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
        if node.index in effects or not needed.isdisjoint(node.results):
            needed.update(node.reads)
            live.append(node)
    return live[::-1]


def output_names(outputs: object) -> tuple[str, ...] | None:
    """The `outputs` argument of a `load`."""
    if outputs is None:
        return None
    names = [outputs] if isinstance(outputs, str) else outputs
    found = tuple(names) if isinstance(names, Iterable) else ()
    if not found or not all(isinstance(name, str) for name in found):
        raise ArgumentError(f"outputs is a list of one or more tensors' names, not {outputs!r}")
    return found


def slot_named(name: str, slots: Mapping[str, int]) -> int:
    if name not in slots:
        like = difflib.get_close_matches(name, slots) or [*slots][-3:]
        raise ArgumentError(f"the model has no tensor {name!r}; it has some like {like}")
    return slots[name]
