"""The host's half of shaders/reduce/fold.glsl and finish.glsl."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vkops._arguments import UNBOUNDED
from vkops._dtypes import DType, integer_range, is_float, is_long
from vkops._kernels.common import type_code
from vkops._kernels.dispatch import Value, round_up
from vkops._kernels.fixed_point import split_multiplier, stored_bounds
from vkops._kernels.reduce.codes import Finish, Fold
from vkops._quant import Quant, per_tensor
from vkops._spec import Spec

QUAD = 4  # the elements that an invocation loads or stores at once
WORD_BYTES = 4
_WIDE = Fold.WIDE_SUM, Fold.WIDE_PRODUCT, Fold.WIDE_EXTREME
_PAIRED = *_WIDE, Fold.EXTREME_AT, Fold.FLOAT_PRODUCT, Fold.MOMENTS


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

    @property
    def rounds(self) -> bool:
        """Whether the order of the fold can change its result."""
        return self.fold in (Fold.FLOAT_SUM, Fold.FLOAT_PRODUCT, Fold.MOMENTS)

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
    return Fold.WIDE_EXTREME if is_long(dtype) else Fold.EXTREME


def averaging(dtype: DType, count: int, bounds: tuple[float, float] = UNBOUNDED) -> Folding:
    """The mean of at most `count` stored values."""
    fold = Fold.FLOAT_SUM if is_float(dtype) or is_long(dtype) else exact_sum(dtype, count)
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
