"""Tables of unary ops, as LiteRT's reference kernels give them; see docs/internals/formulas.md."""

import math

import numpy as np

from vkops._dtypes import Array
from vkops._kernels.elementwise.formulas_int16 import fixed_point_sigmoid, interpolated
from vkops._kernels.elementwise.levels import (
    Formula,
    Function,
    Levels,
    in_float32,
    rescale,
    rounding_shift,
)
from vkops._kernels.fixed_point import split_multiplier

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
