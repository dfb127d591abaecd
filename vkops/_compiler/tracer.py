"""The tracing context of `compile`. It records the tasks of a function's ops as a graph."""

import hashlib
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vkops._compiler.captures import Captures
from vkops._compiler.graph import Argument, Computed, Constant, Graph, Node, outputs_of
from vkops._dtypes import Array
from vkops._errors import ArgumentError
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.layout.gather import Take
from vkops._kernels.layout.remap import Concatenate, Remap
from vkops._kernels.task import Alias, Task
from vkops._ops.engine import mixed_devices, outermost_call, snapshot
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device, default_device
from vkops._runtime.launch import Launch
from vkops._spec import Spec
from vkops._tensor import Derived, Tensor, derived_from
from vkops._tracing import Context

_LEAST_DEFERRED = 2**16  # bytes
_CHEAP_TO_REPEAT = Alias, Concatenate, Elementwise, Remap, Take


class _Memory(list[Lease]):
    """That of a call's outputs. It lives as long as a tensor or a trace has one of them."""


class _Origin:
    """A way of making constants. It outlives their memory if other origins build on it."""

    memory: Callable[[], _Memory | None] = staticmethod(lambda: None)


_origins: weakref.WeakValueDictionary[Hashable, _Origin] = weakref.WeakValueDictionary()


def uploaded(array: Array, spec: Spec, device: Device) -> list[Tensor]:
    digest = hashlib.sha256(array.ravel().view(np.uint8).data).digest()
    return _shared((device, spec, digest), [spec], device, lambda: [device._backend.upload(array)])


def computed(call: Hashable, launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
    recipe = call, *(derived_from(operand).identity for operand in operands)
    leases = [operand._storage for operand in operands]
    return _shared(recipe, launch.task.outputs, operands[0].device, lambda: launch.run(leases))


def _shared(
    recipe: Hashable, specs: Sequence[Spec], device: Device, make: Callable[[], list[Lease]]
) -> list[Tensor]:
    """New tensors, on the memory that this recipe last filled if anything still has that."""
    origin = _origins.setdefault(recipe, _Origin())
    memory = origin.memory() or _Memory(make())
    origin.memory = weakref.ref(memory)
    tensors = [Tensor(spec, device, lease) for spec, lease in zip(specs, memory, strict=True)]
    for index, derived in enumerate(map(derived_from, tensors)):
        derived.identity, derived.memory = (origin, index), memory
    return tensors


class _Deferred(NamedTuple):
    """A constant that each call makes again, as it is much larger than those it is made of."""

    node: Node
    kept_bytes: int  # of those


class Tracer(Context):
    """An alias shares its source's node, so nodes are bytes; tasks know their operands' specs."""

    def __init__(self, device: Device) -> None:
        self.device: Device = device
        self.captures = Captures(self)
        self._finished = False
        self._computed: list[Computed] = []
        self._constants: dict[int, Constant] = {}
        self._tasks: dict[Hashable, Task] = {}
        self._deferred = weakref.WeakKeyDictionary[Derived, _Deferred]()

    def operand(self, x: Tensor) -> Tensor:
        return self.captures.operand(x)

    def source(self, x: Tensor) -> Tensor:
        return self.captures.source(x)

    def target(self, x: Tensor) -> Tensor:
        return self.captures.target(x)

    def upload(self, array: Array, spec: Spec, device: Device | None) -> Tensor:
        self.captures.note_made(made := uploaded(array, spec, device or default_device()))
        return made[0]

    def run(self, call: Hashable, launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
        self.captures.note_made(results := computed(call, launch, operands))
        if operands[0].device is self.device and isinstance(launch.task, _CHEAP_TO_REPEAT):
            self._defer_if_wider(launch.task, operands, results[0])
        return results

    def checked(self, call: Hashable, check: Callable[[], Task]) -> Task:
        return self._tasks.get(call) or self._tasks.setdefault(call, check())

    def record(self, task: Task, operands: Sequence[Tensor]) -> list[Tensor]:
        if any(operand.device is not self.device for operand in operands):
            raise mixed_devices(operands)
        inputs: list[Node | None] = [self.node_of(operand) for operand in operands]
        if isinstance(task, Alias):
            return [Tensor(task.output, self, inputs[0])]
        label = self.label or (call.op if (call := outermost_call()) else "")
        self._computed.append(node := Computed(task, inputs, (label,)))
        pairs = zip(task.outputs, outputs_of(node), strict=True)
        return [Tensor(spec, self, output) for spec, output in pairs]

    def node_of(self, tensor: Tensor) -> Node:
        if isinstance(tensor._owner, Device) and not self._finished:
            if deferred := self._deferred.get(derived_from(tensor)):
                return deferred.node
            return self._constants.setdefault(id(tensor._storage), Constant(snapshot(tensor)))
        if tensor._owner is not self or self._finished:
            raise ArgumentError(
                "a tensor from tracing was kept after vk.compile had finished; return it from the "
                "function, alone or in a tuple, list or dict"
            )
        node: Node = tensor._storage
        return node

    def graph(self, results: Sequence[Node], assigned: Mapping[Argument, int]) -> Graph:
        return Graph(self.device._capabilities, list(results), self._computed, assigned)

    def finish(self) -> None:
        self._finished = True
        self._computed, self._constants, self._tasks = [], {}, {}
        self._deferred.clear()
        self.captures.finish()

    def _defer_if_wider(self, task: Task, operands: Sequence[Tensor], result: Tensor) -> None:
        """Each call then repeats the task. Its result has values for as long as Python has it."""
        earlier = [self._deferred.get(derived_from(operand)) for operand in operands]
        pairs = zip(earlier, operands, strict=True)
        kept = sum(deferred.kept_bytes if deferred else each.nbytes for deferred, each in pairs)
        widens = any(each.size == result.size and each.nbytes < result.nbytes for each in operands)
        if (widens or any(earlier)) and result.nbytes > max(kept, _LEAST_DEFERRED):
            node = self.record(task, operands)[0]._storage
            self._deferred[derived_from(result)] = _Deferred(node, kept)
