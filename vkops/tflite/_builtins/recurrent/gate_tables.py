"""The sigmoid and tanh of every int16, as the 16-bit fixed point of gemmlowp gives them.

Results have 15 bits of fraction. Tables are in the order of the inputs' values.
"""

import functools
import math

import numpy as np

from vkops._dtypes import INT16, Array
from vkops._kernels.elementwise.levels import rounding_shift

_EVERY_INPUT = np.arange(-(2**15), 2**15)
_ONE = 2**15 - 1


@functools.cache
def sigmoid_table() -> Array:
    """For inputs with 3 whole bits."""
    positive = _clamped(2 * _half_reciprocal(_exp(-np.abs(_EVERY_INPUT), 3)))
    table = np.where(_EVERY_INPUT > 0, positive, _ONE - positive)
    return np.where(_EVERY_INPUT == 0, 2**14, table).astype(INT16)


@functools.cache
def tanh_table(whole_bits: int) -> Array:
    size = _clamped(4 * (_half_reciprocal(_exp(-np.abs(_EVERY_INPUT), whole_bits + 1)) - 2**13))
    return np.asarray(np.sign(_EVERY_INPUT) * size, INT16)


def _times(a: Array, b: Array | int) -> Array:
    return np.asarray((a * b + 2**14) // 2**15)


def _clamped(x: Array) -> Array:
    return np.asarray(np.clip(x, -(2**15), _ONE))


def _constant(value: float) -> int:
    return round(value * 2**15)


def _exp(x: Array, whole_bits: int) -> Array:
    """Of x <= 0: a series for what is left of it below 1/4, times a factor for each other bit."""
    quarter = 2 ** (13 - whole_bits)
    rest = x % quarter - quarter
    y = (rest << whole_bits) + 2**12  # the series is about -1/8
    square = _times(y, y)
    higher = rounding_shift(_times(square, square), 2) + _times(square, y)
    series = y + rounding_shift(_times(higher, _constant(1 / 3)) + square, 1)
    centre = _constant(math.exp(-1 / 8))
    result = _clamped(centre + _times(series, centre))
    for bit in range(min(whole_bits + 2, 7)):
        lessened = _times(result, _constant(math.exp(-(2.0**bit) / 4)))
        result = np.where((rest - x) & (quarter << bit), lessened, result)
    return np.where(x == 0, _ONE, np.where(x < -128 * quarter, 0, result))


def _half_reciprocal(x: Array) -> Array:
    """2 / (1 + x) with 2 whole bits, by three Newton steps."""
    half = (x + _ONE + 1) // 2
    estimate = _constant(12 / 17) + _times(half, _constant(-8 / 17))
    for _ in range(3):
        estimate = estimate + _clamped(4 * _times(estimate, 2**13 - _times(half, estimate)))
    return estimate
