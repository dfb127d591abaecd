"""Tensors made from data that exists already."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._arguments import flag, integer
from vkops._dtypes import BOOL, ROWS, UINT8, DType, as_dtype, is_long
from vkops._errors import ArgumentError, DTypeError, QuantError, ShapeError
from vkops._kernels.task import Alias
from vkops._ops.engine import apply, op, takes_compressed
from vkops._ops.operands import (
    alias,
    device_of,
    holds_tensors,
    host_array,
    operand_group,
    upload,
)
from vkops._quant import Quant
from vkops._runtime.device import Device, check_device
from vkops._spec import Spec
from vkops._tensor import DLPACK_HOST, Tensor, TensorLike
from vkops._tracing import is_validating


@op
def asarray(
    data: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    device: Device | None = None,
    copy: bool | None = None,
) -> Tensor:
    """Copy data to a device.

    Args:
        data: an array, list, scalar, PyTorch CPU tensor or Pillow image; or a tensor, which is
            converted or moved only if the other arguments ask for it.
        dtype: the tensor's. Without it, float64 becomes float32, and 64-bit integers become 32-bit.
        quant: declares the data to be stored integers. To round real values, use `quantize`.
        device: where it goes; `default_device()` for host data, unless this is given.
        copy: True gives a new tensor even if `data` is one, and False raises rather than copy.

    >>> vk.asarray([[1.5, 2.5]]).spec
    Spec((1, 2), 'float32')
    """
    wanted = None if dtype is None else as_dtype(dtype)
    check_device(device)
    if copy is not None and not flag("copy", copy) and _needs_copy(data, wanted, device):
        raise ArgumentError("host data, a new dtype and a new device need a copy; leave copy out")
    if isinstance(data, Tensor):
        return _adjusted(alias(data) if copy else data, wanted, quant, device)
    if holds_tensors(data):
        return _adjusted(array(data, wanted, device=device), None, quant, None)
    return upload(host_array(data, wanted, stored=quant is not None), quant, device)


def _needs_copy(data: Any, dtype: DType | None, device: Device | None) -> bool:
    if not isinstance(data, Tensor):
        return True
    return (dtype is not None and dtype != data.dtype) or device not in (None, device_of(data))


def _adjusted(x: Tensor, dtype: DType | None, quant: Quant | None, device: Device | None) -> Tensor:
    if dtype is not None and dtype != x.dtype:
        x = x.astype(dtype)
    if quant is not None:
        x = with_quant(x, quant)
    if device is not None and not is_validating() and device is not x.device:
        x = upload(x.numpy(), x.quant, device)
    return x


@op
def with_quant(x: Tensor, quant: Quant | None) -> Tensor:
    return apply(_check_with_quant, (x,), quant)


@takes_compressed
def _check_with_quant(x: Spec, quant: Quant | None) -> Alias:
    return Alias(Spec(x.shape, x.dtype, quant))


@op
def view(x: Tensor, dtype: DTypeLike) -> Tensor:
    result = apply(_check_view, (x,), dtype)
    return result if as_dtype(dtype) != BOOL or x.dtype == BOOL else result.astype(BOOL)


def _check_view(x: Spec, dtype: DTypeLike) -> Alias:
    wanted, shape = as_dtype(dtype), x.shape
    if x.quant is not None:
        raise QuantError("the tensor is quantized; use .stored for the bits of its integers")
    if wanted == BOOL != x.dtype:
        wanted = UINT8  # a bool is 0 or 1, and these bytes may be anything
    old, new = ROWS[x.dtype].bits, ROWS[wanted].bits
    if old != new:
        if not shape or shape[-1] * old % new:
            raise ShapeError(f"the last axis of {x} is no whole number of {wanted}; reshape it")
        shape = *shape[:-1], shape[-1] * old // new
    return Alias(Spec(shape, wanted))


@op
def array(
    data: TensorLike | Sequence[Any],
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    ndmin: int = 0,
    device: Device | None = None,
) -> Tensor:
    """As `asarray`, but always a new tensor, and lists may hold tensors, which are stacked.

    `ndmin` puts axes of size 1 in front, up to that rank. `copy` is as in `asarray`.

    >>> vk.array([vk.ones(2), [2, 3]], "int8").tolist()
    [[1, 1], [2, 3]]
    """
    data = _stacked(data, device) if holds_tensors(data) else data
    x = asarray(data, dtype, device=device, copy=copy and None)
    missing = integer("ndmin", ndmin) - x.ndim
    return ops.expand_dims(x, range(missing)) if missing > 0 else alias(x)


def _stacked(items: Any, device: Device | None) -> Tensor:
    parts = [_stacked(item, device) if holds_tensors(item) else item for item in items]
    return ops.stack(operand_group(*parts, device=device_of(*parts) or device))


@op
def from_dlpack(x: Any, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """A tensor of another library's array `x`, which is copied through the host.

    It keeps its dtype, but float64 becomes float32. `device` and `copy` are as in `asarray`.

    >>> vk.from_dlpack(np.arange(2)).spec
    Spec((2,), 'int64')
    """
    if isinstance(x, Tensor):
        return asarray(x, device=device, copy=copy)
    if not hasattr(x, "__dlpack_device__"):
        raise DTypeError(f"{type(x).__name__} does not support DLPack; use vk.asarray")
    if copy is False:
        raise BufferError("a tensor is on a device, so an import is always a copy")
    if "bfloat16" in str(getattr(x, "dtype", "")):  # NumPy's importer lacks it
        return asarray(x, device=device)
    options: Any = {} if x.__dlpack_device__()[0] == DLPACK_HOST[0] else {"device": "cpu"}
    array = np.from_dlpack(x, **options)
    return asarray(array, array.dtype if is_long(array.dtype) else None, device=device)


# Other names, from NumPy and the Array API.
asanyarray = ascontiguousarray = asarray
