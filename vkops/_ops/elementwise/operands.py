"""Python scalars as operands: as in NumPy 2, they take the dtype of the tensor beside them."""

from typing import Any

import numpy as np

from vkops._arguments import real
from vkops._dtypes import (
    BOOL,
    FLOAT32,
    INT32,
    INT64,
    UINT32,
    Array,
    DType,
    integer_range,
    is_float,
    kind_of,
    promote,
)
from vkops._errors import DTypeError
from vkops._ops.core import as_tensor, checker, device_of, has_longs, upload
from vkops._ops.engine import value_key
from vkops._runtime.device import Device
from vkops._runtime.discovery import default_device
from vkops._tensor import Tensor, TensorLike

_SCALARS = (bool, int, float)  # exactly these: NumPy's scalars have dtypes of their own


def is_number(value: object) -> bool:
    """Whether `value` is a real scalar of Python's or NumPy's, which hands them on as rank 0."""
    if isinstance(value, np.generic | np.ndarray):
        return value.ndim == 0 and kind_of(value.dtype) is not None
    return isinstance(value, int | float)


def fits(value: float, dtype: DType) -> bool:
    lowest, highest = integer_range(dtype)
    return lowest <= value <= highest


def operand_pair(
    a: TensorLike, b: TensorLike, *, like: DType | None = None, widens: bool = False
) -> tuple[Tensor, Tensor]:
    """Both operands as tensors on one device.

    A scalar follows the dtype `like` if given, and else the other operand's. With `widens`, an
    integer that does not fit that dtype takes a wider one, where NumPy would refuse it.
    """
    device = device_of(a, b)
    if type(b) in _SCALARS:
        a = as_tensor(a, device)
        return a, scalar(b, a.dtype if like is None else like, device, widens)  # type: ignore[arg-type]
    b = b if type(b) is Tensor else as_tensor(b, device, has_longs(a))
    if type(a) in _SCALARS:
        return scalar(a, b.dtype if like is None else like, device, widens), b  # type: ignore[arg-type]
    return a if type(a) is Tensor else as_tensor(a, device, has_longs(b)), b


def operand_group(*values: TensorLike, device: Device | None = None) -> tuple[Tensor, ...]:
    """Any number of operands as tensors. Scalars follow the common dtype of the others."""
    device = device or device_of(*values)
    wide = has_longs(*values)
    items: list[Any] = [v if type(v) in _SCALARS else as_tensor(v, device, wide) for v in values]
    dtypes = [item.dtype for item in items if type(item) is Tensor] or [BOOL]
    if len(dtypes) == len(items) and type(items[0]) is Tensor:
        return tuple(items)
    beside = dtypes[0] if len(dtypes) == 1 else promote(*dtypes)
    return tuple([v if type(v) is Tensor else scalar(v, beside, device) for v in items])


def scalar(value: float, beside: DType, device: Device | None, widens: bool = False) -> Tensor:
    """A rank-0 tensor. Recent ones are kept, so that `x * 2` uploads nothing the second time."""
    if checker.get() is not None:
        return upload(_scalar_array(value, beside, widens), None, None)
    device = device or default_device()
    key = value_key(value), beside, widens
    tensor: Tensor | None = device._scalars.get(key)
    if tensor is None:
        tensor = upload(_scalar_array(value, beside, widens), None, device)
        device._scalars.remember(key, tensor)
    return tensor


def _scalar_array(value: float, beside: DType, widens: bool) -> Array:
    if is_float(beside) or isinstance(value, float):
        with np.errstate(over="ignore", under="ignore"):
            return np.array(real("a scalar", value), beside if is_float(beside) else FLOAT32)
    natural = INT32 if beside == BOOL and not isinstance(value, bool) else beside
    for dtype in (natural, INT32, UINT32, INT64) if widens else (natural,):
        if fits(value, dtype):
            return np.array(value, dtype)
    raise DTypeError(f"{value} does not fit {natural}; use a dtype that holds it, as with astype")
