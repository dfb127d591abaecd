"""Builtins that reduce, scan or normalize along axes."""

import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

import vkops as vk
from vkops._arguments import axis_index
from vkops._dtypes import BOOL, FLOAT32, INT32, INT64, Array, DType, is_float
from vkops._errors import ShapeError
from vkops._kernels.fixed_point import split_multiplier
from vkops._model.integers import truncated_mean
from vkops._model.operators import integer, integers
from vkops._model.shape_arithmetic import HOST_OPS
from vkops._ops import reductions
from vkops._ops.sorting import first_in_order
from vkops._quant import per_tensor
from vkops._tensor import Tensor
from vkops.tflite._builtins import integer_norms
from vkops.tflite._builtins.call import Call

Reducer = Callable[[Call, Tensor, Array], Any]

_SMALLEST_NORM = 1e-6


def _over(call: Call, x: Tensor, axes: Array) -> dict[str, Any]:
    """The keywords of a reduction. The file may name an axis twice."""
    named = {axis_index(axis, x.ndim) for axis in integers("the axes", axes)} if x.ndim else ()
    return {"axis": tuple(sorted(named)), "keepdims": bool(call.option("KeepDims"))}


def reduction(op: str) -> Reducer:
    return lambda call, x, axes: getattr(call.ops, op)(x, **_over(call, x, axes))


def extreme(op: str) -> Reducer:
    """The max or min. That of no elements is the finite value that loses to all others."""

    def run(call: Call, x: Tensor, axes: Array) -> Any:
        over = _over(call, x, axes)
        if not x.size and x.dtype != BOOL:
            limits = ml_dtypes.finfo(x.dtype) if is_float(x.dtype) else np.iinfo(x.dtype)
            start = limits.min if op == "max" else limits.max
            return call.ops.full(call.ops.any(x, **over).shape, start, x.dtype)
        return getattr(call.ops, op)(x, **over)

    return run


def extreme_at(op: str) -> Reducer:
    def run(call: Call, x: Tensor, axis: Array) -> Any:
        index = integer("the axis", axis)
        if call.ops is HOST_OPS:
            return getattr(call.ops, op)(x, index)
        return reductions.extreme_at(x, index, False, op.removeprefix("arg"), _places(call))

    return run


def _places(call: Call) -> DType:
    """The dtype in which to find the indices that are the last result."""
    return INT64 if call.results[-1].dtype == INT64 else INT32


def sum_(call: Call, x: Tensor, axes: Array) -> Any:
    return call.ops.sum(x, dtype=call.dtype, out_quant=call.quant, **_over(call, x, axes))


def mean(call: Call, x: Tensor, axes: Array) -> Any:
    over = _over(call, x, axes)
    if is_float(call.dtype) or call.quant is not None:
        return call.ops.mean(x, out_quant=call.quant, **over)
    return truncated_mean(call.ops, x, over["axis"], over["keepdims"])


def product(call: Call, x: Tensor, axes: Array) -> Any:
    if call.quant is not None:
        return _quantized_product(call, x, _over(call, x, axes))
    return call.ops.prod(x, dtype=x.dtype, **_over(call, x, axes))


def _quantized_product(call: Call, x: Tensor, over: dict[str, Any]) -> Tensor:
    """LiteRT rounds after each factor, having scaled it by a root of the result's scale."""
    (scale, zero_point), (out_scale, offset) = (
        per_tensor("x", x.quant),
        per_tensor("it", call.quant),
    )
    shape, count = vk.any(x, **over).shape, math.prod(x.shape[axis] for axis in over["axis"])
    if not x.size:
        return vk.quantize(vk.ones(shape, FLOAT32), vk.Quant(out_scale, offset), call.dtype)
    mantissa, exponent = split_multiplier(scale / out_scale ** (1 / count))
    multiplier, bits = min(mantissa + 2**15 >> 16, 2**15 - 1), max(15 - exponent, 1)
    factors = vk.moveaxis(x.stored, over["axis"], range(len(over["axis"]))).reshape(count, *shape)
    factors = factors.astype(INT64) - zero_point
    total = factors[0]
    for place, _ in zip(range(1, count + 1), call.visit.walk.iterations(8), strict=False):
        total = total * factors[place] if place < count else total
        total = (total * multiplier + (1 << bits - 1) >> bits).astype(INT32).astype(INT64)
    return vk.astype(total + offset, call.dtype, overflow="saturate")


def cumsum(call: Call, x: Tensor, axis: Array) -> Any:
    ops, index = call.ops, axis_index(integer("the axis", axis), x.ndim)
    exclusive, reverse = bool(call.option("Exclusive")), call.option("Reverse")
    ordered = ops.flip(x, index) if reverse else x
    sums = ops.cumulative_sum(ordered, axis=index, dtype=x.dtype, include_initial=exclusive)
    sums = ops.split(sums, [x.shape[index]], index)[0] if exclusive else sums
    return ops.flip(sums, index) if reverse else sums


def top_k(call: Call, x: Tensor, k: Array) -> list[Tensor]:
    values, indices = first_in_order(x, integer("k", k), -1, True, _places(call))
    return [values, vk.astype(indices, call.results[-1].dtype)]


def softmax(call: Call, x: Tensor) -> Tensor:
    return vk.softmax(x, beta=call.option("Beta"), dtype=call.dtype, out_quant=call.quant)


def log_softmax(call: Call, x: Tensor) -> Tensor:
    if x.size and _is_usual(call, x, 1 / 16):
        return _stored(call, integer_norms.log_softmax(x))
    x = _real(x)
    if not x.size:
        return _as_declared(call, x)
    below = x - vk.max(x, -1, keepdims=True)
    return _as_declared(call, below - vk.log(vk.sum(vk.exp(below), -1, keepdims=True)))


def l2_normalization(call: Call, x: Tensor) -> Tensor:
    if _is_usual(call, x, 1 / 128):
        return _stored(call, integer_norms.l2_normalized(x))
    least = _SMALLEST_NORM if x.quant is None else 1.0
    x = x if x.quant is None else _real(x.with_quant(vk.Quant(1, x.quant.zero_point)))
    norm = vk.sqrt(vk.sum(x * x, -1, keepdims=True))
    return _as_declared(call, vk.divide(x, vk.maximum(norm, least), activation=call.activation))


def _is_usual(call: Call, x: Tensor, scale: float) -> bool:
    """Whether these are bytes with the one scale for results that LiteRT has a kernel for."""
    is_quantized = x.quant is not None and call.quant is not None and x.dtype == call.dtype
    return is_quantized and x.dtype.itemsize == 1 and per_tensor("it", call.quant)[0] == scale


def _stored(call: Call, steps: Tensor) -> Tensor:
    return vk.astype(steps + per_tensor("it", call.quant)[1], call.dtype, overflow="saturate")


def local_response_normalization(call: Call, x: Tensor) -> Tensor:
    if x.ndim != 4 or call.option("Radius") < 0:
        raise ShapeError(f"shape {x.shape} is no image, or the radius is negative")
    size = 2 * call.option("Radius") + 1
    alpha, beta, bias = map(call.option, ("Alpha", "Beta", "Bias"))
    return vk.local_response_norm(x, size, alpha=alpha * size, beta=beta, bias=bias)


def _real(x: Tensor) -> Tensor:
    return x if x.quant is None else vk.dequantize(x)


def _as_declared(call: Call, x: Tensor) -> Tensor:
    return x if call.quant is None else vk.quantize(x, call.quant, call.dtype)
