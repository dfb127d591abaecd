"""The tables of LiteRT's quantized softmax; docs/internals/formulas.md has the formulas."""

import functools
import math
from collections.abc import Callable

import numpy as np

from vkops._dtypes import Array
from vkops._kernels.fixed_point import round_away, split_multiplier

_ONE = 2**31 - 1
_FRACTION_BITS = 26  # of the argument of the 8-bit exponential
_CURVE_SEGMENTS = 512
_CURVE_RANGE = 10  # the int16 exponential is tabulated over [-10, 0]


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
