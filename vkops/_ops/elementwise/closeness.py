"""Whether tensors are equal, or nearly."""

from __future__ import annotations

import operator

import numpy as np

from vkops._arguments import broadcast_shapes, flag, real
from vkops._dtypes import BOOL, FLOAT32, is_float, promote
from vkops._kernels.elementwise import predicates
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Step, Term, constant, operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.core import device_of
from vkops._ops.elementwise.comparisons import equal, isnan
from vkops._ops.elementwise.conversions import dequantize
from vkops._ops.elementwise.creation import full
from vkops._ops.elementwise.operands import operand_pair
from vkops._ops.engine import apply, op
from vkops._plan import Task
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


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
