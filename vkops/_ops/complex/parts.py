"""Takes complex tensors apart, computes with the parts, and puts them together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from vkops import _registry as ops
from vkops._arguments import Shape
from vkops._dtypes import COMPLEX64, DType, is_complex, part_dtype, promote
from vkops._errors import QuantError
from vkops._kernels.index_map import IndexMap
from vkops._kernels.task import Alias
from vkops._ops.engine import apply, takes_complex
from vkops._ops.operands import as_tensor, device_of, scalar
from vkops._ops.views import Viewed, view_of
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_IS_REAL = np.array([True, False])


def part(x: Tensor, index: int) -> Tensor:
    """A view of the real parts, or with an `index` of 1 of the imaginary ones."""
    view = view_of(_check_part, x, index)
    return view[()] if x._is_scalar else view


def _check_part(x: Spec, index_map: IndexMap, index: int) -> Viewed:
    dtype = part_dtype(x.dtype)
    offset = index_map.offset + index * dtype.itemsize
    return Viewed(Spec(x.shape, dtype), IndexMap(index_map.axes, offset))


@dataclass(frozen=True)
class Parts:
    """Two float32 or two float64 tensors, which broadcast together."""

    re: Tensor
    im: Tensor

    @classmethod
    def of(cls, x: TensorLike, dtype: DType | None = None) -> Parts:
        """As the parts of a complex `dtype`. A real `x` has one zero for all imaginary parts."""
        x = as_tensor(x)
        if x.quant is not None:
            raise QuantError("an operand is quantized and another complex; dequantize it")
        held = part_dtype(promote(x.dtype, COMPLEX64) if dtype is None else dtype)
        if not is_complex(x.dtype):
            return cls(x.astype(held, copy=False), scalar(0.0, held, device_of(x)))
        return cls(*(part(x, index).astype(held, copy=False) for index in (0, 1)))

    def spread(self) -> tuple[Tensor, Tensor]:
        """Both parts, in one shape."""
        if self.re.shape == self.im.shape:
            return self.re, self.im
        re, im = ops.broadcast_arrays(self.re, self.im)
        return re, im

    def joined(self) -> Tensor:
        re, im = self.spread()
        is_real = as_tensor(_IS_REAL, device_of(re, im))
        pairs = ops.where(is_real, re.reshape(re.size, 1), im.reshape(im.size, 1))
        return apply(_check_joined, (pairs,), re.shape)

    def conj(self) -> Parts:
        return Parts(self.re, -self.im)

    def swapped(self) -> Parts:
        return Parts(self.im, self.re)

    def unless(self, condition: Tensor, re: Any, im: Any) -> Parts:
        """These parts, but the given ones where `condition` holds."""
        return Parts(ops.where(condition, re, self.re), ops.where(condition, im, self.im))

    def __mul__(self, other: Parts) -> Parts:
        re = self.re * other.re - self.im * other.im
        return Parts(re, self.re * other.im + self.im * other.re)

    def __truediv__(self, other: Parts) -> Parts:
        """Smith's method, which squares neither part of the divisor."""
        is_wide = abs(other.re) >= abs(other.im)
        small, large = other.unless(is_wide, other.im, other.re).spread()
        is_zero = (other.re == 0) & (other.im == 0)
        ratio = ops.where(is_zero, 0, small / large)
        size = ops.where(is_zero, 0, large + small * ratio)
        turned = self * Parts(ops.where(is_wide, 1, ratio), -ops.where(is_wide, ratio, 1))
        return Parts(turned.re / size, turned.im / size)


@takes_complex
def _check_joined(pairs: Spec, shape: Shape) -> Alias:
    return Alias(Spec(shape, promote(pairs.dtype, COMPLEX64)))
