"""A cheap formula that gives an 8-bit op's exact result for every input, where there is one."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from vkops._dtypes import Array

_NUDGES = (0, -1, 1, -2, 2)
_LEAST_SHIFT = 8


def linear_fit(
    inputs: Sequence[Array], slopes: Sequence[float], exact: Array, bounds: tuple[int, int]
) -> tuple[int, ...] | None:
    """(shift, offset, *weights), if `clip((offset + weights . inputs) >> shift)` can be `exact`.

    `inputs` broadcast to `exact`, which is not yet clipped, and `slopes` are its real derivatives.
    """
    shift = 31 - (int(np.abs(exact).max()) + 2).bit_length()
    if shift < _LEAST_SHIFT:
        return None
    clipped = exact.clip(*bounds)
    # At a bound, any sum beyond it will do that fits 32 bits.
    least = np.where(clipped > bounds[0], clipped << shift, -(2**31))
    most = np.where(clipped < bounds[1], (clipped + 1 << shift) - 1, 2**31 - 1)
    nearest = [round(math.ldexp(slope, shift)) for slope in slopes]
    for nudges in itertools.product(_NUDGES, repeat=len(inputs)):
        weights = [weight + nudge for weight, nudge in zip(nearest, nudges, strict=True)]
        sums = sum(values * weight for values, weight in zip(inputs, weights, strict=True))
        if (offset := int((least - sums).max())) <= (most - sums).min():
            return shift, offset, *weights
    return None
