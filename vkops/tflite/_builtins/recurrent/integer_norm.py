"""The layer norm of an integer LSTM's gates, with each of LiteRT's roundings."""

import numpy as np

import vkops as vk
from vkops._dtypes import INT16, INT32
from vkops._tensor import Tensor
from vkops.tflite._builtins.recurrent.fixed_point import rescaled, saturated, scale_of, shifted

_FRACTION = 10  # bits, of the mean and of the normalized values
_ONE = 2**28  # with 3 whole bits
_HALF_ROOT_TWO = 1518500250  # with none


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    wide, count = x.astype("int64"), x.shape[-1]
    total = vk.sum(wide, -1, keepdims=True) << _FRACTION
    mean = vk.sign(total) * (vk.abs(total) // count)
    squares = vk.sum(wide * wide, -1, keepdims=True) * (4**_FRACTION // count)
    variance = (squares - mean * mean) >> 2 * _FRACTION
    least = int(np.clip(10000 * scale_of(weight), 1, 2**30))
    multiplier, bits = _inverse_root(vk.where(variance < 1, least, variance))
    normalized = _high((wide << _FRACTION) - mean, multiplier)
    normalized = vk.where(bits > 0, shifted(normalized, vk.maximum(bits, 1)), normalized)
    scaled = normalized.astype(INT32) * weight.stored + bias.stored
    return saturated(rescaled(shifted(scaled, _FRACTION), float(scale_of(weight)) * 2**12), INT16)


def _inverse_root(x: Tensor) -> tuple[Tensor, Tensor]:
    """As a 31-bit multiplier and a shift to the right, by five Newton steps."""
    quarterings = vk.sum(x.astype(INT32) < 2 ** np.arange(1, 28, 2), -1, keepdims=True)
    is_large = x >= 2**29
    half = shifted(vk.where(is_large, x >> 2, x << 2 * quarterings) >> 1, 1)
    root = vk.full_like(x, _ONE)
    for _ in range(5):
        cube = _doubled(_high(_high(root, root), root), 6)
        root = _doubled(_high(root, _ONE * 3 // 2) - _high(half, cube), 3)
    bits = 11 - quarterings + is_large
    multiplier = _high(root, _HALF_ROOT_TWO) << vk.maximum(-bits, 0)
    return vk.where(x > 1, multiplier, 2**31 - 1), vk.where(x > 1, bits, 0)


def _high(a: Tensor, b: Tensor | int) -> Tensor:
    return (a * b + 2**30) >> 31


def _doubled(x: Tensor, times: int) -> Tensor:
    return vk.clip(x << times, -(2**31), 2**31 - 1)
