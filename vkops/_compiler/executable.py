"""A traced function as one native list of dispatches."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from vkops._compiler.graph import Argument, Computed, Constant, Node
from vkops._compiler.memory import Lifetime, lay_out
from vkops._kernels.elementwise.program import Elementwise
from vkops._plan import Buffer, Input, Output, Task
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device
from vkops._runtime.launch import private_buffers
from vkops._runtime.programs import Locate
from vkops._spec import Spec

_REPLAY_FROM = 4  # dispatches; fewer are cheaper to add to the open sequence than to submit alone


@dataclass(frozen=True)
class DispatchInfo:
    """One dispatch of a compiled function. The names describe today's kernels, and may change."""

    op: str
    shader: str
    output: Spec
    grid: tuple[int, int, int]
    seconds: float | None = None  # on the device; set by `profile`


@dataclass(frozen=True)
class MemoryInfo:
    """What a compiled call's temporaries take, and the most of them that are alive at once."""

    arena_bytes: int
    peak_live_bytes: int


class Executable:
    """Its program runs on these leases: arguments, then constants, then results and arenas."""

    def __init__(
        self,
        device: Device,
        arguments: Sequence[Argument],
        nodes: Sequence[Computed],
        results: Sequence[Node],
    ) -> None:
        self._backend = device._backend
        plans = [
            node.task.dispatches(device._capabilities) if node.task.output.size else ()
            for node in nodes
        ]
        self._constants: list[Lease] = []
        self._places: dict[Hashable, tuple[int, int, int]] = {
            argument: (slot, 0, argument.nbytes) for slot, argument in enumerate(arguments)
        }
        lifetimes: dict[Hashable, Lifetime] = {}
        returned = set(results)
        for step, (node, dispatches) in enumerate(zip(nodes, plans, strict=True)):
            tables, scratch = private_buffers(dispatches)
            for table in tables:
                self._keep(table, self._backend.upload(table.values), table.values.nbytes)
            lifetimes |= {(node, each): Lifetime(each.nbytes, step, step) for each in scratch}
            for source in node.inputs:
                if source in lifetimes:
                    lifetimes[source].last = step
                elif isinstance(source, Constant):
                    self._keep(source, source.tensor._data, source.tensor.nbytes)
            if node not in returned:
                lifetimes[node] = Lifetime(node.task.output.nbytes, step, step)

        self._fresh: list[int] = []
        for node in filter(returned.__contains__, nodes):
            self._places[node] = len(self._places), 0, node.task.output.nbytes
            self._fresh.append(node.task.output.nbytes)
        pool, first_arena = self._backend.pool, len(self._places)
        layout = lay_out(lifetimes, pool.alignment, pool.largest)
        for key, (arena, offset) in layout.places.items():
            self._places[key] = first_arena + arena, offset, lifetimes[key].nbytes
        self._fresh += layout.arenas

        self._steps = [
            (each, self._locator(node))
            for node, plan in zip(nodes, plans, strict=True)
            for each in plan
        ]
        self._program = self._backend.linker.link(self._steps)
        stream = self._backend.stream
        self._start = stream.replay if len(self._steps) >= _REPLAY_FROM else stream.run
        self.result_slots = [self._places[result][0] for result in results]
        self.memory = MemoryInfo(sum(layout.arenas), layout.peak_live_bytes)
        self.dispatches = [
            DispatchInfo(_describe(node.task), each.shader, node.task.output, each.grid)
            for node, plan in zip(nodes, plans, strict=True)
            for each in plan
        ]

    def run(self, arguments: list[Lease]) -> list[Lease]:
        """Record the whole call, and return the leases that `result_slots` point into."""
        leases = self._leases(arguments)
        self._start(self._program, leases)
        return leases

    def time(self, arguments: list[Lease]) -> list[float]:
        programs = [self._backend.linker.link([step]) for step in self._steps]
        return self._backend.time(programs, self._leases(arguments))

    def _leases(self, arguments: list[Lease]) -> list[Lease]:
        # Arenas go back to the pool after each call, so idle traces hold no temporaries.
        return [*arguments, *self._constants, *map(self._backend.pool.lease, self._fresh)]

    def _keep(self, key: Hashable, lease: Lease, nbytes: int) -> None:
        if key not in self._places:
            self._places[key] = len(self._places), 0, nbytes
            self._constants.append(lease)

    def _locator(self, node: Computed) -> Locate:
        places = self._places

        def locate(buffer: Buffer) -> tuple[int, int, int]:
            if isinstance(buffer, Input):
                return places[node.inputs[buffer.index]]
            if isinstance(buffer, Output):
                return places[node]
            return places.get(buffer) or places[node, buffer]

        return locate


def _describe(task: Task) -> str:
    if isinstance(task, Elementwise):
        return " > ".join(step.op.name.lower() for step in task.steps)
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", type(task).__name__.strip("_")).lower()
