"""Tensors with 4-bit elements or with scales in blocks: to bytes and real values, and back."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from vkops._dtypes import FOUR_BIT_DTYPES, DType, integer_range, is_float
from vkops._errors import DTypeError, IndexRangeError, QuantError
from vkops._kernels.common import ceil_div
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.quantized import has_extreme_scales, quantize_by
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.layout.gather import Gathering, Repack
from vkops._ops.engine import apply, takes_compressed
from vkops._ops.manipulation.padding import pad
from vkops._ops.operands import as_tensors
from vkops._quant import Quant, channels
from vkops._spec import Spec
from vkops._tensor import Tensor


def in_bytes(x: Tensor) -> Tensor:
    """`x` with a byte for each element, if it has 4 bits."""
    byte = FOUR_BIT_DTYPES.get(x.dtype)
    return x if byte is None else apply(_check_repack, (x,), byte)


def in_four_bits(x: Tensor, dtype: DType, *, saturates: bool = False) -> Tensor:
    """Plain `x` as int4 or uint4, by the rules of `astype`."""
    saturates = saturates or is_float(x.dtype)
    x = x.astype(FOUR_BIT_DTYPES[dtype], overflow="saturate" if saturates else "wrap")
    return apply(_check_repack, (x.clip(*integer_range(dtype)) if saturates else x,), dtype)


@takes_compressed
def _check_repack(x: Spec, dtype: DType) -> Repack:
    return Repack(Spec(x.shape, dtype, x.quant), x.dtype)


@takes_compressed
def check_rows(x: Spec, indices: Spec, dtype: DType, blame: str | None) -> Repack:
    output, size = Spec(indices.shape + x.shape[1:], dtype), math.prod(x.shape[1:])
    if output.size and not x.size:
        raise IndexRangeError(f"no index is in range for an empty axis of shape {x.shape}")
    return Repack(output, x.dtype, Gathering(x.shape[0], size, size, picks=indices.size), blame)


def quant_of_rows(x: Tensor, indices: Any) -> Quant | None:
    """The quantization of `x[indices]`."""
    quant = x.quant
    if quant is None or quant.axis is None:
        return quant
    axis, (scales, zero_points) = quant.axis + indices.ndim - 1, channels(quant)
    if quant.axis > 0 and not quant.block_size:
        return replace(quant, axis=axis)
    if isinstance(indices, Tensor) or (quant.axis == 0 and (quant.block_size or indices.ndim > 1)):
        raise QuantError(
            "each row has scales of its own, which cannot follow these indices; vk.embedding gives "
            "the rows' real values"
        )
    if not indices.size:  # there are no elements, and a Quant needs a scale
        return Quant(1)
    picked = scales[indices], zero_points[indices]
    return Quant(*picked, axis if axis >= 0 else None, quant.block_size)


def quantized_from(x: Tensor, output: Spec, *, ties_to_even: bool) -> Tensor:
    assert output.quant is not None
    if (channels(output.quant)[0] <= 0).any():
        raise QuantError("rounding needs positive scales; declare integers with with_quant")
    extreme = has_extreme_scales(output.quant)
    stored = _by_block(_check_quantize, x, output.quant, output.dtype, extreme, ties_to_even)
    if output.dtype in FOUR_BIT_DTYPES:
        stored = in_four_bits(stored, output.dtype)
    return stored.with_quant(output.quant)


def _check_quantize(x: Spec, scales: Spec, zeros: Spec, *attributes: Any) -> Elementwise:
    dtype, extreme, even = attributes
    step = quantize_by(operands(x, scales, zeros), dtype, extreme=extreme, ties_to_even=even)
    return Elementwise(Spec(x.shape, step.dtype), step)


def real_values(x: Tensor, dtype: DType) -> Tensor:
    assert x.quant is not None
    return _by_block(check_dequantize, in_bytes(x.stored), x.quant, dtype)


def check_dequantize(x: Spec, scales: Spec, zeros: Spec, dtype: DType) -> Elementwise:
    if not is_float(dtype):
        raise DTypeError(f"real values are floats, not {dtype}; see .stored")
    step = plain_step(Op.DEQUANTIZE, operands(x, scales, zeros), dtype)
    return Elementwise(Spec(x.shape, dtype), step)


def _by_block(check: Callable[..., Elementwise], x: Tensor, quant: Quant, *rest: Any) -> Tensor:
    """Apply `check` to `x`, its scales and its zero points. A channel counts as a block of 1."""
    if quant.axis is None:
        return apply(check, as_tensors(x, *(each[0] for each in channels(quant))), *rest)
    scales, zeros = channels(quant)
    form = [-1, scales.shape[quant.axis if quant.block_size else 0], 1, 1]
    form[3] = math.prod(scales.shape[quant.axis + 1 :]) if quant.block_size else 1
    zeros = zeros.flat[0] if isinstance(quant.zero_point, int) else zeros.reshape(form)
    _, *parameters = as_tensors(x, scales.reshape(form), zeros)
    return in_blocks(check, x, quant.axis, quant.block_size or 1, parameters, *rest)


def in_blocks(
    check: Callable[..., Elementwise],
    x: Tensor,
    axis: int,
    block: int,
    parameters: list[Tensor],
    *rest: Any,
) -> Tensor:
    """Apply `check` to `x` as [outer, blocks, block, inner], and to the parameters."""
    outer, size, inner = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    block = min(block, size)
    blocks, lines = ceil_div(size, block), x.reshape(outer, size, inner)
    if spare := blocks * block - size:
        lines = pad(lines, ((0, 0), (0, spare), (0, 0)))
    result = apply(check, (lines.reshape(outer, blocks, block, inner), *parameters), *rest)
    return result.reshape(lines.shape)[:, :size].reshape(x.shape)
