"""Builds the pipelines of every case on the default device, and prints a line of JSON for each."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from unittest import mock

import vkops as vk
from ci.kernels.calls import calls, planned
from vkops._bench.runner import default_size, matches
from vkops._runtime.pipelines import Recipe
from vkops._runtime.pool import MemoryTypes


@dataclass(frozen=True)
class Finding:
    """The worst of a case's kernels, but for the figures that add up."""

    name: str
    by_default: bool  # whether the rules chose its kernels
    registers: int
    private_memory: int
    new_pipelines: int
    slowest_build: float
    build_seconds: float


def survey(filters: Sequence[str]) -> Iterator[Finding]:
    device, seen, best = vk.default_device(), set[Recipe](), MemoryTypes.best
    # The stub crashes once 4 GiB have been mapped, freed or not, so tensors stay unmapped.
    with mock.patch.object(MemoryTypes, "best", lambda found, **_: best(found, unified=False)):
        pipelines = device._backend.pipelines
    for call in calls(default_size(device)):
        if not matches(call.name, filters):
            continue
        print(call.name, file=sys.stderr, flush=True)  # the last line then names what crashed
        if not (steps := planned(call, device)[0]):
            continue
        if not seen:
            # With no pipeline alive, AMD's driver would free its mapped memory for code.
            pipelines.of([steps[0].recipe])
        found = {step.recipe: pipelines.statistics(step.recipe) for step in steps}
        builds = [found[recipe].build_seconds for recipe in found.keys() - seen]
        seen.update(found)
        yield Finding(
            call.name,
            call.case is None or call.case.is_by_default,
            max(each.registers or 0 for each in found.values()),
            max(each.private_memory or 0 for each in found.values()),
            len(builds),
            max(builds, default=0),
            sum(builds),
        )


if __name__ == "__main__":
    for each in survey(sys.argv[1:]):
        print(json.dumps(asdict(each)), flush=True)
