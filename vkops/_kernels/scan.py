"""Plans shaders/scan/: running folds along one axis, and finding a mask's true elements.

No workgroup waits for another: long lines are folded in chunks, the chunks' totals are scanned, and
the lines are read again. A mask takes two tasks, between which the host can read its count.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._dtypes import INT32, DType, is_wide
from vkops._kernels.common import (
    ceil_div,
    divisor,
    team_size,
    with_doubles,
    with_subgroups,
    with_vectors,
)
from vkops._kernels.dispatch import OUTPUT, Buffer, Dispatch, Input, Scratch, Value, round_up
from vkops._kernels.reduce.codes import Fold
from vkops._kernels.reduce.teams import QUAD, Folding
from vkops._kernels.task import Task
from vkops._spec import Spec

_WORKGROUP = 128
_MOST_ACROSS = 32  # columns that are read side by side: a cache line of float32
_MOST_ROUNDS = 64  # in sequence, which bounds a float sum's error
_FEW_ROUNDS = 8  # these take less time than two more dispatches
_BUSY_GPU, _BUSY_CPU = 1024, 8  # workgroups

_TILE_WORKGROUP = 128
_TILE = 16 * _TILE_WORKGROUP
_CONSTANTS = {"WORKGROUP": _TILE_WORKGROUP}


class Lines(NamedTuple):
    """A shape as [outer, length, inner], around one axis."""

    outer: int
    length: int
    inner: int

    @classmethod
    def along(cls, shape: Shape, axis: int) -> "Lines":
        return cls(math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]))


class _Segments(NamedTuple):
    """How lines are shared out: see shaders/scan/segments.glsl."""

    across: int
    team: int
    quads: int
    rounds: int
    chunks: int

    @classmethod
    def of(cls, lines: Lines, device: Capabilities, *, costly: bool) -> "_Segments":
        across = min(team_size(lines.inner, 1), _MOST_ACROSS)
        widest, busy = (1, _BUSY_CPU) if device.kind == "cpu" else (_WORKGROUP // across, _BUSY_GPU)
        quads = 1 if costly or lines.length <= QUAD * widest else 4
        team = min(team_size(lines.length, QUAD * quads), widest)
        rounds = ceil_div(lines.length, QUAD * quads * team)
        wanted = ceil_div(busy * _WORKGROUP, team * lines.outer * lines.inner)
        each = min(max(ceil_div(rounds, wanted), 2), _MOST_ROUNDS)
        chunks = 1 if rounds <= _FEW_ROUNDS else ceil_div(rounds, each)
        return cls(across, team, quads, ceil_div(rounds, chunks), chunks)


@dataclass(frozen=True, eq=False)
class Scan(Task):
    """`output` is as long as the lines; or one longer, if `delayed`, to end with their totals."""

    output: Spec
    axis: int
    length: int
    dtype: DType
    folding: Folding
    delayed: bool = False  # whether each result leaves its own element out

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return self.between(Input(0), OUTPUT, device)

    def between(
        self, source: Buffer, result: Buffer, device: Capabilities, *, of_states: bool = False
    ) -> list[Dispatch]:
        lines = Lines.along(self.output.shape, self.axis)
        split = _Segments.of(lines, device, costly=self.folding.is_double)
        segments = lines.outer * split.chunks * lines.inner
        whole_quads = lines.inner == 1 and (lines.outer == 1 or lines.length % QUAD == 0)
        common = {
            "WORKGROUP": _WORKGROUP,
            "QUADS": split.quads,
            "ALIGNED": whole_quads and not self.delayed,
        }
        push: dict[str, Value] = {
            "inner": divisor(lines.inner),
            "chunks": divisor(split.chunks),
            "segments": segments,
            "across_bits": split.across.bit_length() - 1,
            "team_bits": split.team.bit_length() - 1,
            "rounds": split.rounds,
            "source_length": self.length,
            "result_length": lines.length,
            "delay": self.delayed,
            "carry_extras": round_up(segments, QUAD),
            "reading": self.folding.reading(lines.outer * self.length * lines.inner),
        }

        def dispatch(shader: str, buffers: list[Buffer], results: int, **own: int) -> Dispatch:
            last = shader == "scan" and not of_states
            folding = self.folding.constants(
                self.dtype, self.output, first=not of_states, last=last
            )
            each = Dispatch(
                with_vectors(with_doubles(f"scan/{shader}", self.dtype, self.output.dtype), device),
                buffers,
                ceil_div(segments, _WORKGROUP // split.team),
                common | folding | own,
                push | {"writing": self.folding.writing(self.output, results)},
            )
            return with_subgroups(each, device)

        if split.chunks == 1:
            return [dispatch("scan", [source, result, source], self.output.size)]
        totals, carries = (Scratch(self.folding.state_bytes(segments)) for _ in range(2))
        states = Spec((lines.outer, split.chunks, lines.inner), self.output.dtype)
        chunks = replace(self, output=states, axis=1, length=split.chunks, delayed=True)
        return [
            dispatch("totals", [source, totals], segments),
            *chunks.between(totals, carries, device, of_states=True),
            dispatch("scan", [source, result, carries], self.output.size, CARRIED=True),
        ]


@dataclass(frozen=True)
class TileStarts(Task):
    """How many of a mask's `count` elements are true before each tile, and then in all."""

    count: int

    @property
    def output(self) -> Spec:
        return Spec(_tiles(self.count) + 1, INT32)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        tiles, tallies = _tiles(self.count), Scratch(self.output.nbytes)
        tally = Dispatch(
            "scan/tally", [Input(0), tallies], tiles, _CONSTANTS, {"count": self.count}
        )
        scan = Scan(self.output, 0, tiles, INT32, Folding(Fold.INTEGER_SUM), delayed=True)
        return [with_subgroups(tally, device), *scan.between(tallies, OUTPUT, device)]


@dataclass(frozen=True)
class Compaction(Task):
    """The first indices at which a mask is true, and then `fill`. It takes `TileStarts` too."""

    output: Spec
    count: int
    fill: int

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        size = self.output.size
        push: dict[str, Value] = {"count": self.count, "tiles": _tiles(self.count), "size": size}
        push["fill"] = self.fill, self.fill >> 32
        buffers, workgroups = (Input(0), Input(1), OUTPUT), _tiles(max(self.count, size))
        constants = _CONSTANTS | {"WIDE": is_wide(self.output.dtype)}
        shader = with_vectors("scan/compact", device)
        return [with_subgroups(Dispatch(shader, buffers, workgroups, constants, push), device)]


def _tiles(count: int) -> int:
    return max(ceil_div(count, _TILE), 1)
