"""A trace, and how a call repeats it on other tensors."""

import functools
import operator
import weakref
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vkops._compiler.executable import Executable
from vkops._compiler.guards import Guard
from vkops._compiler.outcomes import Leaf, Outcome
from vkops._ops.updating import owns_memory
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device
from vkops._storage import Storage, Watch
from vkops._tensor import Tensor


class Source(NamedTuple):
    """Where a storage of the outcome comes from. One field is set."""

    input: int | None = None
    result: int | None = None  # of the executable
    found: Storage | None = None  # it is this one, which is no variable
    made: Storage | None = None  # it starts with the values of this one


class Call(NamedTuple):
    trace: "Trace"
    inputs: Sequence[Storage]
    known: Sequence[Any]  # see `Marker`


@dataclass(eq=False)
class Trace:
    """Its inputs are the distinct storages among the arguments, the tensors that the guard gives
    first, and the `pinned` ones.
    """

    device: Device
    executable: Executable
    outcome: Outcome
    sources: Sequence[Source]
    constants: Watch
    written: Mapping[int, int]  # for each input that it writes to, the number of a result
    guard: Guard | None = None
    guarded_inputs: int = 0
    fixed: Collection[str] = ()  # the names of the places that hold its constants
    pinned: Sequence[weakref.ref[Storage]] = ()
    sharing: Sequence[int] | None = None  # each candidate's input, if that matters
    # Why it serves one call only, and for that call the storages that escaped to somewhere unknown.
    unrepeatable: str | None = None
    escaped: Mapping[Storage, Source] = field(default_factory=dict)

    def match(
        self, tensors: Sequence[Tensor], given: Sequence[Any], roots: Sequence[Any]
    ) -> Call | str:
        """The call, or else the name of what has changed."""
        if self.constants.has_fired:
            return "a tensor that it finds by itself"
        if self.guard is not None:
            if isinstance(found := self.guard(*roots), str):
                return found
            if found:
                count = self.guarded_inputs
                tensors, given = [*tensors, *found[:count]], [*given, *found[count:]]
        inputs: list[Any] = [tensor._storage for tensor in tensors]
        if self.pinned:
            inputs += [each() for each in self.pinned]
            if None in inputs:
                return "a tensor that it finds by itself"
        if self.sharing is not None:
            inputs, sharing = distinct(inputs)
            if sharing != self.sharing or any(inputs[at] in self.constants for at in self.written):
                return "which of its tensors share memory"
        return Call(self, inputs, given)

    @functools.cached_property
    def has_effects(self) -> bool:
        return bool(self.written or self.outcome.effects or self.escaped)

    @functools.cached_property
    def _only_result(self) -> tuple[Leaf, int] | None:
        leaf = self.outcome.results
        if type(leaf) is not Leaf or (result := self.sources[leaf.storage].result) is None:
            return None
        return None if self.has_effects else (leaf, self.executable.result_slots[result])

    def exposes(self, number: int) -> bool:
        """Whether it writes to this input, or gives out a view of it."""
        return number in self.written or Source(input=number) in self.sources

    def run(self, inputs: Sequence[Storage], known: Sequence[Any]) -> Any:
        """Hold `assigning` for it, if it has effects."""
        executable = self.executable
        if only := self._only_result:
            leases = executable.leases([each.memory for each in inputs])
            executable.start(leases)
            return Tensor._of(only[0].spec, Storage(self.device, leases[only[1]]), only[0].layout)
        for number in self.written:
            inputs[number].outdate()
        for number in executable.overwritten:
            if not owns_memory(storage := inputs[number]):
                storage.memory = executable.copy_of(storage.memory, number)
        leases = executable.leases([each.memory for each in inputs])
        storages = [self._storage(each, inputs, leases) for each in self.sources]
        results, changes = self.outcome.filled(known, storages, self.unrepeatable is not None)
        steps: list[Any] = [functools.partial(executable.start, leases), *changes]
        for number, result in self.written.items():
            steps += _moves(inputs[number], self.device, leases[executable.result_slots[result]])
        for storage, source in self.escaped.items():
            steps += _moves(storage, self.device, self._storage(source, inputs, leases).memory)
        try:
            # No Python runs, so Ctrl-C cannot come between them.
            deque(map(operator.call, steps), 0)
        finally:
            for number in self.written:
                inputs[number].outdate()  # another thread may have read it in the meantime
        return results

    def _storage(self, source: Source, inputs: Sequence[Storage], leases: list[Lease]) -> Storage:
        if source.input is not None:
            return inputs[source.input]
        if source.result is not None:
            return Storage(self.device, leases[self.executable.result_slots[source.result]])
        if source.made is not None:
            return Storage(source.made.owner, source.made.memory, source.made.version)
        assert source.found is not None
        return source.found


def _moves(storage: Storage, device: Device, memory: Lease) -> list[Callable[[], object]]:
    fields = {"owner": device, "memory": memory, "version": None}
    return [functools.partial(setattr, storage, *each) for each in fields.items()]


def distinct(storages: Sequence[Storage]) -> tuple[list[Storage], list[int]]:
    """Each storage once, and for each of `storages` its place among those."""
    numbers: dict[Storage, int] = {}
    sharing = [numbers.setdefault(each, len(numbers)) for each in storages]
    return list(numbers), sharing
