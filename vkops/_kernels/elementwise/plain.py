"""Steps on plain floats and integers."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vkops._arguments import UNBOUNDED
from vkops._dtypes import FLOAT16, FLOAT32, FLOAT64, INT32, DType, is_float
from vkops._errors import ArgumentError
from vkops._kernels.elementwise.chain import Chain
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import (
    Index,
    Operand,
    Step,
    Term,
    constant,
    literal,
    looked_up,
)
from vkops._kernels.elementwise.tables import half_table
from vkops._kernels.fixed_point import stored_bounds

_FIXED_POINT_BITS = 62  # of the largest value, which leaves the sign and a carry
_LARGEST_END = 1e300


def function_step(op: int, x: Term, dtype: DType) -> Step:
    """A smooth function of one value."""
    if x.dtype.itemsize == 1:
        return looked_up(x, half_table(op, x.dtype))
    return Step(op, Domain.FUNCTION, (x,), dtype)


def plain_step(
    op: int,
    sources: Sequence[Term],
    dtype: DType,
    bounds: tuple[float, float] = UNBOUNDED,
    saturates: bool = False,
) -> Step:
    """`op` in the widest float of the sources and the result, or else in exact integers."""
    in_float = is_float(dtype) or any(is_float(source.dtype) for source in sources)
    domain = Domain.FLOAT if in_float else Domain.INTEGER
    step = Step(op, domain, tuple(sources), dtype, saturates=saturates and not in_float)
    if bounds == UNBOUNDED:
        return step
    with np.errstate(over="ignore", under="ignore"):
        held = np.array(bounds, FLOAT64 if step.is_double else FLOAT32)
    ends = tuple(held.tolist()) if in_float else stored_bounds(bounds, None, dtype)
    if not step.is_double and (in_float or not step.is_wide):
        return replace(step, parameters=ends, clamps=True)
    for side, end in zip((Op.MAXIMUM, Op.MINIMUM), ends, strict=True):  # a parameter has 32 bits
        bound = literal(np.array(end, FLOAT64 if in_float else dtype))
        step = Step(side, domain, (step, bound), dtype)
    return step


def converted(x: Term, dtype: DType) -> Term:
    return x if x.dtype == dtype else plain_step(Op.CONVERT, (x,), dtype)


def is_widening(chain: Chain) -> bool:
    """Whether it only turns a dense float16 input into float32."""
    root, source = chain.root, chain.root.sources[0]
    converts = (root.op, root.domain, root.dtype, root.clamps) == (
        Op.CONVERT,
        Domain.FLOAT,
        FLOAT32,
        False,
    )
    dense = isinstance(source, Operand) and not source.view and source.shape == chain.shape
    return converts and dense and source.dtype == FLOAT16 and bool(chain.inputs)


def ramp(start: float, stride: float, count: int, dtype: DType) -> Step:
    """`start + index * stride`. Integers wrap, and narrow floats are rounded from fixed point."""
    stride, exponent = stride if count > 1 else 0, 0
    if dtype == FLOAT64:  # NumPy's two roundings
        origin, gap = (literal(np.array(value, dtype)) for value in (start, stride))
        return plain_step(Op.ADD, (plain_step(Op.MULTIPLY, (Index(), gap), dtype), origin), dtype)
    if is_float(dtype):
        largest = max(abs(start), abs(start + (count - 1) * stride))
        if not largest <= _LARGEST_END:
            raise ArgumentError(f"a range of {dtype} cannot reach {largest}; use float64")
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
