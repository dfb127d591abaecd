"""NumPy's functions of sampled data, each a formula over other ops."""

from vkops._ops.numerics.choosing import (
    argpartition,
    digitize,
    partition,
    select,
    setdiff1d,
    union1d,
)
from vkops._ops.numerics.moments import average, corrcoef, cov, nanstd, nanvar, ptp
from vkops._ops.numerics.samples import convolve, correlate, gradient, interp, trapezoid
from vkops._ops.numerics.values import deg2rad, nan_to_num, rad2deg

__all__ = [
    "argpartition",
    "average",
    "convolve",
    "corrcoef",
    "correlate",
    "cov",
    "deg2rad",
    "digitize",
    "gradient",
    "interp",
    "nan_to_num",
    "nanstd",
    "nanvar",
    "partition",
    "ptp",
    "rad2deg",
    "select",
    "setdiff1d",
    "trapezoid",
    "union1d",
]
