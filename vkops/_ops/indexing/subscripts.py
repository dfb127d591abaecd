"""Makes sense of an index, and reads what it selects."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from vkops._arguments import Shape, broadcast_shapes, integer
from vkops._dtypes import BOOL, Array
from vkops._errors import ArgumentError, DTypeError, IndexRangeError, ShapeError
from vkops._kernels.index_map import Axis, IndexMap
from vkops._kernels.layout.gather import Indices, Pick, Selection
from vkops._kernels.layout.remap import remap
from vkops._kernels.task import Task
from vkops._ops.engine import apply, takes_complex
from vkops._ops.indexing.take import (
    blame_for,
    check_index_dtype,
    check_not_empty,
    check_range,
    host_indices,
)
from vkops._ops.operands import as_tensor, device_of, holds_tensors, host_array
from vkops._ops.quantization.checks import followed, sliced
from vkops._ops.sorting import true_places
from vkops._ops.views import Viewed, as_array, view_of
from vkops._spec import Spec, check_limits
from vkops._tensor import Tensor

WHOLE_AXIS = slice(None)

_KEEP_THE_SHAPE = "keep the shape with vk.where(mask, x, y), or index by vk.nonzero(mask, size=n)"
_PLAIN = frozenset({int, type(None), type(...)})
_KEEP_AXES = frozenset({slice, type(None), type(...)})
_PLAIN_BOUNDS = frozenset({int, type(None)})
ARRAYS = (Tensor, np.ndarray, list, tuple, range, bool, np.bool_)


class Picker(NamedTuple):
    """Stands in an index for an array, which picks along so many axes as if they were one."""

    axes: int
    blame: str | None = None  # see `Indices`


def with_axes(shape: Shape, items: Sequence[Any]) -> Iterator[tuple[Any, slice]]:
    """Each item and the axes that it indexes, with a whole slice for each that is left out."""
    ellipses = [place for place, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        raise IndexRangeError("an index can have only one ellipsis")
    named = sum(_axis_count(item) for item in items if item is not ...)
    if named > len(shape):
        raise IndexRangeError(f"{named} indices are too many for shape {shape}")
    place, axis = ellipses[0] if ellipses else len(items), 0
    for item in (*items[:place], *[WHOLE_AXIS] * (len(shape) - named), *items[place + 1 :]):
        yield item, slice(axis, axis + _axis_count(item))
        axis += _axis_count(item)


def _axis_count(item: Any) -> int:
    return item.axes if type(item) is Picker else int(item is not None)


def select(
    x: Spec, items: Sequence[Any], arrays: Sequence[Spec] = (), within: IndexMap | None = None
) -> Selection:
    """`within` is where a view's elements lie. An array's axes there must merge, and rise."""
    within = within or IndexMap.dense(x.shape)
    ranges = [range(size) for size in x.shape]
    origins: list[int | None] = []
    picked: list[Indices] = []
    first_pick = 0
    for item, axes in with_axes(x.shape, items):
        if item is None:
            origins.append(None)
        elif type(item) is slice:
            ranges[axes.start] = _sliced_range(item, x.shape[axes.start])
            origins.append(axes.start)
        elif type(item) is Picker:
            size, stride = math.prod(x.shape[axes]), math.prod(x.shape[axes.stop :])
            stride = merged_axes(within, axes).inner.stride if size > 1 else stride
            picked.append(Indices(arrays[len(picked)], size, stride, item.blame))
            first_pick = len(origins) if _picks_adjoin(items) else 0
        else:
            ranges[axes.start] = _single_range(item, x.shape[axes.start])

    basic = within.sliced(ranges)
    axes_kept = [Axis(1, 0) if origin is None else basic.axes[origin] for origin in origins]
    picks = _pick_axes(picked)
    axes_kept[first_pick:first_pick], origins[first_pick:first_pick] = picks, [None] * len(picks)
    index_map = IndexMap(tuple(axes_kept), basic.offset)
    spec = check_limits(followed(sliced(x, ranges), index_map.shape, origins))
    return Selection(x, spec, index_map, tuple(picked), range(first_pick, first_pick + len(picks)))


def merged_axes(index_map: IndexMap, axes: slice) -> IndexMap:
    return IndexMap(index_map.axes[axes]).merged()


def _picks_adjoin(items: Sequence[Any]) -> bool:
    """If anything stands between the arrays and integers, NumPy puts the arrays' axes first."""
    picking = [
        place
        for place, item in enumerate(items)
        if not (item is None or item is ... or type(item) is slice)
    ]
    return picking[-1] - picking[0] < len(picking)


def _pick_axes(picked: Sequence[Indices]) -> list[Axis]:
    if picked and picked[0].spec.dtype == BOOL:
        return [Axis(picked[0].size, picked[0].stride)]
    for each in picked:
        check_index_dtype(each.spec)
    try:
        return [Axis(size, 0) for size in broadcast_shapes(*(a.spec.shape for a in picked), ())]
    except ShapeError:
        shapes = " and ".join(str(each.spec.shape) for each in picked)
        raise IndexRangeError(f"indices of shapes {shapes} do not broadcast") from None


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
            "an index must be an integer, a slice, None, ... or an array of integers or bools, "
            f"not {item!r}"
        ) from None
    check_range(index, size)
    return range(index % size, index % size + 1)


class Index(NamedTuple):
    """`items` has a `Picker` in place of each array. Masks are flat, and only tensors."""

    items: tuple[Any, ...]
    arrays: tuple[Tensor, ...] = ()

    @property
    def is_masked(self) -> bool:
        return any(map(_is_mask, self.arrays))

    def unmasked(self, count: int | None = None) -> Index:
        """With each mask's true places instead. Any missing from `count` are out of range."""
        arrays = (
            true_places(a, count, a.size, hint=_KEEP_THE_SHAPE) if _is_mask(a) else a
            for a in self.arrays
        )
        return Index(self.items, tuple(arrays))


EVERYTHING = Index((...,))


def parsed(x: Tensor, index: Any, op: str) -> Index:
    """`op` is to raise for an index in a tensor that is out of range."""
    items: list[Any] = []
    arrays: list[Tensor | Array] = []
    for item in index if isinstance(index, tuple) else (index,):
        if type(item) in _PLAIN:
            items.append(item)
        elif type(item) is slice:
            is_plain = _PLAIN_BOUNDS.issuperset(map(type, (item.start, item.stop, item.step)))
            items.append(
                item if is_plain else slice(*map(as_integer, (item.start, item.stop, item.step)))
            )
        elif isinstance(item, np.ndarray) and not item.ndim and item.dtype != BOOL:
            items.append(item[()])
        elif isinstance(item, ARRAYS):
            arrays.append(array := item if isinstance(item, Tensor) else _array(item))
            items.append(Picker(array.ndim) if _is_mask(array) else Picker(1, blame_for(array, op)))
        else:
            items.append(item)
    if not arrays:
        return Index(tuple(items))
    shapes = [x.shape[axes] for item, axes in with_axes(x.shape, items) if type(item) is Picker]
    device = device_of(x)
    flat = (as_tensor(_checked(*pair), device) for pair in zip(arrays, shapes, strict=True))
    return Index(tuple(items), tuple(flat))


def as_integer(bound: Any) -> Any:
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


def is_one_element(x: Tensor, items: Sequence[Any]) -> bool:
    """Whether they give a scalar, if any arrays among them have rank 0."""
    return len(items) == x.ndim and _KEEP_AXES.isdisjoint(map(type, items))


def read(x: Tensor, index: Index) -> Tensor:
    items, arrays = index.unmasked() if index.arrays else index
    if not arrays and not is_one_element(x, items):
        return view_of(_check_view, x, items)
    result = apply(_check_read, (x, *arrays), items)
    return as_array(result) if type(...) in map(type, items) else result


def _check_view(x: Spec, index_map: IndexMap, items: Sequence[Any]) -> Viewed:
    if len(items) == 1 and type(items[0]) is int and x.ndim and x.quant is None:  # as in a loop
        first, *rest = index_map.axes
        offset = index_map.offset + first.stride * _single_range(items[0], first.size).start
        return Viewed(Spec(x.shape[1:], x.dtype), IndexMap(tuple(rest), offset))
    selection = select(x, items, within=index_map)
    return Viewed(selection.spec, selection.index_map)


@takes_complex
def _check_read(x: Spec, *arguments: Any) -> Task:
    *arrays, items = arguments
    selection = select(x, items, arrays)
    if not arrays:
        return remap(x, selection.spec, selection.index_map)
    check_not_empty(x, selection.spec)
    return Pick(selection)
