"""`x[index]`: integers, slices, None and Ellipsis, and at most one array of integers."""

from itertools import takewhile
from typing import Any

import numpy as np

from vkops._arguments import integer
from vkops._errors import ArgumentError, DTypeError, IndexRangeError
from vkops._kernels.layout.index_map import IndexMap
from vkops._kernels.layout.remap import remap
from vkops._ops.engine import apply, op
from vkops._ops.layout.channels import followed, sliced
from vkops._ops.layout.picking import check_index_dtype, check_range, host_indices, take
from vkops._ops.layout.transposing import moveaxis
from vkops._plan import Task
from vkops._spec import Spec
from vkops._tensor import Tensor

_ARRAYS = (Tensor, np.ndarray, list, tuple, range)
_WHOLE = slice(None)


@op
def getitem(x: Tensor, index: Any) -> Tensor:
    items = index if isinstance(index, tuple) else (index,)
    for item in items:
        if isinstance(item, _ARRAYS):
            return _index_by_array(x, items)
    return apply(_check_index, (x,), items)


def _check_index(x: Spec, items: tuple[Any, ...]) -> Task:
    ranges: list[range] = []
    origins: list[int | None] = []
    for item in _spelled_out(x, items):
        axis = len(ranges)
        if item is None:
            origins.append(None)
        elif isinstance(item, slice):
            ranges.append(_sliced_range(item, x.shape[axis]))
            origins.append(axis)
        else:
            ranges.append(_single_range(item, x.shape[axis]))
    shape = [1 if origin is None else len(ranges[origin]) for origin in origins]
    output = followed(sliced(x, ranges), shape, origins)
    return remap(x, output, IndexMap.dense(x.shape).sliced(ranges))


def _spelled_out(x: Spec, items: tuple[Any, ...]) -> tuple[Any, ...]:
    """`items` with a whole slice for each axis that they leave out or pass over with `...`."""
    ellipses = [place for place, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        raise IndexRangeError("an index can have only one ellipsis")
    named = sum(item is not None and item is not ... for item in items)
    if named > x.ndim:
        raise IndexRangeError(f"{named} indices are too many for shape {x.shape}")
    place = ellipses[0] if ellipses else len(items)
    return (*items[:place], *[_WHOLE] * (x.ndim - named), *items[place + 1 :])


def _sliced_range(item: slice, size: int) -> range:
    start, stop, step = (
        None if part is None else integer("each part of a slice", part)
        for part in (item.start, item.stop, item.step)
    )
    if step == 0:
        raise ArgumentError("a slice's step cannot be 0")
    return range(size)[start:stop:step]


def _single_range(item: object, size: int) -> range:
    try:
        index = integer("an index", item)
    except ArgumentError:
        raise DTypeError(
            f"an index must be an integer, a slice, None, ... or an array of integers, not {item!r}"
        ) from None
    check_range(index, size)
    return range(index % size, index % size + 1)


def _index_by_array(x: Tensor, items: tuple[Any, ...]) -> Tensor:
    items = tuple(
        item[()] if isinstance(item, np.ndarray) and not item.ndim else item for item in items
    )
    places = [place for place, item in enumerate(items) if isinstance(item, _ARRAYS)]
    if not places:
        return apply(_check_index, (x,), items)
    if len(places) > 1:
        raise ArgumentError(
            f"an index can have one array, not {len(places)}; stack them and use vk.gather_nd"
        )
    indices = items[places[0]]
    basic = (*items[: places[0]], _WHOLE, *items[places[0] + 1 :])
    before = list(takewhile(lambda item: item is not indices, _spelled_out(x.spec, items)))
    axis = sum(not _is_integer(item) for item in before)
    if isinstance(indices, Tensor):
        check_index_dtype(indices.spec)
    else:
        indices = host_indices(indices)
        check_range(indices, x.shape[sum(item is not None for item in before)])
    taken = take(apply(_check_index, (x,), basic), indices, axis)
    # NumPy puts the array's axes first if anything stands between it and an integer.
    picking = [place for place, item in enumerate(items) if place in places or _is_integer(item)]
    if picking[-1] - picking[0] < len(picking):
        return taken
    return moveaxis(taken, tuple(range(axis, axis + indices.ndim)), tuple(range(indices.ndim)))


def _is_integer(item: object) -> bool:
    return not (item is None or item is ... or isinstance(item, (slice, *_ARRAYS)))
