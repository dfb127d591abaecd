"""The rows of a format's table of ops, what their functions are given, and users' own rows."""

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import vkops as vk
from vkops._dtypes import FLOAT32, FLOAT64, Array, is_integer, is_wide, kind_of
from vkops._errors import ArgumentError, ModelError, ShapeError
from vkops._model.graph import Graph, Node, Slot, with_subgraphs
from vkops._ops.declared import in_dtype
from vkops._tensor import Tensor

_OPS_IN_A_STEP = 12  # of a recurrent layer; about

Value: TypeAlias = Tensor | Array  # an array where the host knows it
State: TypeAlias = dict[Hashable, Tensor]

Functions: TypeAlias = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True, eq=False)
class Series:
    """A list of tensors in one slot. Any row may give one; only those that pass on can take it."""

    tensors: tuple[Tensor, ...]


class Walker(Protocol):
    """What control flow and stateful ops ask of the walk."""

    state: State  # carries from call to call

    def call(
        self, graph: Graph, arguments: Sequence[Value], enclosing: Mapping[int, Value]
    ) -> list[Value]: ...

    def iterations(self, ops: int = 1) -> Iterator[int]:
        """0, 1, 2 and so on. A loop takes one for each round, so that it cannot go on for ever.

        `ops` is about how many a round calls, beside those of its subgraphs.
        """


class Visit(NamedTuple):
    """What the walk knows as it comes to an op, but for the operands."""

    node: Node
    slots: Mapping[int, Slot]
    ops: Any  # `vkops`; in shape arithmetic, `HOST_OPS`
    known: Sequence[Array | None]  # the values of those operands that the host has
    walk: Walker
    values: Mapping[int, Value]  # of the graph that the op is in

    def call(self, subgraph: int, arguments: Sequence[Value] = ()) -> list[Value]:
        """The outputs of one of the op's subgraphs."""
        return self.walk.call(self.node.subgraphs[subgraph], arguments, self.values)

    def will_unroll(self, steps: int) -> None:
        """Count a recurrent layer's steps. A sequence that is too long for a trace runs eagerly."""
        for _ in itertools.islice(self.walk.iterations(_OPS_IN_A_STEP), steps + 1):
            pass


@dataclass(frozen=True)
class Operator:
    """`run(visit, *operands)` gives a value, or a list of them.

    It may read a tensor's values, at the price of a wait. A format with conventions that hold for
    all its ops overrides `results`.
    """

    run: Callable[..., Any]
    static: tuple[int, ...] = ()  # the operands that it takes as arrays: shapes, axes, conditions
    on_host: bool = False  # it uses `visit.ops` alone, so it can be part of shape arithmetic
    passes_on: bool = False  # it takes any `Value`s as they come, to hand them to subgraphs
    stateful: bool = False  # it uses `visit.walk.state`
    any_operands: bool = False  # `run` checks their number itself, and any may be None

    def results(self, visit: Visit, operands: Sequence[Any]) -> Sequence[Any]:
        return one_for_each_result(visit.node, self.run(visit, *operands))

    def check_operands(self, node: Node) -> None:
        if self.any_operands:
            return
        required, optional = arity(self.run)
        count = len(node.operands)
        if count < required or (optional is not None and count > required + optional):
            most = "or more " if optional is None else f"to {required + optional} " * bool(optional)
            raise ModelError(f"{node} takes {required} {most}operands, not {count}")
        if None in node.operands[: None if optional is None else required]:
            raise ModelError(f"{node} lacks its operand {node.operands.index(None)}")


def one_for_each_result(node: Node, returned: Any) -> Sequence[Any]:
    results = returned if isinstance(returned, list | tuple) else [returned]
    if len(results) != len(node.results):
        raise ModelError(f"it gives {len(results)} results, but the file lists {len(node.results)}")
    return results


def refuse_missing_ops(
    nodes: Iterable[Node], supported: Collection[str], stops: Sequence[str] = ()
) -> None:
    """`nodes` are those of all graphs. `stops` name the last tensors before the missing ops."""
    if missing := [node.op for node in nodes if node.op not in supported]:
        raise missing_ops(missing, stops)


def missing_ops(missing: Iterable[str], stops: Sequence[str]) -> ModelError:
    names = repr(list(stops)) if 0 < len(repr(list(stops))) - 2 < 400 else "[names]"
    return ModelError(
        f"the model has ops that vkops lacks: {', '.join(sorted(set(missing)))}; load it with "
        f"ops={{name: function}} to supply them, or with outputs={names} to stop before them"
    )


def last_reached(nodes: Sequence[Node], is_supported: Callable[[Node], bool]) -> list[int]:
    """The slots that supported ops compute for the rest. `nodes` are in running order."""
    computed: set[int] = set()
    lost: set[int] = set()
    last: dict[int, None] = {}
    for node in nodes:
        inner = (each for graph in with_subgraphs(*node.subgraphs) for each in graph.nodes)
        if lost.isdisjoint(node.reads) and all(map(is_supported, (node, *inner))):
            computed.update(node.results)
        else:
            lost.update(node.results)
            last |= dict.fromkeys(slot for slot in node.reads if slot in computed)
    return list(last)


def truth(condition: Value) -> bool:
    if condition.size != 1:
        raise ShapeError(f"a condition is one value, not of shape {condition.shape}")
    return bool(condition.item())


@functools.cache
def arity(function: Callable[..., Any]) -> tuple[int, int | None]:
    """How many operands are required, and how many more may follow; None for any number."""
    _, *parameters = inspect.signature(function).parameters.values()
    if parameters and parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL:
        return len(parameters), None
    required = sum(each.default is each.empty for each in parameters)
    return required, len(parameters) - required


def integers(name: str, array: Array, count: int | None = None) -> list[int]:
    """A static operand as a flat list, of `count` entries if that is given."""
    if not is_integer(array.dtype) or count not in (None, array.size):
        wanted = "integers" if count is None else f"{count} integers"
        raise ModelError(f"{name} must be {wanted}, not {array.dtype} of shape {array.shape}")
    return list(array.ravel().tolist())


def integer(name: str, array: Array) -> int:
    return integers(name, array, 1)[0]


def pairs(name: str, array: Array, count: int) -> list[list[int]]:
    """A static operand as `count` pairs of (before, after)."""
    flat = integers(name, array, 2 * count)
    return [flat[start : start + 2] for start in range(0, len(flat), 2)]


def checked_functions(ops: Functions | None) -> dict[str, Callable[..., Any]]:
    ops = {} if ops is None else ops
    if not isinstance(ops, Mapping) or not all(
        isinstance(name, str) and callable(function) for name, function in ops.items()
    ):
        raise ArgumentError(f"ops maps the names of ops to functions, as a dict does; got {ops!r}")
    return dict(ops)


def call_supplied(
    function: Callable[..., Any],
    visit: Visit,
    operands: Sequence[Tensor | None],
    attributes: Mapping[str, Any],
) -> list[Tensor]:
    """The function's results. It is given the attributes that it has parameters for."""
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())
    # The `**output` of an op stands for `out` and its kin, and for no attribute.
    extra = [str(each.annotation) for each in parameters if each.kind is each.VAR_KEYWORD]
    if not extra or re.search(r"Unpack\[.*Output\]", extra[0]):
        names = {each.name for each in parameters}
        attributes = {name: value for name, value in attributes.items() if name in names}
    try:
        signature.bind(*operands, **attributes)
    except TypeError as error:
        raise ArgumentError(
            f"its function must take {len(operands)} tensors, and then the attributes "
            f"{list(attributes)} by name: {error}"
        ) from None
    returned = function(*operands, **attributes)
    results = list(map(vk.asarray, returned if isinstance(returned, list | tuple) else [returned]))
    has_doubles = any(x is not None and x.dtype == FLOAT64 for x in operands)
    for place, (x, slot) in enumerate(zip(results, visit.node.results, strict=False)):
        # A list or an array in the function widens it by accident.
        usual = FLOAT32 if x.dtype == FLOAT64 and not has_doubles else x.dtype
        due = visit.slots[slot].spec.dtype if slot in visit.slots else usual
        if is_wide(x.dtype) and kind_of(x.dtype) == kind_of(due):
            results[place] = in_dtype(x, due, visit.node.op)
    return results
