"""Every value that a quantized tensor can hold, and arithmetic for tabulating an op over them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vkops._dtypes import Array, DType, integer_range
from vkops._kernels.fixed_point import split_multiplier
from vkops._quant import per_tensor
from vkops._spec import Spec

Function: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class Levels:
    """The inputs of a table, in the order of their bits, and the quantization of its entries."""

    centred: Array  # the stored values less the zero point, in int64
    scale: float
    out_scale: float
    dtype: DType
    symmetric: bool  # both zero points are 0, as LiteRT's int16 kernels need

    @property
    def is_int16(self) -> bool:
        return self.dtype.itemsize == 2

    @property
    def float32(self) -> Array:
        return self.centred.astype(np.float32) * np.float32(self.scale)

    def real_result(self, function: Function) -> Array:
        """The function in float64, in steps of the output."""
        return function(self.centred * self.scale) / self.out_scale


# Gives each level's result in steps from the output's zero point, not yet rounded or clamped.
Formula: TypeAlias = Callable[[Levels], Array]


@np.errstate(all="ignore")
def tabulate(formula: Formula, x: Spec, output: Spec) -> Array:
    """The stored result for each of `x`'s 256 or 65,536 values. NaN gives the zero point."""
    scale, zero_point = per_tensor("x", x.quant)
    out_scale, out_zero_point = per_tensor("out_quant", output.quant)
    stored = np.arange(256**x.dtype.itemsize).astype(x.dtype).astype(np.int64)
    symmetric = zero_point == out_zero_point == 0
    steps = formula(Levels(stored - zero_point, scale, out_scale, x.dtype, symmetric))
    entries = away(np.nan_to_num(steps.astype(np.float64))) + out_zero_point
    return np.asarray(np.clip(entries, *integer_range(output.dtype)), output.dtype)


def away(x: Array) -> Array:
    """The nearest whole floats, ties away from zero."""
    fraction, whole = np.modf(x)
    return np.asarray(whole + np.trunc(2 * fraction))


def rounding_shift(x: Array, count: int) -> Array:
    count = min(count, 62)
    return np.asarray(np.sign(x) * (np.abs(x) + (1 << count >> 1) >> count))


def rescale(x: Array, ratio: float, extra_exponent: int = 0) -> Array:
    """LiteRT's product with a fixed-point multiplier, which rounds twice."""
    mantissa, exponent = split_multiplier(ratio)
    exponent += extra_exponent
    shifted = np.clip(x << min(max(exponent, 0), 31), -(2**31), 2**31 - 1)
    return rounding_shift(shifted * mantissa + 2**30 >> 31, max(-exponent, 0))


def in_float32(function: Function) -> Function:
    """`function` correctly rounded, where LiteRT calls the C library: so no host differs."""
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)
