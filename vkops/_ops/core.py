"""Getting data into tensors."""

from contextvars import ContextVar
from typing import Any

from numpy.typing import DTypeLike

from vkops._dtypes import Array, DType, as_dtype
from vkops._errors import ArgumentError, DTypeError
from vkops._ops.engine import apply, op
from vkops._ops.host_data import host_array
from vkops._plan import View
from vkops._quant import Quant
from vkops._runtime.device import Device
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
) -> Tensor:
    """Copy an array, list, scalar, PyTorch CPU tensor or Pillow image to a device.

    float64 becomes float32, and 64-bit integers become 32-bit if every value fits. `quant`
    declares the data to be stored integers; to round real values, use `quantize`.
    """
    wanted = None if dtype is None else as_dtype(dtype)
    if device is not None and not isinstance(device, Device):
        raise ArgumentError(f"device must be one of vk.devices(), not {device!r}")
    if isinstance(data, Tensor):
        return _adjusted(data, wanted, quant, device)
    return upload(host_array(data, wanted, stored=quant is not None), quant, device)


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
    tensor = Tensor(spec, device, device._backend.upload(array))
    if not array.ndim:
        tensor._derived = {LITERAL: array.copy()}
    return tensor


def device_of(*values: Any) -> Device | None:
    """The device of the first tensor among `values`."""
    for value in values:
        if isinstance(value, Tensor):
            return value._owner if isinstance(value._owner, Device) else value._owner.device
    return None


def as_tensor(value: TensorLike, device: Device | None = None) -> Tensor:
    """An op's operand as a tensor. Host data goes to `device`, or to the default one."""
    if type(value) is Tensor:
        return value
    if isinstance(value, Spec):
        raise DTypeError("a Spec has no data; pass a tensor, or check the call with vk.validate")
    return upload(host_array(value), None, device)


def as_tensors(*values: TensorLike) -> tuple[Tensor, ...]:
    """An op's operands as tensors. Host data goes where the tensors among them are."""
    device = device_of(*values)
    return tuple([as_tensor(value, device) for value in values])


@op
def with_quant(x: Tensor, quant: Quant | None) -> Tensor:
    return apply(_check_with_quant, (x,), quant)


def _check_with_quant(x: Spec, quant: Quant | None) -> View:
    return View(Spec(x.shape, x.dtype, quant))
