"""Tensors made on the device, from a value or a range."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import ShapeLike, broadcast_shapes, flag, integer, real
from vkops._dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, DType, as_dtype, is_float
from vkops._errors import ArgumentError, DTypeError, LimitError, QuantError, ShapeError
from vkops._kernels.elementwise import predicates
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Index, Literal, Step, constant, operands
from vkops._kernels.elementwise.plain import plain_step, ramp
from vkops._kernels.elementwise.quantized import quantize
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task
from vkops._ops.creation.from_data import asarray
from vkops._ops.decorators import array_op, op
from vkops._ops.engine import apply
from vkops._ops.operands import device_of, fits, host_array, is_number, scalar
from vkops._ops.views import as_array
from vkops._quant import Quant, quantized_dtype
from vkops._runtime.device import Device
from vkops._spec import MAX_ELEMENTS, Spec, check_limits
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
        source = scalar(value, held, _checked(device))
    else:
        source = asarray(value, held, device=device)
    return as_array(apply(_check_fill, (source,), shape, wanted, quant))


def _checked(device: Device | None) -> Device | None:
    if device is not None and not isinstance(device, Device):
        raise ArgumentError(f"device must be one of vk.devices(), not {device!r}")
    return device


def _output(shape: ShapeLike, dtype: DType | None, default: DType, quant: Quant | None) -> Spec:
    if quant is None:
        return Spec(shape, default if dtype is None else dtype)
    if dtype is None:
        raise DTypeError("quant needs a dtype: uint8, int8 or int16")
    return Spec(shape, quantized_dtype(dtype), quant)


def _check_fill(value: Spec, shape: ShapeLike, dtype: DType | None, quant: Quant | None) -> Task:
    output, sources = _output(shape, dtype, value.dtype, quant), operands(value)
    if value.quant is not None:
        raise QuantError("fill_value must be real; use vk.dequantize on it, or vk.broadcast_to")
    if broadcast_shapes(value.shape, output.shape) != output.shape:
        raise ShapeError(f"fill_value of shape {value.shape} does not fit shape {output.shape}")
    if quant is not None:
        return Elementwise(output, quantize(sources[0], output))
    if value.dtype != output.dtype:
        return Elementwise(output, plain_step(Op.CONVERT, sources, output.dtype))
    return Elementwise(output, Step(Op.CONVERT, Domain.BITS, sources, output.dtype))


@op
def arange(
    start: float = 0,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    device: Device | None = None,
) -> Tensor:
    """`start`, `start + step` and so on, short of `stop`; `arange(n)` counts from 0.

    The dtype is int64 if all three are integers, and otherwise float64. With `quant`, the values
    are real.

    >>> vk.arange(1, 8, 3).tolist()
    [1, 4, 7]
    """
    start, stop = (0, start) if stop is None else (start, stop)
    ends = _finite("start", start), _finite("stop", stop), _finite("step", step)
    anchor = scalar(False, BOOL, _checked(device))  # unread: an op runs where its operand is
    return apply(_check_arange, (anchor,), *ends, dtype, quant)


def positions(count: int, device: Device | None = None) -> Tensor:
    """`arange` for indices that no user sees, which need only 32 bits."""
    return arange(count, dtype=INT32, device=device)


def _finite(name: str, value: Any) -> float:
    """`value` as an int if it is one, and otherwise as a float."""
    number = real(name, value)
    if not math.isfinite(number):
        raise ArgumentError(f"{name} must be finite, not {number}")
    whole = isinstance(value, int) or not is_float(np.asarray(value).dtype)
    return int(value) if whole else number


def _check_arange(
    _: Spec, start: float, stop: float, step: float, dtype: DTypeLike | None, quant: Quant | None
) -> Task:
    if step == 0:
        raise ArgumentError("step must not be 0")
    whole = all(isinstance(value, int) for value in (start, stop, step))
    span = -((start - stop) // step) if whole else (stop - start) / step
    if span > MAX_ELEMENTS:
        raise LimitError(
            f"{start} to {stop} by {step} is past the limit of {MAX_ELEMENTS:,} elements; "
            "work in pieces"
        )
    count, wanted = math.ceil(max(span, 0)), None if dtype is None else as_dtype(dtype)
    output = _output(count, wanted, INT64 if whole else FLOAT64, quant)
    if output.dtype == BOOL:
        raise DTypeError("a range of bools is not supported; use an integer dtype")
    if quant is not None or is_float(output.dtype):
        stride = (start + step) - start  # NumPy's, which may differ from step in the last place
        values = ramp(start, stride, count, output.dtype if quant is None else FLOAT32)
        return Elementwise(output, values if quant is None else quantize(values, output))
    first, stride = int(start), int(start + step) - int(start)
    # As in NumPy, a range wraps in a dtype that the caller chose.
    for value in (first, first + (count - 1) * stride * (wanted is None))[:count]:
        if not fits(value, output.dtype):
            raise DTypeError(f"{value} does not fit {output.dtype}; pass a dtype that holds it")
    return Elementwise(output, ramp(first, stride, count, output.dtype))


@op
def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, or without `endpoint` short of it.

    They are float64 by default. For an integer `dtype` those are then rounded down.

    >>> vk.linspace(0, 1, 3).tolist()
    [0.0, 0.5, 1.0]
    """
    ends = float(_finite("start", start)), float(_finite("stop", stop))
    anchor = scalar(False, BOOL, _checked(device))
    return apply(_check_linspace, (anchor,), *ends, num, endpoint, dtype)


def _check_linspace(
    _: Spec, start: float, stop: float, num: int, endpoint: bool, dtype: DTypeLike | None
) -> Task:
    output = Spec(integer("num", num, minimum=0), FLOAT64 if dtype is None else dtype)
    count, held = output.size, output.dtype if is_float(output.dtype) else FLOAT64
    gaps = max(count - flag("endpoint", endpoint), 1)
    values = ramp(start, (stop - start) / gaps, count, held)
    for place, end in ((0, start), (gaps, stop)):  # exact, however small beside the other
        is_there = predicates.compare(operator.eq, Index(), Literal(place, INT32))
        with np.errstate(over="ignore", under="ignore"):
            values = predicates.where(is_there, constant(np.array(end, held)), values, held)
    if held != output.dtype:
        values = plain_step(Op.FLOOR, (values,), output.dtype)
    return Elementwise(output, values)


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


@op
def eye(
    n_rows: int,
    n_cols: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: Device | None = None,
) -> Tensor:
    """A matrix with ones on the diagonal `k` above the main one; square and float64 by default.

    >>> vk.eye(2, 3, k=1, dtype=int).tolist()
    [[0, 1, 0], [0, 0, 1]]
    """
    rows = integer("n_rows", n_rows, minimum=0)
    columns = rows if n_cols is None else integer("n_cols", n_cols, minimum=0)
    spec = check_limits(Spec((rows, columns), FLOAT64 if dtype is None else dtype))
    offsets = positions(columns, device) - positions(rows, device).reshape(rows, 1)
    return (offsets == integer("k", k)).astype(spec.dtype)


@op
def identity(n: int, dtype: DTypeLike | None = None, *, device: Device | None = None) -> Tensor:
    """`eye(n)`: the identity matrix of `n` rows."""
    return eye(n, dtype=dtype, device=device)
