"""Softmax: by teams where their registers hold a line or a part of one, or else by reductions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vkops._capabilities import Capabilities
from vkops._dtypes import INT16
from vkops._kernels.common import divisor, team_size, type_code, with_vectors, workgroup_size
from vkops._kernels.reduce.codes import Finish, Fold, Stage
from vkops._kernels.reduce.folding import QUAD, WORD_BYTES, Folding
from vkops._kernels.reduce.passes import Pass
from vkops._kernels.reduce.reduction import Reduction, by_columns, quad_workgroups
from vkops._kernels.reduce.softmax_tables import byte_weights, curve_multiplier, curves
from vkops._kernels.reduce.teams import Lines, team_variants
from vkops._plan import OUTPUT, Buffer, Dispatch, Input, Scratch, Span, Table, Task, Value, round_up
from vkops._quant import per_tensor
from vkops._spec import Spec
from vkops._variants import Variant

_BYTE_TERM, _INT16_TERM = 2**19, 2**15  # the most that one element adds to a quantized total
_PARTS = {2**16: 1024, 2**22: 4096}  # for lines up to so long. A part's total fits 32 bits
_FOUND_BYTES = 8


@dataclass(frozen=True, eq=False)
class Softmax(Task):
    """The task that normalizes the middle axis of `x`, seen as [outer, length, inner]."""

    output: Spec
    x: Spec
    outer: int
    length: int
    inner: int
    beta: float
    logarithms: bool = False

    def variants(self, device: Capabilities) -> list[Variant]:
        return team_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return self._by_teams(device) or self._in_passes(device)

    @property
    def _lines(self) -> int:
        return self.outer * self.inner

    @property
    def _rate(self) -> float:
        """How fast a quantized element's weight falls with its distance from the peak."""
        return abs(self.beta) * per_tensor("x", self.x.quant)[0] if self.x.quant else 0.0

    @property
    def _fold(self) -> Fold:
        if self.x.quant is None:
            return Fold.FLOAT_SUM
        term = _INT16_TERM if self.x.dtype == INT16 else _BYTE_TERM
        return Fold.INTEGER_SUM if self.length * term < 2**31 else Fold.WIDE_SUM

    @property
    def _weighing(self) -> Value:
        shrink = 1.0 if abs(self.beta) >= 1 else 0.5 if abs(self.beta) > 2**-32 else 2.0**-64
        return -(self.beta < 0), shrink, self.beta / shrink, curve_multiplier(self._rate)

    def _table(self) -> Buffer:
        if self.x.quant is None:
            return Input(0)  # unused
        return Table(curves() if self.x.dtype == INT16 else byte_weights(self._rate))

    def _constants(self, device: Capabilities) -> dict[str, int]:
        return {
            "WORKGROUP": workgroup_size(device),
            "TYPE": type_code(self.x.dtype),
            "OUT_TYPE": type_code(self.output.dtype),
            "ALIGNED": True,
            "FOLD": self._fold,
            "SCALED": self.x.quant is None and self.beta != 1,
            "LOGARITHMS": self.logarithms,
        }

    def _by_teams(self, device: Capabilities) -> list[Dispatch]:
        """One dispatch or three, or none if teams cannot do this softmax."""
        lines = Lines(self.outer, self.length, self.inner)
        if not lines.aligned and self.output.dtype.itemsize < WORD_BYTES:
            lines = replace(lines, ragged=True)
        stages: list[tuple[Stage, Buffer, Buffer]] = [(Stage.ALL, OUTPUT, Input(0))]
        if not lines.fit_registers(device) or self._fold is Fold.WIDE_SUM:
            part = next((size for most, size in _PARTS.items() if self.length <= most), 0)
            if not (part and lines.along):
                return []
            lines = replace(lines, part=part)
            peaks, totals = (Scratch(lines.count * _FOUND_BYTES) for _ in range(2))
            stages = [(Stage.PEAKS, peaks, Input(0)), (Stage.TOTALS, totals, peaks)]
            stages.append((Stage.SHARES, OUTPUT, totals))
        elif lines.ragged and not lines.along:  # workgroups would share words
            return []
        table, push = self._table(), {"weighing": self._weighing}
        each = team_size(lines.parts, lines.layout(device)["TEAM"])
        return [
            lines.dispatch(
                "reduce/softmax_held",
                (Input(0), result, table, found),
                self._constants(device) | {"STAGE": stage, "PARTS_EACH": each},
                push,
                device,
            )
            for stage, result, found in stages
        ]

    def _in_passes(self, device: Capabilities) -> list[Dispatch]:
        """Find each line's peak, then its total, then each element's share."""
        peaking = Folding(Fold.EXTREME, Finish.STATE, flipped=self.beta < 0)
        summing = Folding(self._fold, Finish.STATE)
        # Peaks and totals share a buffer, as the last pass has no binding to spare.
        peak_bytes, total_bytes = peaking.state_bytes(self._lines), summing.state_bytes(self._lines)
        offset = round_up(peak_bytes, device.limits.offset_alignment)
        found = Scratch(offset + total_bytes)
        peaks, totals = Span(found, 0, peak_bytes), Span(found, offset, total_bytes)
        table = self._table()
        shares = Dispatch(
            with_vectors("reduce/softmax_shares", device),
            (Input(0), OUTPUT, table, found),
            quad_workgroups(self.x.size, device),
            self._constants(device),
            {
                "size": self.x.size,
                "slab": divisor(self.length * self.inner),
                "inner": divisor(self.inner),
                "totals": offset // WORD_BYTES,
                "extras": offset // WORD_BYTES + round_up(self._lines, QUAD),
                "weighing": self._weighing,
            },
        )
        return [
            *self._reduction(self.length, peaking).between(Input(0), peaks, device),
            *self._totals(summing, table, peaks, totals, device),
            shares,
        ]

    def _totals(
        self, summing: Folding, table: Buffer, peaks: Span, totals: Span, device: Capabilities
    ) -> list[Dispatch]:
        step = Pass.by_columns(self.outer, self.length, self.inner)
        states = Scratch(summing.state_bytes(step.results))
        weigh = by_columns(
            step,
            "reduce/softmax_totals",
            (Input(0), totals if step.left == 1 else states, table, peaks),
            self._constants(device),
            {
                "inner": divisor(self.inner),
                "weighing": self._weighing,
                "writing": summing.writing(self.output, step.results),
            },
            device,
            costly=True,
        )
        if step.left == 1:
            return [weigh]
        rest = self._reduction(step.left, summing).between(states, totals, device, resume=True)
        return [weigh, *rest]

    def _reduction(self, length: int, folding: Folding) -> Reduction:
        return Reduction(self.output, (self.outer, length, self.inner), self.x.dtype, (1,), folding)
