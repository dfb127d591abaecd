"""Running sums and products, differences, and finding the elements that are not zero."""

from vkops._ops.scan.compaction import argwhere, count_nonzero, flatnonzero, nonzero
from vkops._ops.scan.cumulative import cumprod, cumsum, cumulative_prod, cumulative_sum, diff

__all__ = [
    "argwhere",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "flatnonzero",
    "nonzero",
]
