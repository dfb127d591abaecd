"""Finds the variant that is fastest for a shape class, if one is surely faster than the rules."""

import os
from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from vkops._errors import DeviceError, DeviceLostError, LimitError, OutOfMemoryError
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._tuning.trial import Trial, Workload, trials
from vkops._variants import Variant

_FINALISTS = 2
_REMATCHES = 2  # of many variants, one is often ahead by luck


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
        self._settled: dict[str, Variant | None] = {}

    def classes(self, workload: Workload) -> list[list[Trial]]:
        """The workload's distinct tasks, by shape class."""
        found: defaultdict[str, dict[Hashable, Trial]] = defaultdict(dict)
        for trial in trials(workload, self._device):
            found[trial.shape_class].setdefault(
                (trial.task.output.shape, *trial.operand_bytes), trial
            )
        return [list(members.values()) for members in found.values()]

    def settle(self, members: Sequence[Trial]) -> Outcome:
        """A class is searched when it is first met. Every member, then or later, has a veto."""
        name, first = members[0].shape_class, members[0]
        outcome = Outcome(first.task.output)
        if name not in self._settled:
            outcome = self._search(first)
            self._settled[name], members = outcome.winner, members[1:]
        winner = self._settled[name]
        if winner and all(self._is_harmless(member, winner) for member in members):
            self.table[name] = str(winner)
            return outcome
        self._settled[name] = None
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

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        built = list(pool.map(builds, variants))
    return [variant for variant, ok in zip(variants, built, strict=True) if ok]
