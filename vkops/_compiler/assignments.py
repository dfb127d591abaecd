"""Carries a compiled function's assignments over to the tensors that it is called with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vkops._compiler.executable import Executable
from vkops._errors import ArgumentError
from vkops._ops.updating import Watch, assigning, outdate, owns_memory
from vkops._runtime.backend import Lease
from vkops._tensor import Tensor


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
