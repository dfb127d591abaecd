"""Runs a network in compiled parts, with a wait wherever the host needs values to go on.

A part is a trace of a graph from some op up to the first one that cannot be traced. Most models
are one part. What stopped it is either a static operand, which is then read back, or an op that
reads values itself, which then runs eagerly; any subgraph of that op is again run in parts.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vkops._cache import BoundedCache
from vkops._compiler.function import Compiled
from vkops._errors import LimitError, NoValuesError
from vkops._keys import value_key
from vkops._model.graph import Graph
from vkops._model.operators import Series, State, Value
from vkops._model.walk import Network, Values, Walk
from vkops._ops.engine import alias
from vkops._ops.views import as_array, copy_on_write
from vkops._runtime.device import Device
from vkops._tensor import Tensor

MAX_TRACES = 64  # of the part that starts at one op
MAX_ITERATIONS = 10**5  # of all loops in one call

Observer = Callable[[Compiled[Any], Sequence[Tensor]], None]


@dataclass
class _Boundary:
    """Where a walk stands, but for its tensors."""

    position: int = 0
    known: Values = field(default_factory=dict)
    slots: tuple[int, ...] = ()
    series: tuple[tuple[int, int], ...] = ()  # slots, with their lengths
    state: tuple[Hashable, ...] = ()

    def take(self, position: int, values: Values, state: State) -> list[Tensor]:
        """Note all that is no tensor, and return the tensors."""
        tensors = {slot: value for slot, value in values.items() if isinstance(value, Tensor)}
        lists = {slot: value.tensors for slot, value in values.items() if isinstance(value, Series)}
        self.known = {k: v for k, v in values.items() if k not in tensors and k not in lists}
        self.position, self.slots, self.state = position, tuple(tensors), tuple(state)
        self.series = tuple((slot, len(each)) for slot, each in lists.items())
        return [*tensors.values(), *itertools.chain(*lists.values()), *state.values()]

    def filled(self, tensors: Sequence[Tensor]) -> tuple[Values, State]:
        rest = iter(tensors)
        values: dict[int, Any] = self.known | dict(zip(self.slots, rest, strict=False))
        values |= {slot: Series(tuple(itertools.islice(rest, n))) for slot, n in self.series}
        return values, dict(zip(self.state, rest, strict=True))

    @property
    def key(self) -> Hashable:
        known = *self.known, *map(value_key, self.known.values())
        return self.slots, self.series, self.state, *known


class _Part:
    """One trace. `end` is filled in when it is made."""

    def __init__(
        self, network: Network, constants: dict[int, Tensor], graph: Graph, start: _Boundary
    ) -> None:
        self.end = end = _Boundary()

        def model(*tensors: Tensor) -> tuple[Tensor, ...]:
            values, state = start.filled(tensors)
            walk, position = Walk(network, constants, state), start.position
            try:
                while position < len(graph.nodes):
                    walk.step(graph, position, values)
                    position += 1
            except NoValuesError:
                pass  # what the op had recorded is dead, and the compiler drops it
            return tuple(map(copy_on_write, end.take(position, values, walk.state)))

        self.function = Compiled(model, is_pure=True)


def _as_input(x: Tensor) -> Tensor:
    """Dense, and no scalar, so that one trace serves all tensors of its spec."""
    is_plain = x._layout is None and x.ndim
    return x if is_plain else as_array(alias(x))


Parts = dict[tuple[Graph, int], BoundedCache[Hashable, _Part]]


class Run(Walk):
    """One call of a model, on tensors that have values. `parts` keeps the traces for later calls.

    An `observer` is shown each part, and the last one is then traced but not run.
    """

    def __init__(
        self,
        network: Network,
        constants: dict[int, Tensor],
        state: State,
        parts: Parts,
        device: Device,
    ) -> None:
        super().__init__(network, constants, state)
        self.observer: Observer | None = None
        self._parts, self._device, self._rounds = parts, device, itertools.count()

    def call(
        self, graph: Graph, arguments: Sequence[Value], enclosing: Mapping[int, Value]
    ) -> list[Value]:
        # A counter that stayed on the host would take a trace for each round.
        wanted = self.network.demands[graph].wants
        moved = [
            value
            if isinstance(value, Series) or wanted(slot, value)
            else self.tensor(slot, {slot: value})
            for slot, value in zip(graph.inputs, arguments, strict=False)
        ]
        return super().call(graph, [*moved, *arguments[len(moved) :]], enclosing)

    def iterations(self, ops: int = 1) -> Iterator[int]:
        for count in itertools.count():
            if next(self._rounds) > MAX_ITERATIONS:
                raise LimitError(f"loops took over {MAX_ITERATIONS:,} rounds, the limit for a call")
            yield count

    def through(self, graph: Graph, values: Values) -> None:
        position = 0
        while position < len(graph.nodes):
            position = self._run_part(graph, position, values)
            if position < len(graph.nodes) and not self._read_back(graph, values):
                self.step(graph, position, values)
                position += 1

    def _read_back(self, graph: Graph, values: Values) -> bool:
        """Read all that will be needed, so that one wait serves for it. False if there is none."""
        demand = self.network.demands[graph]
        found = {
            slot: value.numpy()
            for slot, value in values.items()
            if slot in demand.static and isinstance(value, Tensor) and demand.wants(slot, value)
        }
        values |= found
        return bool(found)

    def _run_part(self, graph: Graph, position: int, values: Values) -> int:
        """Go as far as a trace can, and return the position of the next op."""
        start = _Boundary()
        tensors = [_as_input(each) for each in start.take(position, values, self.state)]
        key = self._device, start.key, *[tensor._spec for tensor in tensors]
        if (traces := self._parts.get((graph, position))) is None:
            traces = self._parts[graph, position] = BoundedCache(MAX_TRACES)
        if (part := traces.get(key)) is None:
            part = traces.remember(key, _Part(self.network, self.constants, graph, start))
        if self.observer is not None:
            self.observer(part.function, tensors)
            if graph is self.network.graph and part.end.position == len(graph.nodes):
                return part.end.position
        reached, self.state = part.end.filled(part.function(*tensors))
        values.clear()
        values |= reached
        return part.end.position
