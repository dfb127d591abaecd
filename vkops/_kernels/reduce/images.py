"""The host's half of shaders/reduce/image.glsl."""

import math
from typing import NamedTuple

from vkops._kernels.common import divisor
from vkops._plan import Value


class Planes(NamedTuple):
    """An NHWC shape. An NCHW image is a batch of images with one channel each."""

    batch: int
    height: int
    width: int
    channels: int

    @property
    def size(self) -> int:
        return math.prod(self)

    @property
    def pushed(self) -> Value:
        """The shaders' `Image`."""
        return self.size, divisor(self.height), divisor(self.width), divisor(self.channels)
