"""Steps that give bools, and the step that chooses by one."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from vkops._dtypes import BOOL, FLOAT64, DType, is_float, promote
from vkops._kernels.elementwise.codes import Domain, Op, Order
from vkops._kernels.elementwise.expression import Literal, Step, Term, constant
from vkops._kernels.elementwise.plain import converted
from vkops._kernels.elementwise.quantized import Scaled, exact_weights

Relation: TypeAlias = Callable[[float, float], object]  # such as operator.lt

_EXAMPLES = {Order.LESS: (0, 1), Order.EQUAL: (0, 0), Order.GREATER: (1, 0)}
_BEYOND_INT16 = Fraction(2**17)


def _truth_table(relation: Relation) -> int:
    holds = {order: bool(relation(*pair)) for order, pair in _EXAMPLES.items()}
    # Asking about NaN would raise the thread's invalid flag, of which NumPy then warns.
    holds[Order.NONE] = holds[Order.LESS] and holds[Order.GREATER]
    return sum(is_true << order for order, is_true in holds.items())


def compare(relation: Relation, a: Term, b: Term) -> Step:
    """As NumPy does: integers exactly, and an integer with a float in their common dtype."""
    if is_float(a.dtype) != is_float(b.dtype) and promote(a.dtype, b.dtype) == FLOAT64:
        a, b = (converted(x, FLOAT64) if is_float(x.dtype) else x for x in (a, b))
    return Step(Op.COMPARE, Domain.PREDICATE, (a, b), BOOL, (_truth_table(relation),))


def compare_real(relation: Relation, a: Scaled, b: Scaled) -> Step:
    """Compare the real values exactly, by the sign of their difference."""
    large = max(a.source.dtype.itemsize, b.source.dtype.itemsize) > 1
    weights: tuple[int, ...]
    if large:
        weights = 0, *exact_weights(a, b, -1, min(a.scale, b.scale))[2:]
    else:
        weights = _byte_weights(Fraction(a.scale) / Fraction(b.scale))
    parameters = (0, 1, 0, a.zero_point, b.zero_point, _truth_table(relation), *weights)
    return Step(Op.COMPARE, Domain.QUANTIZED, (a.source, b.source), BOOL, parameters, large)


def _byte_weights(ratio: Fraction) -> tuple[int, ...]:
    """A fraction of small terms that lies as `ratio` does among all fractions of terms to 255."""
    below, above = (0, 1), (1, 0)
    while True:
        top, bottom = middle = below[0] + above[0], below[1] + above[1]
        if max(middle) > 255 or ratio * bottom == top:
            return middle
        below, above = (middle, above) if ratio * bottom > top else (below, middle)


def threshold(x: Scaled, value: float) -> Term:
    """What the stored integers compare with as their real values do with a float32 `value`."""
    with np.errstate(over="ignore", under="ignore"):
        level = float(np.float32(value))
    if math.isfinite(level):
        steps = min(max(Fraction(level) / Fraction(x.scale), -_BEYOND_INT16), _BEYOND_INT16)
        level = x.zero_point + (math.floor(steps) + math.ceil(steps)) / 2
    return constant(np.array(level, np.float32))


def logical(relation: Relation, a: Term, b: Term) -> Step:
    table = sum(bool(relation(*divmod(row, 2))) << row for row in range(4))
    return Step(Op.LOGICAL, Domain.PREDICATE, (a, b), BOOL, (table,))


def sign_test(relation: Relation, x: Scaled) -> Step:
    """`relation(real value, 0)`."""
    return compare(relation, x.source, Literal(x.zero_point, x.source.dtype))


def where(condition: Term, if_true: Term, if_false: Term, dtype: DType) -> Step:
    choices = converted(if_true, dtype), converted(if_false, dtype)
    return Step(Op.WHERE, Domain.BITS, (condition, *choices), dtype)
