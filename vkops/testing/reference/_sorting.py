"""References for sorting and searching."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from vkops._dtypes import Array
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._rules import is_float


def sort(x: Value, axis: Any = -1, kind: Any = None, **options: Any) -> Value:
    return _picked(x, argsort(x, axis, **options), axis)


def argsort(
    x: Value, axis: Any = -1, kind: Any = None, *, descending: bool = False, stable: Any = True
) -> Array:
    values = _real(x)
    keys = (-values if is_float(values.dtype) else ~values) if descending else values
    return np.argsort(keys, axis, kind="stable").astype(np.int64)


def top_k(x: Value, k: int, axis: int = -1, largest: bool = True) -> tuple[Value, Array]:
    if largest:
        backwards = np.flip(argsort(np.flip(_real(x), axis), axis), axis)
        indices = x.shape[axis] - 1 - backwards
    else:
        indices = argsort(x, axis)
    indices = np.take(indices, np.arange(k), axis)
    return _picked(x, indices, axis), indices


def searchsorted(x: Value, values: Any, side: Any = "left", sorter: Any = None) -> Array:
    return np.asarray(np.searchsorted(_real(x), _real(values), side, sorter), np.int64)


def isin(x: Value, values: Any, *, invert: bool = False) -> Array:
    return np.asarray(np.isin(_real(x), _real(values), invert=invert))


def unique(
    x: Value,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    size: int | None = None,
    fill_value: Any = None,
) -> Any:
    _, firsts, inverse, counts = np.unique(_real(x), True, True, True, axis, equal_nan=equal_nan)
    found = len(firsts)
    if size is not None:
        missing = 0, max(size - found, 0)
        firsts = np.pad(firsts, missing, constant_values=firsts[0])[:size]
        counts = np.pad(counts, missing)[:size]

    def distinct(stored: Array) -> Array:
        values = np.take(stored, firsts, axis)
        if fill_value is not None:
            np.moveaxis(values, axis or 0, 0)[found:] = fill_value
        return values

    inverse = inverse.reshape(x.shape if axis is None else -1)
    extras = zip(
        (firsts, inverse, counts), (return_index, return_inverse, return_counts), strict=True
    )
    more = [each.astype(np.int64) for each, is_wanted in extras if is_wanted]
    return (_moved(x, distinct), *more) if more else _moved(x, distinct)


unique_values = partial(unique, equal_nan=False)
unique_counts = partial(unique_values, return_counts=True)
unique_inverse = partial(unique_values, return_inverse=True)
unique_all = partial(unique_inverse, return_index=True, return_counts=True)


def _real(x: Any) -> Array:
    """In a dtype that NumPy sorts with NaN last."""
    values = x.real() if isinstance(x, Quantized) else np.asarray(x)
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64) if is_float(values.dtype) else values


def _picked(x: Value, indices: Array, axis: Any) -> Value:
    return _moved(
        x,
        lambda each: np.take_along_axis(each.ravel() if axis is None else each, indices, axis or 0),
    )


def _moved(x: Value, move: Callable[[Array], Array]) -> Value:
    return Quantized(move(x.stored), x.quant) if isinstance(x, Quantized) else move(np.asarray(x))


def partition(x: Value, kth: Any, axis: Any = -1) -> Value:
    """The op sorts, which NumPy allows."""
    return sort(x, axis)


def argpartition(x: Value, kth: Any, axis: Any = -1) -> Array:
    return argsort(x, axis)
