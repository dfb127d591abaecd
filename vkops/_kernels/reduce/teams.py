"""How teams of invocations fold a tensor's lines: the host's half of teams.glsl and fold.glsl."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vkops._arguments import UNBOUNDED
from vkops._capabilities import Capabilities
from vkops._dtypes import DType, integer_range, is_float, is_wide
from vkops._kernels.common import (
    burst,
    ceil_div,
    divisor,
    filling_workgroup,
    has_many_registers,
    team_size,
    type_code,
    with_subgroups,
    with_vectors,
    workgroup_size,
    workgroup_variants,
)
from vkops._kernels.dispatch import Buffer, Dispatch, Value, round_up
from vkops._kernels.fixed_point import split_multiplier, stored_bounds
from vkops._kernels.reduce.codes import Finish, Fold
from vkops._quant import Quant, per_tensor
from vkops._spec import Spec
from vkops._variants import Variant

QUAD = 4  # the elements that an invocation loads or stores at once
WORD_BYTES = 4
_WIDE = Fold.WIDE_SUM, Fold.WIDE_PRODUCT, Fold.WIDE_EXTREME
_DOUBLE = Fold.DOUBLE_SUM, Fold.DOUBLE_MANTISSA
_PAIRED = *_WIDE, *_DOUBLE, Fold.EXTREME_AT, Fold.FLOAT_PRODUCT, Fold.MOMENTS

_MOST_HELD = 9  # quads in one invocation's registers: a line just past a power of two wastes little
_FEWEST_TEAMS = 8  # side by side, teams that read across lines must still fill a cache line
_LONGEST_WALK = 2**12  # quads that one invocation takes
_BRIEF_WALK = 2**8  # as many as a CPU's lane takes in less time than barriers would
_CPU_LANES = 8


class Rescaling(NamedTuple):
    """From a sum of stored values to a stored result."""

    bias_low: int = 0
    bias_high: int = 0
    mantissa: int = 0
    exponent: int = 0
    zero_point: int = 0


_NO_RESCALING = Rescaling()


@dataclass(frozen=True)
class Folding:
    """The arithmetic of a reduction, whatever its shape."""

    fold: Fold
    finish: Finish = Finish.PLAIN
    flipped: bool = False  # min for max, all for any
    zero: int = 0  # the stored value that counts as false
    bounds: tuple[float, float] = UNBOUNDED  # a fused activation, in real values
    rescaling: Rescaling = _NO_RESCALING
    compensated: bool = False  # Kahan's sum, down columns

    @property
    def rounds(self) -> bool:
        """Whether the order of the fold can change its result."""
        return self.fold in (Fold.FLOAT_SUM, Fold.FLOAT_PRODUCT, Fold.MOMENTS, *_DOUBLE)

    @property
    def is_double(self) -> bool:
        return self.fold in _DOUBLE

    @property
    def ignores_repeats(self) -> bool:
        return self.fold in (Fold.EXTREME, Fold.WIDE_EXTREME, Fold.EXTREME_AT, Fold.TRUTH)

    def state_bytes(self, states: int) -> int:
        """The memory that this many states take between passes."""
        planes = 2 if self.fold in _PAIRED else 1
        return planes * WORD_BYTES * round_up(states, QUAD)

    def constants(self, dtype: DType, output: Spec, *, first: bool, last: bool) -> dict[str, int]:
        """The specialization of one pass. What it ignores is left out, so pipelines are shared."""
        constants: dict[str, int] = {"FOLD": self.fold, "RESUMES": not first}
        if self.compensated:
            constants["COMPENSATED"] = True
        if first or (last and self.fold in (Fold.EXTREME, Fold.WIDE_EXTREME)):
            constants["TYPE"] = type_code(dtype)
        if last and self.finish is not Finish.STATE:
            constants["FINISH"] = self.finish
            constants["OUT_TYPE"] = type_code(output.dtype)
            constants["CLAMPED"] = self.bounds != UNBOUNDED
        return constants

    def reading(self, states: int) -> Value:
        """The shaders' `Reading`, for a source of that many elements or states."""
        return -self.flipped, self.zero, round_up(states, QUAD)

    def writing(self, output: Spec, states: int, inner: int = 1) -> Value:
        """The shaders' `Writing`, for a pass that stores that many states or results."""
        if is_float(output.dtype):
            with np.errstate(over="ignore"):
                low, high = np.array(self.bounds, np.float32).view(np.uint32).tolist()
        else:
            low, high = stored_bounds(self.bounds, output.quant, output.dtype)
        return states, low % 2**32, high % 2**32, inner, self.rescaling


def exact_sum(dtype: DType, count: int) -> Fold:
    """The cheapest fold that holds any sum of `count` integers, less their zero points."""
    lowest, highest = integer_range(dtype)
    return Fold.INTEGER_SUM if count * (highest - lowest) < 2**31 else Fold.WIDE_SUM


def extreme(dtype: DType) -> Fold:
    return Fold.WIDE_EXTREME if is_wide(dtype) else Fold.EXTREME


def averaging(dtype: DType, count: int, bounds: tuple[float, float] = UNBOUNDED) -> Folding:
    """The mean of at most `count` stored values."""
    fold = Fold.FLOAT_SUM if is_float(dtype) or is_wide(dtype) else exact_sum(dtype, count)
    return Folding(fold, Finish.MEAN, bounds=bounds)


def requantizing(x: Spec, out_quant: Quant, count: int, *, mean: bool) -> Folding:
    """LiteRT's SUM or MEAN of `count` quantized values."""
    scale, zero_point = per_tensor("x", x.quant)
    out_scale, out_zero_point = per_tensor("out_quant", out_quant)
    # Split apart from its exponent, a tiny ratio is not flushed to 0: a wide sum can outweigh it.
    fraction, exponent = math.frexp(scale / out_scale)
    mantissa, carry = split_multiplier(fraction)
    exponent += carry
    if mean and count:
        headroom = max(min(count.bit_length() - 1, 31 + exponent), 0)
        mantissa, exponent = (mantissa << headroom) // count, exponent - headroom
    bias = -count * zero_point
    rescaling = Rescaling(bias, bias >> 32, mantissa, exponent, out_zero_point)
    return Folding(exact_sum(x.dtype, count), Finish.RESCALED, rescaling=rescaling)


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
