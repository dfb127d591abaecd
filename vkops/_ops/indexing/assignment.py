"""`x[index] = value`, and the ops that are made of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from vkops._arguments import Shape, axis_index, broadcast_shapes
from vkops._dtypes import BOOL, FLOAT32, INT32, DType, is_float, is_inexact, is_integer
from vkops._errors import QuantError, ShapeError
from vkops._flat import Flat
from vkops._kernels.index_map import IndexMap
from vkops._kernels.layout.gather import Selection
from vkops._kernels.layout.scatter import Scatter
from vkops._kernels.task import Update
from vkops._ops.checks import require
from vkops._ops.creation.ranges import positions
from vkops._ops.decorators import op
from vkops._ops.engine import alias, as_bytes, is_dense, refuse_compressed, takes_complex
from vkops._ops.indexing.subscripts import (
    EVERYTHING,
    WHOLE_AXIS,
    Index,
    Picker,
    is_one_element,
    merged_axes,
    parsed,
    read,
    select,
    with_axes,
)
from vkops._ops.indexing.take import check_not_empty, indices_along
from vkops._ops.logic import where
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.operands import as_tensor, device_of, holds_tensors, host_array, scalar, upload
from vkops._ops.quantization.conversions import astype, quantize
from vkops._ops.updating import assigning, become, target, update
from vkops._ops.views import as_array
from vkops._spec import Spec
from vkops._storage import WHOLE, Layout
from vkops._tensor import Tensor, TensorLike
from vkops._tracing import tracing

_Target: TypeAlias = tuple[Spec, Layout | None, tuple[Any, ...]]  # a tensor, and an index's items


def converted(x: Tensor, index: Index, value: Any) -> Tensor:
    """`value` as a tensor of `x`'s dtype. For a quantized `x`, it is real or quantized alike."""
    if holds_tensors(value) or type(value) is Flat:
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
        if dtype == BOOL or type(value) is not float or is_inexact(dtype):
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
    # NumPy refuses this for a scalar, but the Array API has none, so its libraries count on it.
    assign(Tensor._of(x._spec, x._storage, WHOLE) if x._is_scalar else x, index, value, "setitem")


def assign(x: Tensor, index: Any, value: Any, op: str) -> None:
    with assigning:
        x = target(x)
        refuse_compressed(check_scatter, [x._spec])
        where = parsed(x, index, op)
        if type(value) is Tensor and _is_itself(x, where, value):
            return  # as in `x[i] += 1`, whose view has done the work
        write(x, *with_counted_masks(x, where, converted(x, where, value), op))


def _is_itself(x: Tensor, index: Index, value: Tensor) -> bool:
    context = tracing()
    storage = (context.operand(value) if context else value)._storage
    if storage is not x._storage or index.arrays or is_one_element(x, index.items):
        return False
    view = read(x, index)
    return view._spec is value._spec and view._layout is value._layout


def set_flat(x: Tensor, index: Any, value: Any, op: str = "flat") -> None:
    with assigning:
        line = (x := target(x)).reshape(-1)
        assign(line, index, value, op)
        if line._storage is not x._storage:
            x[...] = line.reshape(x.shape)


def write(x: Tensor, index: Index, value: Tensor) -> None:
    """Assign a value that has been `converted`, at an index `with_counted_masks`."""
    if is_dense(x) and _is_whole(x, index):
        become(
            x, value if value.shape == x.shape else broadcast_to(fitted(value, x.shape), x.shape)
        )
    elif index.is_masked and index.arrays[0].size == x.size and _is_plain_number(x, index, value):
        write(x, EVERYTHING, where(index.arrays[0].reshape(x.shape), value, x))
    else:
        update_at(check_scatter, x, index.items, (value, *index.arrays), False)


def update_at(
    check: Callable[..., Update],
    x: Tensor,
    items: tuple[Any, ...],
    others: Sequence[Tensor],
    *attributes: Any,
) -> None:
    """Run `check(storage, *others, target, *attributes)`, which changes the items of `x`."""
    layout = x._layout
    if layout is None or layout.index_map is None:
        update(check, Tensor._of(x._spec, x._storage), others, (x._spec, None, items), *attributes)
    elif _is_direct(x._spec, layout, items):
        whole = Tensor._of(Spec(layout.storage_bytes // x.itemsize, x.dtype), x._storage)
        update(check, whole, others, (x._spec, layout, items), *attributes)
    else:
        update_at(check, copy := as_array(alias(x)), items, others, *attributes)
        write(as_bytes(x), EVERYTHING, as_bytes(copy))


def _is_direct(x: Spec, layout: Layout, items: Sequence[Any]) -> bool:
    """Whether a kernel can find the view's items: each array must pick along one rising stride."""
    if layout.is_aligned(x) and Picker not in map(type, items):
        return True
    if (view := layout.view(x)) is None:
        return False
    picked = (axes for item, axes in with_axes(x.shape, items) if type(item) is Picker)
    lines = [merged_axes(view.index_map, axes) for axes in picked]
    return all(len(line.axes) == 1 and line.inner.stride > 0 for line in lines)


def _select_in(source: Spec, target: _Target, arrays: Sequence[Spec]) -> Selection:
    x, layout, items = target
    view = layout and layout.view(x)
    return replace(select(x, items, arrays, view.index_map if view else None), source=source)


def with_counted_masks(x: Tensor, index: Index, value: Tensor, op: str) -> tuple[Index, Tensor]:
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
    count = value.shape[-after]
    agree = mask.sum(dtype=INT32) == count
    require(agree, op, ShapeError, "the values are not as many as the mask's true elements")
    (places,) = index.unmasked(count).arrays
    return Index(index.items, (where(agree, places, mask.size),)), value  # or none is written


def _axes_from_picks(x: Spec, items: tuple[Any, ...], mask: Spec) -> int:
    selection = select(x, items, [mask])
    return selection.spec.ndim - selection.pick_axes.start


def _is_whole(x: Tensor, index: Index) -> bool:
    return len(index.items) <= 1 and all(
        item is ... or (type(item) is slice and item == WHOLE_AXIS and x.ndim)
        for item in index.items
    )


def _is_plain_number(x: Tensor, index: Index, value: Tensor) -> bool:
    return not value.ndim and x.quant is None and len(index.items) == 1


@takes_complex
def check_scatter(source: Spec, value: Spec, *arguments: Any) -> Scatter:
    *arrays, target, adds = arguments
    selection = _select_in(source, target, arrays)
    if selection.checks:
        check_not_empty(target[0], selection.spec)
    return Scatter(selection, spread(value, selection.spec.shape), adds)


@op
def put_along_axis(x: Tensor, indices: TensorLike, values: TensorLike, axis: int | None) -> None:
    """Assign `values` to the elements of `x` that `take_along_axis` would read.

    >>> x = vk.zeros((2, 2), "int32")
    >>> vk.put_along_axis(x, [[1], [0]], 7, axis=1)
    >>> x.tolist()
    [[0, 7], [7, 0]]
    """
    target(x)
    if axis is None:
        return set_flat(x, indices_along(x.reshape(-1), indices, 0), values, "put_along_axis")
    axis = axis_index(axis, x.ndim)
    index = (
        indices_along(x, indices, axis)
        if other == axis
        else positions(size, device_of(x)).reshape(size, *[1] * (x.ndim - 1 - other))
        for other, size in enumerate(x.shape)
    )
    return assign(x, tuple(index), values, "put_along_axis")


@op
def fill_diagonal(x: Tensor, val: TensorLike) -> None:
    """Assign `val` where all of x's coordinates are equal. Its elements are taken round and round.

    >>> x = vk.ones((2, 2), "int32")
    >>> vk.fill_diagonal(x, 0)
    >>> x.tolist()
    [[0, 1], [1, 0]]
    """
    target(x)
    if x.ndim < 2 or (x.ndim > 2 and len(set(x.shape)) > 1):
        raise ShapeError(f"shape {x.shape} is no matrix or cube; assign with an index")
    places, shape = positions(min(x.shape), device_of(x)), np.shape(val)
    if shape not in ((), places.shape) and math.prod(shape):
        val = as_tensor(val, device_of(x)).take(places % math.prod(shape))
    setitem(x, (places,) * x.ndim, val)
