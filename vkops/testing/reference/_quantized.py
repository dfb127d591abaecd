"""LiteRT's quantized elementwise kernels, written apart from the steps that they check.

Where LiteRT has no formula, they round the real result, and an op may be one step from that.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from vkops._arguments import Activation
from vkops._dtypes import INT8, INT16, Array
from vkops._quant import Quant
from vkops.testing._values import Quantized
from vkops.testing.reference._creation import requantize
from vkops.testing.reference._fixed_point import (
    away,
    bit_length,
    centred,
    fixed_reciprocal,
    high_product,
    rescale,
    rounding_shift,
    split_ratio,
    to_stored,
)
from vkops.testing.reference._rules import scale_and_zero

f32 = np.float32
erfc = np.vectorize(math.erfc, otypes=[np.float64])


def quantized_binary(
    name: str,
    function: Callable[[Any, Any], Any],
    a: Quantized,
    b: Quantized,
    quant: Quant,
    activation: Activation,
) -> Quantized:
    steps = _litert_steps(name, function, a, b, quant)
    if steps is None:
        steps = away(function(a.real(), b.real()) / quant.scale)
    return to_stored(steps, quant, a.dtype, activation)


def _litert_steps(
    name: str, function: Callable[[Any, Any], Any], a: Quantized, b: Quantized, quant: Quant
) -> Array | None:
    (s1, z1), (s2, z2), (so, _) = (scale_and_zero(q) for q in (a.quant, b.quant, quant))
    if name in ("maximum", "minimum"):
        return np.asarray(function(centred(requantize(a, quant)), centred(requantize(b, quant))))
    if name == "divide":
        return _quotient(centred(a), centred(b), s1 / (s2 * so))
    if a.dtype == INT16 and (z1 or z2):
        return None
    if name == "multiply":
        return rescale(centred(a) * centred(b), *split_ratio(s1 * s2 / so))
    t = 2 * max(s1, s2)
    squared = name == "squared_difference"
    shift = 7 if squared else 15 if a.dtype == INT16 else 20
    mantissa, exponent = split_ratio(t * t / (4**shift * so) if squared else t / (2**shift * so))
    if exponent > 0 or (squared and a.dtype != INT8):
        return None
    x, y = (rescale(centred(v) << shift, *split_ratio(s / t)) for v, s in ((a, s1), (b, s2)))
    return rescale(np.asarray(function(x, y)), mantissa, exponent)


def _quotient(a: Array, b: Array, ratio: float) -> Array:
    top, bottom = np.where(b < 0, -a, a), np.maximum(np.abs(b), 1)
    headroom = 31 - bit_length(np.where(top < 0, -top - 1, top))
    mantissa, exponent = split_ratio(ratio)
    scaled = high_product(high_product(top << headroom, fixed_reciprocal(bottom)), mantissa)
    shift = headroom + bit_length(bottom) - 1 - exponent
    steps = np.where(shift > 31, 0, rounding_shift(scaled, np.clip(shift, 0, 31)))
    return np.where(b == 0, np.sign(a) * 2**30, steps)


def _libm(function: Callable[[Array], Any], x: Any) -> Any:
    return f32(function(np.asarray(x, np.float64)))


_IN_FLOAT32: dict[str, Callable[[Any], Any]] = {
    "exp": lambda x: _libm(np.exp, x),
    "log": lambda x: _libm(np.log, np.maximum(x, 0)),
    "rsqrt": lambda x: 1 / np.sqrt(np.maximum(x, 0)),
    "tanh": lambda x: _libm(np.tanh, x),
    "sigmoid": lambda x: 1 / (1 + _libm(np.exp, -x)),
    "gelu": lambda x: x / 2 * _libm(erfc, -x * f32(0.5**0.5)),
    "approximate_gelu": lambda x: (
        x / 2 * (1 + _libm(np.tanh, f32((2 / math.pi) ** 0.5) * (x + f32(0.044715) * x * x * x)))
    ),
}


def litert_steps(name: str, x: Quantized, quant: Quant) -> Any:
    """The result in steps from the zero point, or None where LiteRT has no formula."""
    (s, z), (so, zo), q = scale_and_zero(x.quant), scale_and_zero(quant), centred(x)
    if name == "abs":
        return rescale(np.abs(q), *split_ratio(s / so))
    if name == "sqrt":
        return np.trunc(np.sqrt(f32(q) * f32(s)) / f32(so))
    if x.dtype == INT16:
        return None if z or zo else _int16_steps(name, q, s, so)
    if name == "hard_swish":
        return _hard_swish(q, f32(s) / 128, f32(so))
    if name == "rsqrt":
        mantissa, exponent = split_ratio(1 / (math.sqrt(s) * so))
        steps = rescale(_inverse_root(np.maximum(q, 1)), mantissa, exponent - 20)
        return np.where(q == 0, math.inf, steps * (q > 0))
    if name in _IN_FLOAT32:
        return away(_IN_FLOAT32[name](f32(q) * f32(s)) * (1 / f32(so)))
    return None


def _inverse_root(value: Array) -> Array:
    pairs = (31 - bit_length(value)) // 2 - 1
    half, x = (value << 2 * pairs) // 4, np.full_like(value, 2**28)
    for _ in range(5):
        cube = 64 * high_product(high_product(x, x), x)
        x = 8 * (high_product(x, 2**28 + 2**27) - high_product(half, cube))
    root = high_product(x, 1518500250)  # 2^31 / sqrt(2)
    return high_product(1 << pairs + 9, root)


def _hard_swish(q: Array, fine_scale: Any, so: Any) -> Array | None:
    if not (fine_scale / so < 1 and fine_scale / f32(3 / 32768) < 2**30):
        return None
    mantissas, (eo, er) = split_ratio(fine_scale / np.array([so, 3 / 32768], f32))
    mo, mr = np.minimum((mantissas + 2**15) >> 16, 32767) << 16
    x = q << 7
    if er > 0:
        gate = 2 * high_product(np.clip(x << er - 1, -32768, 32767), mr)
    else:
        gate = rounding_shift(high_product(x, mr), -er)
    product = (np.clip(gate, -32768, 32767) + 32768) // 2 * high_product(x, mo)
    return rounding_shift(np.trunc(product / 2**15).astype(np.int64), max(-eo, 0))


def _int16_steps(name: str, q: Array, s: float, so: float) -> Any:
    if name in ("sigmoid", "tanh"):
        return _sigmoid_lines(q, s, name == "tanh") if so == 2**-15 else None
    if name not in _IN_FLOAT32 or not all(1e-30 < scale < 1e30 for scale in (s, so)):
        return None

    def function(x: Any) -> Any:
        edge = {"log": -32768, "rsqrt": 32767}.get(name)
        y = _IN_FLOAT32[name](x)
        y = y if edge is None else np.where(x > 0, y, edge * f32(so))
        return y * (65536 / (32767 * f32(so) + 32768 * f32(so)))

    def nearest(x: Any) -> Any:
        return np.where(np.abs(x) < 2**23, away(x), x).astype(f32)

    def knot(i: Array) -> Array:
        low, high = -32768 * f32(s), 32767 * f32(s)
        span = (high - low) / 512
        start, end = low + f32(i) * span, low + f32(i + 1) * span
        sample = nearest(function(start))
        error = nearest((function(end) + sample) / 2) - nearest(function(start + span / 2))
        moved = np.where(np.isfinite(error), sample - nearest(error / 2), sample)
        value = np.where(i == 512, nearest(function(high)), moved)
        return np.asarray(np.clip(value, -32768, 32767), np.int64)

    base = knot(256 + (q >> 7))
    slope = (knot(257 + (q >> 7)) - base).astype(np.int16)
    steps = (base + ((slope * (q & 127) + 64) >> 7)).astype(np.int16).astype(np.int64)
    return steps * (q >= 0) if name == "rsqrt" else steps


def _sigmoid_lines(q: Array, s: float, as_tanh: bool) -> Array:
    for exponent in (-12, -11) if as_tanh else (-12,):
        s = 2.0**exponent if abs(math.log2(s) - exponent) < 1e-3 else s
    shift = next((n for n in range(31) if s * 12288 * 2**n > 16383.5), 31)
    x = (q * int(min(s * 12288 * 2**shift, 2**30)) + (1 << shift >> 1)) >> shift

    def knot(i: Array) -> Array:
        start, middle, end = (65536 / (1 + np.exp(-(i + d) / 24)) for d in (0, 0.5, 1))
        raised = away((3 * start + 2 * middle - end) / 4)
        return np.where(i < 255, raised, 65535).astype(np.int64)

    width = 256 if as_tanh else 512
    i, offset = np.divmod(np.abs(x), width)
    value = knot(i) * (width - offset) + knot(i + 1) * offset
    if as_tanh:
        return np.asarray(np.sign(x) * rounding_shift(value - 2**23, 8))
    upper = np.where(i < 255, rounding_shift(value, 10), 32767)
    return np.where(x >= 0, upper, 32768 - upper)
