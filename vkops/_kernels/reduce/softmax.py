"""Softmax: one pass where a team's registers hold a line, and otherwise the reduction engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vkops._capabilities import Capabilities
from vkops._dtypes import INT16
from vkops._kernels.common import divisor, type_code, with_vectors, workgroup_size
from vkops._kernels.reduce.codes import Finish, Fold
from vkops._kernels.reduce.folding import QUAD, WORD_BYTES, Folding
from vkops._kernels.reduce.reduction import Pass, Reduction, quad_workgroups
from vkops._kernels.reduce.softmax_tables import byte_weights, curve_multiplier, curves
from vkops._kernels.reduce.teams import Lines, team_variants
from vkops._plan import OUTPUT, Buffer, Dispatch, Input, Scratch, Span, Table, Task, Value, round_up
from vkops._quant import per_tensor
from vkops._spec import Spec
from vkops._variants import Variant

_BYTE_TERM, _INT16_TERM = 2**19, 2**15  # the most that one element adds to a quantized total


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
        return self._held(device) or self._in_passes(device)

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

    def _constants(self, device: Capabilities, *, aligned: bool) -> dict[str, int]:
        return {
            "WORKGROUP": workgroup_size(device),
            "TYPE": type_code(self.x.dtype),
            "OUT_TYPE": type_code(self.output.dtype),
            "ALIGNED": aligned,
            "FOLD": self._fold,
            "SCALED": self.x.quant is None and self.beta != 1,
            "LOGARITHMS": self.logarithms,
        }

    def _held(self, device: Capabilities) -> list[Dispatch]:
        """The single dispatch, or nothing if it cannot do this softmax."""
        lines = Lines(self.outer, self.length, self.inner)
        if not lines.aligned and self.output.dtype.itemsize < WORD_BYTES:
            lines = replace(lines, ragged=True)
        shares_words = lines.ragged and not lines.along
        if shares_words or not lines.fit_registers(device) or self._fold is Fold.WIDE_SUM:
            return []
        buffers = Input(0), OUTPUT, self._table()
        constants, push = self._constants(device, aligned=True), {"weighing": self._weighing}
        return [lines.dispatch("reduce/softmax_held", buffers, constants, push, device)]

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
            self._constants(device, aligned=True),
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
        weigh = Dispatch(
            with_vectors("reduce/softmax_totals", device),
            (Input(0), totals if step.left == 1 else states, table, peaks),
            quad_workgroups(step.results, device),
            self._constants(device, aligned=step.aligned),
            {
                "shape": step.columns,
                "inner": divisor(self.inner),
                "weighing": self._weighing,
                "writing": summing.writing(self.output, step.results),
            },
        )
        if step.left == 1:
            return [weigh]
        rest = self._reduction(step.left, summing).between(states, totals, device, resume=True)
        return [weigh, *rest]

    def _reduction(self, length: int, folding: Folding) -> Reduction:
        return Reduction(self.output, (self.outer, length, self.inner), self.x.dtype, (1,), folding)
