"""One step of a template: a call of a function, described so that it can be compared."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from vkops._compiler.graph import Argument, Computed, Constant, Node, outputs_of
from vkops._compiler.tracer import Tracer
from vkops._dtypes import Array
from vkops._kernels.task import Task
from vkops._keys import value_key
from vkops._spec import Spec
from vkops._storage import Layout
from vkops._tensor import Tensor

Value: TypeAlias = Tensor | Array
Function: TypeAlias = Callable[..., Sequence[Value]]


class MismatchError(Exception):
    """The template does not serve these sizes, so they need a trace of their own."""


class Traced(NamedTuple):
    """All that a step can see of a tensor without values. Such tensors count as equal."""

    spec: Spec
    layout: Layout | None

    @property
    def storage_bytes(self) -> int:
        layout = self.layout
        return layout.storage_bytes if layout and layout.index_map else self.spec.nbytes


@dataclass(frozen=True)
class Known:
    """An array, or a tensor that has values. Equal ones differ if their `origin` does."""

    contents: Hashable
    origin: Hashable
    value: Any = field(compare=False)

    @classmethod
    def of(cls, value: Value, origin: Hashable = None) -> "Known":
        if isinstance(value, Tensor):  # equal constants share their memory
            return cls((value._spec, value._layout, value._storage.memory), origin, value)
        if not isinstance(value, np.ndarray | np.generic):
            raise MismatchError
        return cls(value_key(value), origin, value)

    @classmethod
    def of_constant(cls, node: Constant) -> "Known":
        return cls(node.tensor._storage.memory, None, node)


Symbol: TypeAlias = Traced | Known


class Sized(NamedTuple):
    """A task with the bytes of its inputs, which is all that its dispatches depend on."""

    task: Task
    input_bytes: tuple[int, ...]

    @classmethod
    def of(cls, node: Computed) -> "Sized":
        return cls(node.task, tuple([each.nbytes if each else 0 for each in node.inputs]))


class Outcome(NamedTuple):
    wiring: Hashable  # what reads what; sizes must not change it
    tasks: tuple[Sized, ...]
    constants: list[Known]
    results: list[Symbol]
    nodes: list[Node | None]  # of the results


def described(tracer: Tracer, value: Value, origin: Hashable) -> tuple[Symbol, Node | None]:
    if isinstance(value, Tensor) and tracer.computes(value):
        return Traced(value._spec, value._layout), tracer.node_of(value)
    return Known.of(value, origin), None


def stand_ins(operands: Sequence[Symbol], sharing: Sequence[int]) -> list[Node | None]:
    """`sharing` gives the first of the operands that has the same memory as each."""
    nodes: list[Node | None] = []
    for each, first in zip(operands, sharing, strict=True):
        if isinstance(each, Traced) and first == len(nodes):
            nodes.append(Argument(each.storage_bytes))
        else:
            nodes.append(nodes[first] if isinstance(each, Traced) else None)
    return nodes


def taken(
    tracer: Tracer,
    function: Function,
    operands: Sequence[Symbol],
    nodes: Sequence[Node | None],
    origin: Hashable,
) -> Outcome:
    """Call `function` on new tensors, which have nothing cached from other steps."""
    storages = {node: tracer.storage_of(node) for node in nodes if node is not None}
    given = [
        each.value
        if isinstance(each, Known)
        else Tensor._of(each.spec, storages[node], each.layout)  # type: ignore[index]
        for each, node in zip(operands, nodes, strict=True)
    ]
    start = len(tracer.computed)
    try:
        returned = function(*given)
    except BaseException:
        del tracer.computed[start:]
        raise
    numbers: dict[Node | None, int] = {node: at for at, node in enumerate((None, *storages))}
    constants: list[Known] = []

    def number(node: Node | None) -> int:
        if node not in numbers:
            if not isinstance(node, Constant):
                raise MismatchError  # another step made it
            numbers[node] = len(numbers)
            constants.append(Known.of_constant(node))
        return numbers[node]

    wiring: list[tuple[Any, ...]] = []
    for node in tracer.computed[start:]:
        wiring.append((len(node.task.outputs), node.task.checks, *map(number, node.inputs)))
        for output in outputs_of(node):
            numbers[output] = len(numbers)
    results = [described(tracer, each, (origin, at)) for at, each in enumerate(returned)]
    wiring += [
        (type(each), number(node)) for each, (_, node) in zip(returned, results, strict=True)
    ]
    tasks = tuple(Sized.of(node) for node in tracer.computed[start:])
    symbols, made = [symbol for symbol, _ in results], [node for _, node in results]
    return Outcome(tuple(wiring), tasks, constants, symbols, made)
