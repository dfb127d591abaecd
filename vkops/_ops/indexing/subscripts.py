"""`x[index]` and `x[index] = value`: reads an index, and picks the task for it."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vkops._arguments import Shape, axis_index, broadcast_shapes, integer
from vkops._dtypes import BOOL, FLOAT32, Array, DType, is_float, is_integer
from vkops._errors import ArgumentError, DTypeError, IndexRangeError, QuantError, ShapeError
from vkops._kernels.index_map import Axis, IndexMap
from vkops._kernels.layout.gather import Indices, Pick, Selection
from vkops._kernels.layout.remap import remap
from vkops._kernels.layout.scatter import Scatter
from vkops._kernels.task import Task
from vkops._ops.creation.basic import arange
from vkops._ops.engine import apply, op, refuse_compressed
from vkops._ops.indexing.take import (
    check_index_dtype,
    check_not_empty,
    check_range,
    host_indices,
    indices_along,
)
from vkops._ops.logic import where
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.operands import (
    as_tensor,
    device_of,
    has_values,
    holds_tensors,
    host_array,
    scalar,
    upload,
)
from vkops._ops.quantization.checks import followed, sliced
from vkops._ops.quantization.conversions import astype, quantize
from vkops._ops.sorting import true_places
from vkops._ops.updating import assigning, become, check_target, target, update
from vkops._spec import Spec, check_limits
from vkops._tensor import Tensor, TensorLike

_WHOLE = slice(None)

_KEEP_THE_SHAPE = "keep the shape with vk.where(mask, x, y), or index by vk.nonzero(mask, size=n)"
_PLAIN = frozenset({int, type(None), type(...)})
_PLAIN_BOUNDS = frozenset({int, type(None)})
_ARRAYS = (Tensor, np.ndarray, list, tuple, range, bool, np.bool_)


class Picker(NamedTuple):
    """Stands in an index for an array, which picks along so many axes as if they were one."""

    axes: int


def with_axes(shape: Shape, items: Sequence[Any]) -> Iterator[tuple[Any, slice]]:
    """Each item and the axes that it indexes, with a whole slice for each that is left out."""
    ellipses = [place for place, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        raise IndexRangeError("an index can have only one ellipsis")
    named = sum(_axis_count(item) for item in items if item is not ...)
    if named > len(shape):
        raise IndexRangeError(f"{named} indices are too many for shape {shape}")
    place, axis = ellipses[0] if ellipses else len(items), 0
    for item in (*items[:place], *[_WHOLE] * (len(shape) - named), *items[place + 1 :]):
        yield item, slice(axis, axis + _axis_count(item))
        axis += _axis_count(item)


def _axis_count(item: Any) -> int:
    return item.axes if type(item) is Picker else int(item is not None)


def select(x: Spec, items: Sequence[Any], arrays: Sequence[Spec] = ()) -> Selection:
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
            picked.append(Indices(arrays[len(picked)], size, stride))
            first_pick = len(origins) if _picks_adjoin(items) else 0
        else:
            ranges[axes.start] = _single_range(item, x.shape[axes.start])

    basic = IndexMap.dense(x.shape).sliced(ranges)
    axes_kept = [Axis(1, 0) if origin is None else basic.axes[origin] for origin in origins]
    picks = _pick_axes(picked)
    axes_kept[first_pick:first_pick], origins[first_pick:first_pick] = picks, [None] * len(picks)
    index_map = IndexMap(tuple(axes_kept), basic.offset)
    spec = check_limits(followed(sliced(x, ranges), index_map.shape, origins))
    return Selection(x, spec, index_map, tuple(picked), range(first_pick, first_pick + len(picks)))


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


@op
def getitem(x: Tensor, index: Any) -> Tensor:
    return read(x, parsed(x, index))


def read(x: Tensor, index: Index) -> Tensor:
    items, arrays = index.unmasked() if index.arrays else index
    return apply(_check_read, (x, *arrays), items)


def _check_read(x: Spec, *arguments: Any) -> Task:
    *arrays, items = arguments
    selection = select(x, items, arrays)
    if not arrays:
        return remap(x, selection.spec, selection.index_map)
    check_not_empty(x, selection.spec)
    return Pick(selection)


def converted(x: Tensor, index: Index, value: Any) -> Tensor:
    """`value` as a tensor of `x`'s dtype. For a quantized `x`, it is real or quantized alike."""
    if holds_tensors(value):
        value = as_tensor(value)
    if x.quant is not None:
        return _quantized(x, index, value)
    if not isinstance(value, Tensor):
        return _uploaded(value, x.dtype, x)
    if value.quant is not None:
        raise QuantError("the value is quantized and the tensor is not; use vk.dequantize on it")
    return value if value.dtype == x.dtype else astype(value, x.dtype)


def _uploaded(value: Any, dtype: DType, beside: Tensor) -> Tensor:
    device = device_of(beside)
    if type(value) in (bool, int, float):
        if dtype == BOOL or type(value) is not float or is_float(dtype):
            return scalar(bool(value) if dtype == BOOL else value, dtype, device)
    elif isinstance(value, np.ndarray) and is_integer(value.dtype) and is_integer(dtype):
        value = value.astype(dtype, copy=False)  # an array wraps, where a list must fit
    return upload(host_array(value, dtype), None, device)


def _quantized(x: Tensor, index: Index, value: Any) -> Tensor:
    if not isinstance(value, Tensor):
        value = host_array(value, None if hasattr(value, "dtype") else FLOAT32)
    return _stored_like(as_tensor(value, device_of(x)), x, index)


def _stored_like(value: Tensor, x: Tensor, index: Index) -> Tensor:
    selected = select(x.spec, index.items, [array.spec for array in index.arrays]).spec
    quant = selected.quant
    assert quant is not None
    channels = () if quant.axis is None else selected.shape[quant.axis :]
    if value.quant is None:
        if not is_float(value.dtype):
            raise QuantError(
                f"plain {value.dtype} could be real or stored values; convert real ones with "
                "astype, or declare stored ones with with_quant"
            )
        each_channel = channels[:1] + (1,) * (len(channels) - 1)
        value = broadcast_to(value, broadcast_shapes(value.shape, each_channel))
    if 0 < len(channels) <= value.ndim:
        quant = replace(quant, axis=value.ndim - len(channels))
    if value.quant is None:
        return quantize(value, quant, x.dtype)
    if (value.dtype, value.quant) != (x.dtype, quant):
        raise QuantError(
            f"the value is {value.dtype} with {value.quant}, and its place is {x.dtype} with "
            f"{quant}; use vk.requantize on it"
        )
    return value


def fitted(value: Tensor, shape: Shape) -> Tensor:
    """`value` with no more axes than `shape`, to which it must broadcast."""
    spread(value.spec, shape)
    surplus = value.ndim - len(shape)
    return value.reshape(value.shape[surplus:]) if surplus > 0 else value


def spread(value: Spec, shape: Shape) -> IndexMap:
    """The map from `shape` to `value`, which may have more axes if their size is 1."""
    surplus = max(value.ndim - len(shape), 0)
    own = value.shape[surplus:]
    pairs = zip(own, shape[len(shape) - len(own) :], strict=True)
    if set(value.shape[:surplus]) - {1} or any(size not in (1, full) for size, full in pairs):
        raise ShapeError(f"a value of shape {value.shape} does not broadcast to {shape}")
    return IndexMap.dense(own).broadcast(shape)


@op
def setitem(x: Tensor, index: Any, value: Any) -> None:
    refuse_compressed(check_scatter, [x._spec])
    with assigning:
        x = target(x)
        where = parsed(x, index)
        write(x, *with_counted_masks(x, where, converted(x, where, value)))


def write(x: Tensor, index: Index, value: Tensor) -> None:
    """Assign a value that has been `converted`, at an index `with_counted_masks`."""
    if _is_whole(x, index):
        become(x, broadcast_to(fitted(value, x.shape), x.shape))
    elif index.is_masked and index.arrays[0].size == x.size and _is_plain_number(x, index, value):
        become(x, where(index.arrays[0].reshape(x.shape), value, x))
    else:
        update(check_scatter, x, (value, *index.arrays), index.items, False)


def with_counted_masks(x: Tensor, index: Index, value: Tensor) -> tuple[Index, Tensor]:
    """A lone mask stays if each of its picks gets the same value, as nothing need count them."""
    if not index.is_masked:
        return index, value
    if len(index.arrays) > 1:
        return index.unmasked(), value
    if not value.ndim:
        return index, value
    mask = index.arrays[0]
    after = _axes_from_picks(x.spec, index.items, mask.spec)
    if value.ndim < after or value.shape[-after] == 1:
        return index, value
    if has_values(mask):
        return index.unmasked(), value
    return index.unmasked(value.shape[-after]), value


def _axes_from_picks(x: Spec, items: tuple[Any, ...], mask: Spec) -> int:
    selection = select(x, items, [mask])
    return selection.spec.ndim - selection.pick_axes.start


def _is_whole(x: Tensor, index: Index) -> bool:
    return len(index.items) <= 1 and all(
        item is ... or (type(item) is slice and item == _WHOLE and x.ndim) for item in index.items
    )


def _is_plain_number(x: Tensor, index: Index, value: Tensor) -> bool:
    return not value.ndim and x.quant is None and len(index.items) == 1


def check_scatter(x: Spec, value: Spec, *arguments: Any) -> Scatter:
    *arrays, items, adds = arguments
    selection = select(x, items, arrays)
    return Scatter(selection, spread(value, selection.spec.shape), adds)


@op
def put_along_axis(x: Tensor, indices: TensorLike, values: TensorLike, axis: int | None) -> None:
    """Assign `values` to the elements of `x` that `take_along_axis` would read.

    >>> x = vk.zeros((2, 2), "int32")
    >>> vk.put_along_axis(x, [[1], [0]], 7, axis=1)
    >>> x.tolist()
    [[0, 7], [7, 0]]
    """
    check_target(x, sys.getrefcount(x))
    if axis is None:
        with assigning:
            flat = (x := target(x)).ravel()
            setitem(flat, indices_along(flat, indices, 0), values)
            return become(x, flat.reshape(x.shape))
    axis = axis_index(axis, x.ndim)
    index = (
        indices_along(x, indices, axis)
        if other == axis
        else arange(size, device=device_of(x)).reshape(size, *[1] * (x.ndim - 1 - other))
        for other, size in enumerate(x.shape)
    )
    return setitem(x, tuple(index), values)


@op
def fill_diagonal(x: Tensor, val: TensorLike) -> None:
    """Assign `val`, a number or one for each place, where all of x's coordinates are equal.

    >>> x = vk.ones((2, 2), "int32")
    >>> vk.fill_diagonal(x, 0)
    >>> x.tolist()
    [[0, 1], [1, 0]]
    """
    check_target(x, sys.getrefcount(x))
    if x.ndim < 2 or (x.ndim > 2 and len(set(x.shape)) > 1):
        raise ShapeError(f"shape {x.shape} is no matrix or cube; assign with an index")
    setitem(x, (arange(min(x.shape), device=device_of(x)),) * x.ndim, val)
