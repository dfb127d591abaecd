"""4-bit elements take a byte each on the host, and half of one on a device: the low half first."""

import numpy as np

from vkops._dtypes import Array


def two_to_a_byte(array: Array) -> Array:
    nibbles = array.ravel().view(np.uint8)
    pairs = nibbles[::2] & 0xF
    pairs[: array.size // 2] |= nibbles[1::2] << 4
    return pairs


def spread_out(array: Array) -> None:
    """Unpack in place the pairs with which the contiguous `array` starts."""
    nibbles = array.reshape(-1).view(np.uint8)
    pairs = nibbles[: (array.size + 1) // 2].copy()
    nibbles[::2], nibbles[1::2] = pairs & 0xF, pairs[: array.size // 2] >> 4
