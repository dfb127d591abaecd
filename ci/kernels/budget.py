"""Prints the instructions for each byte of the cases that memory should bound, as lines of JSON.

The default device is NVIDIA's, and the other is lavapipe.
"""

import functools
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import vkops as vk
from ci.imitations.subgroups import WideSubgroups
from ci.kernels import nvidia_listings
from ci.kernels.calls import Call, calls, intercepted, invocations, planned
from ci.kernels.rounds import Counter, mark_loops
from vkops._bench.runner import matches
from vkops._runtime.pipelines import Recipe
from vkops._runtime.programs import Linked
from vkops._spirv.patches import Edits
from vkops.testing._values import on_device

_SIZE = 2**25  # bytes of an operand: enough to fill the chip, and few enough for lavapipe


@dataclass(frozen=True)
class Cost:
    name: str
    per_byte: float
    has_loops: bool


@functools.cache
def _listing(recipe: Recipe) -> str:
    return vk.devices()[0]._backend.pipelines.listings(recipe)["NAK assembly"]


def _counters(call: Call, steps: Sequence[Linked]) -> list[Counter | None]:
    """Run the call on lavapipe, with the GPU's plans. A dispatch with no loop has no counter."""
    assert call.values
    gpu, lavapipe = (each._without(*call.without) for each in vk.devices())
    counters: list[Counter | None] = []

    def counting(step: Linked) -> Linked:
        recipe, rewrites = steps[len(counters)].recipe, list[Callable[[Any], None]]()
        assert recipe == step.recipe, call.name
        counters.append(None)
        if nvidia_listings.loops(_listing(recipe)):
            marked = recipe._replace(edits=recipe.edits._replace(rewrites=(mark_loops,)))
            counters[-1] = counter = Counter(_listing(marked), invocations(step))
            rewrites.append(counter)
        rewrites.append(WideSubgroups(gpu.limits.subgroup_size))
        edits = Edits.of(lavapipe._capabilities)._replace(rewrites=tuple(rewrites))
        return step._replace(recipe=recipe._replace(edits=edits))

    with lavapipe._with(**vars(gpu._capabilities)) as device, intercepted(device, counting):
        operands = on_device(tuple(call.values()), device)
        call.function(*operands)
        device.synchronize()
    return counters


def cost_of(call: Call) -> Cost:
    device = vk.default_device()
    steps, result = planned(call, device)
    counters: Sequence[Counter | None] = [None] * len(steps)
    if has_loops := any(nvidia_listings.loops(_listing(step.recipe)) for step in steps):
        counters = _counters(call, steps)
    issued = 0.0
    for step, counter in zip(steps, counters, strict=True):
        listed = nvidia_listings.instruction_count(_listing(step.recipe))
        warp = device.limits.subgroup_size
        issued += counter.instructions(listed, warp) if counter else listed * invocations(step)
    read = [each for each in call.operands if isinstance(each, vk.Spec)]
    written = result if isinstance(result, tuple) else (result,)
    return Cost(call.name, issued / sum(each.nbytes for each in (*read, *written)), has_loops)


def costs(filters: Sequence[str]) -> Iterator[Cost]:
    for call in calls(_SIZE):
        if call.values and matches(call.name, filters):
            print(call.name, file=sys.stderr, flush=True)  # the last line then names what crashed
            yield cost_of(call)


if __name__ == "__main__":
    for each in costs(sys.argv[1:]):
        print(json.dumps(asdict(each)), flush=True)
