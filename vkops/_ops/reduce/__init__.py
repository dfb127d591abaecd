"""Reductions, softmax, pooling and resizing."""

from vkops._ops.reduce.images import average_pool2d, max_pool2d, resize
from vkops._ops.reduce.normalization import softmax
from vkops._ops.reduce.reductions import all, any, argmax, argmin, max, mean, min, sum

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
