"""Softmax: by teams where their registers hold a line or a part of one, or else by reductions.

docs/internals/formulas.md has the formulas of the quantized form's tables.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vkops._capabilities import Capabilities
from vkops._dtypes import FLOAT32, INT16, Array
from vkops._kernels.common import divisor, team_size, type_code, with_vectors, workgroup_size
from vkops._kernels.dispatch import (
    OUTPUT,
    Buffer,
    Dispatch,
    Input,
    Scratch,
    Span,
    Table,
    Value,
    round_up,
)
from vkops._kernels.fixed_point import round_away, split_multiplier
from vkops._kernels.reduce.codes import Finish, Fold, Stage
from vkops._kernels.reduce.reduction import Pass, Reduction, by_columns, quad_workgroups
from vkops._kernels.reduce.teams import QUAD, WORD_BYTES, Folding, Lines, team_variants
from vkops._kernels.task import Task
from vkops._quant import per_tensor
from vkops._spec import Spec
from vkops._variants import Variant

_BYTE_TERM, _INT16_TERM = 2**19, 2**15  # the most that one element adds to a quantized total
_PARTS = {2**16: 1024, 2**22: 4096}  # for lines up to so long. A part's total fits 32 bits
_FOUND_BYTES = 8
_PLAIN_TERMS = 4

_ONE = 2**31 - 1
_FRACTION_BITS = 26  # of the argument of the 8-bit exponential
_CURVE_SEGMENTS = 512
_CURVE_RANGE = 10  # the int16 exponential is tabulated over [-10, 0]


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
    def _is_compensated(self) -> bool:
        """After a peak's weight, each plain addition could cost a share a whole last place."""
        return self.output.dtype == FLOAT32 and not self.logarithms and self.length > _PLAIN_TERMS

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
            "COMPENSATED": self._is_compensated,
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
        summing = Folding(self._fold, Finish.STATE, compensated=self._is_compensated)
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


def _high(a: int, b: int) -> int:
    return (a * b + 2**30) >> 31


def _shifted(x: int, bits: int) -> int:
    return (x + (1 << bits - 1) - (x < 0)) >> bits


def _fixed_exp(value: float) -> int:
    return round_away(2**31 * math.exp(value))


def _exponential(argument: int) -> int:
    """exp of a fixed-point number in (-32, 0]: a Taylor series, times a factor per high bit."""
    if not argument:
        return _ONE
    remainder = argument % 2**24 - 2**24
    x = 32 * remainder + 2**28
    square = _high(x, x)
    higher = _high(_shifted(_high(square, square), 2) + _high(square, x), round_away(2**31 / 3))
    centre = _fixed_exp(-1 / 8)
    result = centre + _high(centre, x + _shifted(higher + square, 1))
    for bit in range(7):
        if (remainder - argument) >> (24 + bit) & 1:
            result = _high(result, _fixed_exp(-(2.0 ** (bit - 2))))
    return result


def byte_weights(rate: float) -> Array:
    """exp(-rate * distance) in 31 bits, for each distance between two 8-bit values."""
    mantissa, exponent = split_multiplier(min(rate * 2**_FRACTION_BITS, _ONE))
    weights = np.zeros(256, np.int32)
    if exponent < 0:  # LiteRT aborts; every weight is within 2^-19 of 1
        return weights + _ONE
    for distance in range(min(255, (31 << _FRACTION_BITS) >> exponent) + 1):
        weights[distance] = _exponential(_high(-distance << exponent, mantissa))
    return weights


def curve_multiplier(rate: float) -> tuple[int, int]:
    """The multiplier from a distance between int16 values to steps along exp's curve."""
    return split_multiplier(rate / (_CURVE_RANGE / 65535))


@functools.cache
def curves() -> Array:
    """exp over [-10, 0], then 1 / x over [1, 2], in 15 bits."""
    points = _curve(math.exp, -_CURVE_RANGE, 0) + _curve(lambda x: 1 / x, 1, 2)
    return np.minimum(np.array(points, np.int32), 2**15 - 1)


def _curve(function: Callable[[float], float], start: int, end: int) -> list[int]:
    """Points to interpolate between, each moved by half the error at its segment's middle."""
    exact = [2**15 * function(x) for x in np.linspace(start, end, 2 * _CURVE_SEGMENTS + 1).tolist()]
    points = []
    for here, middle, following in zip(exact[:-1:2], exact[1::2], exact[2::2], strict=True):
        error = round_away((round_away(here) + following) / 2) - round_away(middle)
        points.append(round_away(here) - round_away(error / 2))
    return [*points, round_away(exact[-1])]
