"""Takes tensors out of nested tuples, lists and dicts, and puts others in their places."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from vkops._errors import ArgumentError
from vkops._ops.engine import value_key
from vkops._tensor import Tensor


def is_data(value: object) -> bool:
    """Whether `value` is a tensor or an array, as opposed to a value that a trace depends on."""
    is_array = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    return is_array and not isinstance(value, np.generic | type)


def structure(tree: Any, data: list[Any]) -> Hashable:
    """A key for all of `tree` but its data, which is appended to `data` in order."""
    kind: Any = type(tree)
    if kind is Tensor or is_data(tree):
        data.append(tree)
        return Tensor
    if isinstance(tree, tuple | list):
        return kind, *[structure(item, data) for item in tree]
    if isinstance(tree, dict):
        return kind, *[(value_key(name), structure(item, data)) for name, item in tree.items()]
    try:
        hash(tree)
    except TypeError:
        raise ArgumentError(
            f"a compiled function cannot tell one {kind.__name__} from another; pass tensors, "
            "arrays and hashable values, alone or in tuples, lists and dicts"
        ) from None
    return value_key(tree)


def mapped(tree: Any, replace: Callable[[Any], Any]) -> Any:
    """A copy of `tree` with `replace(item)` for each item of data, in `structure`'s order."""
    if type(tree) is Tensor or is_data(tree):
        return replace(tree)
    if isinstance(tree, tuple | list):
        return getattr(tree, "_make", type(tree))([mapped(item, replace) for item in tree])
    if isinstance(tree, dict):
        copy = tree.copy()
        copy.update([(name, mapped(item, replace)) for name, item in tree.items()])
        return copy
    return tree
