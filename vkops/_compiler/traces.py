"""Traces a function once, and repeats that call on other tensors."""

import copy
import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from vkops._compiler.arguments import Arguments, Outcome, Snapshot, call_on_copies, identical
from vkops._compiler.captures import Assignments
from vkops._compiler.executable import Executable
from vkops._compiler.graph import Argument, Node
from vkops._compiler.passes import optimize
from vkops._compiler.tracer import Tracer
from vkops._errors import ArgumentError, LimitError
from vkops._ops.engine import snapshot
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._tensor import Tensor, Watch


@dataclass(frozen=True)
class _Result:
    """Stands for one of the executable's results."""

    spec: Spec
    number: int


@dataclass(frozen=True)
class _Holder:
    """An object that the function made, with the traced tensors inside it by their ids."""

    value: Any
    results: dict[int, _Result]


@dataclass(frozen=True)
class Trace:
    device: Device
    executable: Executable
    outcome: Outcome
    repeatable: bool  # not if the function changed an object, which only its Python can do again
    constants: Watch
    variables: Sequence[weakref.ref[Tensor]]
    assignments: Assignments | None

    def living_variables(self) -> list[Tensor] | None:
        """None if one has died, as the function must then find another."""
        living = [tensor for each in self.variables if (tensor := each()) is not None]
        return living if len(living) == len(self.variables) else None

    def call(self, tensors: Sequence[Tensor], given: Sequence[Any]) -> Any:
        if self.assignments is None:
            leases = self.executable.run([tensor._storage for tensor in tensors])
        else:
            leases = self.assignments.run(self.executable, tensors, given)
        results = self.outcome.results
        if type(results) is _Result and not self.outcome.changes:
            return self._filled(leases, results)
        return self.outcome.repeat(given, functools.partial(self._filled, leases))

    def _filled(self, leases: list[Lease], leaf: Any) -> Any:
        if type(leaf) is _Result:
            return Tensor(leaf.spec, self.device, leases[self.executable.result_slots[leaf.number]])
        if type(leaf) is _Holder:
            tensors = {key: self._filled(leases, result) for key, result in leaf.results.items()}
            return copy.deepcopy(leaf.value, tensors)
        return copy.copy(leaf) if type(leaf) is Tensor else leaf


def trace(
    function: Callable[..., Any], arguments: Arguments, tensors: Sequence[Tensor], device: Device
) -> tuple[Trace, list[Tensor]]:
    """The trace of `function`, where `tensors` are the arguments' data, and its variables."""
    tracer = Tracer(device)
    captures = tracer.captures
    inputs = [Argument(tensor.nbytes) for tensor in tensors]
    stand_ins = [Tensor(t._spec, tracer, node) for t, node in zip(tensors, inputs, strict=True)]
    nodes: list[Node] = []

    def numbered(tensor: Tensor) -> _Result:
        nodes.append(tracer.node_of(tensor))
        return _Result(tensor._spec, len(nodes) - 1)

    def marked(leaf: Any) -> Any:
        if type(leaf) is Tensor:
            leaf = captures.operand(leaf)
            return snapshot(leaf) if isinstance(leaf._owner, Device) else numbered(leaf)
        held = {id(each): captures.stand_in(each) for each in Snapshot([leaf]).tensors}
        inside = {key: numbered(each) for key, each in held.items() if each._owner is tracer}
        return _Holder(leaf, inside) if inside else leaf

    before = arguments.snapshot()
    try:
        with device, tracer.active():
            outcome = call_on_copies(function, arguments, stand_ins, marked)
        variables = [variable.tensor for variable in captures.variables.values()]
        inputs += [variable.argument for variable in captures.variables.values()]
        assigned = {
            number: numbered(tensor).number
            for number, tensor in enumerate([*stand_ins, *map(captures.stand_in, variables)])
            if tensor._storage is not inputs[number]
        }
        after = arguments.snapshot()
        stored = [(tensor, numbered(tensor)) for tensor in after.tensors if tensor._owner is tracer]
        graph = tracer.graph(nodes, {inputs[number]: at for number, at in assigned.items()})
    finally:
        tracer.finish()
    repeatable = before.key == after.key and identical(before.tensors, after.tensors)
    optimize(graph)
    try:
        executable = Executable(device, inputs, graph)
    except LimitError:
        # A dispatch does not know its op, but the eager call's error names it.
        if repeatable and not variables:
            with device:
                call_on_copies(function, arguments, [*map(copy.copy, tensors)], lambda leaf: leaf)
        raise
    if stored:  # the function left these in the caller's objects, so they need their values now
        leases = executable.run(executable.sparing([*tensors, *variables]))
        for tensor, result in stored:
            tensor._owner, tensor._derived = device, None
            tensor._storage = leases[executable.result_slots[result.number]]
    if outcome.changes or not repeatable:
        _refuse_shared_containers(arguments, before)
    assignments = Assignments(assigned, len(variables), captures.watch) if assigned else None
    weak = [weakref.ref(variable) for variable in variables]
    made = Trace(device, executable, outcome, repeatable, captures.watch, weak, assignments)
    return made, variables


def _refuse_shared_containers(arguments: Arguments, objects: Snapshot) -> None:
    """The function saw a copy of each list and dict, but an object still has the original."""
    for each in arguments.given:
        if type(each) in (list, dict) and each in objects:
            raise ArgumentError(
                f"a {type(each).__name__} is both an argument and part of another one, so a "
                "compiled function cannot change its arguments; pass it in one way only"
            )
