"""LOG_SOFTMAX and L2_NORMALIZATION of bytes, with each of LiteRT's roundings.

Fixed-point numbers are held in int64, and have 31 bits of fraction unless a comment says otherwise.
"""

import math

import numpy as np

import vkops as vk
from vkops._dtypes import INT8, INT32, INT64
from vkops._kernels.elementwise.tables import rescale
from vkops._kernels.fixed_point import split_multiplier
from vkops._kernels.reduce.softmax import byte_weights
from vkops._quant import per_tensor
from vkops._tensor import Tensor
from vkops.tflite._builtins.fixed_point import HALF_ROOT_TWO, doubled, high, inverse_root, shifted

_ONE = 2**31 - 1
_FOURTH_ROOT = 2**0.25  # of two
_POWERS = 2 ** np.arange(31, dtype=INT32)


def l2_normalized(x: Tensor) -> Tensor:
    """In steps of 1/128."""
    steps = x.stored.astype(INT64) - per_tensor("x", x.quant)[1]
    multiplier, bits = inverse_root(vk.sum(steps * steps, -1, keepdims=True))
    # For int8 the 7 bits shorten the last shift, as far as that goes.
    kept = vk.maximum(bits - 7 * (x.dtype == INT8), 0)
    scaled = high(steps << 7 - vk.maximum(bits, 0) + kept, multiplier)
    return vk.where(kept > 0, shifted(scaled, vk.maximum(kept, 1)), scaled)


def log_softmax(x: Tensor) -> Tensor:
    """In steps of 1/16."""
    rate, stored = min(per_tensor("x", x.quant)[0] * 2**26, _ONE), x.stored.astype(INT32)
    distances = vk.max(stored, -1, keepdims=True) - stored
    weights = byte_weights(rate / 2**26).astype(INT64) + 2**11 >> 12  # with 12 whole bits
    total = vk.sum(vk.take(weights.astype(INT32), distances, mode="clip"), -1, keepdims=True)
    # With 5 whole bits. Those past its reach give the lowest result.
    every, reach = np.arange(256), (31 << 26) >> max(split_multiplier(rate)[1], 0)
    gaps = np.where(every > reach, -_ONE, rescale(-every, rate)).astype(INT32)
    return shifted(vk.take(gaps, distances, mode="clip") - _log(vk.minimum(total, _ONE)), 22)


def _fixed(value: float) -> int:
    return round(value * 2**31)


def _headroom(x: Tensor) -> Tensor:
    """How far it can shift left."""
    return vk.sum(x.astype(INT32) < _POWERS, -1, keepdims=True)


def _log(x: Tensor) -> Tensor:
    """Of at least 1, from 12 whole bits to 5: a count of half octaves, and a rational function."""
    room, lesser_room = _headroom(x), _headroom(high(x, HALF_ROOT_TWO))
    near = vk.minimum(
        doubled(high(x << room, HALF_ROOT_TWO), 1), vk.minimum(x << lesser_room, _ONE)
    )
    octaves = vk.maximum((11 - room << 25) + 2**23, (12 - lesser_room << 25) - 2**23)
    centre = _fixed(1 / _FOURTH_ROOT)
    mean, gap = near + centre + 1 >> 1, 2 * (near - centre)
    square = high(gap, gap)
    above = high(gap, near) + high(high(gap, square), _fixed(11 / 240 * _FOURTH_ROOT))
    series = _fixed(2 / _FOURTH_ROOT - _FOURTH_ROOT) + gap + high(square, _fixed(_FOURTH_ROOT / 20))
    below = high(mean, series) + high(gap, _fixed(_FOURTH_ROOT / 4))
    rest = high(shifted(above, 6), _reciprocal_of_one_plus(below))
    return doubled(high(octaves, _fixed(math.log(2))) + rest, 1)


def _reciprocal_of_one_plus(x: Tensor) -> Tensor:
    """By three Newton steps, with 2 whole bits."""
    half = x + _ONE + 1 >> 1
    estimate = high(half, _fixed(-8 / 17)) + _fixed(12 / 17)
    for _ in range(3):
        estimate = estimate + doubled(high(estimate, 2**29 - high(half, estimate)), 2)
    return doubled(estimate, 1)
