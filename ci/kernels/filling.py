"""Prints how well each everyday call fills the default device, one of AMD's, as lines of JSON."""

import functools
import json
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import vkops as vk
from ci.kernels import amd_listings
from ci.kernels.calls import invocations, reading_zeros, recording, unfilled
from ci.kernels.everyday import Everyday, everyday_calls
from vkops._bench.runner import matches
from vkops._kernels.dispatch import VECTOR_BYTES
from vkops._kernels.pieces import WORK_PER_BYTE
from vkops._runtime.pipelines import Recipe
from vkops._runtime.programs import Linked

# A dispatch is large enough to fill a core if it has four vectors for each of 128 invocations.
_CORE_WORK = 4 * 16 * 128 * WORK_PER_BYTE
_MINOR = 8  # so many times smaller than its call's largest, it only gathers partial results
_NARROW_WAVE = 32  # from RDNA on, the driver counts waves as if they were all of this size
_SMALL_CHIP_WAVES = 2  # Vega's SIMD has a third of the registers of RDNA3's


@dataclass(frozen=True)
class Filling:
    """The worst of a call's large dispatches, or else its largest one."""

    name: str
    waves: int
    loads: int
    per_core: float
    dispatches: int
    pieces: int
    barriers: int
    multiplies: float | None
    faults: Sequence[str]


@functools.cache
def _listing(recipe: Recipe) -> str:
    return vk.default_device()._backend.pipelines.listings(recipe)["Assembly"]


def _waves(recipe: Recipe, device: vk.Device) -> int:
    counted = device._backend.pipelines.statistics(recipe).reported["Subgroups per SIMD"]
    is_rdna = device._capabilities.chip.least_subgroup == _NARROW_WAVE
    size = recipe.subgroup_size or device.limits.subgroup_size
    return int(counted) // (size // _NARROW_WAVE if is_rdna else 1)


def _work(step: Linked) -> int:
    return sum(piece.work for piece in step.pieces)


def _vectors_each(step: Linked) -> int:
    """How many an invocation has to read. It cannot have more in flight."""
    read = {
        (slot, offset): nbytes for slot, offset, nbytes, written in step.bindings if not written
    }
    return math.ceil(sum(read.values()) / VECTOR_BYTES / invocations(step))


def _recorded(call: Everyday, device: vk.Device) -> tuple[list[Linked], int]:
    """Its dispatches, and the barriers between them. The stub takes them, and runs nothing."""
    stream, operands = device._backend.stream, unfilled(list(call.operands), device)
    function = call.function() if call.is_made else call.function
    if not call.is_made:  # only the first call packs weights
        function(*operands)
        device._launches.clear()

    stream.forget_replays()
    stream.timestamp()  # it has a barrier, after which nothing earlier counts
    before = stream.barriers
    with recording(device) as steps:
        function(*operands)
    return steps, stream.barriers - before


def filling_of(call: Everyday, device: vk.Device) -> Filling:
    steps, barriers = _recorded(call, device)
    cores, is_large_chip = device._capabilities.cores, device.kind == "discrete"
    largest = max(steps, key=_work)
    least = max(cores * _CORE_WORK, _work(largest) // _MINOR)
    large = [step for step in steps if _work(step) >= least]
    judged, listing = large or [largest], _listing(largest.recipe)
    waves = min(_waves(step.recipe, device) for step in judged)
    in_flight = [
        (amd_listings.loads_in_flight(_listing(s.recipe)), _vectors_each(s)) for s in judged
    ]
    loads = min((found for found, most in in_flight if found < most), default=None)
    per_core = min(math.prod(piece.grid) for step in judged for piece in step.pieces) / cores
    multiplies = amd_listings.multiply_share(listing) if call.multiplies and is_large_chip else None
    pieces = sum(len(step.pieces) for step in steps)
    floors = {
        "waves a SIMD": (waves, call.waves if is_large_chip else _SMALL_CHIP_WAVES),
        "loads in flight": (loads or call.loads, call.loads),
        "workgroups a core": (per_core, call.per_core * bool(large)),
        "multiplications for each instruction": (multiplies or 1, call.multiplies),
    }
    ceilings = {
        "dispatches": (len(steps), call.dispatches),
        "barriers": (barriers, call.dispatches + pieces - len(steps)),
    }
    faults = [f"{n:.3g} {what}, under {least}" for what, (n, least) in floors.items() if n < least]
    faults += [f"{n} {what}, over {most}" for what, (n, most) in ceilings.items() if n > most]
    figures = waves, loads or max(in_flight)[0], per_core, len(steps), pieces, barriers, multiplies
    return Filling(call.name, *figures, faults)


def fillings(filters: Sequence[str]) -> Iterator[Filling]:
    for call in everyday_calls():
        if matches(call.name, filters):
            print(call.name, file=sys.stderr, flush=True)  # the last line then names what crashed
            unplanned = vk.default_device()._without(*call.without)._with(tuned={})
            with unplanned as device, reading_zeros(device):
                yield filling_of(call, device)


if __name__ == "__main__":
    for each in fillings(sys.argv[1:]):
        print(json.dumps(asdict(each)), flush=True)
