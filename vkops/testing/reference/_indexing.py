"""References of indexing. Those of `x[index] = value` and `add_at` return a changed copy."""

from typing import Any

import numpy as np

from vkops._dtypes import Array
from vkops.testing._values import Quantized, Value

__all__ = ["add_at", "getitem", "setitem", "take_along_axis"]


def getitem(x: Value, index: Any) -> Value:
    if isinstance(x, Quantized):
        return Quantized(x.stored[index], x.quant)
    return np.array(x[index])


def take_along_axis(x: Value, indices: Array, axis: int | None = -1) -> Value:
    if isinstance(x, Quantized):
        return Quantized(np.take_along_axis(x.stored, indices, axis), x.quant)
    return np.take_along_axis(x, indices, axis)


def setitem(x: Value, index: Any, value: Any) -> Value:
    changed = np.array(x.stored if isinstance(x, Quantized) else x)
    changed[index] = value.stored if isinstance(value, Quantized) else value
    return Quantized(changed, x.quant) if isinstance(x, Quantized) else changed


def add_at(x: Array, index: Any, value: Any) -> Array:
    changed = np.array(x)
    with np.errstate(all="ignore"):
        np.add.at(changed, index, np.asarray(value).astype(x.dtype))
    return changed
