"""Shares the lines of a tensor among teams of invocations: the host's half of teams.glsl."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._kernels.common import (
    burst,
    ceil_div,
    divisor,
    filling_workgroup,
    has_many_registers,
    team_size,
    with_subgroups,
    with_vectors,
    workgroup_size,
    workgroup_variants,
)
from vkops._kernels.dispatch import Buffer, Dispatch, Value
from vkops._kernels.reduce.folding import QUAD
from vkops._variants import Variant

_MOST_HELD = 9  # quads in one invocation's registers: a line just past a power of two wastes little
_FEWEST_TEAMS = 8  # side by side, teams that read across lines must still fill a cache line
_LONGEST_WALK = 2**12  # quads that one invocation takes
_BRIEF_WALK = 2**8  # as many as a CPU's lane takes in less time than barriers would
_CPU_LANES = 8


def team_variants(device: Capabilities) -> list[Variant]:
    return workgroup_variants(device, runs=(2, 4, _MOST_HELD))


@dataclass(frozen=True)
class Lines:
    """The lines along the middle axis of [outer, length, inner]."""

    outer: int
    length: int
    inner: int
    ragged: bool = False  # whether they are read in aligned quads, though they start anywhere
    part: int = 0  # the elements that one team takes, if not a whole line

    @property
    def parts(self) -> int:
        return ceil_div(self.length, self.part) if self.part else 1

    @property
    def count(self) -> int:
        return self.outer * self.inner * self.parts

    @property
    def along(self) -> bool:
        return self.inner == 1 and self.length >= QUAD

    @property
    def aligned(self) -> bool:
        if self.along:
            return self.ragged or self.outer == 1 or self.length % QUAD == 0
        return self.inner % QUAD == 0

    @property
    def _quads(self) -> int:
        """That a team goes through."""
        spare = (QUAD - 1) * self.ragged
        return ceil_div((self.part or self.length) + spare, QUAD) if self.along else self.length

    @property
    def _teams(self) -> int:
        return self.count if self.along else ceil_div(self.count, QUAD)

    def _largest_team(self, device: Capabilities) -> int:
        return workgroup_size(device) // (1 if self.along else _FEWEST_TEAMS)

    def fit_registers(self, device: Capabilities) -> bool:
        return self._quads <= _MOST_HELD * self._largest_team(device)

    def _team(self, device: Capabilities) -> int:
        quads = self._quads
        if device.kind == "cpu" and not device.variant.run:
            # Barriers are slow there, and slower still to compile.
            busy = self._teams >= _CPU_LANES
            return min(team_size(quads, _LONGEST_WALK if busy else _BRIEF_WALK), _CPU_LANES**2)
        # Unaligned elements each keep an address too, which only the largest register files hold.
        roomy = self.aligned or has_many_registers(device)
        run = device.variant.run or (_MOST_HELD if roomy else ceil_div(_MOST_HELD, 2))
        team = team_size(quads, min(run, _MOST_HELD))
        return max(min(team, self._largest_team(device)), team_size(quads, _LONGEST_WALK))

    def layout(self, device: Capabilities) -> dict[str, int]:
        """The constants of turns.glsl."""
        team = self._team(device)
        each = ceil_div(self._quads, team)
        held = each <= _MOST_HELD and (team == 1 or device.kind != "cpu")
        taken = each * team * (QUAD if self.along else 1)
        return {
            "ALIGNED": self.aligned,
            "ALONG": self.along,
            "TEAM": team,
            "HELD": each * held,
            "BURST": each if held else burst(each, 4 if self.aligned else 2, device),
            "RAGGED": self.ragged,
            "FULL": held and taken * self.parts == self.length and not self.ragged,
            "PARTED": self.part > 0,
        }

    def dispatch(
        self,
        shader: str,
        buffers: Sequence[Buffer],
        constants: Mapping[str, int],
        push: Mapping[str, Value],
        device: Capabilities,
    ) -> Dispatch:
        layout, workgroup = self.layout(device), workgroup_size(device)
        team = layout["TEAM"]
        if self.along:
            workgroup = filling_workgroup(self._teams * team, device, least=max(team, 64))
        sizes = self.count, self.part or self.length, ceil_div(self._quads, team)
        dispatch = Dispatch(
            with_vectors(shader, device),
            buffers,
            ceil_div(self._teams, workgroup // team),
            {**constants, **layout, "WORKGROUP": workgroup},
            {**push, "lines": (*sizes, divisor(self.inner), divisor(self.parts), self.length)},
        )
        return with_subgroups(dispatch, device)
