"""References for running folds and compaction. Floats are folded in float64 and rounded once."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops._dtypes import Array
from vkops.testing._values import Value
from vkops.testing.reference._reduce_axes import folded, ordered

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


def cumulative_sum(
    x: Array, *, axis: Any = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Array:
    return cumsum(_after(0, x, axis) if include_initial else x, axis, dtype)


def cumulative_prod(
    x: Array, *, axis: Any = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Array:
    return cumprod(_after(1, x, axis) if include_initial else x, axis, dtype)


def cumsum(x: Array, axis: Any = None, dtype: DTypeLike | None = None) -> Array:
    return folded(np.cumsum, x, dtype, axis=axis)


def cumprod(x: Array, axis: Any = None, dtype: DTypeLike | None = None) -> Array:
    return folded(np.cumprod, x, dtype, axis=axis)


def diff(x: Array, n: int = 1, axis: int = -1, **ends: Any) -> Array:
    ends = {name: np.int32(end) if type(end) is int else end for name, end in ends.items()}
    with np.errstate(all="ignore"):
        return np.diff(x, n, axis, **ends)


def nonzero(x: Value, *, size: int | None = None, fill_value: Any = None) -> tuple[Array, ...]:
    return tuple(argwhere(x, size=size, fill_value=fill_value).T)


def flatnonzero(x: Value, *, size: int | None = None, fill_value: Any = None) -> Array:
    return nonzero(ordered(x).ravel(), size=size, fill_value=fill_value)[0]


def argwhere(x: Value, *, size: int | None = None, fill_value: Any = None) -> Array:
    found = np.argwhere(ordered(x))[:size]
    result = np.zeros((len(found) if size is None else size, found.shape[1]), np.int32)
    result[: len(found)], result[len(found) :] = found, 0 if fill_value is None else fill_value
    return result


def count_nonzero(x: Value, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.asarray(np.count_nonzero(ordered(x), axis, keepdims=keepdims), np.int32)


def _after(initial: int, x: Array, axis: Any) -> Array:
    return np.insert(np.atleast_1d(x), 0, initial, axis)
