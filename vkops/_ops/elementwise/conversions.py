"""Changes of dtype and of quantization."""

from numpy.typing import DTypeLike

from vkops._arguments import choice
from vkops._dtypes import Array, as_dtype
from vkops._errors import DTypeError, QuantError
from vkops._kernels.elementwise import quantized
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import looked_up, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.program import Elementwise
from vkops._ops.core import as_tensor
from vkops._ops.elementwise.binary import OVERFLOWS
from vkops._ops.engine import apply, op
from vkops._plan import Task, View
from vkops._quant import Quant, as_quant, per_tensor, quantized_dtype
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def astype(x: TensorLike, dtype: DTypeLike, *, overflow: str = "wrap") -> Tensor:
    """`x` in another dtype.

    Between integers, `overflow` is "wrap" or "saturate". Float to integer truncates and
    saturates, and NaN gives 0.
    """
    return apply(_check_astype, (as_tensor(x),), dtype, overflow)


def _check_astype(x: Spec, dtype: DTypeLike, overflow: str) -> Task:
    output = Spec(x.shape, dtype)
    saturates = choice("overflow", overflow, OVERFLOWS) == "saturate"
    if x.quant is not None:
        raise QuantError(
            "the tensor is quantized; use vk.dequantize for its real values, or .stored for its "
            "integers"
        )
    if output.dtype == x.dtype:
        return View(output)
    return Elementwise(
        output, plain_step(Op.CONVERT, operands(x), output.dtype, saturates=saturates)
    )


@op
def quantize(x: TensorLike, quant: Quant, dtype: DTypeLike) -> Tensor:
    """Round real values to uint8, int8 or int16, per tensor or per channel.

    Ties round away from zero. It saturates, infinities too, and NaN gives the zero point.
    """
    return apply(_check_quantize, (as_tensor(x),), quant, dtype)


def _check_quantize(x: Spec, quant: Quant, dtype: DTypeLike) -> Task:
    if x.quant is not None:
        raise QuantError("the tensor is quantized already; use vk.requantize")
    output = Spec(x.shape, quantized_dtype(dtype), as_quant("quant", quant))
    return Elementwise(output, quantized.quantize(operands(x)[0], output))


@op
def dequantize(x: TensorLike, dtype: DTypeLike = "float32") -> Tensor:
    """The real values of a quantized tensor, as float32 or float16."""
    return apply(_check_dequantize, (as_tensor(x),), dtype)


def _check_dequantize(x: Spec, dtype: DTypeLike) -> Task:
    output = Spec(x.shape, dtype)
    _require_quantized(x)
    if output.dtype.kind != "f":
        raise DTypeError(f"real values are float32 or float16, not {output.dtype}; see .stored")
    return Elementwise(output, quantized.dequantize(operands(x)[0], x, output.dtype))


@op
def requantize(x: TensorLike, quant: Quant, dtype: DTypeLike | None = None) -> Tensor:
    """The same real values in another quantization and, if given, another dtype. It saturates."""
    return apply(_check_requantize, (as_tensor(x),), quant, dtype)


def _check_requantize(x: Spec, quant: Quant, dtype: DTypeLike | None) -> Task:
    _require_quantized(x)
    stored = quantized_dtype(x.dtype if dtype is None else as_dtype(dtype))
    output = Spec(x.shape, stored, as_quant("quant", quant))
    if output is x:
        return View(output)
    if x.dtype.itemsize > 2 and per_tensor("x", x.quant)[1]:
        raise QuantError("an int32 tensor must have a zero point of 0")
    source = quantized.scaled(operands(x)[0], x)
    return Elementwise(output, quantized.requantize(source, quantized.Result(output)))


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
