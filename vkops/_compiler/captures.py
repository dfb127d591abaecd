"""The tensors that a traced function finds by itself, and the stand-ins for their storages.

One in a closure, a global or an object is a constant, and a write to it ends the traces of it.
Once it has changed, traces take it as a variable: one more input, beside the arguments.
"""

import weakref
from collections.abc import Callable
from typing import NamedTuple

from vkops._compiler.graph import Argument
from vkops._errors import ArgumentError
from vkops._ops.engine import storage_bytes
from vkops._runtime.device import Device
from vkops._storage import Storage, Watch, changing
from vkops._tensor import Tensor


class Variable(NamedTuple):
    argument: Argument
    stand_in: Storage

    @property
    def is_written(self) -> bool:
        return self.stand_in.memory is not self.argument


class Captures:
    """With `keeps_constants`, only arguments and what the function writes to are variables."""

    def __init__(
        self, device: Device, traced: Callable[[Argument], Storage], keeps_constants: bool
    ) -> None:
        self.variables: dict[Storage, Variable] = {}
        self.found: set[Storage] = set()  # those that it reached other than as an argument
        self.made = weakref.WeakSet[Storage]()
        self.watch = Watch()
        self.has_guessed = False  # whether a variable could have been a constant
        self._device, self._traced, self._keeps_constants = device, traced, keeps_constants

    def stand_in(self, x: Tensor) -> Tensor:
        """Make its storage a variable."""
        storage = x._storage
        if storage not in self.variables:
            argument = Argument(storage_bytes(x))
            self.variables[storage] = Variable(argument, self._traced(argument))
        return Tensor._of(x._spec, self.variables[storage].stand_in, x._layout)

    def expect_changes(self, x: Tensor) -> bool:
        """Make it a variable, unless it is too late for that, or constants are to be kept."""
        storage = x._storage
        if storage not in self.variables:
            is_free = storage not in self.watch and storage not in self.made
            if self._keeps_constants or not is_free or storage.owner is not self._device:
                return False
            self.has_guessed = True
        self.stand_in(x)
        return True

    def operand(self, x: Tensor) -> Tensor:
        storage = x._storage
        if storage in self.variables or (storage in changing and self.expect_changes(x)):
            self.found.add(storage)
            return self.stand_in(x)
        if isinstance(storage.owner, Device) and storage not in self.made:
            self.watch.add(storage)
        return x

    def target(self, x: Tensor) -> Tensor:
        owner = x._storage.owner
        if not isinstance(owner, Device) or x._storage in self.made:
            return x
        if owner is not self._device:
            raise ArgumentError(
                f"the compiled function runs on {self._device!r}, and assigns to a tensor "
                f"on {owner!r}; move it with to_device, or pass it as an argument"
            )
        self.found.add(x._storage)
        return self.stand_in(x)

    def finish(self) -> None:
        """Watch what it made too, as a cache may have kept that. Let go of the variables."""
        for storage in self.made:
            self.watch.add(storage)
        for storage in self.found:
            self.watch.add_shapes(storage)
        self.variables, self.found = {}, set()
