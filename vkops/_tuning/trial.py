"""One task on real operands, which can be run, checked and timed in any of its variants."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import vkops as vk
from vkops._bench.timing import Timing, measure
from vkops._capabilities import Capabilities
from vkops._compiler.function import Compiled
from vkops._compiler.graph import Constant, Node, outputs_of
from vkops._dtypes import is_float
from vkops._kernels.layout.on_copy import OnCopy
from vkops._plan import Dispatch, Task, Update, shape_class
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device
from vkops._runtime.launch import Launch
from vkops._tensor import Tensor
from vkops._variants import Variant

# Float sums taken in another order differ by less than this share of the largest result.
_FLOAT_SLACK = {"float32": 2e-5, "float16": 2e-3, "bfloat16": 2e-2}
_SMALL_BYTES = 2**24  # below it, a GPU may finish a task sooner than Python can ask for the next
_REPEATS = 32


@dataclass(frozen=True)
class Trial:
    device: Device
    task: Task
    operands: Sequence[Lease]
    operand_bytes: Sequence[int]

    @property
    def shape_class(self) -> str:
        return shape_class(self.task, self._planning(Variant()))

    def variants(self) -> list[Variant]:
        """Those that differ from the rules' choice, and from each other."""
        plans = {_essence(self._dispatches(Variant())): Variant()}
        for variant in self.task.variants(self._planning(Variant())):
            plans.setdefault(_essence(self._dispatches(variant)), variant)
        return list(plans.values())[1:]

    @functools.cached_property
    def result(self) -> Tensor:
        """By the rules, which `vkops check` vouches for."""
        return self._result_of(self.launch(Variant()))

    def launch(self, variant: Variant, repeats: int = 1) -> Launch:
        planning = self._planning(variant)
        return Launch(self.device._backend, planning, self.task, self.operand_bytes, repeats)

    def is_right(self, variant: Variant) -> bool:
        expected, launch = self.result, self.launch(variant)
        # The pool hands this slot out next, so an element that is left unwritten is wrong.
        vk.full(expected.nbytes, 0x7B, "uint8", device=self.device)
        found, expected = self._result_of(launch).stored, expected.stored
        if not is_float(expected.dtype):
            return not vk.any(found != expected).item()
        largest = vk.max(vk.where(vk.isfinite(expected), abs(expected), 0))
        near = abs(found - expected) <= largest * _FLOAT_SLACK[expected.dtype.name]
        return bool(vk.all(near | (found == expected) | vk.isnan(found) & vk.isnan(expected)))

    def time(self, variant: Variant, budget: float) -> Timing:
        small = self.device.kind != "cpu" and sum(self.operand_bytes) < _SMALL_BYTES
        launch = self.launch(variant, repeats := _REPEATS if small else 1)
        timing, _ = measure(lambda: launch.run(self.operands), budget, self.device.synchronize)
        return replace(timing, seconds=timing.seconds / repeats)

    def _result_of(self, launch: Launch) -> Tensor:
        return Tensor(self.task.output, self.device, launch.run(self.operands)[0])

    def _planning(self, variant: Variant) -> Capabilities:
        return replace(self.device._capabilities, tuned={}, variant=variant)

    def _dispatches(self, variant: Variant) -> Sequence[Dispatch]:
        return self.task.dispatches(self._planning(variant))


class Workload(NamedTuple):
    function: Compiled[Any]
    operands: Sequence[Tensor]


def trials(workload: Workload, device: Device) -> Iterator[Trial]:
    """A trial of each task of the call, on the values that the call gives it."""
    with device:
        found, tensors, _ = workload.function._prepare(workload.operands, {})
    leases = [tensor._storage for tensor in tensors]
    values: dict[Node | None, Lease] = dict(zip(found.executable.arguments, leases, strict=True))
    values[None] = device._backend.pool.lease(0)
    for node in found.executable.nodes:
        if not node.task.output.size:
            values[node] = values[None]
            continue
        operands = [
            each.tensor._storage if isinstance(each, Constant) else values[each]
            for each in node.inputs
        ]
        task = OnCopy(node.task) if isinstance(node.task, Update) else node.task
        trial = Trial(device, task, operands, [each.nbytes if each else 0 for each in node.inputs])
        values |= zip(outputs_of(node), trial.launch(Variant()).run(operands), strict=True)
        yield trial


def _essence(dispatches: Sequence[Dispatch]) -> str:
    return repr([(each.shader, each.constants, each.workgroups) for each in dispatches])
