"""Elementwise functions that are a few others."""

from __future__ import annotations

import math
from typing import Unpack

from vkops._arguments import flag
from vkops._dtypes import (
    FLOAT16,
    FLOAT64,
    as_float,
    at_least_float32,
    is_complex,
    is_inexact,
    promote,
)
from vkops._ops.decorators import MaskedOutput, Output, op, ufunc
from vkops._ops.engine import refuse_complex
from vkops._ops.logic import isfinite, isnan, where
from vkops._ops.math.arithmetic import floor_divide, maximum, minimum, power, remainder
from vkops._ops.math.special import atan2, copysign, nextafter, sin
from vkops._ops.operands import float_dtype, operand_pair, plain_operands
from vkops._tensor import Tensor, TensorLike


def _real(x: TensorLike) -> Tensor:
    """In NumPy's float dtype for it."""
    (x,) = plain_operands(x)
    refuse_complex(_real, [x.spec])
    return x.astype(as_float(x.dtype), copy=False)


@op
def isposinf(x: TensorLike, **output: Unpack[Output]) -> Tensor:
    """Whether each element is `inf`."""
    return _real(x) == math.inf


@op
def isneginf(x: TensorLike, **output: Unpack[Output]) -> Tensor:
    """Whether each element is `-inf`."""
    return _real(x) == -math.inf


@op
def isreal(x: TensorLike) -> Tensor:
    """Whether each element's imaginary part is zero."""
    return plain_operands(x)[0].imag == 0


@op
def iscomplex(x: TensorLike) -> Tensor:
    """Whether each element's imaginary part is not zero."""
    return ~isreal(x)


@op
def angle(x: TensorLike, deg: bool = False) -> Tensor:
    """Each complex number's angle, in radians from -pi to pi, or with `deg` in degrees.

    >>> vk.angle([1j, -1], deg=True).tolist()
    [90.0, 180.0]
    """
    (x,) = plain_operands(x)
    radians = atan2(x.imag if is_complex(x.dtype) else 0, x.real)
    return radians * (180 / math.pi) if flag("deg", deg) else radians


@ufunc
def fabs(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`abs`, as floats."""
    return abs(_real(x))


@ufunc
def exp2(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`2 ** x`, as floats."""
    (x,) = plain_operands(x)
    return power(2.0, x.astype(as_float(x.dtype), copy=False))


@ufunc
def cbrt(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """The real cube root.

    >>> vk.cbrt([-8, 27]).tolist()
    [-2.0, 3.0]
    """
    x = _real(x)
    size = abs(x).astype(at_least_float32(x.dtype))
    rough = size ** (1 / 3)
    root = rough - (rough - size / rough / rough) / 3  # as a float holds no third
    return copysign(where(isfinite(root), root, rough).astype(x.dtype), x)


@ufunc
def float_power(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`a ** b` in float64 or complex128, so an integer can have a negative power.

    >>> vk.float_power([2, 4], -1).tolist()
    [0.5, 0.25]
    """
    a, b = plain_operands(a, b)
    held = promote(a.dtype, b.dtype, FLOAT64)
    return power(a.astype(held), b.astype(held))


@ufunc
def divmod(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> tuple[Tensor, Tensor]:
    """`floor_divide` and `remainder` together."""
    return floor_divide(a, b), remainder(a, b)


@ufunc
def spacing(x: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """The step from each float to the next one away from zero; for float16, upwards.

    >>> vk.spacing(1.0).item() == 2**-52
    True
    """
    x = _real(x)
    is_down = (x < 0) & (x.dtype != FLOAT16)
    return where(
        isfinite(x), nextafter(x, where(is_down, -math.inf, abs(x) + math.inf)) - x, math.nan
    )


@ufunc
def fmax(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`maximum`, but NaN loses to a number."""
    return maximum(*_without_lone_nan(a, b))


@ufunc
def fmin(a: TensorLike, b: TensorLike, **output: Unpack[MaskedOutput]) -> Tensor:
    """`minimum`, but NaN loses to a number."""
    return minimum(*_without_lone_nan(a, b))


def _without_lone_nan(a: TensorLike, b: TensorLike) -> tuple[Tensor, Tensor]:
    a, b = plain_operands(*operand_pair(a, b))
    if not is_inexact(promote(a.dtype, b.dtype)):
        return a, b
    return where(isnan(a), b, a), where(isnan(b), a, b)


@op
def sinc(x: TensorLike) -> Tensor:
    """`sin(pi * x) / (pi * x)`, which is 1 at 0."""
    (x,) = plain_operands(x)
    turned = x.astype(float_dtype(x)) * math.pi
    return where(turned == 0, 1, sin(turned) / turned)
