"""What the tasks on batches of matrices share: their operands' places, and their teams."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from vkops._capabilities import Capabilities, Driver
from vkops._dtypes import FLOAT64, DType, is_complex, part_dtype
from vkops._kernels.common import ceil_div, power_of_two, with_doubles
from vkops._kernels.dispatch import Buffer, Dispatch, Value, round_up
from vkops._kernels.index_map import IndexMap, View, composed
from vkops._kernels.layout.codes import Border
from vkops._kernels.pieces import WORK_PER_DOUBLE
from vkops._kernels.task import Task

TINY = 4  # up to this side, one invocation has a whole matrix

_TINY_TILES_BYTES = 256  # of one element of each team in a workgroup
_CPU_TEAM, _GPU_TEAM, _LARGEST_TEAM = 8, 32, 256


def small_side(dtype: DType) -> int:
    """The largest side of a matrix that fits every device's shared memory, with some to spare."""
    return 32 if dtype.itemsize <= 8 else 24


def tile_side(side: int) -> int:
    """Few different ones, as each is a pipeline."""
    return round_up(side, 2 if side <= TINY else 8)


def places(index_map: IndexMap) -> Value:
    return index_map.offset, *(axis.stride for axis in index_map.axes)


def seen_through(index_map: IndexMap, view: View, dtype: DType) -> IndexMap | None:
    found = composed(index_map, view.index_map) if view.itemsize == dtype.itemsize else None
    return found if found and found.border == Border.NONE else None


@dataclass(frozen=True, eq=False)
class OnMatrices(Task):
    """`a` maps [matrices, rows, columns] to the first input."""

    dtype: DType
    a: IndexMap

    def with_view(self, index: int, view: View, device: Capabilities) -> Self | None:
        viewed = seen_through(self.a, view, self.dtype)
        return replace(self, a=viewed) if viewed else None

    def team(self, device: Capabilities, *, on_gpu: int, on_cpu: int) -> int:
        """The invocations for a matrix, given how many would have enough to do."""
        if max(self.a.shape[1:]) <= TINY:
            return 1
        wanted = max(on_cpu, _CPU_TEAM) if device.kind == "cpu" else max(on_gpu, _GPU_TEAM)
        return power_of_two(wanted, min(_LARGEST_TEAM, device.limits.max_invocations))

    def block(self, device: Capabilities, size: int) -> int:
        """How many of `size` sums an invocation takes together, to share their loads."""
        is_emulated = part_dtype(self.dtype) == FLOAT64 and "float64" not in device.features
        is_slow_to_build = is_emulated or device.chip.driver == Driver.SWIFTSHADER
        return 1 if is_slow_to_build or size <= 16 else 4 if is_complex(self.dtype) else 8

    def dispatch(
        self,
        name: str,
        buffers: tuple[Buffer, ...],
        team: int,
        constants: Mapping[str, int],
        push: dict[str, Value],
        *,
        terms: int,
        shares: int = 1,
    ) -> Dispatch:
        """Each matrix has `shares` teams, and takes so many `terms` of products."""
        matrices, part = self.a.shape[0], part_dtype(self.dtype)
        workgroup = team if team > 1 else _TINY_TILES_BYTES // self.dtype.itemsize
        each = (8 if is_complex(self.dtype) else 2) * (WORK_PER_DOUBLE if part == FLOAT64 else 1)
        return Dispatch(
            with_doubles(f"linalg/{name}", part),
            buffers,
            ceil_div(matrices * shares * team, workgroup),
            {
                "WORKGROUP": workgroup,
                "TEAM": team,
                "IS_COMPLEX": is_complex(self.dtype),
                **constants,
            },
            {"a_map": places(self.a), "teams": matrices * shares} | push,
            matrices * terms * each,
        )
