"""Records the tasks that a function's ops plan, in place of running them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from vkops._compiler.graph import Argument, Computed, Constant, Further, Graph, Node
from vkops._errors import ArgumentError
from vkops._ops import labels
from vkops._ops.engine import mixed_devices, twin
from vkops._plan import Alias, Task
from vkops._runtime.device import Device
from vkops._tensor import Recorder, Tensor

DEFERRED = "deferred"


class Deferred(NamedTuple):
    """A constant that each call makes again, as it is much larger than those it is made of."""

    tracer: "Tracer"
    node: Node
    kept_bytes: int  # of those


class Tracer(Recorder):
    """An alias shares its source's node, so nodes are bytes; tasks know their operands' specs."""

    def __init__(self, device: Device) -> None:
        self.device: Device = device
        self.finished = False
        self._computed: list[Computed] = []
        self._constants: dict[int, Constant] = {}
        self._tasks: dict[Hashable, Task] = {}

    def checked(self, call: Hashable, check: Callable[[], Task]) -> Task:
        return self._tasks.get(call) or self._tasks.setdefault(call, check())

    def record(self, task: Task, operands: Sequence[Tensor]) -> Tensor:
        if any(operand.device is not self.device for operand in operands):
            raise mixed_devices(operands)
        inputs: list[Node | None] = [self.node_of(operand) for operand in operands]
        if isinstance(task, Alias):
            return Tensor(task.output, self, inputs[0])
        self._computed.append(Computed(task, inputs, (labels.current() or "",)))
        return Tensor(task.output, self, self._computed[-1])

    def further(self, first: Tensor, task: Task, index: int) -> Tensor:
        return Tensor(task.outputs[index], self, Further(first._storage, index))

    def deferred(self, tensor: Tensor) -> Deferred | None:
        found: Deferred | None = (tensor._derived or {}).get(DEFERRED)
        return found if found and found.tracer is self and not self.finished else None

    def node_of(self, tensor: Tensor) -> Node:
        if deferred := self.deferred(tensor):
            return deferred.node
        if isinstance(tensor._owner, Device) and not self.finished:
            return self._constants.setdefault(id(tensor._storage), Constant(twin(tensor)))
        if tensor._owner is not self or self.finished:
            raise ArgumentError(
                "a tensor from tracing was kept after vk.compile had finished; return it from the "
                "function, alone or in a tuple, list or dict"
            )
        node: Node = tensor._storage
        return node

    def graph(self, results: Sequence[Node], assigned: Mapping[Argument, int]) -> Graph:
        return Graph(self.device._capabilities, list(results), self._computed, assigned)

    def finish(self) -> None:
        self.finished = True
        self._computed, self._constants, self._tasks = [], {}, {}
