"""Ops on the bits of plain integers and bools."""

from __future__ import annotations

from vkops._arguments import broadcast_shapes
from vkops._dtypes import BOOL, INT8, DType, integer_range, is_float, promote
from vkops._errors import DTypeError, QuantError
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Literal, Step, operands
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.core import as_tensor
from vkops._ops.elementwise.operands import operand_pair
from vkops._ops.engine import apply, op
from vkops._plan import Task
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def bitwise_and(a: TensorLike, b: TensorLike) -> Tensor:
    """`a & b` of integers or bools, with broadcasting.

    >>> vk.bitwise_and(0b110, 0b011).item()
    2
    """
    return apply(_check_bitwise, operand_pair(a, b), Op.AND)


@op
def bitwise_or(a: TensorLike, b: TensorLike) -> Tensor:
    """`a | b` of integers or bools, with broadcasting.

    >>> vk.bitwise_or(0b110, 0b011).item()
    7
    """
    return apply(_check_bitwise, operand_pair(a, b), Op.OR)


@op
def bitwise_xor(a: TensorLike, b: TensorLike) -> Tensor:
    """`a ^ b` of integers or bools, with broadcasting.

    >>> vk.bitwise_xor(0b110, 0b011).item()
    5
    """
    return apply(_check_bitwise, operand_pair(a, b), Op.XOR)


@op
def left_shift(a: TensorLike, b: TensorLike) -> Tensor:
    """`a << b`. A count that is negative or past the dtype's width gives 0.

    >>> vk.left_shift(1, [0, 4]).tolist()
    [1, 16]
    """
    return apply(_check_bitwise, operand_pair(a, b), Op.LEFT_SHIFT)


@op
def right_shift(a: TensorLike, b: TensorLike) -> Tensor:
    """`a >> b`. A count that is negative or past the dtype's width gives 0, or -1 if `a < 0`.

    >>> vk.right_shift([9, -9], 1).tolist()
    [4, -5]
    """
    return apply(_check_bitwise, operand_pair(a, b), Op.RIGHT_SHIFT)


@op
def invert(x: TensorLike) -> Tensor:
    """`~x`: every bit of an integer flipped, or a bool negated.

    >>> vk.invert([0, 5]).tolist()
    [-1, -6]
    """
    return apply(_check_invert, (as_tensor(x),))


def _check_bitwise(a: Spec, b: Spec, code: Op) -> Task:
    dtype = promote(_integer_dtype(a), _integer_dtype(b))
    if is_float(dtype):
        raise DTypeError(f"no integer holds both {a.dtype} and {b.dtype}; convert one with astype")
    if dtype == BOOL and code in (Op.LEFT_SHIFT, Op.RIGHT_SHIFT):
        dtype = INT8
    output = Spec(broadcast_shapes(a.shape, b.shape), dtype)
    return Elementwise(output, Step(code, Domain.BITS, operands(a, b), dtype))


def _check_invert(x: Spec) -> Task:
    all_ones = Literal(sum(integer_range(_integer_dtype(x))), x.dtype)  # -1 if signed
    return Elementwise(x, Step(Op.XOR, Domain.BITS, (*operands(x), all_ones), x.dtype))


def _integer_dtype(x: Spec) -> DType:
    if x.quant is not None:
        raise QuantError("an operand is quantized; use .stored for the bits of its integers")
    if is_float(x.dtype):
        raise DTypeError(
            f"operands must be integers or bools, not {x.dtype}; use astype, and put comparisons "
            "in parentheses, as in (a < b) & (b < c)"
        )
    return x.dtype
