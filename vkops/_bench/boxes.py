"""Benchmarks of non-max suppression."""

from typing import Any

import vkops
from vkops._bench.case import BenchCase, Workload
from vkops._spec import Spec
from vkops.testing import reference


def _case(name: str, lists: int, length: int, picks: int) -> BenchCase:
    def indices(ops: Any) -> Any:
        options = {"max_outputs": picks, "iou_threshold": 0.5}
        return lambda boxes, scores: ops.non_max_suppression(boxes, scores, **options)[0]

    def build(nbytes: int) -> Workload:
        count = min(length, max(nbytes // 16, 1))
        operands = [Spec((count, 4), "float32"), Spec((lists, count), "float32")]
        return Workload(indices(vkops), indices(reference), operands)

    return BenchCase(f"non_max_suppression float32, {name}", build, streams=False)


CASES: list[BenchCase] = [
    _case("100 of 8400 boxes", 1, 8400, 100),
    _case("10 of 1917 boxes for 90 classes", 90, 1917, 10),
]
