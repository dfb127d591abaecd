"""Comparisons, logical and bitwise ops, and choosing by a condition."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Unpack, overload

import numpy as np

from vkops._arguments import broadcast_shapes, flag, real
from vkops._dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT8,
    INT64,
    DType,
    at_least_float32,
    integer_range,
    is_float,
    promote,
)
from vkops._errors import ArgumentError, DTypeError, QuantError
from vkops._kernels.elementwise import predicates, quantized
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Literal, Step, Term, constant, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.predicates import Relation
from vkops._kernels.elementwise.quantized import requantized, scaled
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.fixed_point import quantize_scalar
from vkops._kernels.task import Task
from vkops._ops.creation.basic import full
from vkops._ops.creation.from_data import with_quant
from vkops._ops.decorators import MaskedOutput, array_op, op, ufunc
from vkops._ops.dtypes import finfo
from vkops._ops.engine import apply, refuse_complex, takes_any_shape
from vkops._ops.operands import (
    as_tensor,
    device_of,
    fits,
    is_number,
    operand_group,
    operand_pair,
    plain_operands,
    scalar,
)
from vkops._ops.quantization.checks import (
    quantized_output,
    quantized_result,
    refuse_out_quant,
    require_both_quantized,
)
from vkops._ops.quantization.conversions import dequantize
from vkops._quant import Quant, quantized_dtype
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@ufunc
def equal(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a == b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.equal([1, 2, 3], 2).tolist()
    [False, True, False]
    """
    return _compare(operator.eq, a, b)


@ufunc
def not_equal(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a != b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.not_equal([1, 2, 3], 2).tolist()
    [True, False, True]
    """
    return _compare(operator.ne, a, b)


@ufunc
def less(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a < b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.less([1, 2, 3], 2).tolist()
    [True, False, False]
    """
    return _compare(operator.lt, a, b)


@ufunc
def less_equal(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a <= b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.less_equal([1, 2, 3], 2).tolist()
    [True, True, False]
    """
    return _compare(operator.le, a, b)


@ufunc
def greater(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a > b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.greater([1, 2, 3], 2).tolist()
    [False, False, True]
    """
    return _compare(operator.gt, a, b)


@ufunc
def greater_equal(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a >= b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.greater_equal([1, 2, 3], 2).tolist()
    [False, True, True]
    """
    return _compare(operator.ge, a, b)


def _compare(relation: Relation, a: TensorLike, b: TensorLike) -> Tensor:
    if type(a) is Tensor and type(b) is Tensor:
        return apply(_check_compare, (a, b), relation)
    if is_number(b):
        return _compare_with_number(relation, as_tensor(a), b, number_first=False)
    if is_number(a):
        return _compare_with_number(relation, as_tensor(b), a, number_first=True)
    return apply(_check_compare, operand_pair(a, b), relation)


def _compare_with_number(
    relation: Relation, x: Tensor, number: TensorLike, *, number_first: bool
) -> Tensor:
    if x.quant is not None:
        return apply(_check_threshold, (x,), relation, real("a scalar", number), number_first)
    held = INT64 if x.dtype == BOOL else x.dtype
    if type(number) is int and not is_float(held) and not fits(number, held):
        # As in NumPy, `bytes < 300` is true. Past every element, it acts as an infinity.
        number = scalar(math.inf if number > 0 else -math.inf, FLOAT32, device_of(x))
    pair = operand_pair(x, number)
    return apply(_check_compare, pair[::-1] if number_first else pair, relation)


@takes_any_shape
def _check_compare(a: Spec, b: Spec, relation: Relation) -> Task:
    output, sources = Spec(broadcast_shapes(a.shape, b.shape), BOOL), operands(a, b)
    if a.quant is None and b.quant is None:
        return Elementwise(output, predicates.compare(relation, *sources))
    require_both_quantized(a, b)
    for operand in (a, b):
        quantized_dtype(operand.dtype)
    return Elementwise(output, predicates.compare_real(relation, *map(scaled, sources, (a, b))))


def _check_threshold(x: Spec, relation: Relation, value: float, number_first: bool) -> Task:
    quantized_dtype(x.dtype)
    values = scaled(operands(x)[0], x)
    pair = (values.source, predicates.threshold(values, value))
    step = predicates.compare(relation, *(pair[::-1] if number_first else pair))
    return Elementwise(Spec(x.shape, BOOL), step)


@ufunc
def isnan(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """Whether each element is NaN.

    >>> vk.isnan([1.0, vk.inf, vk.nan]).tolist()
    [False, False, True]
    """
    return apply(_check_class, (as_tensor(x),), Op.IS_NAN)


@ufunc
def isinf(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """Whether each element is infinite, of either sign.

    >>> vk.isinf([1.0, vk.inf, vk.nan]).tolist()
    [False, True, False]
    """
    return apply(_check_class, (as_tensor(x),), Op.IS_INFINITE)


@ufunc
def isfinite(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """Whether each element is neither infinite nor NaN.

    >>> vk.isfinite([1.0, vk.inf, vk.nan]).tolist()
    [True, False, False]
    """
    return apply(_check_class, (as_tensor(x),), Op.IS_FINITE)


@ufunc
def signbit(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """Whether each element's sign is minus, as that of -0.0 is.

    >>> vk.signbit([-0.0, 0.0]).tolist()
    [True, False]
    """
    x = as_tensor(x)
    return apply(_check_class, (x,), Op.HAS_SIGN) if x.quant is None else less(x, 0)


@takes_any_shape
def _check_class(x: Spec, test: Op) -> Task:
    return Elementwise(Spec(x.shape, BOOL), Step(test, Domain.PREDICATE, operands(x), BOOL))


@op
def isclose(
    a: TensorLike, b: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, or `a == b`, with broadcasting.

    With `equal_nan`, NaN is close to NaN. Quantized operands compare their real values.

    >>> vk.isclose([1.0, 1.1], 1, atol=0.01).tolist()
    [True, False]
    """
    a, b = (dequantize(x) if type(x) is Tensor and x.quant else x for x in (a, b))
    return apply(_check_close, operand_pair(a, b, widens=True), rtol, atol, equal_nan)


def _check_close(a: Spec, b: Spec, rtol: float, atol: float, equal_nan: bool) -> Task:
    (x, y), common = operands(a, b), promote(a.dtype, b.dtype)
    held = at_least_float32(common) if is_float(common) else FLOAT64

    def step(code: Op, *sources: Term) -> Step:
        return plain_step(code, sources, held)

    with np.errstate(over="ignore", under="ignore"):
        factor = constant(np.array(real("rtol", rtol), held))
        margin = constant(np.array(real("atol", atol), held))
    allowed = step(Op.ADD, step(Op.MULTIPLY, step(Op.ABS, y), factor), margin)
    if is_float(common):
        gap = step(Op.ABS, step(Op.SUBTRACT, x, y))
    else:  # exact, and only then rounded
        ends = [plain_step(each, (x, y), common) for each in (Op.MAXIMUM, Op.MINIMUM)]
        gap = plain_step(Op.SUBTRACT, ends, np.dtype(f"u{common.itemsize}"))
    near = predicates.compare(operator.le, gap, allowed)
    near = predicates.logical(operator.and_, near, _test(Op.IS_FINITE, y))
    close = predicates.logical(operator.or_, near, predicates.compare(operator.eq, x, y))
    if flag("equal_nan", equal_nan):
        both = predicates.logical(operator.and_, _test(Op.IS_NAN, x), _test(Op.IS_NAN, y))
        close = predicates.logical(operator.or_, close, both)
    return Elementwise(Spec(broadcast_shapes(a.shape, b.shape), BOOL), close)


def _test(code: Op, x: Term) -> Step:
    return Step(code, Domain.PREDICATE, (x,), BOOL)


@op
def allclose(
    a: TensorLike, b: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `isclose`, whose arguments it takes, holds everywhere: a bool tensor of rank 0.

    >>> bool(vk.allclose([1.0, 2.0], [1.0, 2.000001]))
    True
    """
    return isclose(a, b, rtol, atol, equal_nan).all()


@op
def array_equal(a: TensorLike, b: TensorLike, equal_nan: bool = False) -> Tensor:
    """Whether `a` and `b` have the same shape and values: a bool tensor of rank 0.

    With `equal_nan`, NaN equals NaN.

    >>> bool(vk.array_equal([1, 1], [1]))
    False
    """
    a, b = operand_pair(a, b, widens=True)
    if a.shape != b.shape:
        return full((), False, device=device_of(a))
    same = equal(a, b)
    return (same | isnan(a) & isnan(b) if flag("equal_nan", equal_nan) else same).all()


@ufunc
def logical_and(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """Whether both `a` and `b` are nonzero, with broadcasting.

    >>> vk.logical_and([0, 0, 7], [0, 1, 1]).tolist()
    [False, False, True]
    """
    return _logical(operator.and_, a, b)


@ufunc
def logical_or(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """Whether `a` or `b` is nonzero, with broadcasting.

    >>> vk.logical_or([0, 0, 7], [0, 1, 1]).tolist()
    [False, True, True]
    """
    return _logical(operator.or_, a, b)


@ufunc
def logical_xor(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """Whether just one of `a` and `b` is nonzero, with broadcasting.

    >>> vk.logical_xor([0, 0, 7], [0, 1, 1]).tolist()
    [False, True, False]
    """
    return _logical(operator.xor, a, b)


@ufunc
def logical_not(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """Whether each element is zero.

    >>> vk.logical_not([0, 7]).tolist()
    [True, False]
    """
    return apply(_check_not, (as_tensor(x),))


def _logical(relation: Relation, a: TensorLike, b: TensorLike) -> Tensor:
    a, b = (bool(value) if is_number(value) else value for value in (a, b))
    return apply(_check_logical, operand_group(a, b), relation)


@takes_any_shape
def _check_logical(a: Spec, b: Spec, relation: Relation) -> Task:
    step = predicates.logical(relation, *map(_truth, operands(a, b), (a, b)))
    return Elementwise(Spec(broadcast_shapes(a.shape, b.shape), BOOL), step)


@takes_any_shape
def _check_not(x: Spec) -> Task:
    step = predicates.logical(operator.xor, _truth(operands(x)[0], x), Literal(1, BOOL))
    return Elementwise(Spec(x.shape, BOOL), step)


def _truth(source: Term, spec: Spec) -> Term:
    """A source that is zero just where the real value is."""
    if spec.quant is None or spec.quant.zero_point == 0:
        return source
    return predicates.sign_test(operator.ne, scaled(source, spec))


@overload
def where(condition: TensorLike) -> tuple[Tensor, ...]: ...
@overload
def where(
    condition: TensorLike, x: TensorLike, y: TensorLike, *, out_quant: Quant | None = None
) -> Tensor: ...
@op
def where(
    condition: TensorLike,
    x: TensorLike | None = None,
    y: TensorLike | None = None,
    *,
    out_quant: Quant | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """`x` where `condition` is nonzero and `y` elsewhere, with broadcasting. It keeps every bit.

    Quantized operands that differ need `out_quant`. A scalar beside one is a real value.
    With only a condition, it is `nonzero`.

    >>> vk.where([True, False], [1, 2], 0).tolist()
    [1, 0]
    """
    if x is None and y is None and out_quant is None:
        return as_tensor(condition).nonzero()
    if x is None or y is None:
        raise ArgumentError("give both x and y, or only the condition")
    device = device_of(condition, x, y)
    x, y = _quantized_like(y, x, out_quant), _quantized_like(x, y, out_quant)
    choices = operand_group(x, y, device=device)
    return apply(_check_where, (as_tensor(condition, device), *choices), out_quant)


def _quantized_like(other: TensorLike, value: TensorLike, out_quant: Quant | None) -> TensorLike:
    """`value`, but quantized as the result will be if it is a number and `other` is quantized."""
    if type(other) is not Tensor or other.quant is None or not is_number(value):
        return value
    quant = quantized_result(other.spec, out_quant, other.quant).quant
    assert quant is not None
    stored = quantize_scalar(real("a scalar", value), quant, other.dtype)
    return with_quant(scalar(stored, other.dtype, device_of(other)), quant)


@takes_any_shape
def _check_where(condition: Spec, x: Spec, y: Spec, out_quant: Quant | None) -> Task:
    shape = broadcast_shapes(condition.shape, x.shape, y.shape)
    sources: list[Term] = [*operands(condition, x, y)]
    if x.quant is None and y.quant is None:
        refuse_out_quant(out_quant)
        output = Spec(shape, promote(x.dtype, y.dtype))
    else:
        output = quantized_output(x, y, shape, out_quant, keeps_range=True)
        scaled = map(quantized.scaled, sources[1:], (x, y))
        sources[1:] = [requantized(each, output) for each in scaled]
    test, if_true, if_false = _truth(sources[0], condition), sources[1], sources[2]
    return Elementwise(output, predicates.where(test, if_true, if_false, output.dtype))


@op
def select(
    condlist: Sequence[TensorLike], choicelist: Sequence[TensorLike], default: TensorLike = 0
) -> Tensor:
    """At each place, the choice of the first condition that holds there, or else `default`.

    >>> x = vk.arange(3)
    >>> vk.select([x < 1, x < 2], [10, 20], -1).tolist()
    [10, 20, -1]
    """
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ArgumentError("give at least one condition, and one choice for each")
    device = device_of(*condlist, *choicelist, default)
    *choices, result = operand_group(*choicelist, default, device=device)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        if (mask := as_tensor(condition, device)).dtype != BOOL:
            raise DTypeError(f"a condition must be bool, not {mask.dtype}; compare it with 0")
        result = where(mask, choice, result)
    return result


@array_op
def nan_to_num(
    x: TensorLike,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """`x` with numbers in place of NaN and the infinities: by default, 0 and the dtype's extremes.

    With `copy=False`, `x` itself is changed.

    >>> vk.nan_to_num([np.nan, np.inf, 2], posinf=9).tolist()
    [0.0, 9.0, 2.0]
    """
    (x,) = plain_operands(x)
    refuse_complex(nan_to_num, [x.spec])
    if not is_float(x.dtype):
        return +x if copy else x
    largest = float(finfo(x.dtype).max)
    result = where(x == math.inf, largest if posinf is None else posinf, x)
    result = where(x == -math.inf, -largest if neginf is None else neginf, result)
    result = where(isnan(x), nan, result).astype(x.dtype)
    if copy or x._is_scalar:
        return result
    x[...] = result
    return x


@ufunc
def bitwise_and(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a & b` of integers or bools, with broadcasting.

    >>> vk.bitwise_and(0b110, 0b011).item()
    2
    """
    return apply(_check_bitwise, operand_pair(a, b), Op.AND)


@ufunc
def bitwise_or(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a | b` of integers or bools, with broadcasting.

    >>> vk.bitwise_or(0b110, 0b011).item()
    7
    """
    return apply(_check_bitwise, operand_pair(a, b), Op.OR)


@ufunc
def bitwise_xor(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a ^ b` of integers or bools, with broadcasting.

    >>> vk.bitwise_xor(0b110, 0b011).item()
    5
    """
    return apply(_check_bitwise, operand_pair(a, b), Op.XOR)


@ufunc
def left_shift(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a << b`. A count that is negative or past the dtype's width gives 0.

    >>> vk.left_shift(1, [0, 4]).tolist()
    [1, 16]
    """
    return apply(_check_bitwise, operand_pair(a, b), Op.LEFT_SHIFT)


@ufunc
def right_shift(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a >> b`. A count that is negative or past the dtype's width gives 0, or -1 if `a < 0`.

    >>> vk.right_shift([9, -9], 1).tolist()
    [4, -5]
    """
    return apply(_check_bitwise, operand_pair(a, b), Op.RIGHT_SHIFT)


@ufunc
def invert(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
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


# Other names, from NumPy and the Array API.
bitwise_invert, bitwise_left_shift, bitwise_right_shift = invert, left_shift, right_shift
