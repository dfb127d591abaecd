"""Getting data into tensors."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

from numpy.typing import DTypeLike

import vkops
from vkops._arguments import flag
from vkops._dtypes import BOOL, ROWS, UINT8, Array, DType, as_dtype, is_long
from vkops._errors import ArgumentError, DTypeError, QuantError, ShapeError
from vkops._ops.engine import apply, derived, folder, op, takes_compressed
from vkops._ops.host_data import holds_tensors, host_array
from vkops._plan import Alias
from vkops._quant import Quant
from vkops._runtime.device import Device, check_device
from vkops._runtime.discovery import default_device
from vkops._spec import Spec
from vkops._tensor import Recorder, Tensor, TensorLike

# Set by `validate`, so that arrays become tensors without touching a device.
checker: ContextVar[Recorder | None] = ContextVar("checker", default=None)

LITERAL = "literal"  # where a rank-0 tensor made from the host keeps its value, for fusion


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
        return _adjusted(vkops.array(data, wanted, device=device), None, quant, None)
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
    if device is not None and checker.get() is None and device is not x.device:
        x = upload(x.numpy(), x.quant, device)
    return x


def upload(array: Array, quant: Quant | None, device: Device | None) -> Tensor:
    """A tensor of `array`, which `host_array` has vetted."""
    spec = Spec(array.shape, array.dtype, quant)
    recorder = checker.get()
    if recorder is not None:
        return Tensor(spec, recorder, None)
    device = device or default_device()
    if folding := folder.get():
        tensor = folding.upload(array, spec, device)
    else:
        tensor = Tensor(spec, device, device._backend.upload(array))
    if not array.ndim:
        derived(tensor, LITERAL, array.copy)
    return tensor


def device_of(*values: Any) -> Device | None:
    """The device of the first tensor among `values`."""
    for value in values:
        if isinstance(value, Tensor):
            return value._owner if isinstance(value._owner, Device) else value._owner.device
    return None


def has_longs(*values: Any) -> bool:
    """Whether a tensor among `values` is 64-bit. Host integers beside it then keep their bits."""
    return any(type(value) is Tensor and is_long(value.dtype) for value in values)


def as_tensor(value: TensorLike, device: Device | None = None, keeps_long: bool = False) -> Tensor:
    """An op's operand as a tensor. Host data goes to `device`, or to the default one."""
    if type(value) is Tensor:
        return value
    if isinstance(value, Spec):
        raise DTypeError("a Spec has no data; pass a tensor, or check the call with vk.validate")
    if holds_tensors(value):
        return vkops.array(value, device=device)
    return upload(host_array(value, keeps_long=keeps_long), None, device)


def as_tensors(*values: TensorLike) -> tuple[Tensor, ...]:
    """An op's operands as tensors. Host data goes where the tensors among them are."""
    device = device_of(*values)
    keeps_long = set(map(type, values)) != {Tensor} and has_longs(*values)
    return tuple([as_tensor(value, device, keeps_long) for value in values])


def alias(x: Tensor) -> Tensor:
    """Another tensor of the same values. They share memory until one of them is assigned to."""
    return apply(Alias, (x,))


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
