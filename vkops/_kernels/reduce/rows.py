"""Shares the chunks of a pass among teams of invocations: the host's half of rows.glsl."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._dtypes import DType
from vkops._kernels.common import (
    burst,
    ceil_div,
    has_subgroups,
    team_size,
    with_subgroups,
    with_vectors,
)
from vkops._kernels.reduce.codes import Mask
from vkops._kernels.reduce.folding import QUAD, WORD_BYTES, Folding
from vkops._kernels.reduce.passes import MOST_MEMBERS, Pass
from vkops._plan import VECTOR_BYTES, Buffer, Dispatch, Span, Value

LEAST_WORKGROUP = QUAD * MOST_MEMBERS
_CPU_WORKGROUP = 32
_LARGE = 2**22  # elements; from here on, longer runs leave enough invocations
_SHORTEST_SHIFTED = 64  # bytes of a row, for reading the vectors around it to waste little


@dataclass(frozen=True)
class Rows:
    step: Pass
    folding: Folding
    dtype: DType | None  # of the elements; None for the states of an earlier pass
    chained: bool = False

    @property
    def _lanes(self) -> int:
        """The elements of one load."""
        if self.dtype is None or self.dtype.itemsize >= WORD_BYTES:
            return QUAD
        lanes = VECTOR_BYTES // self.dtype.itemsize
        # A float sum's order must not depend on where its row starts.
        any_start = not (self.folding.rounds or self.chained)
        is_long = self.step.length * self.dtype.itemsize >= _SHORTEST_SHIFTED
        return lanes if self._starts_whole(lanes) or (any_start and is_long) else QUAD

    def _starts_whole(self, lanes: int) -> bool:
        return self.step.length % lanes == 0

    @property
    def _aligned(self) -> bool:
        return self.step.aligned if self._lanes == QUAD else self._starts_whole(self._lanes)

    def _mask(self, burst_elements: int) -> Mask:
        step = self.step
        if step.length % burst_elements == step.chunk % burst_elements == 0:
            return Mask.NONE
        is_whole = self._starts_whole(self._lanes)
        if self.folding.ignores_repeats and (
            is_whole or (self._lanes == QUAD and not step.aligned)
        ):
            return Mask.REPEATS
        return Mask.LOADS if is_whole else Mask.LANES

    def dispatch(
        self,
        shader: str,
        buffers: Sequence[Buffer | Span],
        constants: Mapping[str, int],
        push: Mapping[str, Value],
        device: Capabilities,
    ) -> Dispatch:
        step, lanes = self.step, self._lanes
        loads = ceil_div(step.chunk, lanes)
        team = members = min(team_size(loads, 8 if step.size >= _LARGE else 4), MOST_MEMBERS)
        if device.kind == "cpu":
            team = 1
        elif has_subgroups(device):
            team = min(members, device.limits.subgroup_size)
        members = members if self.folding.rounds else team
        if self.chained:  # each load is a copy of the steps' code
            most = 1 if device.kind == "cpu" else QUAD * QUAD // lanes
        else:
            most = 2 if lanes == QUAD and not self._aligned else 8 if lanes == QUAD else 4
        together = burst(ceil_div(loads, members), most, device)
        usual = _CPU_WORKGROUP if device.kind == "cpu" else LEAST_WORKGROUP
        workgroup = min(device.variant.workgroup or usual, device.limits.max_invocations)
        layout = {
            "WORKGROUP": workgroup,
            "ALIGNED": self._aligned,
            "PACKED": lanes > QUAD,
            "MEMBERS": members,
            "TEAM": team,
            "BURST": together,
            "MASK": self._mask(together * members * lanes),
        }
        dispatch = Dispatch(
            with_vectors(shader, device),
            buffers,
            ceil_div(step.results, workgroup // team),
            {**constants, **layout},
            {**push, "rows": step.rows},
        )
        return with_subgroups(dispatch, device)
