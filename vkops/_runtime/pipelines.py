"""Builds each of a device's pipelines once, several at a time, and reads their statistics."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple, TypeAlias

from vkops import _native
from vkops._cache import BoundedCache
from vkops._errors import DeviceError, OutOfMemoryError
from vkops._runtime.module_cache import module_for
from vkops._spirv.binary import Shader
from vkops._spirv.patches import Edits
from vkops._spirv.size import inlined_words
from vkops._spirv.specialization import ConstantFolder, workgroup_size
from vkops._system import usable_cores

# Each driver has its own words. The first that it uses counts.
_INSTRUCTIONS = ("Instructions", "Instruction count", "Instruction Count")
_REGISTERS = (
    "VGPRs",
    "Number of GPRs",
    "Registers used",
    "GPRs",
    "Register Count",
    "GRF registers",
)
_PRIVATE = (
    *("Scratch size", "SLM size", "STP Count", "Scratch"),  # Mesa for AMD, NVIDIA, Adreno, Apple
    *("Scratch Memory Size", "Local Memory Size"),  # Intel; NVIDIA's own
)

# A pipeline's weight is about the megabytes that lavapipe keeps for it: the root of its words / 40.
_MOST_ON_A_CPU, _MOST_ON_A_GPU = 600, 4096
_MOST_STATISTICS = 1024
_HEAVY = 8  # such a weight takes a hundred megabytes or more to compile

# While several pipelines are being built, it is told how many are done, and of how many.
watcher: ContextVar[Callable[[int, int], None] | None] = ContextVar("watcher", default=None)


# Takes the arguments of a native pipeline, less its placeholder.
Build: TypeAlias = Callable[..., _native.Pipeline]


@dataclass(frozen=True)
class KernelStatistics:
    """What a driver's compiler made of a kernel. A figure is None where the driver gives none.

    Attributes:
        instructions: each counted once, whatever loops and branches do.
        registers: those of one invocation.
        private_memory: 0 if all values fit the registers. Otherwise the bytes that went to far
            slower memory; on Adreno, the number of stores to it.
        workgroup: the invocations in a workgroup.
        build_seconds: how long the driver took to compile it.
        reported: everything that the driver says, in its own words.
    """

    instructions: int | None
    registers: int | None
    private_memory: int | None
    workgroup: int
    build_seconds: float
    reported: Mapping[str, float]

    @classmethod
    def of(
        cls, reported: Mapping[str, float], workgroup: int, seconds: float
    ) -> "KernelStatistics":
        """The figures among what a driver `reported` of a kernel that took `seconds` to build."""
        instructions, registers, private = (
            next((int(reported[name]) for name in names if name in reported), None)
            for names in (_INSTRUCTIONS, _REGISTERS, _PRIVATE)
        )
        return cls(instructions, registers, private, workgroup, seconds, reported)


class Recipe(NamedTuple):
    """All that a pipeline depends on."""

    shader: Shader
    constants: tuple[int, ...]
    edits: Edits
    in_pieces: bool
    full_subgroups: bool
    subgroup_size: int  # 0 for the device's usual one

    @property
    def workgroup(self) -> int:
        declarations = self.shader.declarations
        return math.prod(
            workgroup_size(declarations, ConstantFolder(declarations).values(self.constants))
        )


class Pipelines:
    def __init__(self, build: Build, *, on_cpu: bool = True) -> None:
        self._build, most = build, _MOST_ON_A_CPU if on_cpu else _MOST_ON_A_GPU
        self._built: BoundedCache[Recipe, _native.Pipeline] = BoundedCache(most)
        self._statistics: BoundedCache[Recipe, KernelStatistics] = BoundedCache(_MOST_STATISTICS)

    def of(self, recipes: Sequence[Recipe]) -> list[_native.Pipeline]:
        found = {recipe: self._built.renew(recipe) for recipe in recipes}
        missing = [recipe for recipe, pipeline in found.items() if pipeline is None]
        if len(missing) > 1 and threading.main_thread().is_alive():  # no thread starts at exit
            with ThreadPoolExecutor(usable_cores()) as pool:
                built = list(_reported(pool.map(self._kept, missing), len(missing)))
        else:
            built = list(map(self._kept, missing))
        fresh = dict(zip(missing, built, strict=True))
        return [found[recipe] or fresh[recipe] for recipe in recipes]

    @property
    def dropped(self) -> int:
        """The weight of all that it has let go, which lives on while a plan holds it."""
        return self._built.dropped

    def keeps(self, recipes: Iterable[Recipe]) -> bool:
        return all(recipe in self._built for recipe in recipes)

    def statistics(self, recipe: Recipe) -> KernelStatistics:
        """From a pipeline of its own, as asking for them can change how a driver caches."""
        if known := self._statistics.get(recipe):
            return known
        start = perf_counter()
        reported = self._made(recipe, _spirv(recipe), statistics=True).statistics()
        seconds = perf_counter() - start
        found = KernelStatistics.of(reported, recipe.workgroup, seconds)
        return self._statistics.remember(recipe, found)

    def listings(self, recipe: Recipe) -> dict[str, str]:
        """Its code in each form that the driver's compiler shows, by name."""
        return self._made(recipe, _spirv(recipe), listing=True).listings()

    def _kept(self, recipe: Recipe) -> _native.Pipeline:
        spirv = _spirv(recipe)
        pipeline, weight = self._made(recipe, spirv), math.isqrt(inlined_words(spirv)) // 40 or 1
        if weight >= _HEAVY:
            _native.trim_heap()
        return self._built.remember(recipe, pipeline, weight)

    def _made(
        self, recipe: Recipe, spirv: bytes, *, statistics: bool = False, listing: bool = False
    ) -> _native.Pipeline:
        shader, constants, _, *options = recipe
        try:
            return self._build(spirv, constants, len(shader.written), *options, statistics, listing)
        except (DeviceError, OutOfMemoryError) as error:
            raise type(error)(f"could not build the kernel {shader.name}: {error}") from None


def _spirv(recipe: Recipe) -> bytes:
    return module_for(recipe.shader, recipe.constants, recipe.edits)


def _reported(built: Iterable[_native.Pipeline], total: int) -> Iterator[_native.Pipeline]:
    report = watcher.get() or (lambda done, total: None)
    report(0, total)
    for done, pipeline in enumerate(built, 1):
        report(done, total)
        yield pipeline
