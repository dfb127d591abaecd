"""Turns what an op is given into tensors: arrays, lists, and Python's scalars.

As in NumPy 2, a scalar takes the dtype of the tensor beside it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from vkops import _registry as ops
from vkops._arguments import real
from vkops._dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT64,
    INT32,
    INT64,
    ROWS,
    UINT64,
    Array,
    DType,
    as_dtype,
    integer_range,
    is_complex,
    is_float,
    is_inexact,
    is_integer,
    is_long,
    kind_of,
    promote,
)
from vkops._errors import ComplexError, DTypeError, NoValuesError, QuantError, ShapeError
from vkops._flat import Flat
from vkops._keys import value_key
from vkops._quant import Quant
from vkops._runtime.device import Device, default_device
from vkops._spec import MAX_RANK, Spec, check_limits
from vkops._storage import Storage
from vkops._tensor import Tensor, TensorLike, readable
from vkops._tracing import is_validating, tracing

_SCALARS = (bool, int, float, complex)  # exactly these: NumPy's scalars have dtypes of their own
_SURELY_FITS = 2**28  # elements


def host_array(data: Any, dtype: DType | None = None, *, stored: bool = False) -> Array:
    """`data` with a supported dtype, or with `dtype`. It may share memory and have any strides.

    `stored` says that it holds a quantized tensor's integers, so fractions are a mistake.
    """
    array = data if type(data) is np.ndarray and data.dtype in ROWS else _numeric(data)
    target = as_dtype(array.dtype) if dtype is None else dtype
    if not 0 < array.size < _SURELY_FITS or array.ndim > MAX_RANK:
        check_limits(Spec(array.shape, target))  # before a conversion allocates that much
    if stored and is_float(array.dtype) and (is_float(target) or np.any(array != np.rint(array))):
        raise QuantError(
            "quant declares stored integers, and these are real values; use vk.quantize"
        )
    if is_complex(array.dtype) and not is_complex(target) and target != BOOL:
        raise imaginary_lost(target)
    if array.dtype == target:
        # A bool array viewed from other bytes can hold values besides 0 and 1.
        return array.view(np.uint8).astype(bool) if target == BOOL else array
    if is_long(target) and is_float(array.dtype) and isinstance(data, list | tuple):
        array = np.array(data, object)  # NumPy reads [2**63, 1] as floats
    if is_integer(target):
        _check_fit(array, target)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return array.astype(target)


def imaginary_lost(dtype: DType) -> ComplexError:
    return ComplexError(f"{dtype} would lose the imaginary parts; convert .real, or abs() of them")


def _numeric(data: Any) -> Array:
    if holds_tensors(data):
        raise DTypeError("a list of tensors would pass through the host; join them with vk.stack")
    if isinstance(data, np.ndarray) and np.any(getattr(data, "_mask", False)):
        raise DTypeError("a masked array would lose its mask; pass array.filled(value)")
    if hasattr(data, "detach"):
        data = data.detach()  # PyTorch refuses to export a tensor that tracks gradients
        if str(getattr(data, "dtype", "")) == "torch.bfloat16" and data.is_cpu:  # and this dtype
            data = data.float().numpy().astype(BFLOAT16)
    if getattr(data, "mode", None) in ("P", "PA"):  # a Pillow image would give palette indices
        data = data.convert("RGBA" if data.has_transparency_data else "RGB")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ShapeError(f"the data is not rectangular: {error}") from error
    except (TypeError, RuntimeError) as error:  # PyTorch raises both
        raise DTypeError(f"cannot read {type(data).__name__} as an array: {error}") from error
    if kind_of(array.dtype) is None:
        raise DTypeError(
            f"cannot make a tensor from {type(data).__name__} of dtype {array.dtype}; "
            "pass numbers of up to 64 bits, or bools"
        )
    return array


def holds_tensors(data: Any, depth: int = 0) -> bool:
    if not isinstance(data, list | tuple) or depth > MAX_RANK:
        return False
    kinds = set(map(type, data))
    nested = list in kinds or tuple in kinds
    return Tensor in kinds or (nested and any(holds_tensors(item, depth + 1) for item in data))


def _check_fit(array: Array, dtype: DType) -> None:
    if not array.size or np.can_cast(array.dtype, dtype):
        return
    lowest, highest = integer_range(dtype)
    for value in np.array([array.min(), array.max()], array.dtype).tolist():
        if math.isnan(value) or not lowest - 1 < value < highest + 1:
            raise DTypeError(
                f"{value} does not fit {dtype}; ask for a dtype that holds it, or convert the "
                "array with astype first"
            )


def upload(array: Array, quant: Quant | None, device: Device | None) -> Tensor:
    """A tensor of `array`, which `host_array` has vetted."""
    spec = Spec(array.shape, array.dtype, quant)
    if context := tracing():
        tensor = context.upload(array, spec, device)
    else:
        device = device or default_device()
        tensor = Tensor._of(spec, Storage(device, device._backend.upload(array)))
    if not array.ndim:
        tensor._storage.current().literal = array.copy()
    return tensor


def device_of(*values: Any) -> Device | None:
    """The device of the first tensor among `values`."""
    for value in values:
        if isinstance(value, Tensor):
            owner = value._storage.owner
            return owner if isinstance(owner, Device) else owner.device
    return None


def as_tensor(value: TensorLike, device: Device | None = None) -> Tensor:
    """An op's operand as a tensor. Host data goes to `device`, or to the default one."""
    if type(value) is Tensor:
        return value
    if isinstance(value, Spec):
        raise DTypeError("a Spec has no data; pass a tensor, or check the call with vk.validate")
    if type(value) is Flat:
        return value[:]
    if holds_tensors(value):
        return ops.array(value, device=device)
    return upload(host_array(value), None, device)


def as_tensors(*values: TensorLike) -> tuple[Tensor, ...]:
    """An op's operands as tensors. Host data goes where the tensors among them are."""
    device = device_of(*values)
    return tuple([as_tensor(value, device) for value in values])


def is_number(value: object) -> bool:
    """Whether `value` is a scalar of Python's or NumPy's, which hands them on as rank 0."""
    if isinstance(value, np.generic | np.ndarray):
        return value.ndim == 0 and kind_of(value.dtype) is not None
    return isinstance(value, int | float | complex)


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
    b = b if type(b) is Tensor else as_tensor(b, device)
    if type(a) in _SCALARS:
        return scalar(a, b.dtype if like is None else like, device, widens), b  # type: ignore[arg-type]
    return a if type(a) is Tensor else as_tensor(a, device), b


def operand_group(*values: TensorLike, device: Device | None = None) -> tuple[Tensor, ...]:
    """Any number of operands as tensors. Scalars follow the common dtype of the others."""
    device = device or device_of(*values)
    items: list[Any] = [v if type(v) in _SCALARS else as_tensor(v, device) for v in values]
    dtypes = [item.dtype for item in items if type(item) is Tensor] or [BOOL]
    if len(dtypes) == len(items) and type(items[0]) is Tensor:
        return tuple(items)
    beside = dtypes[0] if len(dtypes) == 1 else promote(*dtypes)
    return tuple([v if type(v) is Tensor else scalar(v, beside, device) for v in items])


def scalar(value: float, beside: DType, device: Device | None, widens: bool = False) -> Tensor:
    """A rank-0 tensor. Recent ones are kept, so that `x * 2` uploads nothing the second time."""
    if is_validating():
        return upload(_scalar_array(value, beside, widens), None, None)
    device = device or default_device()
    key = value_key(value), beside, widens
    tensor: Tensor | None = device._scalars.get(key)
    if tensor is None:
        tensor = upload(_scalar_array(value, beside, widens), None, device)
        device._scalars.remember(key, tensor)
    return tensor


def _scalar_array(value: float, beside: DType, widens: bool) -> Array:
    if type(value) is complex or is_complex(beside):
        with np.errstate(over="ignore", under="ignore"):
            number = value if type(value) is complex else real("a scalar", value)
            return np.array(
                number, promote(beside, COMPLEX64) if is_inexact(beside) else COMPLEX128
            )
    if type(value) is float and 1e-4 < abs(value) < 6e4:  # any float dtype holds it
        return np.array(value, beside if is_float(beside) else FLOAT64)
    if is_float(beside) or isinstance(value, float):
        with np.errstate(over="ignore", under="ignore"):
            return np.array(real("a scalar", value), beside if is_float(beside) else FLOAT64)
    natural = INT64 if beside == BOOL and not isinstance(value, bool) else beside
    for dtype in (natural, INT32, INT64, UINT64) if widens else (natural,):
        if fits(value, dtype):
            return np.array(value, dtype)
    raise DTypeError(f"{value} does not fit {natural}; use a dtype that holds it, as with astype")


def plain_operands(*values: TensorLike) -> tuple[Tensor, ...]:
    tensors = as_tensors(*values)
    if any(x.quant is not None for x in tensors):
        raise QuantError("an operand is quantized; dequantize it, or use matmul with out_quant")
    return tensors


def float_dtype(*operands: Tensor) -> DType:
    """Their common dtype if it is a float or complex, and else float64."""
    common = promote(*(x.dtype for x in operands))
    return common if is_inexact(common) else FLOAT64


def has_values(x: Tensor) -> bool:
    """Not while `compile` traces or `validate` checks, unless it is a constant."""
    return isinstance(readable(x)._storage.owner, Device)


def awaited(x: Tensor, hint: str) -> Any:
    """The values of `x` as Python numbers, once the device has them."""
    if not has_values(x):
        raise NoValuesError(
            f"the result's shape depends on values, which vk.compile and vk.validate lack; {hint}"
        )
    return x.tolist()
