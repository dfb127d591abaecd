"""Records the tasks that a function's ops plan, in place of running them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from vkops._errors import ArgumentError
from vkops._ops.engine import mixed_devices
from vkops._plan import Task, View
from vkops._runtime.device import Device
from vkops._tensor import Recorder, Tensor


@dataclass(eq=False)
class Argument:
    nbytes: int


@dataclass(eq=False)
class Constant:
    """A tensor with values. Ops on constants alone run while tracing, which folds them."""

    tensor: Tensor


@dataclass(eq=False)
class Computed:
    task: Task
    inputs: Sequence["Node"]


Node: TypeAlias = Argument | Constant | Computed


class Tracer(Recorder):
    """A view shares its source's node, so nodes are bytes; each task knows its operands' specs."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.finished = False
        self._computed: list[Computed] = []
        self._constants: dict[int, Constant] = {}

    def record(self, task: Task, operands: Sequence[Tensor]) -> Tensor:
        if any(operand.device is not self.device for operand in operands):
            raise mixed_devices(operands)
        inputs = [self.node_of(operand) for operand in operands]
        if isinstance(task, View):
            return Tensor(task.output, self, inputs[0])
        self._computed.append(Computed(task, inputs))
        return Tensor(task.output, self, self._computed[-1])

    def node_of(self, tensor: Tensor) -> Node:
        if isinstance(tensor._owner, Device) and not self.finished:
            return self._constants.setdefault(id(tensor._data), Constant(tensor))
        if tensor._owner is not self or self.finished:
            raise ArgumentError(
                "a tensor from tracing was kept after vk.compile had finished; return it from the "
                "function, alone or in a tuple, list or dict"
            )
        node: Node = tensor._data
        return node

    def needed_for(self, results: Iterable[Node]) -> list[Computed]:
        """The tasks that `results` depend on, in the order in which they were called."""
        needed = set(results)
        for node in reversed(self._computed):
            if node in needed and node.task.output.size:
                needed.update(node.inputs)
        return [node for node in self._computed if node in needed]

    def finish(self) -> None:
        self.finished = True
        self._computed, self._constants = [], {}
