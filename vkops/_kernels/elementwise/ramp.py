"""The step of arange."""

import math

import numpy as np

from vkops._dtypes import INT32, DType, is_float
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Index, Step, constant
from vkops._kernels.elementwise.plain import plain_step

_FIXED_POINT_BITS = 62  # of the largest value, which leaves the sign and a carry


def ramp(start: float, stride: float, count: int, dtype: DType) -> Step:
    """`start + index * stride`. Integers wrap, and floats are rounded from 64-bit fixed point."""
    stride, exponent = stride if count > 1 else 0, 0
    if is_float(dtype):
        largest = max(abs(start), abs(start + (count - 1) * stride))
        exponent = math.frexp(largest)[1] - _FIXED_POINT_BITS
        start, stride = (math.ldexp(value, -exponent) for value in (start, stride))
        first, apart = round(start), round(stride)
        spare = max(((first | apart) & -(first | apart)).bit_length() - 1, 0)
        if (abs(first) + count * abs(apart)) >> spare < 2**31 and abs(exponent + spare) < 90:
            # As for whole or half steps: 32 bits hold every value, and converting rounds it once.
            whole = ramp(first >> spare, apart >> spare, count, INT32)
            unit = constant(np.array(2.0 ** (exponent + spare), np.float32))
            return plain_step(Op.MULTIPLY, (whole, unit), dtype)
    halves = (half for value in (start, stride) for half in divmod(round(value) % 2**64, 2**32))
    return Step(Op.CONVERT, Domain.RAMP, (Index(),), dtype, (*halves, exponent))
