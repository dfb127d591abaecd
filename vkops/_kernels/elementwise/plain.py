"""Steps on plain floats and integers."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vkops._arguments import UNBOUNDED
from vkops._dtypes import FLOAT16, FLOAT32, INT32, DType, is_float
from vkops._kernels.elementwise.chain import Chain
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import (
    Index,
    Literal,
    Operand,
    Step,
    Term,
    constant,
    looked_up,
)
from vkops._kernels.elementwise.tables import half_table
from vkops._kernels.fixed_point import stored_bounds

_FIXED_POINT_BITS = 62  # of the largest value, which leaves the sign and a carry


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
    """`op` in float32 if a source or the result is a float, and otherwise in exact integers."""
    in_float = is_float(dtype) or any(is_float(source.dtype) for source in sources)
    clamps = bounds != UNBOUNDED
    parameters: tuple[int | float, ...] = ()
    if clamps and in_float:
        with np.errstate(over="ignore", under="ignore"):
            parameters = tuple(np.array(bounds, np.float32).tolist())
    elif clamps:
        parameters = stored_bounds(bounds, None, dtype)
    domain = Domain.FLOAT if in_float else Domain.INTEGER
    step = Step(op, domain, tuple(sources), dtype, parameters, saturates and not in_float, clamps)
    if not clamps or in_float or not step.is_long:
        return step
    step = replace(step, parameters=(), clamps=False)  # a parameter has only 32 bits
    for side, bound in zip((Op.MAXIMUM, Op.MINIMUM), parameters, strict=True):
        step = Step(side, domain, (step, Literal(int(bound), dtype)), dtype)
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
