"""A traced function as one native list of dispatches."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from vkops._capabilities import Trait
from vkops._compiler.graph import Argument, Computed, Constant, Graph, Node, outputs_of
from vkops._compiler.passes.memory import Lifetime, homes, lay_out, temporaries
from vkops._errors import VkopsError
from vkops._kernels.dispatch import FAULTS
from vkops._kernels.faults import site_of
from vkops._runtime.backend import Backend, Lease, Program
from vkops._runtime.device import Device
from vkops._runtime.pipelines import KernelStatistics
from vkops._runtime.programs import Linked, LinkedTask, is_indivisible, link_task
from vkops._spec import Spec
from vkops._storage import Storage

_REPLAY_FROM = 4  # dispatches; fewer are cheaper to add to the open sequence than to submit alone

_Places: TypeAlias = dict[Hashable, tuple[int, int]]  # which lease each buffer is in, and where


@dataclass(frozen=True)
class DispatchInfo:
    """One run of a kernel in a compiled function. The names may change between releases.

    Attributes:
        op: your ops, or a model's layers, that it carries out.
        shader: the kernel's name.
        output: what it computes, or helps to compute.
        grid: its workgroups along each axis.
        seconds: its time on the device, from `profile`; None from `explain`.
        statistics: what the driver's compiler says of the kernel, if the driver offers that.
        warning: why it is slow and what to do, for heavy float64 on a device that is slow at that.
    """

    op: str
    shader: str
    output: Spec
    grid: tuple[int, int, int]
    seconds: float | None = None
    statistics: KernelStatistics | None = None
    warning: str | None = None


@dataclass(frozen=True)
class MemoryInfo:
    """The device memory that a compiled call needs for its temporaries.

    Attributes:
        arena_bytes: what they take.
        peak_live_bytes: the most that is alive at once, and so the least that they could take.
    """

    arena_bytes: int
    peak_live_bytes: int


def _plan_of(node: Computed, linked: Callable[..., LinkedTask]) -> LinkedTask:
    try:
        return linked(node.task, tuple(source.nbytes if source else 0 for source in node.inputs))
    except VkopsError as error:
        error._op = node.labels[-1]
        raise


def _blaming(label: str, step: Linked) -> Linked:
    """Have its fault name the user's op or the model's layer, whose task others may share."""
    if step.site_word is None or not label:
        return step
    push = list(step.push)
    push[step.site_word] = site_of(push[step.site_word])._replace(op=label).number
    return step._replace(push=push)


def starter(
    backend: Backend, program: Program, dispatches: int, must_finish: bool = False
) -> Callable[[list[Lease]], None]:
    is_alone = dispatches >= _REPLAY_FROM or must_finish
    return functools.partial(backend.stream.replay if is_alone else backend.stream.run, program)


class Executable:
    """Its program runs on these leases: arguments, then constants, results, arenas and faults."""

    def __init__(self, device: Device, arguments: Sequence[Argument], graph: Graph) -> None:
        self.arguments, self.nodes = arguments, list(graph)
        self._backend, self._device = device._backend, device._capabilities
        linked = functools.cache(functools.partial(link_task, device=self._device))
        self._plans = [_plan_of(node, linked) for node in self.nodes]
        places: _Places = {argument: (slot, 0) for slot, argument in enumerate(arguments)}
        self.constants = self._place_constants(places, graph.results)
        self.fresh, self.memory = self._place_the_rest(places, graph)
        self.checks = any(node.task.checks for node in self.nodes)
        places[FAULTS] = len(arguments) + len(self.constants) + len(self.fresh), 0
        self.result_slots = [places[result][0] for result in graph.results]
        firsts = set(homes(graph).values())
        self.overwritten = [number for number, each in enumerate(arguments) if each in firsts]

        self.steps: list[Linked] = []
        for node, plan in zip(self.nodes, self._plans, strict=True):
            scratch = ((node, each) for each in plan.scratch)
            buffers = *node.inputs, node, *plan.tables, *scratch, *outputs_of(node)[1:], FAULTS
            own = [places[node if buffer is None else buffer] for buffer in buffers]
            self.steps += (_blaming(node.labels[-1], step.moved(own)) for step in plan.steps)

    def _place_constants(self, places: _Places, results: Sequence[Node]) -> list[Lease]:
        sources = [*(source for node in self.nodes for source in node.inputs), *results]
        tables = dict.fromkeys(table for plan in self._plans for table in plan.tables)
        leases: dict[Hashable, Lease] = {
            **{each: each.tensor._storage.memory for each in sources if isinstance(each, Constant)},
            **{table: self._backend.upload(table.values) for table in tables},
        }
        places |= {key: (slot, 0) for slot, key in enumerate(leases, len(places))}
        return list(leases.values())

    def _place_the_rest(self, places: _Places, graph: Graph) -> tuple[list[int], MemoryInfo]:
        """The sizes of the results and the arenas."""
        pool, results, updates = self._backend.pool, graph.results, homes(graph)
        firsts = dict.fromkeys(updates.get(result, result) for result in results)
        returned = [first for first in firsts if first not in places]
        places |= {result: (slot, 0) for slot, result in enumerate(returned, len(places))}
        lasting = {node: places[first] for node, first in updates.items() if first in places}
        lifetimes, blocks = temporaries(self.nodes, {*returned, *lasting})
        for step, (node, plan) in enumerate(zip(self.nodes, self._plans, strict=True)):
            lifetimes |= {(node, each): Lifetime(each.nbytes, step, step) for each in plan.scratch}
        layout, first = lay_out(lifetimes, pool.alignment, pool.largest), len(places)
        places |= {key: (first + arena, offset) for key, (arena, offset) in layout.places.items()}
        places.update(lasting | {temporary: places[block] for temporary, block in blocks.items()})
        sizes = [result.nbytes for result in returned] + layout.arenas
        return sizes, MemoryInfo(sum(layout.arenas), layout.peak_live_bytes)

    @property
    def dispatches(self) -> list[DispatchInfo]:
        offered = Trait.STATISTICS in self._device.traits
        return [
            DispatchInfo(
                " > ".join(node.labels),
                dispatch.shader,
                node.task.output,
                dispatch.grid or (dispatch.workgroups, 1, 1),
                statistics=self._backend.pipelines.statistics(step.recipe) if offered else None,
                warning=self._backend.advice(step, self._device),
            )
            for node, plan in zip(self.nodes, self._plans, strict=True)
            for dispatch, step in zip(plan.dispatches, plan.steps, strict=True)
        ]

    @functools.cached_property
    def program(self) -> Program:
        return self._backend.program(self.steps, self._device)

    @functools.cached_property
    def start(self) -> Callable[[list[Lease]], None]:
        """Records the whole call, on what `leases` gives. It runs no Python."""
        must_finish = bool(self.overwritten) and is_indivisible(self.steps, all_write=True)
        return starter(self._backend, self.program, len(self.steps), must_finish)

    def copy_of(self, lease: Lease, argument: int) -> Lease:
        return self._backend.copy(lease, self.arguments[argument].nbytes)

    def sparing(self, arguments: Sequence[Storage]) -> list[Lease]:
        """Leases for a call that leaves these storages as they are."""
        leases = [argument.memory for argument in arguments]
        for number in self.overwritten:
            leases[number] = self.copy_of(leases[number], number)
        return leases

    def time(self, arguments: list[Lease]) -> list[float]:
        programs = [self._backend.program([step], self._device) for step in self.steps]
        return self._backend.time(programs, self.leases(arguments))

    def leases(self, arguments: list[Lease]) -> list[Lease]:
        """Those of one call, which `result_slots` point into."""
        # Arenas go back to the pool after each call, so idle traces hold no temporaries.
        leases = [*arguments, *self.constants, *map(self._backend.pool.lease, self.fresh)]
        return [*leases, self._backend.faults.lease()] if self.checks else leases
