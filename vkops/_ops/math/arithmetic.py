"""Arithmetic on two operands."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Unpack

from numpy.typing import DTypeLike

from vkops._arguments import (
    OVERFLOWS,
    Activation,
    Overflow,
    activation_bounds,
    broadcast_shapes,
    choice,
)
from vkops._dtypes import (
    BOOL,
    FLOAT64,
    INT8,
    INT64,
    DType,
    as_dtype,
    is_float,
    is_inexact,
    is_signed,
    promote,
)
from vkops._errors import ArgumentError, DTypeError, QuantError
from vkops._kernels.elementwise import quantized
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import Step, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.quantized import Result, Scaled, scaled
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.checks import require
from vkops._ops.decorators import MaskedOutput, ufunc
from vkops._ops.engine import apply, takes_any_shape
from vkops._ops.math.ufunc_methods import attach_methods
from vkops._ops.operands import as_tensor, device_of, operand_pair
from vkops._ops.quantization.checks import quantized_output, refuse_out_quant
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_SMALL_POWERS: dict[object, str] = {2: "square", 3: "cube"}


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
    # Powers by these Python numbers.
    "square": _Binary(Op.MULTIPLY, on_bools=INT8),
    "cube": _Binary(Op.CUBE, on_bools=INT8),
}


@ufunc
def add(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`a + b`, with broadcasting. The other arithmetic ops share these arguments.

    Args:
        a, b: tensors, arrays, lists or numbers. A Python number takes the other's dtype.
        activation: "relu", "relu1", "relu6" or (low, high) in real values; clamps the result.
        overflow: "wrap" or "saturate" the exact result of plain integers into the output dtype.
        dtype: the output's, so `add(u8, u8, dtype="int16")` widens.
        out_quant: the output's quantization; quantized operands need it.
        output: as in NumPy, `out=` is a tensor to write to, and `where=` says at which elements.

    >>> vk.add([[1], [2]], [10, 20]).tolist()
    [[11, 21], [12, 22]]
    """
    return binary("add", a, b, activation, overflow, dtype, out_quant)


@ufunc
def subtract(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`a - b`. The arguments are those of `add`.

    >>> vk.subtract(vk.asarray([5, 200], "uint8"), 10, overflow="saturate").tolist()
    [0, 190]
    """
    return binary("subtract", a, b, activation, overflow, dtype, out_quant)


@ufunc
def multiply(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`a * b`. The arguments are those of `add`.

    >>> vk.multiply([-1.0, 2.0, 9.0], 2, activation="relu6").tolist()
    [0.0, 4.0, 6.0]
    """
    return binary("multiply", a, b, activation, overflow, dtype, out_quant)


@ufunc
def divide(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`a / b`; float64 for plain integers. The arguments are those of `add`.

    >>> vk.divide([1, 3], 2).tolist()
    [0.5, 1.5]
    """
    return binary("divide", a, b, activation, overflow, dtype, out_quant)


@ufunc
def floor_divide(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`a // b`; an integer over 0 gives 0. The arguments are those of `add`.

    >>> vk.floor_divide([7, -7], 2).tolist()
    [3, -4]
    """
    return binary("floor_divide", a, b, activation, overflow, dtype, out_quant)


@ufunc
def remainder(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a % b`, which has `b`'s sign; an integer over 0 gives 0.

    >>> vk.remainder([7, -7], 3).tolist()
    [1, 2]
    """
    return binary("remainder", a, b)


@ufunc
def maximum(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """The larger of `a` and `b`, or NaN if either is. The arguments are those of `add`.

    >>> vk.maximum([1, 5], 3).tolist()
    [3, 5]
    """
    return binary("maximum", a, b, activation, overflow, dtype, out_quant)


@ufunc
def minimum(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """The smaller of `a` and `b`, or NaN if either is. The arguments are those of `add`.

    >>> vk.minimum([1, 5], 3).tolist()
    [1, 3]
    """
    return binary("minimum", a, b, activation, overflow, dtype, out_quant)


@ufunc
def squared_difference(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`(a - b) ** 2`. The arguments are those of `add`.

    >>> vk.squared_difference([1, 5], 4).tolist()
    [9, 1]
    """
    return binary("squared_difference", a, b, activation, overflow, dtype, out_quant)


@ufunc
def power(
    a: TensorLike,
    b: TensorLike,
    *,
    activation: Activation = None,
    overflow: Overflow = "wrap",
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[MaskedOutput],
) -> Tensor:
    """`a ** b`. The arguments are those of `add`.

    >>> vk.power([2, 3], 4).tolist()
    [16, 81]
    """
    name = _SMALL_POWERS.get(b, "power") if type(b) in (int, float) else "power"
    b = b if type(b) in (bool, int, float) else as_tensor(b, device_of(a))
    result = binary(name, a, b, activation, overflow, dtype, out_quant)
    if type(b) is Tensor and is_signed(b.dtype) and not is_inexact(result.dtype) and result.size:
        message = "an integer to a negative power is no integer; use a float exponent"
        require(b.min() >= 0, "power", ArgumentError, message)
    return result


def binary(
    name: str,
    a: TensorLike,
    b: TensorLike,
    activation: Activation = None,
    overflow: Overflow = "wrap",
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
    if like is None or not is_float(like):
        integers = beside is not None and not is_float(beside.dtype)
        like = FLOAT64 if name == "divide" and integers else None
    saturates = isinstance(overflow, str) and overflow == "saturate"
    pair = operand_pair(a, b, like=like, widens=saturates or dtype is not None)
    if dtype is None and saturates and int in (type(a), type(b)) and name != "divide":
        other = pair[type(a) is int].dtype
        dtype = None if other == BOOL else other  # a widened scalar does not widen the result
    if name == "power" and type(b) is int and b < 0 and not is_inexact(pair[1].dtype):
        raise ArgumentError(f"an integer to the power {b} is no integer; use a float exponent")
    return *pair, dtype


@takes_any_shape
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
        output = Spec(shape, _plain_dtype(row, (a.dtype, b.dtype), wanted))
        sources = operands(a, b)[:1] * 2 if name in _SMALL_POWERS.values() else operands(a, b)
        return Elementwise(output, plain_step(row.op, sources, output.dtype, bounds, saturates))
    if row.on_quantized is None:
        raise QuantError("quantized operands are not supported; use vk.dequantize first")
    output = quantized_output(a, b, shape, out_quant, keeps_range=row.keeps_range)
    if wanted is not None and wanted != output.dtype:
        raise DTypeError(f"quantized {a.dtype} gives {a.dtype}, not {wanted}; use vk.requantize")
    first, second = map(scaled, operands(a, b), (a, b))
    return Elementwise(output, row.on_quantized(first, second, Result(output, bounds)))


def _plain_dtype(row: _Binary, dtypes: tuple[DType, DType], wanted: DType | None) -> DType:
    # Integers that are worked on as floats need no integer dtype that holds them both.
    as_floats = row.op == Op.DIVIDE or (wanted is not None and is_float(wanted))
    common = FLOAT64 if as_floats and not any(map(is_float, dtypes)) else promote(*dtypes)
    if wanted is not None and not as_floats and not any(map(is_float, dtypes)) and common != BOOL:
        common = INT64  # exact even for uint64 with a signed dtype
    if wanted is None:
        wanted = common if common != BOOL else row.on_bools
    if wanted is None or (wanted == BOOL and row.on_bools != BOOL):
        raise DTypeError("bools are not supported; use vk.logical_xor, or pass an integer dtype")
    if (is_float(common) and not is_float(wanted)) or (wanted == BOOL and common != BOOL):
        raise DTypeError(f"the result is {common}, which dtype={wanted} cannot hold; use astype")
    return wanted


for _each in (add, subtract, multiply, divide, maximum, minimum):
    attach_methods(_each)


# Other names, from NumPy and the Array API.
mod, pow, true_divide = remainder, power, divide
