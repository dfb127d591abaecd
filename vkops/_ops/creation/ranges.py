"""Ranges of numbers."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._arguments import flag, integer, real
from vkops._dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    as_dtype,
    is_complex,
    is_float,
    is_integer,
    promote,
)
from vkops._errors import ArgumentError, DTypeError, LimitError
from vkops._kernels.elementwise import predicates
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import Index, Literal, constant
from vkops._kernels.elementwise.plain import plain_step, ramp
from vkops._kernels.elementwise.quantized import quantize
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task
from vkops._ops.checks import require_of
from vkops._ops.creation.basic import checked_device, output_spec
from vkops._ops.decorators import op
from vkops._ops.engine import apply, refuse_complex
from vkops._ops.manipulation.shape import moveaxis
from vkops._ops.operands import device_of, fits, float_dtype, is_number, operand_group, scalar
from vkops._quant import Quant
from vkops._runtime.device import Device
from vkops._spec import MAX_ELEMENTS, Spec
from vkops._tensor import Tensor, TensorLike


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
    anchor = scalar(False, BOOL, checked_device(device))  # unread: an op runs where its operand is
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
    output = output_spec(count, wanted, INT64 if whole else FLOAT64, quant)
    refuse_complex(_check_arange, [output])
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
    start: TensorLike,
    stop: TensorLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: Device | None = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`, or without `endpoint` short of it.

    They are float64 by default. For an integer `dtype` those are then rounded down. Ends that are
    arrays broadcast, and the values then lie along `axis`. `retstep` adds their distance.

    >>> vk.linspace(0, 1, 3).tolist()
    [0.0, 0.5, 1.0]
    """
    is_plain = isinstance(start, int | float) and isinstance(stop, int | float)
    if is_plain and not (flag("retstep", retstep) or is_complex(as_dtype(dtype or float))):
        ends = float(_finite("start", start)), float(_finite("stop", stop))
        anchor = scalar(False, BOOL, checked_device(device))
        return apply(_check_linspace, (anchor,), *ends, num, endpoint, dtype)
    first, last = operand_group(start, stop, device=checked_device(device))
    values, step = _spaced(first, last, integer("num", num, minimum=0), flag("endpoint", endpoint))
    if dtype is not None:
        values = (ops.floor(values) if is_integer(as_dtype(dtype)) else values).astype(dtype)
    return (moveaxis(values, 0, axis), step) if retstep else moveaxis(values, 0, axis)


def _spaced(first: Tensor, last: Tensor, count: int, is_closed: bool) -> tuple[Tensor, Tensor]:
    held, gaps = float_dtype(first, last), count - is_closed
    span = last.astype(held) - first.astype(held)
    places = positions(count, device_of(first)).reshape(count, *[1] * span.ndim)
    values = places.astype(held) * (span / max(gaps, 1)) + first.astype(held)
    values = ops.where(places == max(gaps, 1), last.astype(held), values)
    return values, span / (gaps if gaps > 0 else math.nan)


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


@op
def logspace(
    start: TensorLike,
    stop: TensorLike,
    num: int = 50,
    endpoint: bool = True,
    base: TensorLike = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: Device | None = None,
) -> Tensor:
    """`base` to the powers that `linspace` gives for the other arguments.

    >>> vk.logspace(0, 3, 4, base=2).tolist()
    [1.0, 2.0, 4.0, 8.0]
    """
    powers = linspace(start, stop, num, endpoint, device=device or device_of(base))
    if (more := np.ndim(base) + 1 - powers.ndim) > 0:
        powers = ops.expand_dims(powers, range(1, 1 + more))
    values = moveaxis(ops.power(base, powers), 0, axis)
    return values if dtype is None else values.astype(dtype)


@op
def geomspace(
    start: TensorLike,
    stop: TensorLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: Device | None = None,
) -> Tensor:
    """As `linspace`, but each value is the same multiple of the one before. No end may be 0.

    >>> vk.geomspace(1, 100, 3).tolist()
    [1.0, 10.0, 100.0]
    """
    ends = operand_group(start, stop, device=checked_device(device))
    held = promote(FLOAT64, *(each.dtype for each in ends), as_dtype(dtype or float))
    first, last = (each.astype(held) for each in ends)
    message = "an end is 0; use linspace"
    if not (is_number(start) and is_number(stop)):
        require_of((first != 0) & (last != 0), (start, stop), "geomspace", message)
    elif 0 in (start, stop):  # plain numbers need no wait for the device
        raise ArgumentError(message)
    turn = ops.sign(first)
    values = logspace(ops.log10(first / turn), ops.log10(last / turn), num, endpoint) * turn
    values[:1] = first
    if endpoint and num > 1:
        values[-1] = last
    return moveaxis(values if dtype is None else values.astype(dtype), 0, axis)
