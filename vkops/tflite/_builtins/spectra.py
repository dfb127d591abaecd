"""Fourier transforms, as speech models start with."""

import vkops as vk
from vkops._dtypes import FLOAT32, Array, is_complex
from vkops._errors import DTypeError, ShapeError
from vkops._model.operators import integers
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call


def rfft2d(call: Call, x: Tensor, lengths: Array) -> Tensor:
    height, width = integers("the lengths", lengths, 2)
    if x.ndim < 2 or min(height, width) < 1:
        raise ShapeError(f"shape {x.shape} has no transform of {height}x{width}")
    rows = vk.fft.rfft(x[..., :height, :].astype(FLOAT32), width)
    return rows if height == rows.shape[-2] == 1 else vk.fft.fft(rows, height, -2)


def real(call: Call, z: Tensor) -> Tensor:
    return _complex(z).real


def imaginary(call: Call, z: Tensor) -> Tensor:
    return _complex(z).imag


def magnitude(call: Call, z: Tensor) -> Tensor:
    return abs(_complex(z))


def _complex(z: Tensor) -> Tensor:
    if not is_complex(z.dtype):
        raise DTypeError(f"it takes complex numbers, not {z.dtype}")
    return z
