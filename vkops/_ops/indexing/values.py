"""The value of an assignment, cast and broadcast as NumPy does."""

from dataclasses import replace
from typing import Any

import numpy as np

from vkops._arguments import Shape, broadcast_shapes
from vkops._dtypes import BOOL, FLOAT32, DType, is_float, is_integer
from vkops._errors import QuantError, ShapeError
from vkops._kernels.layout.index_map import IndexMap
from vkops._ops import elementwise, layout
from vkops._ops.core import as_tensor, device_of, upload
from vkops._ops.elementwise.operands import scalar
from vkops._ops.host_data import holds_tensors, host_array
from vkops._ops.indexing.index import Index
from vkops._ops.indexing.selecting import select
from vkops._spec import Spec
from vkops._tensor import Tensor


def converted(x: Tensor, index: Index, value: Any) -> Tensor:
    """`value` as a tensor of `x`'s dtype. For a quantized `x`, it is real or quantized alike."""
    if holds_tensors(value):
        value = as_tensor(value)
    if x.quant is not None:
        return _quantized(x, index, value)
    if not isinstance(value, Tensor):
        return _uploaded(value, x.dtype, x)
    if value.quant is not None:
        raise QuantError("the value is quantized and the tensor is not; use vk.dequantize on it")
    return value if value.dtype == x.dtype else elementwise.astype(value, x.dtype)


def _uploaded(value: Any, dtype: DType, beside: Tensor) -> Tensor:
    device = device_of(beside)
    if type(value) in (bool, int, float):
        if dtype == BOOL or type(value) is not float or is_float(dtype):
            return scalar(bool(value) if dtype == BOOL else value, dtype, device)
    elif isinstance(value, np.ndarray) and is_integer(value.dtype) and is_integer(dtype):
        value = value.astype(dtype, copy=False)  # an array wraps, where a list must fit
    return upload(host_array(value, dtype), None, device)


def _quantized(x: Tensor, index: Index, value: Any) -> Tensor:
    if not isinstance(value, Tensor):
        value = host_array(value, None if hasattr(value, "dtype") else FLOAT32)
    return _stored_like(as_tensor(value, device_of(x)), x, index)


def _stored_like(value: Tensor, x: Tensor, index: Index) -> Tensor:
    selected = select(x.spec, index.items, [array.spec for array in index.arrays]).spec
    quant = selected.quant
    assert quant is not None
    channels = () if quant.axis is None else selected.shape[quant.axis :]
    if value.quant is None:
        if not is_float(value.dtype):
            raise QuantError(
                f"plain {value.dtype} could be real or stored values; convert real ones with "
                "astype, or declare stored ones with with_quant"
            )
        each_channel = channels[:1] + (1,) * (len(channels) - 1)
        value = layout.broadcast_to(value, broadcast_shapes(value.shape, each_channel))
    if 0 < len(channels) <= value.ndim:
        quant = replace(quant, axis=value.ndim - len(channels))
    if value.quant is None:
        return elementwise.quantize(value, quant, x.dtype)
    if (value.dtype, value.quant) != (x.dtype, quant):
        raise QuantError(
            f"the value is {value.dtype} with {value.quant}, and its place is {x.dtype} with "
            f"{quant}; use vk.requantize on it"
        )
    return value


def fitted(value: Tensor, shape: Shape) -> Tensor:
    """`value` with no more axes than `shape`, to which it must broadcast."""
    spread(value.spec, shape)
    surplus = value.ndim - len(shape)
    return value.reshape(value.shape[surplus:]) if surplus > 0 else value


def spread(value: Spec, shape: Shape) -> IndexMap:
    """The map from `shape` to `value`, which may have more axes if their size is 1."""
    surplus = max(value.ndim - len(shape), 0)
    own = value.shape[surplus:]
    pairs = zip(own, shape[len(shape) - len(own) :], strict=True)
    if set(value.shape[:surplus]) - {1} or any(size not in (1, full) for size, full in pairs):
        raise ShapeError(f"a value of shape {value.shape} does not broadcast to {shape}")
    return IndexMap.dense(own).broadcast(shape)
