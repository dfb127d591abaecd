"""`vkops tune`: times the variants of tasks, and finds those that surely beat the rules."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import vkops as vk
from vkops._bench.case import Timing, measure
from vkops._capabilities import Capabilities
from vkops._compiler.function import Compiled
from vkops._compiler.graph import Constant, Node, outputs_of
from vkops._dtypes import is_float
from vkops._errors import DeviceError, DeviceLostError, LimitError, OutOfMemoryError
from vkops._kernels.dispatch import Dispatch
from vkops._kernels.layout.scatter import OnCopy
from vkops._kernels.task import Task, Update, shape_class
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device
from vkops._runtime.launch import Launch
from vkops._spec import Spec
from vkops._storage import Storage
from vkops._system import usable_cores
from vkops._tensor import Tensor
from vkops._variants import Variant

# Float sums taken in another order differ by less than this share of the largest result.
_FLOAT_SLACK = {"float64": 1e-13, "float32": 2e-5, "float16": 2e-3, "bfloat16": 2e-2}
_SMALL_BYTES = 2**24  # below it, a GPU may finish a task sooner than Python can ask for the next
_REPEATS = 32

_FINALISTS = 2
_REMATCHES = 2  # of many variants, one is often ahead by luck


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
        return Tensor._of(self.task.output, Storage(self.device, launch.run(self.operands)[0]))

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
        found, inputs, _ = workload.function._prepare(workload.operands, {})
    leases = [storage.memory for storage in inputs]
    values: dict[Node | None, Lease] = dict(zip(found.executable.arguments, leases, strict=True))
    values[None] = device._backend.pool.lease(0)
    for node in found.executable.nodes:
        if not node.task.output.size:
            values[node] = values[None]
            continue
        operands = [
            each.tensor._storage.memory if isinstance(each, Constant) else values[each]
            for each in node.inputs
        ]
        task = OnCopy(node.task) if isinstance(node.task, Update) else node.task
        trial = Trial(device, task, operands, [each.nbytes if each else 0 for each in node.inputs])
        values |= zip(outputs_of(node), trial.launch(Variant()).run(operands), strict=True)
        yield trial


def _essence(dispatches: Sequence[Dispatch]) -> str:
    return repr([(each.shader, each.constants, each.workgroups) for each in dispatches])


@dataclass(frozen=True)
class Outcome:
    output: Spec  # of the task that was timed
    seconds: float = 0  # by the rules; 0 if the class had been searched before
    tuned_seconds: float = 0
    winner: Variant | None = None
    tried: int = 0
    wrong: Sequence[Variant] = ()

    def report(self) -> dict[str, Any]:
        names = {"winner": self.winner and str(self.winner), "wrong": list(map(str, self.wrong))}
        return vars(self) | names | {"output": str(self.output)}


class Tuner:
    """Keeps `table` up to date. `budget` is the seconds of each timing."""

    def __init__(self, device: Device, table: dict[str, str], budget: float) -> None:
        self.table = table
        self._device, self._budget = device, budget
        self._winners: dict[str, Variant | None] = {}

    def classes(self, workload: Workload) -> list[list[Trial]]:
        """The workload's distinct tasks, by shape class."""
        found: defaultdict[str, dict[Hashable, Trial]] = defaultdict(dict)
        for trial in trials(workload, self._device):
            found[trial.shape_class].setdefault(
                (trial.task.output.shape, *trial.operand_bytes), trial
            )
        return [list(members.values()) for members in found.values()]

    def choose(self, members: Sequence[Trial]) -> Outcome:
        """A class is searched when it is first met. Every member, then or later, has a veto."""
        name, first = members[0].shape_class, members[0]
        outcome = Outcome(first.task.output)
        if name not in self._winners:
            outcome = self._search(first)
            self._winners[name], members = outcome.winner, members[1:]
        winner = self._winners[name]
        if winner and all(self._is_harmless(member, winner) for member in members):
            self.table[name] = str(winner)
            return outcome
        self._winners[name] = None
        self.table.pop(name, None)
        return replace(outcome, winner=None, tuned_seconds=outcome.seconds)

    def _search(self, trial: Trial) -> Outcome:
        variants = _that_build(trial, trial.variants())
        right = [variant for variant in variants if trial.is_right(variant)]
        wrong = [variant for variant in variants if variant not in right]
        usual = trial.time(Variant(), self._budget)
        outcome = Outcome(trial.task.output, usual.seconds, tried=len(variants), wrong=wrong)
        timings = {variant: trial.time(variant, self._budget) for variant in right}
        ahead = [variant for variant in right if timings[variant].beside(usual) == "ahead"]
        for variant in sorted(ahead, key=lambda each: timings[each].seconds)[:_FINALISTS]:
            if all(_rematch(trial, variant, self._budget) == "ahead" for _ in range(_REMATCHES)):
                return replace(outcome, winner=variant, tuned_seconds=timings[variant].seconds)
        return outcome

    def _is_harmless(self, trial: Trial, variant: Variant) -> bool:
        if variant not in trial.task.variants(self._device._capabilities):
            return True  # then the rules plan it
        return trial.is_right(variant) and _rematch(trial, variant, self._budget) != "behind"


def _rematch(trial: Trial, variant: Variant, budget: float) -> str:
    return trial.time(variant, budget).beside(trial.time(Variant(), budget))


def _that_build(trial: Trial, variants: Sequence[Variant]) -> list[Variant]:
    def builds(variant: Variant) -> bool:
        try:
            trial.launch(variant)
        except DeviceLostError:
            raise
        except (DeviceError, LimitError, OutOfMemoryError):
            return False
        return True

    with ThreadPoolExecutor(usable_cores()) as pool:
        built = list(pool.map(builds, variants))
    return [variant for variant, ok in zip(variants, built, strict=True) if ok]
