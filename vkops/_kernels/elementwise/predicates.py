"""Steps that give bools, and the step that chooses by one."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from vkops._dtypes import BOOL, DType
from vkops._kernels.elementwise.codes import Domain, Op, Order
from vkops._kernels.elementwise.expression import Literal, Source, Step, constant
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.quantized import Scaled, exact_weights

Relation: TypeAlias = Callable[[float, float], object]  # such as operator.lt

_EXAMPLES = {
    Order.LESS: (0, 1),
    Order.EQUAL: (0, 0),
    Order.GREATER: (1, 0),
    Order.NONE: (math.nan, 0),
}
_BEYOND_INT16 = Fraction(2**17)


def _truth_table(relation: Relation) -> int:
    return sum(bool(relation(*pair)) << order for order, pair in _EXAMPLES.items())


def compare(relation: Relation, a: Source, b: Source) -> Step:
    return Step(Op.COMPARE, Domain.PREDICATE, (a, b), BOOL, (_truth_table(relation),))


def compare_real(relation: Relation, a: Scaled, b: Scaled) -> Step:
    """Compare the real values exactly, by the sign of their difference."""
    weights = exact_weights(a, b, -1, min(a.scale, b.scale))[2:]
    bounds_and_zero_points = (0, 1, 0, a.zero_point, b.zero_point)
    parameters = (*bounds_and_zero_points, _truth_table(relation), 0, *weights)
    return Step(Op.COMPARE, Domain.QUANTIZED, (a.source, b.source), BOOL, parameters)


def threshold(x: Scaled, value: float) -> Source:
    """What the stored integers compare with as their real values do with a float32 `value`."""
    with np.errstate(over="ignore", under="ignore"):
        level = float(np.float32(value))
    if math.isfinite(level):
        steps = min(max(Fraction(level) / Fraction(x.scale), -_BEYOND_INT16), _BEYOND_INT16)
        level = x.zero_point + (math.floor(steps) + math.ceil(steps)) / 2
    return constant(np.array(level, np.float32))


def logical(relation: Relation, a: Source, b: Source) -> Step:
    table = sum(bool(relation(*divmod(row, 2))) << row for row in range(4))
    return Step(Op.LOGICAL, Domain.PREDICATE, (a, b), BOOL, (table,))


def sign_test(relation: Relation, x: Scaled) -> Step:
    """`relation(real value, 0)`."""
    return compare(relation, x.source, Literal(x.zero_point, x.source.dtype))


def where(condition: Source, if_true: Source, if_false: Source, dtype: DType) -> Step:
    choices = (
        each if each.dtype == dtype else plain_step(Op.CONVERT, (each,), dtype)
        for each in (if_true, if_false)
    )
    return Step(Op.WHERE, Domain.BITS, (condition, *choices), dtype)
