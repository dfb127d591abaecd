"""The step of arange."""

import math

from vkops._dtypes import DType
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Index, Step

_FIXED_POINT_BITS = 62  # of the largest value, which leaves the sign and a carry


def ramp(start: float, stride: float, count: int, dtype: DType) -> Step:
    """`start + index * stride`. Integers wrap, and floats are rounded from 64-bit fixed point."""
    stride, exponent = stride if count > 1 else 0, 0
    if dtype.kind == "f":
        largest = max(abs(start), abs(start + (count - 1) * stride))
        exponent = math.frexp(largest)[1] - _FIXED_POINT_BITS
        start, stride = (math.ldexp(value, -exponent) for value in (start, stride))
    halves = (half for value in (start, stride) for half in divmod(round(value) % 2**64, 2**32))
    return Step(Op.CONVERT, Domain.RAMP, (Index(),), dtype, (*halves, exponent))
