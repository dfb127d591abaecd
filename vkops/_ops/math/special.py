"""Exponentials, logarithms, trigonometry and other smooth functions."""

from __future__ import annotations

import math
from typing import Protocol, Unpack

import numpy as np

from vkops._arguments import broadcast_shapes
from vkops._dtypes import as_float, at_least_float32, is_inexact, promote
from vkops._errors import DTypeError, QuantError
from vkops._kernels.elementwise import tables
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Step, operands
from vkops._kernels.elementwise.plain import converted, plain_step
from vkops._kernels.elementwise.tables import FUNCTIONS, Function, real
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task
from vkops._ops.decorators import MaskedOutput, ufunc
from vkops._ops.engine import apply
from vkops._ops.math.arithmetic import multiply
from vkops._ops.math.unary import Unary
from vkops._ops.operands import as_tensor, operand_pair, plain_operands
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_EXP = Unary(Op.EXP, tables.exp)
_LOG = Unary(Op.LOG, tables.log)
_SQRT = Unary(Op.SQRT, tables.sqrt)
_RSQRT = Unary(Op.RSQRT, tables.rsqrt)
_SIN = Unary(Op.SIN, real(np.sin))
_COS = Unary(Op.COS, real(np.cos))


class Smooth(Protocol):
    def __call__(
        self, x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
    ) -> Tensor: ...


ROWS: dict[str, Smooth] = {}


def _smooth(
    name: str,
    in_numpy: Function,
    summary: str,
    example: float = 0.5,
    *,
    takes_integers: bool = True,
) -> Smooth:
    """The op `name`. `in_numpy` fills its tables, for 8-bit and quantized operands."""
    code = Op[name.upper()]
    FUNCTIONS[code], row = in_numpy, Unary(code, real(in_numpy))

    def function(
        x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
    ) -> Tensor:
        x = as_tensor(x)
        if not (takes_integers or x.quant or is_inexact(x.dtype)):
            raise DTypeError(f"NumPy's {name} truncates integers; write 1 / x, or 1 // x")
        return apply(row.check, (x,), out_quant)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"{summary}\n\n{'Integers give floats. ' * takes_integers}A quantized `x` needs "
        "`out_quant`, the result's quantization."
        f"\n\n>>> round(vk.{name}({example}).item(), 4)\n"
        f"{round(float(in_numpy(np.array(example))), 4)}"
    )
    ROWS[name] = ufunc(function)
    return ROWS[name]


acos = _smooth("acos", np.acos, "The inverse cosine, in radians from 0 to pi.")
acosh = _smooth("acosh", np.acosh, "The inverse hyperbolic cosine; NaN below 1.", example=2.0)
asin = _smooth("asin", np.asin, "The inverse sine, in radians from -pi/2 to pi/2.")
asinh = _smooth("asinh", np.asinh, "The inverse hyperbolic sine.")
atan = _smooth("atan", np.atan, "The inverse tangent, in radians from -pi/2 to pi/2.")
atanh = _smooth("atanh", np.atanh, "The inverse hyperbolic tangent; NaN beyond -1 and 1.")
cosh = _smooth("cosh", np.cosh, "The hyperbolic cosine.")
erf = _smooth("erf", np.vectorize(math.erf), "The error function.")
erfc = _smooth("erfc", np.vectorize(math.erfc), "`1 - erf(x)`, accurate for a large `x` too.")
expm1 = _smooth("expm1", np.expm1, "`exp(x) - 1`, accurate near 0 too.")
log10 = _smooth("log10", np.log10, "The logarithm to base 10.", example=1000.0)
log1p = _smooth("log1p", np.log1p, "`log(1 + x)`, accurate near 0 too.")
log2 = _smooth("log2", np.log2, "The logarithm to base 2.", example=8.0)
reciprocal = _smooth("reciprocal", np.reciprocal, "`1 / x`.", takes_integers=False)
silu = _smooth("silu", lambda x: x / (1 + np.exp(-x)), "`x * sigmoid(x)`, also called swish.")
sinh = _smooth("sinh", np.sinh, "The hyperbolic sine.")
tan = _smooth("tan", np.tan, "The tangent of radians.")


@ufunc
def exp(x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]) -> Tensor:
    """`e ** x`, within 4 ulp. A quantized `x` needs `out_quant`.

    >>> round(vk.exp(1.0).item(), 4)
    2.7183
    """
    return apply(_EXP.check, (as_tensor(x),), out_quant)


@ufunc
def log(x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]) -> Tensor:
    """The natural logarithm, within 4 ulp. A quantized `x` needs `out_quant`.

    >>> round(vk.log(2.0).item(), 4)
    0.6931
    """
    return apply(_LOG.check, (as_tensor(x),), out_quant)


@ufunc
def sqrt(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """The square root, correctly rounded. A quantized `x` needs `out_quant`.

    >>> vk.sqrt([4.0, 9.0]).tolist()
    [2.0, 3.0]
    """
    return apply(_SQRT.check, (as_tensor(x),), out_quant)


@ufunc
def rsqrt(
    x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]
) -> Tensor:
    """`1 / sqrt(x)`, within 4 ulp. A quantized `x` needs `out_quant`.

    >>> round(vk.rsqrt(4.0).item(), 4)
    0.5
    """
    return apply(_RSQRT.check, (as_tensor(x),), out_quant)


@ufunc
def sin(x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]) -> Tensor:
    """The sine of radians. A quantized `x` needs `out_quant`.

    >>> round(vk.sin(vk.pi / 6).item(), 4)
    0.5
    """
    return apply(_SIN.check, (as_tensor(x),), out_quant)


@ufunc
def cos(x: TensorLike, *, out_quant: Quant | None = None, **output: Unpack[MaskedOutput]) -> Tensor:
    """The cosine of radians. A quantized `x` needs `out_quant`.

    >>> round(vk.cos(vk.pi / 3).item(), 4)
    0.5
    """
    return apply(_COS.check, (as_tensor(x),), out_quant)


@ufunc
def atan2(y: TensorLike, x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """The angle of the point (x, y), in radians from -pi to pi, with broadcasting.

    >>> round(vk.atan2(1.0, -1.0).item(), 4)
    2.3562
    """
    return _of_floats(Op.ATAN2, y, x)


@ufunc
def hypot(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`sqrt(a**2 + b**2)`, also where the squares would overflow, with broadcasting.

    >>> vk.hypot(3.0, 4.0).item()
    5.0
    """
    return _of_floats(Op.HYPOT, a, b)


@ufunc
def logaddexp(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`log(exp(a) + exp(b))`, also where the powers would overflow, with broadcasting.

    >>> vk.logaddexp(1000.0, 0.0).item()
    1000.0
    """
    return _of_floats(Op.LOGADDEXP, a, b)


@ufunc
def copysign(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """The size of `a` with the sign of `b`, with broadcasting.

    >>> vk.copysign([2.0, -3.0], -0.0).tolist()
    [-2.0, -3.0]
    """
    return _of_floats(Op.COPY_SIGN, a, b)


@ufunc
def nextafter(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """The float next to `a` in the direction of `b`, with broadcasting.

    >>> vk.nextafter(1.0, 2.0).item() == 1 + 2**-52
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


@ufunc
def deg2rad(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """Angles in degrees, as radians.

    >>> f"{vk.deg2rad(180):.2f}"
    '3.14'
    """
    return _scaled(x, math.pi / 180)


@ufunc
def rad2deg(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """Angles in radians, as degrees.

    >>> round(vk.rad2deg(vk.pi))
    180
    """
    return _scaled(x, 180 / math.pi)


def _scaled(x: TensorLike, factor: float) -> Tensor:
    (x,) = plain_operands(x)
    dtype = as_float(x.dtype)
    return multiply(x.astype(at_least_float32(dtype)), factor).astype(dtype)


# Other names, from NumPy and the Array API.
arccos, arccosh, arcsin, arcsinh = acos, acosh, asin, asinh
arctan, arctan2, arctanh = atan, atan2, atanh
degrees, radians = rad2deg, deg2rad
