"""Fourier transforms, as speech models start with.

A complex number is held as the bits of its two floats in a uint64, which layout ops can move.
"""

import numpy as np

import vkops as vk
from vkops._dtypes import FLOAT32, UINT64, Array
from vkops._errors import DTypeError, LimitError, ShapeError
from vkops._model.operators import integers
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call

MAX_FFT_LENGTH = 2**12  # a transform is a product with a matrix


def rfft2d(call: Call, x: Tensor, lengths: Array) -> Tensor:
    height, width = integers("the lengths", lengths, 2)
    if x.ndim < 2 or min(height, width) < 1:
        raise ShapeError(f"shape {x.shape} has no transform of {height}x{width}")
    if max(height, width) > MAX_FFT_LENGTH:
        raise LimitError(
            f"a length of {max(height, width):,} is past the limit of {MAX_FFT_LENGTH:,}"
        )
    x, bins = x[..., :height, :width].astype(FLOAT32), width // 2 + 1
    pairs = x @ _waves(width, x.shape[-1], bins).view(FLOAT32)
    if (height, x.shape[-2]) != (1, 1):
        waves = _waves(height, height, x.shape[-2])
        turned = vk.flip(pairs.reshape(*x.shape[:-1], bins, 2), -1) * np.array(
            [-1, 1], FLOAT32
        )  # times i
        pairs = waves.real @ pairs + waves.imag @ turned.reshape(pairs.shape)
    return pairs.view(UINT64)


def _waves(length: int, rows: int, columns: int) -> Array:
    roots = np.exp(-2j * np.pi / length * np.arange(length)).astype(np.complex64)
    return np.asarray(roots[np.outer(np.arange(rows), np.arange(columns)) % length])


def real(call: Call, z: Tensor) -> Tensor:
    return _parts(z)[..., 0]


def imaginary(call: Call, z: Tensor) -> Tensor:
    return _parts(z)[..., 1]


def magnitude(call: Call, z: Tensor) -> Tensor:
    return vk.hypot(real(call, z), imaginary(call, z))


def _parts(z: Tensor) -> Tensor:
    if z.dtype != UINT64:
        raise DTypeError(f"it takes complex numbers, not {z.dtype}")
    return z[..., None].view(FLOAT32)
