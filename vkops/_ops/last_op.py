"""Lets the last op of a call write straight into the tensor that is to get its result."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from vkops._dtypes import Array
from vkops._kernels.task import Task
from vkops._ops.engine import alias, run
from vkops._ops.updating import become, overwrite
from vkops._runtime.device import Device, default_device
from vkops._runtime.launch import Launch
from vkops._spec import Spec
from vkops._storage import Storage
from vkops._tensor import Tensor
from vkops._tracing import Context


def compute_into(x: Tensor, compute: Callable[[], Tensor]) -> None:
    """Give the dense `x` the values of `compute()`, which has its spec."""
    context = _Delaying(x.device)
    try:
        with context.active():
            values = alias(compute())
        if context.run_into(x, values):
            return
    finally:
        context.release()
    become(x, values)


class _Delayed(NamedTuple):
    launch: Launch
    operands: Sequence[Tensor]
    results: list[Storage]  # its own, and its aliases'; none has memory yet


class _Delaying(Context):
    """Holds each op back until the next one comes."""

    op = ""
    reads_views = True

    def __init__(self, device: Device) -> None:
        self.device = device
        self._delayed: _Delayed | None = None

    def record(self, task: Task, operands: Sequence[Tensor]) -> list[Tensor]:
        raise self.no_values()

    def upload(self, array: Array, spec: Spec, device: Device | None) -> Tensor:
        device = device or default_device()
        return Tensor._of(spec, Storage(device, device._backend.upload(array)))

    def run(self, call: Hashable, launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
        delayed = self._delayed
        if not (launch.is_alias and delayed and operands[0]._storage in delayed.results):
            self.release()
            if launch.is_alias or launch.task.more_outputs:
                return run(launch, operands)
            delayed = self._delayed = _Delayed(launch, operands, [])
        delayed.results.append(storage := Storage(operands[0].device, None))
        return [Tensor._of(launch.output, storage)]

    def source(self, x: Tensor) -> Tensor:
        self.release()
        return x

    def target(self, x: Tensor) -> Tensor:
        return self.source(x)

    def run_into(self, x: Tensor, values: Tensor) -> bool:
        """Run the last op into x's memory, if it gives `values` and can."""
        delayed = self._delayed
        if not delayed or values._storage not in delayed.results or values.device is not x.device:
            return False
        launch, operands, _ = delayed
        overlapping = {place for place, each in enumerate(operands) if each._storage is x._storage}
        if not overlapping.issubset(launch.task.overwrites):
            return False
        self._delayed = None  # it must not run twice, whatever is raised
        if not overwrite(x, launch, operands):
            self._delayed = delayed
            return False
        for storage in delayed.results:
            storage.memory = x._storage.memory
        return True

    def release(self) -> None:
        delayed, self._delayed = self._delayed, None
        if delayed:
            (result,) = run(delayed.launch, delayed.operands)
            for storage in delayed.results:
                storage.memory = result._storage.memory
