"""Arithmetic on two operands."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import DTypeLike

from vkops._arguments import Activation, Shape, activation_bounds, broadcast_shapes, choice
from vkops._dtypes import BOOL, FLOAT32, INT8, DType, as_dtype, promote
from vkops._errors import ArgumentError, DTypeError, QuantError
from vkops._kernels.elementwise import quantized
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import Step, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.program import Elementwise
from vkops._kernels.elementwise.quantized import Result, Scaled, scaled
from vkops._ops.elementwise.operands import operand_pair
from vkops._ops.engine import apply, op
from vkops._quant import Quant, as_quant, quantized_dtype
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

OVERFLOWS = ("wrap", "saturate")


@dataclass(frozen=True)
class _Binary:
    op: Op
    on_quantized: Callable[[Scaled, Scaled, Result], Step] | None = None
    on_bools: DType | None = BOOL  # the result's dtype; None if they are refused
    keeps_range: bool = False  # so out_quant can default to the operands'


_OPS = {
    "add": _Binary(Op.ADD, quantized.add),
    "subtract": _Binary(Op.SUBTRACT, quantized.subtract, on_bools=None),
    "multiply": _Binary(Op.MULTIPLY, quantized.multiply),
    "divide": _Binary(Op.DIVIDE, quantized.divide),
    "floor_divide": _Binary(Op.FLOOR_DIVIDE, on_bools=INT8),
    "remainder": _Binary(Op.REMAINDER, on_bools=INT8),
    "maximum": _Binary(Op.MAXIMUM, quantized.maximum, keeps_range=True),
    "minimum": _Binary(Op.MINIMUM, quantized.minimum, keeps_range=True),
    "squared_difference": _Binary(Op.SQUARED_DIFFERENCE, quantized.squared_difference, None),
    "power": _Binary(Op.POWER, on_bools=INT8),
}


@op
def add(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: str = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    """`a + b`, with broadcasting. All binary ops share these arguments.

    Args:
        activation: "relu", "relu1", "relu6" or (low, high) in real values; clamps the result.
        overflow: "wrap" or "saturate" the exact result of plain integers into the output dtype.
        dtype: the output's, so `add(u8, u8, dtype="int16")` widens.
        out_quant: the output's quantization; quantized operands need it.
    """
    return binary("add", a, b, activation, overflow, dtype, out_quant)


@op
def subtract(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: str = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    """`a - b`. The arguments are those of `add`."""
    return binary("subtract", a, b, activation, overflow, dtype, out_quant)


@op
def multiply(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: str = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    """`a * b`. The arguments are those of `add`."""
    return binary("multiply", a, b, activation, overflow, dtype, out_quant)


@op
def divide(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: str = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    """`a / b`; float32 for plain integers. The arguments are those of `add`."""
    return binary("divide", a, b, activation, overflow, dtype, out_quant)


@op
def floor_divide(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: str = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    """`a // b`; an integer over 0 gives 0. The arguments are those of `add`."""
    return binary("floor_divide", a, b, activation, overflow, dtype, out_quant)


@op
def remainder(a: TensorLike, b: TensorLike) -> Tensor:
    """`a % b`, which has `b`'s sign; an integer over 0 gives 0."""
    return binary("remainder", a, b)


@op
def maximum(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: str = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    """The larger of `a` and `b`, or NaN if either is. The arguments are those of `add`."""
    return binary("maximum", a, b, activation, overflow, dtype, out_quant)


@op
def minimum(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: str = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    """The smaller of `a` and `b`, or NaN if either is. The arguments are those of `add`."""
    return binary("minimum", a, b, activation, overflow, dtype, out_quant)


@op
def squared_difference(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: str = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    """`(a - b) ** 2`. The arguments are those of `add`."""
    return binary("squared_difference", a, b, activation, overflow, dtype, out_quant)


@op
def power(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: str = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    """`a ** b`. The arguments are those of `add`."""
    return binary("power", a, b, activation, overflow, dtype, out_quant)


def binary(
    name: str,
    a: TensorLike,
    b: TensorLike,
    activation: Activation = None,
    overflow: str = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
) -> Tensor:
    if type(a) is not Tensor or type(b) is not Tensor:
        a, b, dtype = _from_host(name, a, b, overflow, dtype)
    return apply(_check_binary, (a, b), name, activation, overflow, dtype, out_quant)


def _from_host(
    name: str, a: TensorLike, b: TensorLike, overflow: str, dtype: DTypeLike | None
) -> tuple[Tensor, Tensor, DTypeLike | None]:
    like = None if dtype is None else as_dtype(dtype)
    beside = a if type(a) is Tensor else b if type(b) is Tensor else None
    if like is None or like.kind != "f":
        integers = beside is not None and beside.dtype.kind != "f"
        like = FLOAT32 if name == "divide" and integers else None
    saturates = isinstance(overflow, str) and overflow == "saturate"
    pair = operand_pair(a, b, like=like, widens=saturates or dtype is not None)
    if dtype is None and saturates and int in (type(a), type(b)) and name != "divide":
        other = pair[type(a) is int].dtype
        dtype = None if other == BOOL else other  # a widened scalar does not widen the result
    if name == "power" and type(b) is int and b < 0 and pair[1].dtype.kind != "f":
        raise ArgumentError(f"an integer to the power {b} is no integer; use a float exponent")
    return *pair, dtype


def _check_binary(
    a: Spec,
    b: Spec,
    name: str,
    activation: Activation,
    overflow: str,
    dtype: DTypeLike | None,
    out_quant: Quant | None,
) -> Elementwise:
    row, shape = _OPS[name], broadcast_shapes(a.shape, b.shape)
    bounds = activation_bounds(activation)
    saturates = choice("overflow", overflow, OVERFLOWS) == "saturate"
    wanted = None if dtype is None else as_dtype(dtype)
    if a.quant is None and b.quant is None:
        refuse_out_quant(out_quant)
        output = Spec(shape, _plain_dtype(row, promote(a.dtype, b.dtype), wanted))
        return Elementwise(
            output, plain_step(row.op, operands(a, b), output.dtype, bounds, saturates)
        )
    if row.on_quantized is None:
        raise QuantError("quantized operands are not supported; use vk.dequantize first")
    output = quantized_output(a, b, shape, out_quant, keeps_range=row.keeps_range)
    if wanted is not None and wanted != output.dtype:
        raise DTypeError(f"quantized {a.dtype} gives {a.dtype}, not {wanted}; use vk.requantize")
    first, second = map(scaled, operands(a, b), (a, b))
    return Elementwise(output, row.on_quantized(first, second, Result(output, bounds)))


def _plain_dtype(row: _Binary, common: DType, wanted: DType | None) -> DType:
    if row.op == Op.DIVIDE and common.kind != "f":
        common = FLOAT32
    if wanted is None:
        wanted = common if common != BOOL else row.on_bools
    if wanted is None or (wanted == BOOL and row.on_bools != BOOL):
        raise DTypeError("bools are not supported; use vk.logical_xor, or pass an integer dtype")
    if (common.kind == "f" and wanted.kind != "f") or (wanted == BOOL and common != BOOL):
        raise DTypeError(f"the result is {common}, which dtype={wanted} cannot hold; use astype")
    return wanted


def refuse_out_quant(out_quant: Quant | None) -> None:
    if out_quant is not None:
        raise QuantError("out_quant needs quantized operands; use vk.quantize on plain values")


def require_both_quantized(a: Spec, b: Spec) -> None:
    if a.quant is None or b.quant is None:
        plain = a if a.quant is None else b
        raise QuantError(
            f"one operand is quantized and the other is plain {plain.dtype}; "
            "use vk.quantize on the plain one, or vk.dequantize on the other"
        )


def quantized_output(
    a: Spec, b: Spec, shape: Shape, out_quant: Quant | None, *, keeps_range: bool
) -> Spec:
    """The result's spec, where at least one operand is quantized."""
    require_both_quantized(a, b)
    if a.dtype != b.dtype:
        raise DTypeError(f"quantized {a.dtype} and {b.dtype} do not mix; use vk.requantize on one")
    if out_quant is None and keeps_range and a.quant == b.quant:
        out_quant = a.quant
    if out_quant is None:
        raise QuantError("quantized operands need out_quant=vk.Quant(scale, zero_point)")
    return Spec(shape, quantized_dtype(a.dtype), as_quant("out_quant", out_quant))
