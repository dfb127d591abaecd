"""References for reductions, softmax, pooling and resizing."""

from vkops.testing.reference._reduce_axes import (
    all,
    any,
    argmax,
    argmin,
    max,
    mean,
    min,
    prod,
    std,
    sum,
    var,
)
from vkops.testing.reference._reduce_images import average_pool2d, max_pool2d, resize
from vkops.testing.reference._reduce_softmax import log_softmax, softmax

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
