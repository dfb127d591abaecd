"""The tensors that a traced function finds by itself, and its assignments to tensors.

Those in closures, globals and objects are constants, and assigning to one ends the trace that read
it. But a tensor that a compiled function assigns to is a variable: from then on, traces take it as
one more argument.
"""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from vkops._compiler.executable import Executable
from vkops._compiler.graph import Argument
from vkops._errors import ArgumentError
from vkops._ops.updating import assigning, outdate, owns_memory
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device
from vkops._tensor import Tensor, Watch
from vkops._tracing import Recorder

_ById: TypeAlias = weakref.WeakValueDictionary[int, Tensor]  # tensors do not hash

_known_variables = _ById()


class Variable(NamedTuple):
    tensor: Tensor
    argument: Argument
    stand_in: Tensor


class Captures:
    def __init__(self, tracer: Recorder) -> None:
        self.variables: dict[int, Variable] = {}  # by the tensor's id
        self.watch = Watch()
        self._tracer, self._made, self._read = tracer, _ById(), _ById()

    def note_made(self, tensors: Iterable[Tensor]) -> None:
        self._made.update((id(tensor), tensor) for tensor in tensors)

    def stand_in(self, x: Tensor) -> Tensor:
        variable = self.variables.get(id(x))
        return x if variable is None else variable.stand_in

    def source(self, x: Tensor) -> Tensor:
        if isinstance((x := self.stand_in(x))._owner, Device):
            self._read[id(x)] = x
        return x

    def operand(self, x: Tensor) -> Tensor:
        if x._owner is self._tracer.device and id(x) in _known_variables:
            return self._as_variable(x)
        return self.source(x)

    def target(self, x: Tensor) -> Tensor:
        if not isinstance(x._owner, Device) or id(x) in self._made:
            return x
        if x._owner is not self._tracer.device:
            raise ArgumentError(
                f"the compiled function runs on {self._tracer.device!r}, and assigns to a tensor "
                f"on {x._owner!r}; move it with to_device, or pass it as an argument"
            )
        _known_variables[id(x)] = x
        return self._as_variable(x)

    def finish(self) -> None:
        """Watch the constants, and let go of the variables."""
        for tensor in (*self._read.values(), *self._made.values()):
            self.watch.add(tensor)
        self.variables = {}

    def _as_variable(self, x: Tensor) -> Tensor:
        if id(x) not in self.variables:
            if self._read.pop(id(x), None) is not None:
                self.watch.has_fired = True  # what was made of it so far serves this call only
            argument = Argument(x.nbytes)
            self.variables[id(x)] = Variable(x, argument, Tensor(x._spec, self._tracer, argument))
        return self.stand_in(x)


@dataclass(frozen=True)
class Assignments:
    results: Mapping[int, int]  # by the number of each argument that the function assigns to
    variables: int  # how many of the arguments, at their end, the function finds by itself
    constants: Watch

    def run(
        self, executable: Executable, tensors: Sequence[Tensor], given: Sequence[object]
    ) -> list[Lease]:
        self._check(tensors, given)
        with assigning:
            for number in self.results:
                outdate(tensors[number])
            for number in executable.overwritten:
                if not owns_memory(tensor := tensors[number]):
                    tensor._storage = executable.copy_of(tensor._storage, number)
            leases = executable.run([tensor._storage for tensor in tensors])
            for number, result in self.results.items():
                tensors[number]._storage = leases[executable.result_slots[result]]
        return leases

    def _check(self, tensors: Sequence[Tensor], given: Sequence[object]) -> None:
        passed, first_variable = set(map(id, given)), len(tensors) - self.variables
        variables = set(map(id, tensors[first_variable:]))
        for number in self.results:
            tensor = tensors[number]
            if number < first_variable and id(tensor) not in passed:
                raise assigned_to_array()
            is_found = id(tensor) in variables or tensor in self.constants
            if is_found and id(tensor) in passed:
                raise ArgumentError(
                    "a compiled function assigns to a tensor that it is given and also finds in a "
                    "closure, global or object; reach it in one way only"
                )


def assigned_to_array() -> ArgumentError:
    return ArgumentError(
        "a compiled function cannot assign to an array that it is given; pass a tensor, or assign "
        "to the argument's copy()"
    )
