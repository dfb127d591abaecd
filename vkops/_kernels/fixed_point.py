"""The host's half of LiteRT's fixed-point arithmetic; see docs/internals/formulas.md."""

import math

import numpy as np

from vkops._dtypes import DType, integer_range
from vkops._quant import Quant, per_tensor

SMALL_RESCALE_REACH = 2**29  # see small_rescale() in fixed_point.glsl
SHORT_MULTIPLIER_REACH = 2**13  # below this ratio, there is a bit to shift out


def round_away(value: float) -> int:
    """The nearest integer, ties away from zero."""
    whole = math.trunc(value)
    return whole + math.trunc(2 * (value - whole))


def split_multiplier(ratio: float) -> tuple[int, int]:
    """The shaders' `Multiplier`: (m, e) with ratio = m * 2^(e - 31) and m of 31 bits, or (0, 0)."""
    fraction, exponent = math.frexp(ratio)
    mantissa = round_away(fraction * 2**31)
    if mantissa == 2**31:
        mantissa, exponent = 2**30, exponent + 1
    return (mantissa, exponent) if exponent >= -31 else (0, 0)


def short_multiplier(ratio: float) -> tuple[int, int]:
    """For 64-bit sums: (m, s) with ratio = m / 2^s and m of 15 bits."""
    mantissa, exponent = split_multiplier(ratio)
    return min((mantissa + 2**15) >> 16, 2**15 - 1), 15 - exponent


def quantize_scalar(value: float, quant: Quant, dtype: DType) -> int:
    """The stored integer of a real argument, such as a clamp or a fill value."""
    scale, zero_point = per_tensor("the quantization", quant)
    lowest, highest = integer_range(dtype)
    with np.errstate(over="ignore", under="ignore"):
        steps = float(np.float32(value) / np.float32(scale))
    if math.isnan(steps):
        return zero_point
    return zero_point + round_away(min(max(steps, lowest - zero_point), highest - zero_point))


def stored_bounds(
    bounds: tuple[float, float], quant: Quant | None, dtype: DType
) -> tuple[int, int]:
    """The lowest and highest stored integer that an activation's real bounds leave."""
    if quant is not None:
        return quantize_scalar(bounds[0], quant, dtype), quantize_scalar(bounds[1], quant, dtype)
    lowest, highest = integer_range(dtype)
    low, high = (min(max(bound, lowest), highest) for bound in bounds)
    return min(math.ceil(low), math.floor(high)), math.floor(high)
