"""Host values as the references take and return them."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from vkops._dtypes import Array, DType
from vkops._ops.core import asarray
from vkops._quant import Quant, channels, fitted
from vkops._runtime.device import Device


@dataclass(frozen=True, eq=False)
class Quantized:
    """Stored integers with their quantization: a quantized tensor on the host."""

    stored: Array
    quant: Quant

    def __post_init__(self) -> None:
        object.__setattr__(self, "stored", np.asarray(self.stored))
        object.__setattr__(self, "quant", fitted(self.quant, self.shape, self.dtype))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    @property
    def dtype(self) -> DType:
        return self.stored.dtype

    def real(self) -> Array:
        """The real values in float64, which holds them exactly for 8 and 16 bits."""
        scales, zero_points = aligned(self.quant, self.stored.ndim)
        return np.asarray((self.stored.astype(np.float64) - zero_points) * scales)


Value: TypeAlias = Array | Quantized


def aligned(quant: Quant, ndim: int) -> tuple[Array, Array]:
    """The scales and zero points, shaped to broadcast against a tensor of rank `ndim`."""
    shape = [1] * ndim
    if quant.axis is not None:
        shape[quant.axis] = -1
    scales, zero_points = channels(quant)
    return scales.reshape(shape), zero_points.reshape(shape)


def on_device(value: Any, device: Device) -> Any:
    """`value` with its arrays uploaded, also inside lists and tuples."""
    if isinstance(value, Quantized):
        return asarray(value.stored, quant=value.quant, device=device)
    if isinstance(value, np.ndarray):
        return asarray(value, device=device)
    if type(value) in (list, tuple):
        return type(value)(on_device(item, device) for item in value)
    return value
