"""Functions of one quantized operand, as tables that the host fills in."""

from collections.abc import Callable

import numpy as np

import vkops as vk
from vkops._dtypes import INT32, Array, DType, integer_range
from vkops._kernels.fixed_point import split_multiplier
from vkops._ops.elementwise import lookup
from vkops._quant import Quant, per_tensor
from vkops._tensor import Tensor


def tabulated(
    x: Tensor, function: Callable[[Array], Array], dtype: DType, quant: Quant | None
) -> Tensor:
    """`function` maps steps from x's zero point to steps from the result's, and is saturated."""
    codes = np.arange(256**x.dtype.itemsize, dtype=f"u{x.dtype.itemsize}")
    steps = codes.view(x.dtype).astype(np.int64) - per_tensor("x", x.quant)[1]
    zero_point = 0 if quant is None else per_tensor("the result", quant)[1]
    with np.errstate(all="ignore"):
        table = (
            np.nan_to_num(function(steps) + zero_point).clip(*integer_range(dtype)).astype(dtype)
        )
    if x.dtype.itemsize == 1:
        return lookup(x, table, quant)
    return vk.take(table, x.stored).with_quant(quant)  # negative indices count from the end


def rescaled(steps: Array, ratio: float) -> Array:
    """`steps * ratio` in LiteRT's fixed point, which rounds twice; see docs/quantization.md."""
    mantissa, exponent = split_multiplier(max(min(ratio, 2.0**31), -(2.0**31)))
    widened = np.clip(steps << max(exponent, 0), *integer_range(INT32))
    high, bits = (widened * mantissa + 2**30) >> 31, max(-exponent, 0)
    return np.asarray((high + (1 << bits - 1) - (high < 0)) >> bits if bits else high)
