"""A tensor that is only another one's elements rearranged, so a kernel can read it in place."""

from dataclasses import dataclass

import numpy as np

from vkops._dtypes import Array, DType
from vkops._kernels.layout.codes import Border
from vkops._kernels.layout.index_map import IndexMap
from vkops._spec import Spec

# Up to this many elements, a dispatch costs more than reading in any order does.
SMALL = 2**14
_NEAR = 2  # a stride at which most of each cache line is still used


@dataclass(frozen=True)
class View:
    """`index_map` counts elements of `source`. `fill` is the bytes of one in a constant border."""

    source: Spec
    index_map: IndexMap
    fill: bytes

    @property
    def itemsize(self) -> int:
        return self.source.dtype.itemsize

    @property
    def is_affine(self) -> bool:
        """Whether every element is either the fill or at a sum of strides."""
        return self.index_map.border in (Border.NONE, Border.CONSTANT)

    @property
    def is_in_order(self) -> bool:
        """Whether neighbouring elements are near each other in the source."""
        inner = self.index_map.merged().inner
        return abs(inner.stride) <= _NEAR or self.index_map.size <= SMALL

    def border_value(self, dtype: DType) -> Array:
        return np.frombuffer(self.fill.ljust(dtype.itemsize, b"\0"), dtype, 1)
