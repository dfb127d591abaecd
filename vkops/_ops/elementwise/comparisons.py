"""Comparisons, and tests for NaN and infinity."""

from __future__ import annotations

import math
import operator

from vkops._arguments import broadcast_shapes, real
from vkops._dtypes import BOOL, FLOAT32, INT32, is_float
from vkops._kernels.elementwise import predicates
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Step, operands
from vkops._kernels.elementwise.predicates import Relation
from vkops._kernels.elementwise.quantized import scaled
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.core import as_tensor, device_of
from vkops._ops.elementwise.binary import require_both_quantized
from vkops._ops.elementwise.operands import fits, is_number, operand_pair, scalar
from vkops._ops.engine import apply, op
from vkops._plan import Task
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
