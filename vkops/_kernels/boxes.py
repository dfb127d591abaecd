"""Plans shaders/boxes/: non-max suppression."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vkops._capabilities import Capabilities
from vkops._kernels.common import ceil_div, divisor, workgroup_size, workgroups_for
from vkops._kernels.dispatch import OUTPUT, Dispatch, Input, Output, Scratch
from vkops._kernels.pieces import most_work
from vkops._kernels.task import Task
from vkops._spec import Spec

MAX_BOXES = 2**20  # in a list
_MOST_STEPS = 2**14  # Mesa 22 ends an invocation's loops after 65,535 iterations in all
_WORK_PER_BOX = 64


@dataclass(frozen=True)
class Rules:
    """Which boxes are picked. Formats differ in what a value equal to a threshold does."""

    iou_threshold: float
    score_threshold: float = -math.inf
    drops_equal_iou: bool = False
    keeps_equal_score: bool = False
    sigma: float = 0.0  # above 0, an overlap multiplies the score by exp(-iou^2 / (2 sigma))


@dataclass(frozen=True, eq=False)
class Suppression(Task):
    """From boxes and scores, the indices of each list's picks, and then their scores."""

    output: Spec
    scores: Spec
    lists_that_share_boxes: int
    rules: Rules
    more_outputs: tuple[Spec, ...]

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        length, most_picks, rules = self.scores.shape[-1], self.output.shape[-1], self.rules
        lists, workgroup = self.scores.size // length, workgroup_size(device)
        written = OUTPUT, Output(1), Scratch(8 * self.scores.size)
        start = Dispatch(
            "boxes/start",
            (*written, Input(1)),
            workgroups_for(max(self.scores.size, self.output.size), device),
            {"WORKGROUP": workgroup},
            {
                "list_length": divisor(length),
                "all_scores": self.scores.size,
                "all_picks": self.output.size,
            },
        )
        push = {
            "list_length": length,
            "lists_that_share_boxes": self.lists_that_share_boxes,
            "most_picks": most_picks,
            "score_bound": _key(rules.score_threshold) - rules.keeps_equal_score,
            "overlap_bound": _key(rules.iou_threshold) - rules.drops_equal_iou,
            "decay": -0.5 / max(rules.sigma, 1e-30),
        }
        rounds = min(most_picks, length)
        by_steps = _MOST_STEPS // (ceil_div(length, workgroup) + 1)
        at_once = max(min(by_steps, most_work(device) // (length * _WORK_PER_BOX)), 1)
        picks = [
            Dispatch(
                "boxes/pick",
                (*written, Input(0)),
                lists,
                {"WORKGROUP": workgroup, "SOFT": rules.sigma > 0},
                push | {"first_round": first, "end_round": min(first + at_once, rounds)},
                work=self.scores.size * min(at_once, rounds) * _WORK_PER_BOX,
            )
            for first in range(0, rounds, at_once)
        ]
        return [start, *picks]


def _key(value: float) -> int:
    """key_of() in candidates.glsl."""
    with np.errstate(over="ignore", under="ignore"):
        magnitude = int(np.float32(abs(value)).view(np.uint32))
    return 2**31 + (magnitude if value > 0 else -magnitude)
