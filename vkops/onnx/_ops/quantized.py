"""Quantized ops. Between ops, tensors hold plain integers; a `Quant` is put on for one product.

Scales and zero points may be computed on the device. Then exact sums are scaled in further steps.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import vkops as vk
from vkops._dtypes import FLOAT32, INT8, UINT8, DType, integer_range
from vkops._errors import ShapeError
from vkops._model.operators import Visit
from vkops._ops.creation.ranges import positions
from vkops._quant import Quant
from vkops._tensor import Tensor
from vkops.onnx._file import dtype_of
from vkops.onnx._ops.table import axis_of, lined_up, row
from vkops.onnx._ops.windows import convolved

Product = Callable[[Tensor, Tensor], Tensor]

_BYTES = INT8, UINT8


def _spread(parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point in float32, shaped to broadcast against `x`."""
    parameter = parameter.astype("float32")
    if parameter.size == 1:
        return parameter.reshape(())
    if block_size:
        return vk.take(parameter, positions(x.shape[axis]) // block_size, axis)
    if parameter.shape != (x.shape[axis_of(axis, x.ndim)],):
        raise ShapeError(f"scales of shape {parameter.shape} do not fit axis {axis} of {x.shape}")
    return lined_up(parameter, axis, x.ndim)


def _rounded(steps: Tensor, zero: Tensor | None, dtype: DType) -> Tensor:
    """Ties go to even, and the result saturates."""
    whole = vk.round(steps).astype("float32")
    return vk.clip(whole if zero is None else whole + zero, *integer_range(dtype)).astype(dtype)


def _per_tensor(visit: Visit) -> Quant | None:
    """The op's scale and zero point, if they are single constants."""
    scale, zero = (*visit.known, np.array(0))[1:3]
    if scale is None or zero is None or scale.dtype != FLOAT32 or not scale.size == zero.size == 1:
        return None
    return Quant(scale.item(), int(zero.item())) if 0 < scale.item() < np.inf else None


@row("QuantizeLinear")
def quantize(
    visit: Visit,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
) -> Tensor:
    dtype = zero.dtype if zero is not None else dtype_of(output_dtype) if output_dtype else UINT8
    working = dtype_of(precision) if precision else scale.dtype
    if x.dtype == working == FLOAT32 and dtype in _BYTES and (quant := _per_tensor(visit)):
        return vk.quantize(x, quant, dtype, rounding="onnx").stored
    steps = x.astype(working) / _spread(scale, x, axis, block_size).astype(working)
    return _rounded(steps, None if zero is None else _spread(zero, x, axis, block_size), dtype)


@row("DequantizeLinear")
def dequantize(
    visit: Visit,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    if x.dtype in _BYTES and not output_dtype and (quant := _per_tensor(visit)):
        return vk.dequantize(x.with_quant(quant))
    steps = x.astype("float32")
    if zero is not None and not _is_zero(visit, 2):
        steps = steps - _spread(zero, x, axis, block_size)
    real = steps * _spread(scale, x, axis, block_size)
    return real.astype(dtype_of(output_dtype) if output_dtype else scale.dtype)


@row("DynamicQuantizeLinear")
def dynamic_quantize(visit: Visit, x: Tensor) -> list[Tensor]:
    low, high = vk.minimum(x.min(), 0), vk.maximum(x.max(), 0)
    scale = vk.where(high == low, 1, (high - low) / 255)
    zero = _rounded(-low / scale, None, UINT8)
    return [_rounded(x / scale, zero, UINT8), scale, zero]


def _is_zero(visit: Visit, place: int) -> bool:
    known = visit.known[place]
    return known is not None and not known.any()


def offsets(visit: Visit, *places: tuple[int, Tensor | None]) -> list[Tensor | None]:
    """Zero points as int32; None for those that are left out, or known to be 0."""
    return [None if z is None or _is_zero(visit, at) else z.astype("int32") for at, z in places]


def _sums(
    product: Product,
    x: Tensor,
    w: Tensor,
    zeros: tuple[Tensor | None, Tensor | None],
    ones: tuple[tuple[int, ...], tuple[int, ...]],
) -> Tensor:
    """The product of `x - x_zero` and `w - w_zero`, from products of the 8-bit values themselves.

    The zero points broadcast against the result, as do products with ones of the shapes `ones`.
    """

    def with_w(left: Tensor) -> Tensor:
        if zeros[1] is None:
            return product(left, w)
        return product(left, w) - product(left, vk.ones(ones[1], w.dtype)) * zeros[1]

    return (
        with_w(x) if zeros[0] is None else with_w(x) - with_w(vk.ones(ones[0], x.dtype)) * zeros[0]
    )


def _by_row(parameter: Tensor) -> Tensor:
    """One for the first matrix of a product."""
    return (
        parameter.reshape(())
        if parameter.size == 1
        else parameter[:, None]
        if parameter.ndim == 1
        else parameter
    )


def matrix_sums(a: Tensor, b: Tensor, a_zero: Tensor | None, b_zero: Tensor | None) -> Tensor:
    zeros = None if a_zero is None else _by_row(a_zero), b_zero
    if a.ndim == 1 or b.ndim == 1:
        left, right = (x if z is None else x - z for x, z in zip((a, b), zeros, strict=True))
        return vk.matmul(left, right)
    return _sums(vk.matmul, a, b, zeros, ((1, a.shape[-1]), (b.shape[-2], 1)))


def _window_sums(
    x: Tensor, w: Tensor, x_zero: Tensor | None, w_zero: Tensor | None, attributes: dict[str, Any]
) -> Tensor:
    zeros = (
        None if x_zero is None else x_zero.reshape(()),
        None if w_zero is None else lined_up(w_zero, 1, x.ndim),
    )
    product = functools.partial(convolved, bias=None, attributes=attributes)
    return _sums(product, x, w, zeros, ((1, *x.shape[1:]), w.shape))


@row("MatMulInteger")
def matmul_integer(
    visit: Visit, a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    return matrix_sums(a, b, *offsets(visit, (2, a_zero), (3, b_zero)))


@row("ConvInteger")
def conv_integer(
    visit: Visit,
    x: Tensor,
    w: Tensor,
    x_zero: Tensor | None = None,
    w_zero: Tensor | None = None,
    **attributes: Any,
) -> Tensor:
    x_zero, w_zero = offsets(visit, (2, x_zero), (3, w_zero))
    return _window_sums(x, w, x_zero, w_zero, attributes)


def _known_quants(visit: Visit, channel_axis: int) -> list[Quant] | None:
    """Those of a QLinear op's two operands and its result, if one kernel can take them."""
    quants = []
    for place, axis in (1, None), (4, channel_axis), (6, None):
        scale, zero = visit.known[place : place + 2]
        if scale is None or zero is None or scale.dtype != np.float32 or not (scale > 0).all():
            return None
        if scale.size == zero.size == 1:
            quants.append(Quant(scale.item(), zero.item()))
        elif axis is not None and scale.ndim == 1:
            quants.append(Quant(scale, zero.ravel(), axis))
        else:
            return None
    return quants


@row("QLinearMatMul")
def qlinear_matmul(visit: Visit, *operands: Tensor) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = operands
    if b.ndim > 1 and (quants := _known_quants(visit, b.ndim - 1)):
        a, b = a.with_quant(quants[0]), b.with_quant(quants[1])
        return vk.matmul(a, b, dtype=zero.dtype, out_quant=quants[2], rounding="onnx").stored
    sums = matrix_sums(a, b, *offsets(visit, (2, a_zero), (5, b_zero)))
    gain = _by_row(a_scale).astype("float32") * b_scale / _by_row(scale)
    return _rounded(sums.astype("float32") * gain, _by_row(zero), zero.dtype)


@row("QLinearConv")
def qlinear_conv(visit: Visit, *operands: Tensor, **attributes: Any) -> Tensor:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *rest = operands
    bias = rest[0] if rest else None
    if x.ndim <= 4 and (quants := _known_quants(visit, 0)):
        x, w = x.with_quant(quants[0]), w.with_quant(quants[1])
        options = {"dtype": zero.dtype, "out_quant": quants[2], "rounding": "onnx"}
        return convolved(x, w, bias, attributes, **options).stored
    x_offset, w_offset = offsets(visit, (2, x_zero), (5, w_zero))
    sums = _window_sums(x, w, x_offset, w_offset, attributes)
    sums = sums if bias is None else sums + lined_up(bias, 1, x.ndim)
    gain = x_scale.reshape(()) * lined_up(w_scale, 1, x.ndim) / scale.reshape(())
    return _rounded(sums.astype("float32") * gain, zero.reshape(()), zero.dtype)
