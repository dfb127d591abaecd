"""Comparisons, and tests for closeness, NaN and infinity."""

from __future__ import annotations

import math
import operator

import numpy as np

from vkops._arguments import broadcast_shapes, flag, real
from vkops._dtypes import BOOL, FLOAT32, INT32, is_float, promote
from vkops._kernels.elementwise import predicates
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Step, Term, constant, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.predicates import Relation
from vkops._kernels.elementwise.quantized import scaled
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task
from vkops._ops.creation.basic import full
from vkops._ops.engine import apply, op
from vkops._ops.operands import as_tensor, device_of, fits, is_number, operand_pair, scalar
from vkops._ops.quantization.checks import require_both_quantized
from vkops._ops.quantization.conversions import dequantize
from vkops._quant import quantized_dtype
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def equal(a: TensorLike, b: TensorLike) -> Tensor:
    """`a == b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.equal([1, 2, 3], 2).tolist()
    [False, True, False]
    """
    return _compare(operator.eq, a, b)


@op
def not_equal(a: TensorLike, b: TensorLike) -> Tensor:
    """`a != b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.not_equal([1, 2, 3], 2).tolist()
    [True, False, True]
    """
    return _compare(operator.ne, a, b)


@op
def less(a: TensorLike, b: TensorLike) -> Tensor:
    """`a < b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.less([1, 2, 3], 2).tolist()
    [True, False, False]
    """
    return _compare(operator.lt, a, b)


@op
def less_equal(a: TensorLike, b: TensorLike) -> Tensor:
    """`a <= b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.less_equal([1, 2, 3], 2).tolist()
    [True, True, False]
    """
    return _compare(operator.le, a, b)


@op
def greater(a: TensorLike, b: TensorLike) -> Tensor:
    """`a > b`, with broadcasting. Quantized operands compare their real values exactly.

    >>> vk.greater([1, 2, 3], 2).tolist()
    [False, False, True]
    """
    return _compare(operator.gt, a, b)


@op
def greater_equal(a: TensorLike, b: TensorLike) -> Tensor:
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
    held = INT32 if x.dtype == BOOL else x.dtype
    if type(number) is int and not is_float(held) and not fits(number, held):
        # As in NumPy, `bytes < 300` is true. Past every element, it acts as an infinity.
        number = scalar(math.inf if number > 0 else -math.inf, FLOAT32, device_of(x))
    pair = operand_pair(x, number)
    return apply(_check_compare, pair[::-1] if number_first else pair, relation)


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


@op
def isnan(x: TensorLike) -> Tensor:
    """Whether each element is NaN.

    >>> vk.isnan([1.0, vk.inf, vk.nan]).tolist()
    [False, False, True]
    """
    return apply(_check_class, (as_tensor(x),), Op.IS_NAN)


@op
def isinf(x: TensorLike) -> Tensor:
    """Whether each element is infinite, of either sign.

    >>> vk.isinf([1.0, vk.inf, vk.nan]).tolist()
    [False, True, False]
    """
    return apply(_check_class, (as_tensor(x),), Op.IS_INFINITE)


@op
def isfinite(x: TensorLike) -> Tensor:
    """Whether each element is neither infinite nor NaN.

    >>> vk.isfinite([1.0, vk.inf, vk.nan]).tolist()
    [True, False, False]
    """
    return apply(_check_class, (as_tensor(x),), Op.IS_FINITE)


@op
def signbit(x: TensorLike) -> Tensor:
    """Whether each element's sign is minus, as that of -0.0 is.

    >>> vk.signbit([-0.0, 0.0]).tolist()
    [True, False]
    """
    x = as_tensor(x)
    return apply(_check_class, (x,), Op.HAS_SIGN) if x.quant is None else less(x, 0)


def _check_class(x: Spec, test: Op) -> Task:
    return Elementwise(Spec(x.shape, BOOL), Step(test, Domain.PREDICATE, operands(x), BOOL))


@op
def isclose(
    a: TensorLike, b: TensorLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `abs(a - b) <= atol + rtol * abs(b)` in float32, or `a == b`, with broadcasting.

    With `equal_nan`, NaN is close to NaN. Quantized operands compare their real values.

    >>> vk.isclose([1.0, 1.1], 1, atol=0.01).tolist()
    [True, False]
    """
    a, b = (dequantize(x) if type(x) is Tensor and x.quant else x for x in (a, b))
    return apply(_check_close, operand_pair(a, b, widens=True), rtol, atol, equal_nan)


def _check_close(a: Spec, b: Spec, rtol: float, atol: float, equal_nan: bool) -> Task:
    x, y = operands(a, b)
    with np.errstate(over="ignore", under="ignore"):
        factor = constant(np.array(real("rtol", rtol), FLOAT32))
        margin = constant(np.array(real("atol", atol), FLOAT32))
    allowed = _in_float32(Op.ADD, _in_float32(Op.MULTIPLY, _in_float32(Op.ABS, y), factor), margin)
    if is_float(common := promote(a.dtype, b.dtype)):
        gap = _in_float32(Op.ABS, _in_float32(Op.SUBTRACT, x, y))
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


def _in_float32(code: Op, *sources: Term) -> Step:
    return plain_step(code, sources, FLOAT32)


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
