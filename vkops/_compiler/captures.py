"""The tensors that a traced function finds by itself: in closures, globals and objects.

They are constants, and assigning to one ends the trace that read it. But a tensor that a compiled
function assigns to is a variable: from then on, traces take it as one more argument.
"""

import weakref
from collections.abc import Iterable
from typing import NamedTuple

from vkops._compiler.graph import Argument
from vkops._compiler.tracer import Tracer
from vkops._errors import ArgumentError
from vkops._ops.engine import VARIABLE, derived, twin
from vkops._ops.updating import Watch
from vkops._runtime.device import Device
from vkops._tensor import Tensor


class Variable(NamedTuple):
    tensor: Tensor  # it stands for `argument` while the function is traced
    argument: Argument
    before: Tensor


class Captures:
    def __init__(self, tracer: Tracer) -> None:
        self.variables: list[Variable] = []
        self.watch = Watch()
        self._tracer = tracer
        self._made: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        self._read: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()

    def note_made(self, tensors: Iterable[Tensor]) -> None:
        self._made.update((id(tensor), tensor) for tensor in tensors)

    def note_read(self, tensor: Tensor) -> None:
        self._read[id(tensor)] = tensor

    def will_use(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            if tensor._owner is self._tracer.device and VARIABLE in (tensor._derived or ()):
                self._take_as_argument(tensor)
            elif isinstance(tensor._owner, Device):
                self.note_read(tensor)

    def will_assign(self, tensor: Tensor) -> None:
        if not isinstance(tensor._owner, Device) or id(tensor) in self._made:
            return
        if tensor._owner is not self._tracer.device:
            raise ArgumentError(
                f"the compiled function runs on {self._tracer.device!r}, and assigns to a tensor "
                f"on {tensor._owner!r}; move it with to_device, or pass it as an argument"
            )
        derived(tensor, VARIABLE, lambda: True)
        self._take_as_argument(tensor)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        """Give the variables their values back, and watch the constants."""
        for tensor, _, before in self.variables:
            tensor._owner, tensor._storage = before._owner, before._storage
            tensor._derived = before._derived
        for tensor in (*self._read.values(), *self._made.values()):
            self.watch.add(tensor)
        self.variables.clear()

    def _take_as_argument(self, tensor: Tensor) -> None:
        if self._read.pop(id(tensor), None) is not None:
            self.watch.has_fired = True  # what was made of it so far is right for this call only
        self.variables.append(Variable(tensor, Argument(tensor.nbytes), twin(tensor)))
        tensor._owner, tensor._derived = self._tracer, None
        tensor._storage = self.variables[-1].argument
