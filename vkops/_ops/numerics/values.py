"""Functions of each value that are a line of other ops."""

from __future__ import annotations

import math

from vkops._dtypes import FLOAT32, as_float, is_float
from vkops._ops.algebra.contraction import plain_operands
from vkops._ops.core import alias
from vkops._ops.elementwise import isnan, multiply, where
from vkops._ops.engine import op
from vkops._ops.namespace import finfo
from vkops._tensor import Tensor, TensorLike


@op
def deg2rad(x: TensorLike) -> Tensor:
    """Angles in degrees, as radians.

    >>> f"{vk.deg2rad(180):.2f}"
    '3.14'
    """
    return _scaled(x, math.pi / 180)


@op
def rad2deg(x: TensorLike) -> Tensor:
    """Angles in radians, as degrees.

    >>> round(vk.rad2deg(vk.pi))
    180
    """
    return _scaled(x, 180 / math.pi)


def _scaled(x: TensorLike, factor: float) -> Tensor:
    (x,) = plain_operands(x)
    return multiply(x.astype(FLOAT32), factor).astype(as_float(x.dtype))


@op
def nan_to_num(
    x: TensorLike,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """`x` with numbers in place of NaN and the infinities: by default, 0 and the dtype's extremes.

    With `copy=False`, they are assigned to `x` too.

    >>> vk.nan_to_num([np.nan, np.inf, 2], posinf=9).tolist()
    [0.0, 9.0, 2.0]
    """
    (x,) = plain_operands(x)
    if not is_float(x.dtype):
        return alias(x)
    largest = float(finfo(x.dtype).max)
    result = where(x == math.inf, largest if posinf is None else posinf, x)
    result = where(x == -math.inf, -largest if neginf is None else neginf, result)
    result = where(isnan(x), nan, result).astype(x.dtype)
    if not copy:
        x[...] = result
    return result
