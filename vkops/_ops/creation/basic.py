"""Tensors made on the device, from a value or a range."""

from __future__ import annotations

from numpy.typing import DTypeLike

from vkops._arguments import ShapeLike, broadcast_shapes
from vkops._dtypes import BOOL, COMPLEX_DTYPES, FLOAT32, FLOAT64, DType, as_dtype, is_float
from vkops._errors import ArgumentError, DTypeError, QuantError, ShapeError
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Step, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.quantized import quantize
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task
from vkops._ops.creation.from_data import asarray
from vkops._ops.decorators import array_op
from vkops._ops.engine import apply
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.operands import device_of, host_array, is_number, scalar
from vkops._ops.views import as_array, copy_on_write
from vkops._quant import Quant, quantized_dtype
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@array_op
def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    device: Device | None = None,
) -> Tensor:
    """A tensor of zeros.

    Args:
        shape: a size, or one for each axis.
        dtype: float64 by default.
        quant: its quantization. The zeros are then real ones, so it stores the zero point.
        device: where it is made; `default_device()` unless this is given.

    >>> vk.zeros((1, 2), "int8").tolist()
    [[0, 0]]
    """
    return _filled(shape, 0, FLOAT64 if dtype is None else dtype, quant, device)


@array_op
def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    device: Device | None = None,
) -> Tensor:
    """A tensor of ones. The arguments are those of `zeros`.

    >>> vk.ones(2).tolist()
    [1.0, 1.0]
    """
    return _filled(shape, 1, FLOAT64 if dtype is None else dtype, quant, device)


@array_op
def full(
    shape: ShapeLike,
    fill_value: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    device: Device | None = None,
) -> Tensor:
    """`fill_value` broadcast to `shape`, by default in its own dtype; otherwise as `zeros`.

    >>> vk.full((2, 2), [7, 8]).tolist()
    [[7, 8], [7, 8]]
    """
    return _filled(shape, fill_value, dtype, quant, device)


@array_op
def zeros_like(
    x: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    quant: Quant | None = None,
    device: Device | None = None,
) -> Tensor:
    """`zeros` with `x`'s shape, dtype, device and, unless the dtype changes, quantization.

    >>> vk.zeros_like([5, 6]).tolist()
    [0, 0]
    """
    return _filled_like(x, 0, dtype, shape, quant, device)


@array_op
def ones_like(
    x: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    quant: Quant | None = None,
    device: Device | None = None,
) -> Tensor:
    """`ones` with `x`'s shape, dtype, device and, unless the dtype changes, quantization.

    >>> vk.ones_like([5, 6], float).tolist()
    [1.0, 1.0]
    """
    return _filled_like(x, 1, dtype, shape, quant, device)


@array_op
def full_like(
    x: TensorLike,
    fill_value: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    quant: Quant | None = None,
    device: Device | None = None,
) -> Tensor:
    """`full` with `x`'s shape, dtype, device and, unless the dtype changes, quantization.

    >>> vk.full_like([5, 6], 9).tolist()
    [9, 9]
    """
    return _filled_like(x, fill_value, dtype, shape, quant, device)


def _filled_like(
    x: TensorLike,
    value: TensorLike,
    dtype: DTypeLike | None,
    shape: ShapeLike | None,
    quant: Quant | None,
    device: Device | None,
) -> Tensor:
    model = x if isinstance(x, Tensor) else host_array(x)
    dtype = model.dtype if dtype is None else as_dtype(dtype)
    if quant is None and isinstance(x, Tensor) and dtype == x.dtype:
        quant = x.quant
    device = device_of(x) if device is None else device
    return _filled(model.shape if shape is None else shape, value, dtype, quant, device)


def _filled(
    shape: ShapeLike,
    value: TensorLike,
    dtype: DTypeLike | None,
    quant: Quant | None,
    device: Device | None,
) -> Tensor:
    wanted = None if dtype is None else as_dtype(dtype)
    held = wanted if quant is None else FLOAT32
    if isinstance(value, Tensor):
        held = None  # the fill itself converts it
    if held == BOOL and is_number(value):
        value = int(bool(value))
    if held is not None and (type(value) is int or (type(value) is float and is_float(held))):
        source = scalar(value, held, checked_device(device))
    else:
        source = asarray(value, held, device=device)
    if quant is None and COMPLEX_DTYPES.keys() & {source.dtype, wanted}:
        source = asarray(source, wanted)
        return as_array(copy_on_write(broadcast_to(source, shape)))
    return as_array(apply(_check_fill, (source,), shape, wanted, quant))


def checked_device(device: Device | None) -> Device | None:
    if device is not None and not isinstance(device, Device):
        raise ArgumentError(f"device must be one of vk.devices(), not {device!r}")
    return device


def output_spec(shape: ShapeLike, dtype: DType | None, default: DType, quant: Quant | None) -> Spec:
    if quant is None:
        return Spec(shape, default if dtype is None else dtype)
    if dtype is None:
        raise DTypeError("quant needs a dtype: uint8, int8 or int16")
    return Spec(shape, quantized_dtype(dtype), quant)


def _check_fill(value: Spec, shape: ShapeLike, dtype: DType | None, quant: Quant | None) -> Task:
    output, sources = output_spec(shape, dtype, value.dtype, quant), operands(value)
    if value.quant is not None:
        raise QuantError("fill_value must be real; use vk.dequantize on it, or vk.broadcast_to")
    if broadcast_shapes(value.shape, output.shape) != output.shape:
        raise ShapeError(f"fill_value of shape {value.shape} does not fit shape {output.shape}")
    if quant is not None:
        return Elementwise(output, quantize(sources[0], output))
    if value.dtype != output.dtype:
        return Elementwise(output, plain_step(Op.CONVERT, sources, output.dtype))
    return Elementwise(output, Step(Op.CONVERT, Domain.BITS, sources, output.dtype))


@array_op
def empty(
    shape: ShapeLike, dtype: DTypeLike | None = None, *, device: Device | None = None
) -> Tensor:
    """A tensor to assign to. It is `zeros`, so that no program sees what memory held before."""
    return zeros(shape, dtype, device=device)


@array_op
def empty_like(
    x: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
    device: Device | None = None,
) -> Tensor:
    """A tensor like `x` to assign to. It is `zeros_like`."""
    return zeros_like(x, dtype, shape=shape, device=device)
