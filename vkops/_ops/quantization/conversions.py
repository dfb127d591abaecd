"""Changes of dtype and of quantization."""

from __future__ import annotations

from typing import Literal

from numpy.typing import DTypeLike

from vkops._arguments import OVERFLOWS, Overflow, choice, flag
from vkops._dtypes import FOUR_BIT_DTYPES, Array, as_dtype, is_float
from vkops._errors import DTypeError, QuantError
from vkops._kernels.elementwise import quantized
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import looked_up, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.quantized import Result, scaled
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Alias, Task
from vkops._ops.creation.from_data import asarray
from vkops._ops.declared import single
from vkops._ops.decorators import array_op, op
from vkops._ops.engine import apply, takes_any_shape, takes_compressed
from vkops._ops.operands import as_tensor
from vkops._ops.quantization.compressed import in_bytes, in_four_bits, quantized_from, real_values
from vkops._ops.views import as_array
from vkops._quant import Quant, as_quant, per_tensor, quantized_dtype, weight_dtype
from vkops._runtime.device import Device
from vkops._spec import Spec, is_compressed
from vkops._tensor import Tensor, TensorLike


@array_op
def astype(
    x: TensorLike,
    dtype: DTypeLike,
    *,
    overflow: Overflow = "wrap",
    copy: bool = True,
    device: Device | None = None,
) -> Tensor:
    """`x` in another dtype.

    Args:
        x: a plain tensor. A float that becomes an integer truncates and saturates, and NaN gives 0.
        dtype: the result's.
        overflow: what happens to an integer that does not fit an integer `dtype`.
        copy: with False, a tensor that needs no change is itself the result.
        device: where the result goes, if not where `x` is.

    >>> vk.astype([1.9, -3.5, 300.0], "uint8").tolist()
    [1, 0, 255]
    """
    x = as_tensor(x) if device is None else asarray(x, device=device)
    if x.quant is None and x.dtype != (wanted := as_dtype(dtype)):
        x = in_bytes(x)
        if wanted in FOUR_BIT_DTYPES:
            saturates = choice("overflow", overflow, OVERFLOWS) == "saturate"
            return in_four_bits(x, wanted, saturates=saturates)
    if (
        copy is not True
        and not flag("copy", copy)
        and x.quant is None
        and x.dtype == as_dtype(dtype)
    ):
        return x
    result = apply(_check_astype, (x,), dtype, overflow)
    return result if x._layout is None else as_array(result)


@takes_compressed
@takes_any_shape
def _check_astype(x: Spec, dtype: DTypeLike, overflow: str) -> Task:
    output = Spec(x.shape, dtype)
    saturates = choice("overflow", overflow, OVERFLOWS) == "saturate"
    if x.quant is not None:
        raise QuantError(
            "the tensor is quantized; use vk.dequantize for its real values, or .stored for its "
            "integers"
        )
    if output.dtype == x.dtype:
        return Alias(output)
    return Elementwise(
        output, plain_step(Op.CONVERT, operands(x), output.dtype, saturates=saturates)
    )


@op
def quantize(
    x: TensorLike, quant: Quant, dtype: DTypeLike, *, rounding: Literal["litert", "onnx"] = "litert"
) -> Tensor:
    """Round real values to `dtype`: uint8, int8, int16, uint4 or int4.

    `quant` may be per tensor, per channel or in blocks. Ties round away from zero, or to the even
    integer where `rounding` is "onnx". It saturates, infinities too, and NaN gives the zero point.

    >>> vk.quantize([0.25, 0.75, 99.0], vk.Quant(0.5), "int8").tolist()
    [1, 2, 127]
    >>> vk.quantize([0.25, 0.75, 99.0], vk.Quant(0.5), "int4", rounding="onnx").tolist()
    [0, 2, 7]
    """
    x, even = single(x), choice("rounding", rounding, ("litert", "onnx")) == "onnx"
    if as_dtype(dtype) in FOUR_BIT_DTYPES or getattr(quant, "block_size", None):
        return quantized_from(x, _quantized(x.spec, quant, dtype), ties_to_even=even)
    return apply(_check_quantize, (x,), quant, dtype, even)


def _check_quantize(x: Spec, quant: Quant, dtype: DTypeLike, even: bool) -> Task:
    output = _quantized(x, quant, dtype)
    return Elementwise(output, quantized.quantize(operands(x)[0], output, ties_to_even=even))


def _quantized(x: Spec, quant: Quant, dtype: DTypeLike) -> Spec:
    if x.quant is not None:
        raise QuantError("the tensor is quantized already; use vk.requantize")
    return Spec(x.shape, weight_dtype(dtype), as_quant("quant", quant))


@op
def dequantize(x: TensorLike, dtype: DTypeLike = "float32") -> Tensor:
    """The real values of a quantized tensor, in the float `dtype`.

    >>> vk.dequantize(vk.asarray([2, 4], "int8", quant=vk.Quant(0.5))).tolist()
    [1.0, 2.0]
    """
    x = as_tensor(x)
    if x.quant is not None and is_compressed(x.spec):
        return real_values(x, as_dtype(dtype))
    return apply(_check_dequantize, (x,), dtype)


@takes_compressed
def _check_dequantize(x: Spec, dtype: DTypeLike) -> Task:
    output = Spec(x.shape, dtype)
    _require_quantized(x)
    if not is_float(output.dtype):
        raise DTypeError(f"real values are floats, not {output.dtype}; see .stored")
    return Elementwise(output, quantized.dequantize(operands(x)[0], x, output.dtype))


@op
def requantize(x: TensorLike, quant: Quant, dtype: DTypeLike | None = None) -> Tensor:
    """The same real values in another quantization and, if given, another dtype. It saturates.

    >>> x = vk.asarray([2, 4], "int8", quant=vk.Quant(0.5))
    >>> vk.requantize(x, vk.Quant(0.25)).tolist()
    [4, 8]
    """
    return apply(_check_requantize, (as_tensor(x),), quant, dtype)


def _check_requantize(x: Spec, quant: Quant, dtype: DTypeLike | None) -> Task:
    _require_quantized(x)
    stored = quantized_dtype(x.dtype if dtype is None else as_dtype(dtype))
    output = Spec(x.shape, stored, as_quant("quant", quant))
    if output is x:
        return Alias(output)
    if x.dtype.itemsize > 2 and per_tensor("x", x.quant)[1]:
        raise QuantError("an int32 tensor must have a zero point of 0")
    source = scaled(operands(x)[0], x)
    return Elementwise(output, quantized.requantize(source, Result(output)))


def _require_quantized(x: Spec) -> None:
    if x.quant is None:
        raise QuantError(
            f"the tensor is plain {x.dtype}; use vk.quantize on real values, or with_quant to "
            "declare what its integers stand for"
        )


def lookup(x: Tensor, table: Array, out_quant: Quant | None) -> Tensor:
    """`table[byte]` for each stored byte of an 8-bit tensor."""
    return apply(_check_lookup, (x,), table, out_quant)


def _check_lookup(x: Spec, table: Array, out_quant: Quant | None) -> Task:
    return Elementwise(Spec(x.shape, table.dtype, out_quant), looked_up(operands(x)[0], table))


def requantized(result: Tensor, out_quant: Quant | None) -> Tensor:
    """`result` at `out_quant`, if the caller asked for another quantization than it has."""
    if out_quant is None or out_quant == result.quant:
        return result
    return requantize(result, out_quant)
