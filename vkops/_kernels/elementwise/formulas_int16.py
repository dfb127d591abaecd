"""LiteRT's two ways of interpolating a function of int16 values; see docs/internals/formulas.md."""

import math

import numpy as np

from vkops._dtypes import Array
from vkops._kernels.elementwise.levels import Function, Levels, away

_SPANS = 512
_ORDINARY_SCALES = (1e-30, 1e30)  # beyond them, LiteRT's float32 steps overflow


def interpolated(function: Function, levels: Levels) -> Array:
    """Straight lines between 513 samples, each moved by half the error at its line's middle."""
    scales = np.array([levels.scale, levels.out_scale], np.float32)
    if not _ORDINARY_SCALES[0] < scales.min() <= scales.max() < _ORDINARY_SCALES[1]:
        return levels.real_result(function)
    (low, high), (out_low, out_high) = np.outer(scales, np.array([-32768, 32767], np.float32))
    span, per_unit = (high - low) / _SPANS, 65536 / (out_high - out_low)
    starts = low + np.arange(_SPANS + 1, dtype=np.float32) * span
    values = function(starts) * per_unit
    samples, middles = away(values[:-1]), away(function(starts[:-1] + span / 2) * per_unit)
    errors = away((values[1:] + samples) / 2) - middles
    moved = samples - np.nan_to_num(away(errors / 2), posinf=0, neginf=0)
    knots = np.append(moved, away(function(np.array([high])) * per_unit))
    knots = np.clip(knots, -32768, 32767).astype(np.int64)
    line, offset = np.divmod(levels.centred + 32768, 128)
    slope = np.diff(knots).astype(np.int16)  # LiteRT's wraps, too
    return np.asarray((knots[line] + (slope[line] * offset + 64 >> 7)).astype(np.int16))


def fixed_point_sigmoid(levels: Levels, *, as_tanh: bool) -> Array | None:
    """The sigmoid, or tanh(x) = 2 sigmoid(2x) - 1; None unless LiteRT has an int16 kernel."""
    if not (levels.is_int16 and levels.symmetric and levels.out_scale == 2**-15):
        return None
    x = _in_sigmoid_units(levels, (-12, -11) if as_tanh else (-12,))
    bits = 8 if as_tanh else 9
    knots = _sigmoid_knots()
    line, offset = np.minimum(np.abs(x) >> bits, 255), np.abs(x) % 2**bits
    value = (knots[line] << bits) + offset * np.diff(knots, append=knots[-1])[line]
    if as_tanh:
        return np.asarray(np.where(x >= 0, value - 2**23 + 128, 2**23 - value + 127) >> 8)
    value = np.where(line == 255, 32767 << 10, value)
    return np.asarray(np.where(x >= 0, value + 512, 2**25 - value + 511) >> 10)


def _in_sigmoid_units(levels: Levels, exact_exponents: tuple[int, ...]) -> Array:
    """The real values times 3 * 4096, by a 15-bit multiplier."""
    exponent = math.log2(levels.scale)
    snaps = round(exponent) in exact_exponents and abs(exponent - round(exponent)) < 1e-3
    factor, shift = 3 * 4096 * (2.0 ** round(exponent) if snaps else levels.scale), 0
    while factor <= 32767 / 2 and shift <= 30:
        factor, shift = 2 * factor, shift + 1
    return np.asarray(levels.centred * int(min(factor, 2**30)) + (1 << shift >> 1) >> shift)


def _sigmoid_knots() -> Array:
    """65536 sigmoid(i / 24), each raised by half the sag of the line that it starts."""
    curve = 65536 / (1 + np.exp(-np.arange(511) / 48))
    ends, middles = curve[::2], curve[1::2]
    raised = ends[:-1] + (middles - (ends[:-1] + ends[1:]) / 2) / 2
    return np.append(away(raised), 65535).astype(np.int64)
