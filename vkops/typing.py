"""Types for annotating code that uses vkops.

`TensorLike` is any operand: a tensor, an array, a list or a number. `ShapeLike` is a size or a
sequence of sizes. `Activation`, `Layout`, `Overflow`, `Padding`, `PadMode` and `RoundingMode` are
what the keywords of those names take. The classes are those of results.

>>> from vkops.typing import TensorLike
>>> def double(x: TensorLike) -> vk.Tensor:
...     return vk.multiply(x, 2)
"""

from vkops._arguments import Activation, Layout, Overflow, RoundingMode, ShapeLike
from vkops._capabilities import Limits
from vkops._compiler.executable import DispatchInfo, MemoryInfo
from vkops._compiler.function import Compiled
from vkops._ops.manipulation.padding import PadMode
from vkops._ops.nn.windows import Padding
from vkops._runtime.backend import MemoryStats
from vkops._runtime.pipelines import KernelStatistics
from vkops._tensor import TensorLike

__all__ = [
    "Activation",
    "Compiled",
    "DispatchInfo",
    "KernelStatistics",
    "Layout",
    "Limits",
    "MemoryInfo",
    "MemoryStats",
    "Overflow",
    "PadMode",
    "Padding",
    "RoundingMode",
    "ShapeLike",
    "TensorLike",
]
