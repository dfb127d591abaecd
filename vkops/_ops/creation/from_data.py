"""Tensors made from data that exists already."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._arguments import flag, integer
from vkops._dtypes import BOOL, INT32, INT64, ROWS, DType, as_dtype
from vkops._errors import ArgumentError, DTypeError, QuantError, ShapeError
from vkops._flat import Flat
from vkops._kernels.index_map import Axis, IndexMap
from vkops._ops.decorators import array_op
from vkops._ops.engine import takes_compressed
from vkops._ops.operands import device_of, holds_tensors, host_array, operand_group, upload
from vkops._ops.views import (
    Viewed,
    as_array,
    copy_on_write,
    is_contiguous,
    view_of,
)
from vkops._quant import Quant
from vkops._runtime.device import Device, check_device
from vkops._spec import Spec
from vkops._tensor import DLPACK_HOST, Tensor, TensorLike
from vkops._tracing import is_validating


@array_op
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
        dtype: the tensor's. By default it is NumPy's, so Python's floats give float64.
        quant: declares the data to be stored integers. To round real values, use `quantize`.
        device: where it goes; `default_device()` for host data, unless this is given.
        copy: True copies even a tensor, and False raises rather than copy.

    >>> vk.asarray([[1.5, 2.5]]).spec
    Spec((1, 2), 'float64')
    """
    wanted = None if dtype is None else as_dtype(dtype)
    check_device(device)
    if copy is not None and not flag("copy", copy) and _needs_copy(data, wanted, device):
        raise ArgumentError("host data, a new dtype and a new device need a copy; leave copy out")
    if isinstance(data, Tensor):
        result = _adjusted(data, wanted, quant, device)
        return as_array(
            copy_on_write(result) if copy and result._storage is data._storage else result
        )
    if holds_tensors(data) or type(data) is Flat:
        joined = data[:] if type(data) is Flat else _stacked(data, device)
        return _adjusted(joined, wanted, quant, device)
    values = host_array(data, wanted, stored=quant is not None)
    if quant is not None and wanted is None and values.dtype == INT64:
        values = host_array(values, INT32)  # the widest that can be quantized
    return as_array(upload(values, quant, device))


@array_op
def ascontiguousarray(
    data: TensorLike, dtype: DTypeLike | None = None, *, device: Device | None = None
) -> Tensor:
    """As `asarray`, but it copies a view whose elements do not lie in one run, row by row.

    >>> x = vk.zeros((2, 3))
    >>> vk.shares_memory(x, vk.ascontiguousarray(x.T))
    False
    """
    x = asarray(data, dtype, device=device)
    return x if is_contiguous(x) else copy_on_write(x)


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


@array_op
def with_quant(x: Tensor, quant: Quant | None) -> Tensor:
    result = view_of(_check_with_quant, x, quant)
    return result[()] if x._is_scalar else result


@takes_compressed
def _check_with_quant(x: Spec, index_map: IndexMap, quant: Quant | None) -> Viewed:
    return Viewed(Spec(x.shape, x.dtype, quant), index_map)


@array_op
def view(x: Tensor, dtype: DTypeLike) -> Tensor:
    result = view_of(_check_view, x, dtype)
    return result[()] if x._is_scalar else result


def _check_view(x: Spec, index_map: IndexMap, dtype: DTypeLike) -> Viewed:
    wanted, shape = as_dtype(dtype), x.shape
    if x.quant is not None:
        raise QuantError("the tensor is quantized; use .stored for the bits of its integers")
    is_writeable = x.dtype != BOOL or wanted == BOOL  # a bool must stay 0 or 1
    old, new = ROWS[x.dtype].bits, ROWS[wanted].bits
    if old != new:
        if not shape or shape[-1] * old % new:
            raise ShapeError(f"the last axis of {x} is no whole number of {wanted}; reshape it")
        shape = *shape[:-1], shape[-1] * old // new
        *outer, last = index_map.axes
        if last.size > 1 and last.stride != x.dtype.itemsize and x.size:
            raise ShapeError("another width needs a last axis with no gaps; view its copy()")
        index_map = IndexMap((*outer, Axis(shape[-1], wanted.itemsize)), index_map.offset)
    return Viewed(Spec(shape, wanted), index_map, is_writeable)


@array_op
def array(
    data: TensorLike | Sequence[Any],
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    ndmin: int = 0,
    device: Device | None = None,
) -> Tensor:
    """As `asarray`, but always an independent tensor. Lists may hold tensors, which are stacked.

    `ndmin` puts axes of size 1 in front, up to that rank. `copy` is as in `asarray`.

    >>> vk.array([vk.ones(2), [2, 3]], "int8").tolist()
    [[1, 1], [2, 3]]
    """
    data = _stacked(data, device) if holds_tensors(data) else data
    x = asarray(data, dtype, device=device, copy=copy)
    missing = integer("ndmin", ndmin) - x.ndim
    return ops.expand_dims(x, range(missing)) if missing > 0 else x


def _stacked(items: Any, device: Device | None) -> Tensor:
    parts = [_stacked(item, device) if holds_tensors(item) else item for item in items]
    return ops.stack(operand_group(*parts, device=device_of(*parts) or device))


@array_op
def from_dlpack(x: Any, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """A tensor of another library's array `x`, which is copied through the host.

    It keeps its dtype. `device` and `copy` are as in `asarray`.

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
    return asarray(np.from_dlpack(x, **options), device=device)


# Other names, from NumPy and the Array API.
asanyarray = asarray
