"""Operands for what takes only certain dtypes: the ops of networks, models and users' kernels."""

from typing import Any

from vkops._dtypes import FLOAT32, FLOAT64, DType, integer_range, is_integer, promote
from vkops._errors import DTypeError
from vkops._ops.checks import require
from vkops._ops.operands import as_tensor, device_of, holds_tensors, host_array, upload
from vkops._runtime.device import Device
from vkops._tensor import Tensor, TensorLike


def single(value: TensorLike, device: Device | None = None) -> Tensor:
    """A tensor, in float32 if `value` is float64. Host data is rounded before it is sent."""
    if type(value) is not Tensor:
        value = as_data(value, device)
    if isinstance(value, Tensor):
        return value.astype(FLOAT32) if value.dtype == FLOAT64 else value
    return upload(host_array(value, FLOAT32) if value.dtype == FLOAT64 else value, None, device)


def singles(*values: TensorLike) -> list[Tensor]:
    device = device_of(*values)
    return [single(value, device) for value in values]


def in_dtype(value: TensorLike, dtype: DType, name: str, device: Device | None = None) -> Tensor:
    """`value` as `dtype`. The op `name` refuses an integer that does not fit, by the next wait."""
    x = as_data(value, device)
    if not isinstance(x, Tensor):
        return upload(host_array(x, dtype), None, device)
    if is_integer(dtype) and promote(x.dtype, dtype) != dtype:
        lowest, highest = integer_range(dtype)
        message = f"an element does not fit {dtype}; to wrap it, convert with astype"
        require((x >= lowest) & (x <= highest), name, DTypeError, message)
    return x.astype(dtype, copy=False)


def as_data(value: Any, device: Device | None) -> Any:
    """An array, unless `value` is or holds tensors."""
    is_host_data = not holds_tensors(value) and not type(value).__module__.startswith("vkops")
    return host_array(value) if is_host_data else as_tensor(value, device)
