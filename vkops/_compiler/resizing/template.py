"""A trace that is kept as steps, of which new sizes repeat only one of each kind."""

import contextlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vkops._compiler.graph import Argument, Node
from vkops._compiler.resizing.groups import Groups, Resized
from vkops._compiler.resizing.steps import (
    Function,
    Known,
    MismatchError,
    Outcome,
    Symbol,
    Traced,
    Value,
    stand_ins,
    taken,
)
from vkops._compiler.tracer import Tracer
from vkops._dtypes import Array, is_integer
from vkops._errors import VkopsError
from vkops._runtime.device import Device
from vkops._tensor import Tensor

_MOST_NUMBERS, _MOST_INDICES = 20, 1024  # in a constant that is no weight


class Held(NamedTuple):
    """A value, while a template is recorded."""

    symbol: Symbol
    node: Node | None = None
    is_fixed: bool = False  # no input leads to it


class _Step(NamedTuple):
    function: Function
    operands: Sequence[Symbol]
    outcome: Outcome


@dataclass
class _Kind:
    """Steps that did the same to operands that looked the same, as in a network's layers."""

    varying: frozenset[Symbol]
    sharing: Sequence[int]
    origin: int
    steps: dict[Hashable, _Step] = field(default_factory=dict)  # one for each set of weights
    made: set[Hashable] = field(default_factory=set)  # their tasks, constants and results
    others_constants: set[Hashable] = field(default_factory=set)  # those that the first lacks


class _Changes(dict[Any, Any]):
    """What takes the place of a task, a constant or a result. All that made it must agree."""

    def __init__(self) -> None:
        self.kept: set[Hashable] = set()

    def note(self, olds: Iterable[Hashable], news: Iterable[Hashable]) -> bool:
        """Whether any has changed."""
        differs = False
        for old, new in zip(olds, news, strict=True):
            if old == new:
                self.kept.add(old)
            elif self.setdefault(old, new) == new:
                differs = True
            else:
                raise MismatchError
        return differs


class Likeness(NamedTuple):
    """Equal for constants that steps of one kind may have in the same place."""

    key: Hashable
    is_exact: bool  # if not, they are weights, which need only the same spec


def likeness(value: Value, is_read: bool = False) -> Likeness:
    """`is_read` says that a step looks at the values, as it may at those of any small constant."""
    is_indices = is_integer(value.dtype) and value.itemsize >= 4 and value.size <= _MOST_INDICES
    if is_read or is_indices or value.size <= _MOST_NUMBERS:
        return Likeness(Known.of(value).contents, True)
    layout = (value._spec, value._layout) if isinstance(value, Tensor) else None
    return Likeness((value.shape, value.dtype, layout), False)


class Template:
    """Inside `recording`, call `input` for each argument, then `step`, and at last `finish`."""

    def __init__(self, device: Device) -> None:
        self._device, self._tracer = device, Tracer(device, keeps_constants=True)
        self._watch, self._tasks = self._tracer.captures.watch, self._tracer.tasks
        self._inputs: list[Held] = []
        self._kinds: dict[Hashable, _Kind] = {}
        self._fixed: set[Hashable] = set()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with _active(self._tracer):
            yield

    def input(self, value: Value) -> Held:
        node = Argument(value.nbytes) if isinstance(value, Tensor) else None
        self._inputs.append(held := Held(_as_input(value, len(self._inputs)), node))
        return held

    def step(
        self, signature: Hashable, function: Function, operands: Sequence[Held], weights: Hashable
    ) -> list[Held]:
        """Functions with one `signature` may differ only in the constants that `weights` names."""
        symbols, nodes = [each.symbol for each in operands], [each.node for each in operands]
        is_fixed = all(each.is_fixed for each in operands)
        origin = None if is_fixed else len(self._kinds)
        outcome = taken(self._tracer, function, symbols, nodes, origin)
        if is_fixed:
            self._fixed.update(outcome.tasks, outcome.constants)
            self._fixed.update(each for each in outcome.results if isinstance(each, Traced))
        else:
            outcome = self._enter(signature, _Step(function, symbols, outcome), operands, weights)
        pairs = zip(outcome.results, outcome.nodes, strict=True)
        return [Held(symbol, node, is_fixed) for symbol, node in pairs]

    def _enter(
        self, signature: Hashable, step: _Step, operands: Sequence[Held], weights: Hashable
    ) -> Outcome:
        outcome, nodes = step.outcome, [each.node for each in operands]
        own = [x.symbol for x in operands if x.is_fixed and isinstance(x.symbol, Known)]
        own = [each for each in own if isinstance(each.value, Tensor)]
        looks = [_look(each) for each in operands]
        results = [getattr(each, "contents", each) for each in outcome.results]
        sharing = tuple(map(nodes.index, nodes))
        key = signature, *looks, sharing, outcome.wiring, outcome.tasks, *results
        if (kind := self._kinds.get(key)) is None:
            varying = frozenset(each.symbol for each in operands if not each.is_fixed)
            kind = self._kinds[key] = _Kind(varying, sharing, len(self._kinds))
        first = next(iter(kind.steps.values()), step).outcome
        outcome = outcome._replace(results=first.results)
        identity = weights, *(each.contents for each in own), *outcome.constants
        kind.steps.setdefault(identity, step._replace(outcome=outcome._replace(nodes=[])))
        kind.made.update(outcome.tasks, outcome.constants, outcome.results)
        kind.others_constants.update(set(outcome.constants).difference(first.constants))
        return outcome

    def finish(self, results: Sequence[Held]) -> None:
        if self._tracer.captures.variables:  # it writes to a tensor of the caller's
            raise MismatchError
        self._results = [each.symbol for each in results]
        arguments = [each.node for each in self._inputs if each.node is not None]
        outputs = [each.node for each in results if each.node is not None]
        self._groups = Groups(self._device, arguments, self._tracer.computed, outputs)

    def resized(self, inputs: Sequence[Value]) -> tuple[Resized, list[Symbol]]:
        """The program for these inputs, and its results. It computes those that are `Traced`."""
        if self._watch.has_fired:
            raise MismatchError
        changes, tracer = _Changes(), Tracer(self._device, keeps_constants=True)
        tracer.tasks.update(self._tasks)  # so that a task that stays is known again
        changes.kept |= self._fixed
        news = (_as_input(value, at) for at, value in enumerate(inputs))
        changes.note((each.symbol for each in self._inputs), news)
        try:
            with _active(tracer):
                for kind in self._kinds.values():
                    _repeat(kind, tracer, changes)
            if not changes.kept.isdisjoint(changes):
                raise MismatchError
            resized = self._groups.resized(changes, self._watch)
        except VkopsError:  # a whole trace says which op is to blame
            raise MismatchError from None
        return resized, [changes.get(each, each) for each in self._results]


@contextlib.contextmanager
def _active(tracer: Tracer) -> Iterator[None]:
    try:
        with tracer.device, tracer.active():
            yield
    finally:
        tracer.finish()


def _look(held: Held) -> Hashable:
    if not held.is_fixed or isinstance(held.symbol, Traced):
        return held.symbol
    return likeness(held.symbol.value, not isinstance(held.symbol.value, Tensor))


def _as_input(value: Tensor | Array, place: int) -> Symbol:
    if isinstance(value, Tensor):
        return Traced(value._spec, value._layout)
    return Known.of(value, place)


def _repeat(kind: _Kind, tracer: Tracer, changes: _Changes) -> None:
    if changes.keys().isdisjoint(kind.varying):
        changes.kept |= kind.made
        return
    for number, (function, operands, old) in enumerate(kind.steps.values()):
        now = [changes.get(each, each) for each in operands]
        new = taken(tracer, function, now, stand_ins(now, kind.sharing), kind.origin)
        if new.wiring != old.wiring:
            raise MismatchError
        changes.note(old.tasks, new.tasks)
        changes.note(old.results, new.results)
        has_values = any(isinstance(each, Known) for each in new.results)
        # The other steps can only differ from this one in values that come from their weights.
        if not changes.note(old.constants, new.constants) and not has_values and not number:
            changes.kept |= kind.others_constants
            return
