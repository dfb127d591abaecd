"""The tracing context of `compile`. It records the tasks of a function's ops as a graph."""

import hashlib
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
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
from vkops._ops.engine import mixed_devices
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device, default_device
from vkops._runtime.launch import Launch
from vkops._spec import Spec
from vkops._storage import Storage, Version
from vkops._tensor import Tensor
from vkops._tracing import Context, Sync

_LEAST_DEFERRED = 2**16  # bytes
_CHEAP_TO_REPEAT = Concatenate, Elementwise, Remap, Take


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
    recipe = call, *(operand._storage.current().identity for operand in operands)
    leases = [operand._storage.memory for operand in operands]
    return _shared(recipe, launch.task.outputs, operands[0].device, lambda: launch.run(leases))


def _shared(
    recipe: Hashable, specs: Sequence[Spec], device: Device, make: Callable[[], list[Lease]]
) -> list[Tensor]:
    """New tensors, on the memory that this recipe last filled if anything still has that."""
    origin = _origins.setdefault(recipe, _Origin())
    memory = origin.memory() or _Memory(make())
    origin.memory = weakref.ref(memory)
    tensors = [
        Tensor._of(spec, Storage(device, lease)) for spec, lease in zip(specs, memory, strict=True)
    ]
    for index, tensor in enumerate(tensors):
        version = tensor._storage.current()
        version.identity, version.memory = (origin, index), memory
    return tensors


class _Deferred(NamedTuple):
    """A constant that each call makes again, as it is much larger than those it is made of."""

    node: Node
    kept_bytes: int  # of those


@dataclass(eq=False)
class _Follower:
    """See `Context.follow`."""

    storage: weakref.ref[Storage]
    spec: Spec
    source: Tensor
    pull: Sync
    push: Sync


class Tracer(Context):
    """An alias shares its source's node, so nodes are bytes; tasks know their operands' specs."""

    def __init__(self, device: Device, keeps_constants: bool) -> None:
        self.device: Device = device
        self.storages = weakref.WeakSet[Storage]()  # all that it owns
        self.captures = Captures(device, self.storage_of, keeps_constants)
        self._thread = threading.get_ident()
        self._followers: list[_Follower] = []
        self._finished = False
        self.computed: list[Computed] = []
        self._constants: dict[int, Constant] = {}
        self.tasks: dict[Hashable, Task] = {}
        self._deferred = weakref.WeakKeyDictionary[Version, _Deferred]()

    def operand(self, x: Tensor) -> Tensor:
        return self.captures.operand(x)

    def source(self, x: Tensor) -> Tensor:
        return self.captures.operand(x)

    def target(self, x: Tensor) -> Tensor:
        return self.captures.target(x)

    def upload(self, array: Array, spec: Spec, device: Device | None) -> Tensor:
        (made,) = uploaded(array, spec, device or default_device())
        self.captures.made.add(made._storage)
        return made

    def run(self, call: Hashable, launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
        if launch.is_alias:  # the same bytes, and all that is known of them
            source = operands[0]._storage
            results = [
                Tensor._of(launch.output, Storage(source.owner, source.memory, source.current()))
            ]
        else:
            if launch.task.checks:  # calls will not repeat it, so its fault must end this one
                launch.run([operand._storage.memory for operand in operands])
                operands[0].device.synchronize()
            results = computed(call, launch, operands)
        self.captures.made.update(each._storage for each in results)
        if operands[0].device is self.device and isinstance(launch.task, _CHEAP_TO_REPEAT):
            self._defer_if_wider(launch.task, operands, results[0])
        return results

    def follow(self, copy: Tensor, x: Tensor, pull: Sync, push: Sync) -> None:
        self._followers.append(_Follower(weakref.ref(copy._storage), copy._spec, x, pull, push))

    def written(self, storage: Storage) -> None:
        if storage.owner is self:
            self.storages.add(storage)
        for follower in list(self._followers):
            if (own := follower.storage()) is not None and follower in self._followers:
                is_source = self.operand(follower.source)._storage is storage
                if is_source or own is storage:
                    self._followers.remove(follower)  # or it would hear of its own write
                    (follower.pull if is_source else follower.push)(Tensor._of(follower.spec, own))
                    self._followers.append(follower)

    def checked(self, call: Hashable, check: Callable[[], Task]) -> Task:
        return self.tasks.get(call) or self.tasks.setdefault(call, check())

    def record(self, task: Task, operands: Sequence[Tensor]) -> list[Tensor]:
        if threading.get_ident() != self._thread:
            raise ArgumentError(
                "a tensor from tracing is private to the thread that runs vk.compile; use it in "
                "another thread only after the call has returned"
            )
        if any(operand.device is not self.device for operand in operands):
            raise mixed_devices(operands)
        inputs: list[Node | None] = [self.node_of(operand) for operand in operands]
        if isinstance(task, Alias):
            return [Tensor._of(task.output, self.storage_of(inputs[0]))]
        label = self.label or self.op or ""
        self.computed.append(node := Computed(task, inputs, (label,)))
        pairs = zip(task.outputs, outputs_of(node), strict=True)
        return [Tensor._of(spec, self.storage_of(output)) for spec, output in pairs]

    def storage_of(self, node: Node | None) -> Storage:
        self.storages.add(storage := Storage(self, node))
        return storage

    def computes(self, tensor: Tensor) -> bool:
        """Whether each call makes it anew, so that its node is no constant."""
        storage = tensor._storage
        return not isinstance(storage.owner, Device) or storage.current() in self._deferred

    def node_of(self, tensor: Tensor) -> Node:
        storage = tensor._storage
        if isinstance(storage.owner, Device) and not self._finished:
            if deferred := self._deferred.get(version := storage.current()):
                return deferred.node
            present = Tensor._of(tensor._spec, Storage(storage.owner, storage.memory, version))
            return self._constants.setdefault(id(storage.memory), Constant(present))
        if storage.owner is not self or self._finished:
            raise ArgumentError(
                "a tensor from tracing was kept from a call of vk.compile that did not run, so it "
                "has no values; return it from the function instead"
            )
        node: Node = storage.memory
        return node

    def graph(self, results: Sequence[Node], assigned: Mapping[Argument, int]) -> Graph:
        return Graph(self.device._capabilities, list(results), self.computed, assigned)

    def let_go(self) -> None:
        """Of the traced storages, so that any that are left have escaped."""
        self._followers.clear()
        self.captures.finish()

    def finish(self) -> None:
        self._finished = True
        self.computed, self._constants, self.tasks = [], {}, {}
        self._deferred.clear()
        self.let_go()
        del self.captures._traced  # which refers to this tracer

    def _defer_if_wider(self, task: Task, operands: Sequence[Tensor], result: Tensor) -> None:
        """Each call then repeats the task. Its result has values for as long as Python has it."""
        earlier = [self._deferred.get(operand._storage.current()) for operand in operands]
        pairs = zip(earlier, operands, strict=True)
        kept = sum(deferred.kept_bytes if deferred else each.nbytes for deferred, each in pairs)
        widens = any(each.size == result.size and each.nbytes < result.nbytes for each in operands)
        if (widens or any(earlier)) and result.nbytes > max(kept, _LEAST_DEFERRED):
            node = self.record(task, operands)[0]._storage.memory
            self._deferred[result._storage.current()] = _Deferred(node, kept)
