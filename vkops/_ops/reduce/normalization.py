"""Softmax and its logarithm."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import axis_index, real
from vkops._dtypes import FLOAT32, INT16, DType, as_dtype, integer_range, is_float, is_long
from vkops._errors import ArgumentError, DTypeError, QuantError
from vkops._kernels.reduce.softmax import Softmax
from vkops._ops.core import as_tensor
from vkops._ops.elementwise import requantize
from vkops._ops.engine import apply, op
from vkops._ops.reduce.quantization import check_quants
from vkops._quant import Quant, quantized_dtype
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_INT16_QUANT = Quant(2.0**-15)


@op
def softmax(
    x: TensorLike,
    axis: int = -1,
    beta: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    """Turn scores into probabilities: `exp(beta * x)`, divided by its sum along `axis`.

    Args:
        x: the scores.
        axis: the axis along which the results sum to 1.
        beta: any finite factor; the inverse of a temperature.
        dtype: the result's. By default it is x's, or float32 for plain integers.
        out_quant: requantizes a quantized result. Without it, an 8-bit input gives steps of
            1/256, or of 1/65536 with `dtype="int16"`, and an int16 input gives steps of 1/32768.

    >>> vk.softmax([0.0, 0.0, -np.inf]).tolist()
    [0.5, 0.5, 0.0]
    """
    x = without_longs(as_tensor(x))
    result = apply(_check_softmax, (x,), axis, beta, dtype, out_quant)
    if out_quant is None:
        return result
    wanted = x.dtype if dtype is None else as_dtype(dtype)
    if (result.quant, result.dtype) == (out_quant, wanted):
        return result
    return requantize(result, out_quant, wanted)


def _check_softmax(
    x: Spec, axis: object, beta: object, dtype: DTypeLike | None, out_quant: Quant | None
) -> Softmax:
    index = axis_index(axis, x.ndim)
    with np.errstate(over="ignore", under="ignore"):
        factor = float(np.float32(real("beta", beta)))
    if not math.isfinite(factor):
        raise ArgumentError(f"beta must be finite in float32, not {beta}")
    wanted = None if dtype is None else as_dtype(dtype)
    check_quants(x, out_quant, wanted)
    output = float_output(x, wanted) if x.quant is None else _quantized_output(x, wanted, out_quant)
    outer, inner = math.prod(x.shape[:index]), math.prod(x.shape[index + 1 :])
    return Softmax(output, x, outer, x.shape[index], inner, factor)


@op
def log_softmax(x: TensorLike, axis: int = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """The logarithm of `softmax` along `axis`, which stays finite where that rounds to 0.

    The result has x's dtype, or float32 if x holds integers, unless `dtype` names another float.

    >>> vk.log_softmax([0.0, -1000.0]).tolist()
    [0.0, -1000.0]
    """
    return apply(_check_log_softmax, (without_longs(as_tensor(x)),), axis, dtype)


def _check_log_softmax(x: Spec, axis: object, dtype: DTypeLike | None) -> Softmax:
    require_plain(x)
    return replace(_check_softmax(x, axis, 1.0, dtype, None), logarithms=True)


def without_longs(x: Tensor) -> Tensor:
    """For kernels that work in float32, and load at most 32 bits."""
    return x.astype(FLOAT32) if is_long(x.dtype) else x


def require_plain(*operands: Spec) -> None:
    if any(operand.quant for operand in operands):
        raise QuantError("it takes real values, not quantized ones; use vk.dequantize")


def float_output(x: Spec, dtype: DType | None) -> Spec:
    if dtype is None:
        dtype = x.dtype if is_float(x.dtype) else FLOAT32
    if not is_float(dtype):
        raise DTypeError(f"the result is a float, not {dtype}; quantize it afterwards")
    return Spec(x.shape, dtype)


def _quantized_output(x: Spec, dtype: DType | None, out_quant: Quant | None) -> Spec:
    """What the kernel writes, which may still need requantizing."""
    stored = quantized_dtype(x.dtype)
    dtype = stored if dtype is None else quantized_dtype(dtype)
    if stored == INT16:
        if dtype != INT16 and out_quant is None:
            raise DTypeError(f"an int16 input gives int16; for {dtype}, also give out_quant")
        return Spec(x.shape, INT16, _INT16_QUANT)
    if out_quant not in (None, _unit_range(dtype)):
        dtype = INT16
    return Spec(x.shape, dtype, _unit_range(dtype))


def _unit_range(dtype: DType) -> Quant:
    return Quant(256.0**-dtype.itemsize, integer_range(dtype)[0])
