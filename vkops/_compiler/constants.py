"""Ops on constants alone run while tracing. Traces share the results, and keep weights narrow."""

import hashlib
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from vkops._compiler.captures import Captures
from vkops._compiler.graph import Node
from vkops._compiler.tracer import DEFERRED, Deferred, Tracer
from vkops._dtypes import Array
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.layout.concatenate import Concatenate
from vkops._kernels.layout.remap import Remap
from vkops._kernels.layout.take import Take
from vkops._ops.engine import derived
from vkops._plan import Alias, Task
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device
from vkops._runtime.launch import Launch
from vkops._spec import Spec
from vkops._tensor import Tensor

_MADE = "made"
_LEAST_DEFERRED = 2**16  # bytes
_CHEAP_TO_REPEAT = Alias, Concatenate, Elementwise, Remap, Take


class _Memory(list[Lease]):
    """That of a call's outputs. It lives as long as a tensor or a trace has one of them."""


class _Origin:
    """A way of making constants. It outlives their memory if other origins build on it."""

    memory: Callable[[], _Memory | None] = staticmethod(lambda: None)


class _Made(NamedTuple):
    identity: Hashable
    memory: _Memory | None = None


_origins: weakref.WeakValueDictionary[Hashable, _Origin] = weakref.WeakValueDictionary()


class SharingFolder:
    def __init__(self, tracer: Tracer, captures: Captures) -> None:
        self._tracer, self._captures = tracer, captures

    def will_use(self, operands: Sequence[Tensor]) -> None:
        self._captures.will_use(operands)

    def will_download(self, x: Tensor) -> None:
        self._captures.note_read(x)

    def will_assign(self, x: Tensor) -> None:
        self._captures.will_assign(x)

    def upload(self, array: Array, spec: Spec, device: Device) -> Tensor:
        digest = hashlib.sha256(array.ravel().view(np.uint8).data).digest()
        (tensor,) = _shared(
            (device, spec, digest), [spec], device, lambda: [device._backend.upload(array)]
        )
        self._captures.note_made([tensor])
        return tensor

    def run(self, call: Hashable, launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
        task, device = launch.task, operands[0].device
        identities = (derived(each, _MADE, lambda: _Made(object())).identity for each in operands)
        leases = [operand._storage for operand in operands]
        results = _shared((call, *identities), task.outputs, device, lambda: launch.run(leases))
        if device is self._tracer.device and isinstance(task, _CHEAP_TO_REPEAT):
            self._defer_if_wider(task, operands, results[0])
        self._captures.note_made(results)
        return results

    def _defer_if_wider(self, task: Task, operands: Sequence[Tensor], result: Tensor) -> None:
        """Each call then repeats the task. Its result has values for as long as Python has it."""
        earlier = [self._tracer.deferred(operand) for operand in operands]
        pairs = zip(earlier, operands, strict=True)
        kept = sum(deferred.kept_bytes if deferred else each.nbytes for deferred, each in pairs)
        widens = any(each.size == result.size and each.nbytes < result.nbytes for each in operands)
        if (widens or any(earlier)) and result.nbytes > max(kept, _LEAST_DEFERRED):
            node: Node = self._tracer.record(task, operands)._storage
            derived(result, DEFERRED, lambda: Deferred(self._tracer, node, kept))


def _shared(
    recipe: Hashable, specs: Sequence[Spec], device: Device, make: Callable[[], list[Lease]]
) -> list[Tensor]:
    """New tensors, on the memory that this recipe last filled if anything still has that."""
    origin = _origins.setdefault(recipe, _Origin())
    memory = origin.memory() or _Memory(make())
    origin.memory = weakref.ref(memory)
    tensors = [Tensor(spec, device, lease) for spec, lease in zip(specs, memory, strict=True)]
    for index, tensor in enumerate(tensors):
        tensor._derived = {_MADE: _Made((origin, index), memory)}
    return tensors
