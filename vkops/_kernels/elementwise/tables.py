"""Unary ops as tables over every 8- or 16-bit value.

They follow LiteRT's reference kernels; see docs/internals/formulas.md.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vkops._dtypes import BOOL, FLOAT16, Array, DType, integer_range
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.fixed_point import split_multiplier
from vkops._quant import per_tensor
from vkops._spec import Spec

Function: TypeAlias = Callable[[Array], Array]

_SPANS = 512
_ORDINARY_SCALES = (1e-30, 1e30)  # beyond them, LiteRT's float32 steps overflow


@dataclass(frozen=True)
class Levels:
    """The inputs of a table, in the order of their bits, and the quantization of its entries."""

    centred: Array  # the stored values less the zero point, in int64
    scale: float
    out_scale: float
    dtype: DType
    symmetric: bool  # both zero points are 0, as LiteRT's int16 kernels need

    @property
    def is_int16(self) -> bool:
        return self.dtype.itemsize == 2

    @property
    def float32(self) -> Array:
        return self.centred.astype(np.float32) * np.float32(self.scale)

    def real_result(self, function: Function) -> Array:
        """The function in float64, in steps of the output."""
        return function(self.centred * self.scale) / self.out_scale


# Gives each level's result in steps from the output's zero point, not yet rounded or clamped.
Formula: TypeAlias = Callable[[Levels], Array]


@np.errstate(all="ignore")
def tabulate(formula: Formula, x: Spec, output: Spec) -> Array:
    """The stored result for each of `x`'s 256 or 65,536 values. NaN gives the zero point."""
    scale, zero_point = per_tensor("x", x.quant)
    out_scale, out_zero_point = per_tensor("out_quant", output.quant)
    stored = np.arange(256**x.dtype.itemsize).astype(x.dtype).astype(np.int64)
    symmetric = zero_point == out_zero_point == 0
    steps = formula(Levels(stored - zero_point, scale, out_scale, x.dtype, symmetric))
    entries = away(np.nan_to_num(steps.astype(np.float64))) + out_zero_point
    return np.asarray(np.clip(entries, *integer_range(output.dtype)), output.dtype)


def away(x: Array) -> Array:
    """The nearest whole floats, ties away from zero."""
    fraction, whole = np.modf(x)
    return np.asarray(whole + np.trunc(2 * fraction))


def rounding_shift(x: Array, count: int) -> Array:
    count = min(count, 62)
    return np.asarray(np.sign(x) * (np.abs(x) + (1 << count >> 1) >> count))


def rescale(x: Array, ratio: float, extra_exponent: int = 0) -> Array:
    """LiteRT's product with a fixed-point multiplier, which rounds twice."""
    mantissa, exponent = split_multiplier(ratio)
    exponent += extra_exponent
    shifted = np.clip(x << min(max(exponent, 0), 31), -(2**31), 2**31 - 1)
    return rounding_shift(shifted * mantissa + 2**30 >> 31, max(-exponent, 0))


def in_float32(function: Function) -> Function:
    """`function` correctly rounded, where LiteRT calls the C library: so no host differs."""
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)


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


_exp, _log, _tanh = in_float32(np.exp), in_float32(np.log), in_float32(np.tanh)
_erfc = in_float32(np.vectorize(math.erfc, otypes=[float]))


def real(function: Function) -> Formula:
    """The real result, for an op that LiteRT has no quantized kernel for."""
    return lambda levels: levels.real_result(function)


def _sampled(function: Function, levels: Levels, *, interpolates: bool = True) -> Array:
    """LiteRT's own tables: every 8-bit value in float32 steps, or 513 values of int16."""
    if not levels.is_int16:
        return function(levels.float32) * (1 / np.float32(levels.out_scale))
    if interpolates and levels.symmetric:
        return interpolated(function, levels)
    return levels.real_result(function)


def absolute(levels: Levels) -> Array:
    return rescale(np.abs(levels.centred), levels.scale / levels.out_scale)


def exp(levels: Levels) -> Array:
    return _sampled(_exp, levels)


def log(levels: Levels) -> Array:
    lowest = np.float32(levels.out_scale) * (-32768 if levels.symmetric else -math.inf)
    return _sampled(lambda x: np.where(x > 0, _log(x), lowest), levels)


def sqrt(levels: Levels) -> Array:
    return np.asarray(np.trunc(np.sqrt(levels.float32) / np.float32(levels.out_scale)))


def rsqrt(levels: Levels) -> Array:
    if levels.is_int16:
        highest = np.float32(levels.out_scale) * (32767 if levels.symmetric else math.inf)
        steps = _sampled(lambda x: np.where(x > 0, 1 / np.sqrt(x), highest), levels)
    else:
        roots = np.array([_inverse_root(max(value, 1)) for value in levels.centred.tolist()])
        steps = rescale(roots, 1 / (math.sqrt(levels.scale) * levels.out_scale), -20)
        steps = np.where(levels.centred == 0, math.inf, steps)
    return np.where(levels.centred < 0, math.nan, steps)


def _inverse_root(value: int) -> int:
    """2^20 / sqrt(value) by five Newton steps with 28 fraction bits. It is not always nearest."""

    def times(a: int, b: int) -> int:
        return a * b + 2**30 >> 31

    pairs = (29 - value.bit_length()) // 2
    half, x = value << 2 * pairs - 2, 2**28
    for _ in range(5):
        x = times(3 * 2**27, x) - times(half, times(times(x, x), x) << 6) << 3
    return times(1 << pairs + 9, times(x, round(2**30.5)))


def tanh(levels: Levels) -> Array:
    fixed = fixed_point_sigmoid(levels, as_tanh=True)
    return _sampled(_tanh, levels, interpolates=False) if fixed is None else fixed


def sigmoid(levels: Levels) -> Array:
    fixed = fixed_point_sigmoid(levels, as_tanh=False)
    if fixed is not None:
        return fixed
    return _sampled(lambda x: 1 / (1 + _exp(-x)), levels, interpolates=False)


def gelu(levels: Levels) -> Array:
    return _sampled(lambda x: 0.5 * x * _erfc(x * -math.sqrt(0.5)), levels)


def approximate_gelu(levels: Levels) -> Array:
    def function(x: Array) -> Array:
        inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
        return np.asarray(0.5 * x * (1 + _tanh(inner)))

    return _sampled(function, levels)


def hard_swish(levels: Levels) -> Array:
    """LiteRT's 16-bit fixed point, at the scales that it takes."""
    fine_scale = np.float32(levels.scale) / 128
    out_ratio, gate_ratio = fine_scale / np.array([levels.out_scale, 3 / 32768], np.float32)
    if levels.is_int16 or not (out_ratio < 1 and gate_ratio < 2**30):
        return levels.real_result(lambda x: x * np.clip(x + 3, 0, 6) / 6)
    (out_factor, out_shift), (gate_factor, gate_shift) = map(_split16, (out_ratio, gate_ratio))
    x = 128 * levels.centred
    if gate_shift > 0:
        gate = _saturated16(2 * _times16(_saturated16(x << gate_shift - 1), gate_factor))
    else:
        gate = rounding_shift(_times16(x, gate_factor), -gate_shift)
    product = (gate + 32768 >> 1) * _times16(x, out_factor)
    return rounding_shift(np.sign(product) * (np.abs(product) >> 15), max(-out_shift, 0))


def _split16(ratio: float) -> tuple[int, int]:
    mantissa, exponent = split_multiplier(float(ratio))
    return min(mantissa + 2**15 >> 16, 32767), exponent


def _times16(a: Array, b: int) -> Array:
    return np.asarray(a * b + 2**14 >> 15)


def _saturated16(x: Array) -> Array:
    return np.asarray(np.clip(x, -32768, 32767))


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


FUNCTIONS: dict[int, Function] = {
    Op.EXP: np.exp,
    Op.LOG: np.log,
    Op.SQRT: np.sqrt,
    Op.RSQRT: lambda x: 1 / np.sqrt(x),
    Op.SIN: np.sin,
    Op.COS: np.cos,
    Op.TANH: np.tanh,
    Op.SIGMOID: _sigmoid,
    Op.HARD_SWISH: lambda x: x * np.clip(x + 3, 0, 6) / 6,
    Op.GELU: lambda x: x * np.vectorize(math.erfc)(x * -math.sqrt(0.5)) / 2,
    Op.APPROXIMATE_GELU: lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
}


def every_byte(dtype: DType) -> Array:
    """The values of an 8-bit dtype, in the order of their bits."""
    return np.arange(2 if dtype == BOOL else 256).astype(dtype)


@np.errstate(all="ignore")
def half_table(op: int, dtype: DType) -> Array:
    results = FUNCTIONS[op](every_byte(dtype).astype(np.float64))
    return np.where(np.isnan(results), np.nan, results).astype(FLOAT16)
