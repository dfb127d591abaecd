"""`x[index]`, `x[index] = value`, and the ops that assign by an index."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from vkops._arguments import Shape, axis_index, broadcast_shapes
from vkops._dtypes import BOOL, FLOAT32, DType, is_float, is_integer
from vkops._errors import QuantError, ShapeError
from vkops._kernels.index_map import IndexMap
from vkops._kernels.layout.gather import Pick
from vkops._kernels.layout.remap import remap
from vkops._kernels.layout.scatter import Scatter
from vkops._kernels.task import Task
from vkops._ops.creation.basic import arange
from vkops._ops.engine import apply, op, refuse_compressed
from vkops._ops.indexing.parsing import Index, parsed, select
from vkops._ops.indexing.take import check_not_empty, indices_along
from vkops._ops.logic.logical import where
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
from vkops._ops.quantization.conversions import astype, quantize
from vkops._ops.updating import assigning, become, check_target, target, update
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_WHOLE = slice(None)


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
