"""Reductions, softmax, pooling and resizing."""

from vkops._ops.reduce.images import average_pool2d, max_pool2d, resize
from vkops._ops.reduce.normalization import log_softmax, softmax
from vkops._ops.reduce.reductions import all, any, argmax, argmin, max, mean, min, prod, sum
from vkops._ops.reduce.variance import std, var

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "average_pool2d",
    "log_softmax",
    "max",
    "max_pool2d",
    "mean",
    "min",
    "prod",
    "resize",
    "softmax",
    "std",
    "sum",
    "var",
]
