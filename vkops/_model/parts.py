"""Runs a network in compiled parts, with a wait wherever the host needs values to go on.

A part is a trace of a graph from some op up to the first one that cannot be traced. Most models
are one part. What stopped it is either a static operand, which is then read back, or an op that
reads values itself, which then runs eagerly; any subgraph of that op is again run in parts.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

from vkops._cache import BoundedCache
from vkops._compiler.function import Compiled
from vkops._errors import LimitError, NoValuesError
from vkops._model.boundary import Boundary
from vkops._model.graph import Graph
from vkops._model.operators import Series, State, Value
from vkops._model.resizing import ResizedPart, Resizer, kind
from vkops._model.walk import Network, Values, Walk
from vkops._ops.engine import alias
from vkops._ops.views import as_array, copy_on_write
from vkops._runtime.device import Device
from vkops._tensor import Tensor

MAX_TRACES = 64  # of the part that starts at one op
_MOST_KINDS = 8
MAX_ITERATIONS = 10**5  # of all loops in one call

Observer = Callable[[Compiled[Any], Sequence[Tensor]], None]


class _Part:
    """One trace. `end` is filled in when it is made."""

    is_stale = False

    def __init__(
        self, network: Network, constants: dict[int, Tensor], graph: Graph, start: Boundary
    ) -> None:
        self.end = end = Boundary()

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

    def run(self, tensors: Sequence[Tensor]) -> tuple[int, Values, State]:
        results = self.function(*tensors)
        return self.end.position, *self.end.filled(results)


def _as_input(x: Tensor) -> Tensor:
    """Dense, and no scalar, so that one trace serves all tensors of its spec."""
    is_plain = x._layout is None and x.ndim
    return x if is_plain else as_array(alias(x))


class _Traces(BoundedCache[Hashable, _Part | ResizedPart]):
    """Those of the part that starts at one op."""

    def __init__(self) -> None:
        super().__init__(MAX_TRACES)
        self.resizers: BoundedCache[Hashable, Resizer] = BoundedCache(_MOST_KINDS)


Parts = dict[tuple[Graph, int], _Traces]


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
        start = Boundary()
        tensors = [_as_input(each) for each in start.take(position, values, self.state)]
        key = self._device, start.key, *[tensor._spec for tensor in tensors]
        if (traces := self._parts.get((graph, position))) is None:
            traces = self._parts[graph, position] = _Traces()
        part = traces.get(key)
        if self.observer is not None:
            if not isinstance(part, _Part):
                traces.remember(key, part := _Part(self.network, self.constants, graph, start))
            self.observer(part.function, tensors)
            if graph is self.network.graph and part.end.position == len(graph.nodes):
                return part.end.position
        elif part is None or part.is_stale:
            part = traces.remember(key, self._new_part(traces, graph, start, tensors))
        position, reached, self.state = part.run(tensors)
        values.clear()
        values |= reached
        return position

    def _new_part(
        self, traces: _Traces, graph: Graph, start: Boundary, tensors: Sequence[Tensor]
    ) -> _Part | ResizedPart:
        if not start.series and set(start.state).issubset(self.network.variables):
            key = self._device, kind(start, tensors)
            resizer = traces.resizers.get(key) or traces.resizers.remember(key, Resizer())
            if part := resizer.part(self, graph, start, tensors, self._device):
                return part
        return _Part(self.network, self.constants, graph, start)
