"""References of arithmetic on two quantized operands.

Where LiteRT has no formula, they round the real result, and an op may be one step from that.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from vkops._arguments import Activation
from vkops._dtypes import INT8, INT16, Array
from vkops._quant import Quant
from vkops.testing._values import Quantized
from vkops.testing.reference._elementwise_conversions import requantize
from vkops.testing.reference._fixed_point import (
    away,
    bit_length,
    centred,
    high_product,
    reciprocal,
    rescale,
    rounding_shift,
    split,
    to_stored,
)
from vkops.testing.reference._rules import (
    scale_and_zero,
)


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
        return rescale(centred(a) * centred(b), *split(s1 * s2 / so))
    t = 2 * max(s1, s2)
    squared = name == "squared_difference"
    shift = 7 if squared else 15 if a.dtype == INT16 else 20
    mantissa, exponent = split(t * t / (4**shift * so) if squared else t / (2**shift * so))
    if exponent > 0 or (squared and a.dtype != INT8):
        return None
    x, y = (rescale(centred(v) << shift, *split(s / t)) for v, s in ((a, s1), (b, s2)))
    return rescale(np.asarray(function(x, y)), mantissa, exponent)


def _quotient(a: Array, b: Array, ratio: float) -> Array:
    top, bottom = np.where(b < 0, -a, a), np.maximum(np.abs(b), 1)
    headroom = 31 - bit_length(np.where(top < 0, -top - 1, top))
    mantissa, exponent = split(ratio)
    scaled = high_product(high_product(top << headroom, reciprocal(bottom)), mantissa)
    shift = headroom + bit_length(bottom) - 1 - exponent
    steps = np.where(shift > 31, 0, rounding_shift(scaled, np.clip(shift, 0, 31)))
    return np.where(b == 0, np.sign(a) * 2**30, steps)
