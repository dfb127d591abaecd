"""References for reductions, softmax, pooling and resizing."""

from vkops.testing.reference._reduce_axes import all, any, argmax, argmin, max, mean, min, sum
from vkops.testing.reference._reduce_images import average_pool2d, max_pool2d, resize
from vkops.testing.reference._reduce_softmax import softmax

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "average_pool2d",
    "max",
    "max_pool2d",
    "mean",
    "min",
    "resize",
    "softmax",
    "sum",
]
