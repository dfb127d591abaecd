"""Integer arithmetic as every model format has it: quotients truncate, and 0 is no divisor."""

import math
from typing import Any

from vkops._dtypes import INT64, UINT64, is_float, is_long, is_signed
from vkops._errors import ArgumentError
from vkops._model.operators import Visit
from vkops._ops.checks import require

_BY_ZERO = "an integer is divided by zero"


def check_divisor(visit: Visit, dividend: Any, divisor: Any) -> None:
    """`divisor` is the op's second operand. Unless the host has it, the next wait raises."""
    if is_float(divisor.dtype) or not dividend.size:
        return
    if (known := visit.known[1]) is None:
        require(divisor != 0, str(visit.node), ArgumentError, _BY_ZERO)
    elif not known.all():
        raise ArgumentError(_BY_ZERO)


def truncated_quotient(ops: Any, a: Any, b: Any) -> Any:
    floor = ops.floor_divide(a, b)
    if not is_signed(floor.dtype):
        return floor
    return ops.add(floor, ops.logical_and(floor * b != a, (a < 0) != (b < 0)))


def truncated_mean(ops: Any, x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    """In x's dtype. No sum on the way wraps."""
    count = math.prod(x.shape[axis] for axis in axes)
    wide = INT64 if is_signed(x.dtype) else UINT64
    if not is_long(x.dtype):
        total = ops.sum(x, axes, wide, keepdims=keepdims)
        return ops.astype(truncated_quotient(ops, total, count), x.dtype)
    # The quotients' sum is right if it wraps, and the remainders' is small.
    parts = ops.floor_divide(x, count), ops.remainder(x, count)
    wholes, rests = (ops.sum(each, axes, wide, keepdims=keepdims) for each in parts)
    floor = ops.add(wholes, ops.floor_divide(rests, count))
    return ops.add(floor, ops.logical_and(floor < 0, ops.remainder(rests, count) != 0))


def integer_power(ops: Any, x: Any, y: Any) -> Any:
    """A negative power truncates, and so is 0 unless `x` is 1 or -1."""
    unsigned = f"u{x.dtype.itemsize}"  # its powers wrap to the same bits, and need no check
    whole = ops.power(ops.astype(x, unsigned), ops.astype(ops.abs(y), f"u{y.dtype.itemsize}"))
    return ops.where(ops.logical_and(y < 0, ops.abs(x) != 1), 0, ops.astype(whole, x.dtype))
