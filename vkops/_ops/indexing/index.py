"""Takes an index apart, into a key for its plan and the arrays that the plan reads."""

import operator
from typing import Any, NamedTuple

import numpy as np

from vkops._dtypes import BOOL, Array
from vkops._errors import IndexRangeError
from vkops._ops.core import as_tensor, device_of
from vkops._ops.host_data import holds_tensors, host_array
from vkops._ops.indexing.selecting import Picker, with_axes
from vkops._ops.layout.picking import check_range, host_indices
from vkops._ops.scan.compaction import true_places
from vkops._tensor import Tensor

_KEEP_THE_SHAPE = "keep the shape with vk.where(mask, x, y), or index by vk.nonzero(mask, size=n)"
_PLAIN = frozenset({int, type(None), type(...)})
_PLAIN_BOUNDS = frozenset({int, type(None)})
_ARRAYS = (Tensor, np.ndarray, list, tuple, range, bool, np.bool_)


class Index(NamedTuple):
    """`items` has a `Picker` in place of each array. Masks are flat, and only tensors."""

    items: tuple[Any, ...]
    arrays: tuple[Tensor, ...] = ()

    @property
    def is_masked(self) -> bool:
        return any(map(_is_mask, self.arrays))

    def unmasked(self, count: int | None = None) -> "Index":
        """With each mask's true places instead. Any missing from `count` are out of range."""
        arrays = (
            true_places(a, count, a.size, cure=_KEEP_THE_SHAPE) if _is_mask(a) else a
            for a in self.arrays
        )
        return Index(self.items, tuple(arrays))


def parsed(x: Tensor, index: Any) -> Index:
    items: list[Any] = []
    arrays: list[Tensor | Array] = []
    for item in index if isinstance(index, tuple) else (index,):
        if type(item) in _PLAIN:
            items.append(item)
        elif type(item) is slice:
            is_plain = _PLAIN_BOUNDS.issuperset(map(type, (item.start, item.stop, item.step)))
            items.append(
                item if is_plain else slice(*map(_read, (item.start, item.stop, item.step)))
            )
        elif isinstance(item, np.ndarray) and not item.ndim and item.dtype != BOOL:
            items.append(item[()])
        elif isinstance(item, _ARRAYS):
            arrays.append(array := item if isinstance(item, Tensor) else _array(item))
            items.append(Picker(array.ndim if _is_mask(array) else 1))
        else:
            items.append(item)
    if not arrays:
        return Index(tuple(items))
    shapes = [x.shape[axes] for item, axes in with_axes(x.shape, items) if type(item) is Picker]
    device = device_of(x)
    flat = (as_tensor(_checked(*pair), device) for pair in zip(arrays, shapes, strict=True))
    return Index(tuple(items), tuple(flat))


def _read(bound: Any) -> Any:
    return operator.index(bound) if isinstance(bound, Tensor) else bound


def _is_mask(array: Tensor | Array) -> bool:
    return array.dtype == BOOL


def _array(item: Any) -> Tensor | Array:
    if holds_tensors(item):
        return as_tensor(item)
    first = item
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, bool) or getattr(first, "dtype", None) == BOOL:
        return mask if _is_mask(mask := host_array(item)) else host_indices(mask)
    return host_indices(item)


def _checked(array: Tensor | Array, shape: tuple[int, ...]) -> Tensor | Array:
    """An array that picks along the axes of this `shape`, as if they were one."""
    if not _is_mask(array):
        if not isinstance(array, Tensor):
            check_range(array, *shape)
        return array
    if array.shape != shape:
        raise IndexRangeError(f"a mask of shape {array.shape} does not fit axes of shape {shape}")
    return array.ravel() if isinstance(array, Tensor) else np.flatnonzero(array)
