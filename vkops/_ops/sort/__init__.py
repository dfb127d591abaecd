"""Sorting, searching, and sets."""

from vkops._ops.sort.searching import searchsorted
from vkops._ops.sort.sets import (
    isin,
    unique,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from vkops._ops.sort.sorting import argsort, sort, top_k

__all__ = [
    "argsort",
    "isin",
    "searchsorted",
    "sort",
    "top_k",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]
