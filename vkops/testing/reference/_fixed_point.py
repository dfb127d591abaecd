"""LiteRT's fixed-point arithmetic in int64, written apart from the planners that it checks."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from vkops._dtypes import Array
from vkops._quant import Quant
from vkops.testing._values import Quantized
from vkops.testing.reference._rules import clamp_bounds, scale_and_zero, value_range


def away(value: ArrayLike) -> Array:
    """The nearest integer, ties away from zero, in float64."""
    exact = np.clip(np.asarray(value, np.float64), -(2.0**62), 2.0**62)
    whole = np.trunc(exact)
    return np.asarray(whole + np.trunc(2 * (exact - whole)))


def bit_length(value: ArrayLike) -> Array:
    return np.asarray(np.frexp(np.asarray(value, np.float64))[1], np.int64)


def high_product(a: ArrayLike, b: ArrayLike) -> Array:
    return np.asarray((np.asarray(a, np.int64) * np.asarray(b, np.int64) + 2**30) >> 31)


def rounding_shift(x: Array, n: ArrayLike) -> Array:
    n = np.asarray(n, np.int64)
    return np.asarray(np.sign(x) * ((np.abs(x) + (1 << n >> 1)) >> n))


def split_ratio(ratio: ArrayLike) -> tuple[Array, Array]:
    """(m, e) with ratio = m * 2^(e - 31), for one ratio or an array of them."""
    fraction, exponent = np.frexp(np.asarray(ratio, np.float64))
    mantissa = away(fraction * 2**31).astype(np.int64)
    carry = mantissa >> 31
    kept = exponent + carry >= -31
    return (mantissa >> carry) * kept, (exponent + carry) * kept


def rescale(x: Array, mantissa: ArrayLike, exponent: ArrayLike) -> Array:
    """x * mantissa * 2^(exponent - 31), rounded twice. Where LiteRT overflows, it saturates."""
    exponent = np.asarray(exponent, np.int64)
    shifted = np.clip(x.astype(np.int64) << np.clip(exponent, 0, 30), -(2**31), 2**31 - 1)
    return rounding_shift(high_product(shifted, mantissa), np.maximum(-exponent, 0))


def fixed_reciprocal(value: Array) -> Array:
    """2^(30 + bit_length(value)) / value, by LiteRT's three Newton steps."""
    d = value << (31 - bit_length(value))
    x = 1515870810 + high_product(d, -1010580540)
    for _ in range(3):
        x = x + 4 * high_product(x, 2**29 - high_product(d, x))
    return np.asarray(np.minimum(2 * x, 2**31 - 1))


def centred(x: Quantized) -> Array:
    """The stored values less the zero point, in int64."""
    return np.asarray(x.stored.astype(np.int64) - scale_and_zero(x.quant)[1])


def to_stored(steps: Array, quant: Quant, dtype: DTypeLike, activation: Any = None) -> Quantized:
    """The values `steps` from the zero point, clamped to the dtype and the activation."""
    scale, zero_point = scale_and_zero(quant)
    lowest, highest = value_range(np.dtype(dtype))
    with np.errstate(over="ignore", under="ignore"):
        low, high = (
            bound if math.isinf(bound) else away(np.float32(bound) / np.float32(scale))
            for bound in clamp_bounds(activation)
        )
    stored = np.clip(np.clip(steps, low, high) + zero_point, lowest, highest)
    return Quantized(np.asarray(stored).astype(dtype), quant)
