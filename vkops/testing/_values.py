"""Host values as the references take and return them."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from vkops._dtypes import Array, DType
from vkops._ops.creation.from_data import asarray
from vkops._quant import Quant, fitted
from vkops._runtime.device import Device
from vkops._tensor import Tensor


@dataclass(frozen=True, eq=False)
class Quantized:
    """A quantized tensor on the host, as the functions of `reference` take and return it.

    Attributes:
        stored: the integers.
        quant: what they stand for.

    >>> vk.testing.Quantized(np.int8([2, 5]), vk.Quant(0.5, zero_point=1)).real().tolist()
    [0.5, 2.0]
    """

    stored: Array
    quant: Quant

    def __post_init__(self) -> None:
        object.__setattr__(self, "stored", np.asarray(self.stored))
        fitted(self.quant, self.shape, self.dtype)  # only to refuse what no tensor could be
        if self.quant.axis is not None:
            axis = self.quant.axis % self.stored.ndim
            object.__setattr__(self, "quant", replace(self.quant, axis=axis))

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return self.stored.shape

    @property
    def dtype(self) -> DType:
        """The dtype of the stored integers."""
        return self.stored.dtype

    def real(self) -> Array:
        """The real values in float64, which holds them exactly for 8 and 16 bits."""
        scales, zero_points = aligned(self.quant, self.shape)
        return np.asarray((self.stored.astype(np.float64) - zero_points) * scales)


Value: TypeAlias = Array | Quantized


def by_channel(quant: Quant) -> tuple[Array, Array]:
    """A float32 scale and an int32 zero point for each channel, or one of each."""
    scales = np.array(quant.scale, np.float32, ndmin=1)
    return scales, np.full(scales.shape, quant.zero_point, np.int32)


def aligned(quant: Quant, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The scales and zero points, shaped to broadcast against a tensor of this shape."""
    scales, zero_points = by_channel(quant)
    form = [1] * len(shape)
    if quant.axis is not None and quant.block_size:
        blocks = np.arange(shape[quant.axis]) // quant.block_size
        return scales.take(blocks, quant.axis), zero_points.take(blocks, quant.axis)
    if quant.axis is not None:
        form[quant.axis] = -1
    return scales.reshape(form), zero_points.reshape(form)


def on_device(value: Any, device: Device | None) -> Any:
    """`value` with its arrays uploaded, also inside lists and tuples."""
    if isinstance(value, Quantized):
        return asarray(value.stored, quant=value.quant, device=device)
    if isinstance(value, np.ndarray):
        return asarray(value, device=device)
    if type(value) in (list, tuple):
        return type(value)(on_device(item, device) for item in value)
    return value


def on_host(value: Any) -> Any:
    """A tensor's values, with its quantization."""
    if not isinstance(value, Tensor):
        return value
    return value.numpy() if value.quant is None else Quantized(value.numpy(), value.quant)
