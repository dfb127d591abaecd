"""The activations of neural networks, softmax among them."""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import axis_index, broadcast_shapes, flag, real
from vkops._dtypes import (
    FLOAT32,
    FLOAT64,
    INT16,
    DType,
    as_dtype,
    integer_range,
    is_float,
    is_long,
    promote,
)
from vkops._errors import ArgumentError, DTypeError
from vkops._kernels.elementwise import predicates, quantized, tables
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.quantized import Result, multiply, requantized, scaled
from vkops._kernels.elementwise.tables import approximate_gelu
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.reduce.softmax import Softmax
from vkops._kernels.task import Task
from vkops._ops.decorators import MaskedOutput, op, ufunc
from vkops._ops.engine import apply
from vkops._ops.logic import where
from vkops._ops.math.rounding import check_clamp
from vkops._ops.math.special import exp, log1p
from vkops._ops.math.unary import Unary
from vkops._ops.operands import as_tensor, operand_pair
from vkops._ops.quantization.checks import (
    check_quants,
    quantized_result,
    refuse_out_quant,
    require_both_quantized,
    require_plain,
)
from vkops._ops.quantization.conversions import requantize
from vkops._quant import Quant, quantized_dtype
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_HARD_SWISH = Unary(Op.HARD_SWISH, tables.hard_swish)
_GELU = Unary(Op.GELU, tables.gelu)
_APPROXIMATE_GELU = Unary(Op.APPROXIMATE_GELU, approximate_gelu)

_INT16_QUANT = Quant(2.0**-15)


def _zero_to_one(dtype: DType) -> Quant:
    return Quant(2**-8, integer_range(dtype)[0]) if dtype.itemsize == 1 else Quant(2**-15)


def _minus_one_to_one(dtype: DType) -> Quant:
    return Quant(2**-7, integer_range(dtype)[0] + 128) if dtype.itemsize == 1 else Quant(2**-15)


_SIGMOID = Unary(Op.SIGMOID, tables.sigmoid, fixed_quant=_zero_to_one)
_TANH = Unary(Op.TANH, tables.tanh, fixed_quant=_minus_one_to_one)


@ufunc
def sigmoid(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """`1 / (1 + exp(-x))`, within 4 ulp.

    `out_quant` defaults to scale 1/256 from the lowest stored value, or 1/32768 for int16.

    >>> vk.sigmoid(0.0).item()
    0.5
    """
    return apply(_SIGMOID.check, (as_tensor(x),), out_quant)


@ufunc
def tanh(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """The hyperbolic tangent, within 4 ulp.

    `out_quant` defaults to scale 1/128 from the middle stored value, or 1/32768 for int16.

    >>> round(vk.tanh(1.0).item(), 4)
    0.7616
    """
    return apply(_TANH.check, (as_tensor(x),), out_quant)


@ufunc
def hard_swish(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """`x * relu6(x + 3) / 6`. A quantized `x` needs `out_quant`.

    >>> vk.hard_swish([0.0, 4.0]).tolist()
    [0.0, 4.0]
    """
    return apply(_HARD_SWISH.check, (as_tensor(x),), out_quant)


@ufunc
def gelu(
    x: TensorLike,
    approximate: bool = False,
    *,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`x` times the normal distribution at `x`, within 4 ulp. A quantized `x` needs `out_quant`.

    With `approximate`, `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`.

    >>> round(vk.gelu(1.0).item(), 4)
    0.8413
    """
    row = _APPROXIMATE_GELU if flag("approximate", approximate) else _GELU
    return apply(row.check, (as_tensor(x),), out_quant)


@ufunc
def prelu(
    x: TensorLike,
    alpha: TensorLike,
    *,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`x * alpha` where `x` is negative, and `x` elsewhere, with broadcasting.

    Quantized operands need `out_quant`. They may differ in dtype; the result has `x`'s.

    >>> vk.prelu([-2.0, 2.0], 0.25).tolist()
    [-0.5, 2.0]
    """
    return apply(_check_prelu, operand_pair(x, alpha), out_quant)


def _check_prelu(x: Spec, alpha: Spec, out_quant: Quant | None) -> Task:
    shape, sources = broadcast_shapes(x.shape, alpha.shape), operands(x, alpha)
    if x.quant is None and alpha.quant is None:
        refuse_out_quant(out_quant)
        output = Spec(shape, promote(x.dtype, alpha.dtype))
        return Elementwise(output, plain_step(Op.PRELU, sources, output.dtype))
    require_both_quantized(x, alpha)
    quantized_dtype(alpha.dtype)
    output = Spec(shape, x.dtype, quantized_result(x, out_quant).quant)
    values, slopes = map(scaled, sources, (x, alpha))
    if step := quantized.prelu(values, slopes, Result(output)):
        return Elementwise(output, step)
    sloped = multiply(values, slopes, Result(output))
    negative = predicates.sign_test(operator.lt, values)
    kept = requantized(values, output)
    return Elementwise(output, predicates.where(negative, sloped, kept, output.dtype))


@ufunc
def relu(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """`maximum(x, 0)`. `out_quant` defaults to `x`'s own.

    >>> vk.relu([-2, 9]).tolist()
    [0, 9]
    """
    return apply(check_clamp, (as_tensor(x),), "relu", out_quant)


@ufunc
def relu6(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """`clip(x, 0, 6)`. `out_quant` defaults to `x`'s own.

    >>> vk.relu6([-2, 9]).tolist()
    [0, 6]
    """
    return apply(check_clamp, (as_tensor(x),), "relu6", out_quant)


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
    x = _scores(x)
    if _is_double(x, dtype):
        shares = exp(_shifted(x, axis, beta, dtype, out_quant))
        return (shares / shares.sum(axis, keepdims=True)).astype(dtype or FLOAT64)
    result = apply(_check_softmax, (x,), axis, beta, dtype, out_quant)
    if out_quant is None:
        return result
    wanted = x.dtype if dtype is None else as_dtype(dtype)
    if (result.quant, result.dtype) == (out_quant, wanted):
        return result
    return requantize(result, out_quant, wanted)


def _scores(value: TensorLike) -> Tensor:
    x = as_tensor(value)
    return x.astype(FLOAT32) if is_long(x.dtype) else x


def _is_double(x: Tensor, dtype: DTypeLike | None) -> bool:
    return x.quant is None and (
        x.dtype == FLOAT64 or (dtype is not None and as_dtype(dtype) == FLOAT64)
    )


def _shifted(x: Tensor, axis: int, beta: float, *options: Any) -> Tensor:
    """`beta * x` less its largest value, in float64, which the kernel lacks."""
    _check_softmax(x.spec, axis, beta, *options)
    x = x.astype(FLOAT64)
    if not x.size:
        return x
    shifted = x - (x.min if beta < 0 else x.max)(axis, keepdims=True)
    return shifted if beta == 1 else shifted * real("beta", beta)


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
    x = _scores(x)
    if _is_double(x, dtype):
        shifted = _shifted(x, axis, 1.0, dtype, None)
        # The largest score's own term stays out of the sum, which would round the others away.
        rest = where(shifted == 0, 0, exp(shifted)).sum(axis, keepdims=True)
        rest = rest + ((shifted == 0).sum(axis, keepdims=True) - 1)
        return (shifted - log1p(rest)).astype(dtype or FLOAT64)
    return apply(_check_log_softmax, (x,), axis, dtype)


def _check_log_softmax(x: Spec, axis: object, dtype: DTypeLike | None) -> Softmax:
    require_plain(x)
    return replace(_check_softmax(x, axis, 1.0, dtype, None), logarithms=True)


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
