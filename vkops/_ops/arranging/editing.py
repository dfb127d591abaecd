"""New tensors with some slices left out, or put in."""

from __future__ import annotations

from typing import Any

import numpy as np

import vkops
from vkops._arguments import axis_index, is_array
from vkops._dtypes import BOOL, FLOAT32
from vkops._errors import IndexRangeError, ShapeError
from vkops._ops.arranging.stacking import array
from vkops._ops.core import as_tensor, device_of
from vkops._ops.elementwise import arange, ones, where, zeros_like
from vkops._ops.engine import op
from vkops._ops.layout import broadcast_to, concatenate, moveaxis, split, take
from vkops._ops.layout.picking import check_index_dtype, host_indices
from vkops._tensor import Tensor, TensorLike


@op
def delete(x: TensorLike, index: TensorLike | slice, axis: int | None = None) -> Tensor:
    """A new tensor without some slices along `axis`, or without some flattened elements.

    `index` is an integer, a slice, several integers or a mask. If it is a tensor, the op waits.

    >>> vk.delete([5, 6, 7], [0, -1]).tolist()
    [6]
    """
    x, axis = _along(x, axis)
    picks: Any = list(index) if isinstance(index, tuple | range) else index
    kept = ones(x.shape[axis], BOOL, device=device_of(x))
    kept[picks] = False
    size = None if isinstance(picks, Tensor) else len(np.delete(np.empty((kept.size, 0)), picks, 0))
    return take(x, vkops.flatnonzero(kept, size=size), axis)


@op
def insert(x: TensorLike, index: TensorLike, values: TensorLike, axis: int | None = None) -> Tensor:
    """A new tensor with `values`, in x's dtype, put in along `axis` or among x's flat elements.

    `index` is the position in `x` that they all go before, or a vector with one for each of them.

    >>> vk.insert([5, 6, 7], [0, 2], [1, 2]).tolist()
    [1, 5, 6, 2, 7]
    """
    x, axis = _along(x, axis)
    length, device = x.shape[axis], device_of(x)
    places = _places(index, length)
    real_dtype = None if is_array(values) else FLOAT32  # as an assignment reads Python's numbers
    new = array(values, x.dtype if x.quant is None else real_dtype, ndmin=x.ndim, device=device)
    new = new if places.ndim else moveaxis(new, 0, axis)
    count = new.shape[axis] if places.size == 1 else places.size
    block = zeros_like(x, shape=(*x.shape[:axis], count, *x.shape[axis + 1 :]))
    block[...] = new
    if places.size == 1 and not isinstance(places, Tensor):
        before, after = split(x, [places.item()], axis)
        return concatenate([before, block, after], axis)
    keys = broadcast_to(as_tensor(places, device), count)
    # The sort is stable, so each new slice comes before the old one that has its position.
    keys = concatenate([where(keys < 0, keys + length, keys), arange(length, device=device)])
    return take(concatenate([block, x], axis), vkops.argsort(keys), axis)


def _along(x: TensorLike, axis: int | None) -> tuple[Tensor, int]:
    x = as_tensor(x)
    return (x.ravel(), 0) if axis is None else (x, axis_index(axis, x.ndim))


def _places(index: TensorLike, length: int) -> Any:
    places: Any
    if isinstance(index, Tensor):
        check_index_dtype(index.spec)
        places = index.astype("int32", overflow="saturate")
    else:
        places = host_indices(index)
        if ((places < -length) | (places > length)).any():
            raise IndexRangeError(f"index must be from {-length} to {length}, not {index}")
    if places.ndim > 1:
        raise ShapeError(f"index must be one position or a vector, not of shape {places.shape}")
    return places
