"""Functions of two floats. Integers become the floats that hold them, as in NumPy."""

from __future__ import annotations

from vkops._arguments import broadcast_shapes
from vkops._dtypes import as_float, promote
from vkops._errors import QuantError
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Step, operands
from vkops._kernels.elementwise.plain import converted, plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._ops.elementwise.operands import operand_pair
from vkops._ops.engine import apply, op
from vkops._plan import Task
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def atan2(y: TensorLike, x: TensorLike) -> Tensor:
    """The angle of the point (x, y), in radians from -pi to pi, with broadcasting.

    >>> round(vk.atan2(1.0, -1.0).item(), 4)
    2.3562
    """
    return _of_floats(Op.ATAN2, y, x)


@op
def hypot(a: TensorLike, b: TensorLike) -> Tensor:
    """`sqrt(a**2 + b**2)`, also where the squares would overflow, with broadcasting.

    >>> vk.hypot(3.0, 4.0).item()
    5.0
    """
    return _of_floats(Op.HYPOT, a, b)


@op
def logaddexp(a: TensorLike, b: TensorLike) -> Tensor:
    """`log(exp(a) + exp(b))`, also where the powers would overflow, with broadcasting.

    >>> vk.logaddexp(1000.0, 0.0).item()
    1000.0
    """
    return _of_floats(Op.LOGADDEXP, a, b)


@op
def copysign(a: TensorLike, b: TensorLike) -> Tensor:
    """The size of `a` with the sign of `b`, with broadcasting.

    >>> vk.copysign([2.0, -3.0], -0.0).tolist()
    [-2.0, -3.0]
    """
    return _of_floats(Op.COPY_SIGN, a, b)


@op
def nextafter(a: TensorLike, b: TensorLike) -> Tensor:
    """The float next to `a` in the direction of `b`, with broadcasting.

    >>> vk.nextafter(1.0, 2.0).item() == 1 + 2**-23
    True
    """
    return _of_floats(Op.NEXT_AFTER, a, b)


def _of_floats(code: Op, a: TensorLike, b: TensorLike) -> Tensor:
    return apply(_check, operand_pair(a, b, widens=True), code)


def _check(a: Spec, b: Spec, code: Op) -> Task:
    if a.quant is not None or b.quant is not None:
        raise QuantError("quantized operands are not supported; use vk.dequantize first")
    dtype = promote(as_float(a.dtype), as_float(b.dtype))
    output = Spec(broadcast_shapes(a.shape, b.shape), dtype)
    if code not in (Op.COPY_SIGN, Op.NEXT_AFTER):
        return Elementwise(output, plain_step(code, operands(a, b), dtype))
    sources = tuple(converted(each, dtype) for each in operands(a, b))
    return Elementwise(output, Step(code, Domain.BITS, sources, dtype))
