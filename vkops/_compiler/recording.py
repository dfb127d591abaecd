"""Makes a trace: runs a function on stand-ins, notes all that it did, and takes that back."""

import functools
import gc
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vkops._compiler.arguments import Arguments, Copies
from vkops._compiler.executable import Executable
from vkops._compiler.graph import Argument, Node
from vkops._compiler.guards import guard_of
from vkops._compiler.outcomes import Effect, Marker, Outcome
from vkops._compiler.passes import optimize
from vkops._compiler.tracer import Tracer
from vkops._compiler.traces import Call, Source, Trace, distinct
from vkops._errors import ArgumentError
from vkops._runtime.device import Device
from vkops._state.places import Change, Kind, Place, flattened
from vkops._state.snapshots import Snapshot
from vkops._state.watcher import Watcher
from vkops._storage import Storage
from vkops._tensor import Tensor


@dataclass
class History:
    """What earlier traces of a function, for the same arguments, found out about its state."""

    tensors: dict[str, list[weakref.ref[Tensor]]] = field(default_factory=dict)  # by place
    varying: set[str] = field(default_factory=set)  # places that get other tensors
    keeps_constants: bool = False  # if the function needs the values of tensors that change

    def expects_changes(self, place: Place) -> bool:
        earlier = self.tensors.get(place.name)
        if earlier and all(each() is not place.value for each in earlier):
            self.varying.add(place.name)
        return place.name in self.varying

    def note(self, places: Sequence[Place]) -> None:
        now: dict[str, list[weakref.ref[Tensor]]] = {}
        for place in places:
            if place.kind is Kind.TENSOR:
                now.setdefault(place.name, []).append(weakref.ref(place.value))
        self.tensors |= now


class _Done(NamedTuple):
    outcome: Outcome
    places: list[Place]  # whose objects the outcome names
    held: set[Storage]  # by objects that the function made
    cause: str | None  # what it changed that only its own Python can change again


class Recording:
    """`roots` name the function and the arguments' objects. Without any, no state is watched.

    `void` is called when an object dies that the trace was made for.
    """

    def __init__(
        self,
        device: Device,
        history: History,
        roots: Sequence[tuple[str, Any]],
        void: Callable[[Any], object],
    ) -> None:
        self._tracer = Tracer(device, history.keeps_constants)
        self.captures = self._tracer.captures
        self._history, self._roots, self._void = history, roots, void
        self._watcher: Watcher | None = None
        self._loose: list[Place] = []  # those whose tensors are inputs
        self._numbers: dict[Storage, int] = {}  # of those in the outcome
        self._results: list[Node] = []
        self._has_found = False  # whether a pattern has a tensor from nowhere that it read

    def restore(self) -> None:
        """Take back the rest of what the function did, if its call is not to be made after all."""
        if self._watcher is not None:
            self._watcher.restore()

    def trace(
        self, function: Callable[..., Any], arguments: Arguments, tensors: Sequence[Tensor]
    ) -> Call:
        """`tensors` are the arguments' data."""
        try:
            try:
                done = self._run(function, arguments, tensors)
            finally:
                if self._watcher is not None:
                    self._watcher.undo()
            return self._finished(done, arguments, tensors)
        except BaseException:
            self.restore()
            raise
        finally:
            self._tracer.finish()

    def _run(
        self, function: Callable[..., Any], arguments: Arguments, tensors: Sequence[Tensor]
    ) -> _Done:
        copies = Copies(arguments, [*map(self.captures.stand_in, tensors)])
        if self._roots:
            self._watcher = Watcher(self._roots, self._note)
            function = functools.partial(self._watcher.call, function)
        with self._tracer.device, self._tracer.active():
            results = function(*copies.args, **copies.kwargs)
        marker = Marker(copies.given, self._watcher, self._number)
        refilled = dict(copies.changed())
        effects = [Effect(at, None, None, marker.pattern(new)) for at, new in refilled.items()]
        causes: list[str] = []
        if (watcher := self._watcher) is not None:
            changes = watcher.changes()
            changed = {id(each.holder.value) for each in changes}
            for change in changes:
                if change.access is None and not self._is_surely_own(change, watcher):
                    watcher.leave(change)
            causes = watcher.unrepeatable()
            for change in watcher.changes():
                marker.has_new_objects = self._has_found = False
                holder, value = marker.number_of(change.holder), marker.pattern(change.new)
                effects.append(Effect(holder, change.access, change.key, value))
                causes += [change.name] * (marker.has_new_objects or self._has_found)
            causes += ["its state, which cannot all be watched,"] * (not watcher.is_complete)
            changed |= {id(arguments.given[at]) for at in refilled}
            _refuse_shared_containers(arguments, watcher.by_id.keys() & changed)
        outcome = Outcome(marker.pattern(results), effects)
        held = {tensor._storage for holder in marker.holders for tensor in holder.tensors}
        return _Done(outcome, marker.places, held, next(iter(causes), None))

    def _is_surely_own(self, change: Change, watcher: Watcher) -> bool:
        """Whether no other thread can have changed the items so: then calls may repeat it."""
        before, after = (
            {id(each): each for each in flattened(c)} for c in (change.old, change.new)
        )
        added = Snapshot([after[key] for key in after.keys() - before], watcher.by_id.__contains__)
        storages = [each._storage for each in added.tensors]
        is_traced = any(
            each.owner is self._tracer or each in self.captures.made for each in storages
        )
        return is_traced or (before.keys() == after.keys() and len(change.old) == len(change.new))

    def _note(self, place: Place) -> None:
        if self._history.expects_changes(place) and self.captures.expect_changes(place.value):
            self._loose.append(place)

    def _number(self, tensor: Tensor) -> int:
        storage = tensor._storage
        if storage in self.captures.variables:
            storage = self.captures.operand(tensor)._storage
        self._has_found |= storage.owner is not self._tracer and storage not in self.captures.made
        return self._numbers.setdefault(storage, len(self._numbers))

    def _result(self, storage: Storage) -> int:
        self._results.append(storage.memory)
        return len(self._results) - 1

    def _finished(self, done: _Done, arguments: Arguments, tensors: Sequence[Tensor]) -> Call:
        places = [] if self._watcher is None else self._watcher.places
        reached = [each._storage for each in (*tensors, *(place.value for place in self._loose))]
        fixed = [p for p in set(places).difference(self._loose) if p.kind is Kind.TENSOR]
        pinned = self._pinned({place.value._storage for place in fixed})
        inputs, sharing = distinct(reached + pinned)
        nodes, written, sources = self._inputs_and_sources(inputs)
        escaped = {each: Source(result=self._result(each)) for each in self._escaped(done.held)}
        graph = self._tracer.graph(self._results, {nodes[at]: n for at, n in written.items()})
        optimize(graph)
        trace = Trace(
            self._tracer.device,
            Executable(self._tracer.device, nodes, graph),
            done.outcome,
            sources,
            self.captures.watch,
            written,
            guarded_inputs=len(self._loose),
            fixed={place.name for place in fixed},
            pinned=[*map(weakref.ref, pinned)],
            sharing=sharing if written or len(inputs) < len(sharing) else None,
            unrepeatable=done.cause or ("a tensor that it leaves in a cache" if escaped else None),
            escaped=escaped,
        )
        self._history.note(places)
        if self._watcher is not None and trace.unrepeatable is None:
            roots, wanted = self._watcher.roots, [*self._loose, *done.places]
            trace.guard = guard_of(places, roots, set(self._loose), wanted, self._void)
        return Call(trace, inputs, [*arguments.given, *(place.value for place in done.places)])

    def _pinned(self, fixed: set[Storage]) -> list[Storage]:
        """The variables that the function will find again, whatever is passed or rebound."""
        loose = {place.value._storage for place in self._loose}
        return [
            each
            for each in self.captures.variables
            if each in self.captures.found and (each in fixed or each not in loose)
        ]

    def _inputs_and_sources(
        self, inputs: Sequence[Storage]
    ) -> tuple[list[Argument], dict[int, int], list[Source]]:
        """The inputs' nodes, the results that they are to become, and the outcome's storages."""
        variables = [self.captures.variables[each] for each in inputs]
        numbers = {variable.stand_in: at for at, variable in enumerate(variables)}
        written = {at: self._result(v.stand_in) for at, v in enumerate(variables) if v.is_written}

        def source(storage: Storage) -> Source:
            if storage in numbers:
                return Source(input=numbers[storage])
            if storage.owner is self._tracer:
                return Source(result=self._result(storage))
            if storage in self.captures.made:
                return Source(made=Storage(storage.owner, storage.memory, storage.version))
            return Source(found=storage)

        return [each.argument for each in variables], written, [*map(source, self._numbers)]

    def _escaped(self, held: set[Storage]) -> list[Storage]:
        """The traced storages that live on, though the function's known changes are undone."""
        self._numbers = {}
        self._tracer.let_go()
        if self._watcher is not None and any(each not in held for each in self._tracer.storages):
            gc.collect()
            return [each for each in self._tracer.storages if each not in held]
        return []


def _refuse_shared_containers(arguments: Arguments, found_and_changed: set[int]) -> None:
    """The function saw a copy of each list and dict, but elsewhere it found the original."""
    for each in arguments.given:
        if type(each) in (list, dict) and id(each) in found_and_changed:
            raise ArgumentError(
                f"a {type(each).__name__} is both an argument and found in another way, so a "
                "compiled function cannot change it; reach it in one way only"
            )
