"""Compiles each different group of a template's tasks on its own, and joins their programs."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from vkops._compiler.executable import Executable, starter
from vkops._compiler.graph import Argument, Computed, Constant, Graph, Node, outputs_of
from vkops._compiler.passes import optimize
from vkops._compiler.resizing.cuts import Group, cut
from vkops._compiler.resizing.steps import Known, Sized
from vkops._dtypes import UINT8
from vkops._kernels.index_map import IndexMap
from vkops._kernels.layout.remap import Remap
from vkops._runtime.backend import Lease, Program
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._storage import Watch

Changes: TypeAlias = Mapping[Any, Any]  # of tasks and constants
_Output: TypeAlias = tuple[Sized, int]


class _Form(NamedTuple):
    """A group without its buffers. Values are numbered: inputs first, then each task's outputs."""

    literals: tuple[Known | None, ...]  # for each input; kernels hold these among their parameters
    tasks: tuple[tuple[Sized, tuple[int, ...], tuple[str, ...]], ...]
    results: tuple[int, ...]

    @classmethod
    def of(cls, group: Group) -> "_Form":
        values = itertools.chain(group.inputs, *(each.outputs for each in group.tasks))
        numbers = {each: at for at, each in enumerate(values)}
        literals = (
            Known.of_constant(x) if isinstance(x, Constant) and x.literal is not None else None
            for x in group.inputs
        )
        tasks = (
            # Only a fault names its layer.
            (sized, tuple(numbers[x] for x in inputs), labels if sized.task.checks else ("",))
            for sized, inputs, _, labels, _ in group.tasks
        )
        return cls(tuple(literals), tuple(tasks), tuple(numbers[each] for each in group.outputs))


class _Shared:
    """All groups of one form."""

    def __init__(self, form: _Form, device: Device) -> None:
        self.form, self._device = form, device
        self._parts = frozenset[Hashable]([*(each[0] for each in form.tasks), *form.literals])
        self._unchanged: Executable | None = None

    def executable(self, changes: Changes) -> Executable:
        if not changes.keys().isdisjoint(self._parts):
            return _compiled(self.form, changes, self._device)
        self._unchanged = self._unchanged or _compiled(self.form, {}, self._device)
        return self._unchanged


@dataclass(frozen=True, eq=False)
class Resized:
    """Its program runs on these leases: arguments, constants, buffers, tables and faults."""

    device: Device
    constants: Sequence[Lease]
    sizes: Sequence[int]  # of the buffers, which each call takes from the pool
    tables: Sequence[Lease]
    checks: bool
    start: Callable[[list[Lease]], None]
    result_slots: Sequence[int]
    watch: Watch

    def run(self, arguments: Sequence[Lease]) -> list[Lease]:
        backend = self.device._backend
        leases = [*arguments, *self.constants, *map(backend.pool.lease, self.sizes), *self.tables]
        self.start([*leases, backend.faults.lease()] if self.checks else leases)
        return [leases[slot] for slot in self.result_slots]


class Groups:
    def __init__(
        self,
        device: Device,
        arguments: Sequence[Node],
        order: Sequence[Computed],
        results: Sequence[Node],
    ) -> None:
        self._device = device
        groups, results = cut(device._capabilities, order, results)
        read = dict.fromkeys(each for group in groups for each in group.inputs)
        constants = [each for each in read if isinstance(each, Constant)]
        self._constants = {Known.of_constant(each): at for at, each in enumerate(constants)}
        self._leases = [each.tensor._storage.memory for each in constants]
        given: list[Node] = [*arguments, *constants]
        self._first_buffer, (self._buffers, places) = len(given), _buffers(groups, results)
        slots = {each: at for at, each in enumerate(given)}
        slots |= {each: len(given) + number for each, number in places.items()}
        self._result_slots = [slots[each] for each in results]
        self._forms: dict[_Form, _Shared] = {}
        self._groups: list[tuple[_Shared, list[int], list[int]]] = []
        for group in groups:
            if (shared := self._forms.get(form := _Form.of(group))) is None:
                shared = self._forms[form] = _Shared(form, device)
            pairs = zip(group.inputs, form.literals, strict=True)
            inputs = [slots[each] for each, literal in pairs if literal is None]
            self._groups.append((shared, inputs, [slots[each] for each in group.outputs]))

    def resized(self, changes: Changes, watch: Watch) -> Resized:
        backend, constants = self._device._backend, list(self._leases)
        for known in self._constants.keys() & changes.keys():
            constants[self._constants[known]] = changes[known].contents
        built = {shared: shared.executable(changes) for shared in self._forms.values()}
        backend.pipelines.of([step.recipe for each in built.values() for step in each.steps])
        # One group's temporaries can lie where another's did.
        arenas = {shared: each.fresh[len(shared.form.results) :] for shared, each in built.items()}
        sizes = [max(_nbytes(each, changes) for each in held) for held in self._buffers]
        first_arena = self._first_buffer + len(sizes)
        sizes += map(max, itertools.zip_longest(*arenas.values(), fillvalue=0))
        tables = [lease for each in built.values() for lease in each.constants]
        slots, own = itertools.count(self._first_buffer + len(sizes)), {}
        faults = self._first_buffer + len(sizes) + len(tables)
        for shared, each in built.items():
            last = [*range(first_arena, first_arena + len(arenas[shared])), faults]
            own[shared] = each.program, [next(slots) for _ in each.constants], last
        parts = []
        for shared, inputs, outputs in self._groups:  # in the order of an executable's leases
            program, its_tables, last = own[shared]
            parts.append((program, inputs + its_tables + outputs + last))
        start = starter(backend, Program.joined(parts), len(parts))
        checks = any(each.checks for each in built.values())
        return Resized(
            self._device, constants, sizes, tables, checks, start, self._result_slots, watch
        )


def _buffers(
    groups: Sequence[Group], results: Sequence[Node]
) -> tuple[list[set[_Output]], dict[Node, int]]:
    """What each buffer holds in turn, and each value's buffer. A result has one to itself."""
    last_reads = {each: at for at, group in enumerate(groups) for each in group.inputs}
    returned, places = set(results), dict[Node, int]()
    buffers: list[set[_Output]] = []
    sizes: dict[int, int] = {}
    idle: list[int] = []
    for at, (inputs, tasks, outputs) in enumerate(groups):
        made = {x: (task.sized, index) for task in tasks for index, x in enumerate(task.outputs)}
        for each in outputs:
            size = _nbytes(made[each], {})
            if idle and each not in returned:
                idle.remove(number := min(idle, key=lambda other: abs(sizes[other] - size)))
            else:
                number = len(buffers)
                buffers.append(set())
            buffers[number].add(made[each])
            sizes[number], places[each] = max(sizes.get(number, 0), size), number
        spent = (x for x in inputs if last_reads[x] == at and x not in returned)
        idle += [places[each] for each in spent if each in places]
    return buffers, places


def _nbytes(output: _Output, changes: Changes) -> int:
    sized: Sized = changes.get(output[0], output[0])
    return sized.task.outputs[output[1]].nbytes


def _compiled(form: _Form, changes: Changes, device: Device) -> Executable:
    """Each of its results has memory of its own."""
    values: list[Any] = [changes.get(x, x).value if x else Argument(0) for x in form.literals]
    arguments, order = [each for each in values if isinstance(each, Argument)], []
    for old, sources, labels in form.tasks:
        task, input_bytes = changes.get(old, old)
        order.append(node := Computed(task, [values[at] for at in sources], labels))
        for source, nbytes in zip(node.inputs, input_bytes, strict=True):
            if isinstance(source, Argument):
                source.nbytes = max(source.nbytes, nbytes)
        values += outputs_of(node)
    results = [values[at] for at in form.results]
    optimize(graph := Graph(device._capabilities, results, order, {}))
    copies = []
    for at, each in enumerate(results):
        if isinstance(each, Argument | Constant) or each in results[:at]:  # its layouts cancel out
            spec = Spec(each.nbytes, UINT8)
            copies.append(Computed(Remap(spec, spec, (IndexMap.dense(spec.shape),)), [each], ("",)))
            results[at] = copies[-1]
    if copies:
        graph = Graph(graph.device, results, [*graph, *copies], {})
    return Executable(device, arguments, graph)
