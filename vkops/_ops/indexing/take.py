"""Ops that pick slices or elements by arrays of indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vkops._arguments import Shape, axis_index, broadcast_shapes
from vkops._dtypes import INT32, Array, is_integer
from vkops._errors import DTypeError, IndexRangeError, ShapeError
from vkops._kernels.index_map import Axis, IndexMap
from vkops._kernels.layout.gather import Indices, Pick, Selection, Take
from vkops._ops.engine import apply, op
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.operands import as_tensor, as_tensors, device_of, host_array
from vkops._ops.quantization.checks import followed, reshaped
from vkops._ops.quantization.compressed import quant_of_rows, stored_rows
from vkops._spec import Spec, is_compressed
from vkops._tensor import Tensor, TensorLike


@op
def take(x: TensorLike, indices: TensorLike, axis: int | None = None) -> Tensor:
    """The slices of `x` at `indices` along `axis`; without an axis, its flattened elements.

    Negative indices count from the end. An index out of range raises if `indices` is a list or an
    array, and is clamped if it is a tensor.

    >>> vk.take([[1, 2, 3], [4, 5, 6]], [2, 0], axis=1).tolist()
    [[3, 1], [6, 4]]
    """
    if not isinstance(indices, Tensor):
        x, indices = as_tensor(x), host_indices(indices)
        check_range(indices, x.size if axis is None else x.shape[axis_index(axis, x.ndim)])
    operands = as_tensors(x, indices)
    if is_compressed(operands[0].spec):
        return _compressed_rows(operands[0], operands[1], indices, axis)
    return apply(_check_take, operands, axis)


def _compressed_rows(x: Tensor, indices: Tensor, as_given: Any, axis: int | None) -> Tensor:
    check_index_dtype(indices.spec)
    if axis is None:
        x = x.ravel()
    elif axis_index(axis, x.ndim):
        raise ShapeError(
            f"only rows, along axis 0, can be taken from {x.spec}; dequantize it first"
        )
    quant = quant_of_rows(x, as_given)
    return stored_rows(x, indices, x.dtype).with_quant(quant)


def _check_take(x: Spec, indices: Spec, axis: object) -> Take:
    if axis is None:
        x, axis = reshaped(x, (x.size,)), 0
    return _picks(x, indices, indices.shape, axis_index(axis, x.ndim), depth=1)


@op
def gather_nd(x: TensorLike, indices: TensorLike) -> Tensor:
    """The slices of `x` whose leading coordinates are listed along the last axis of `indices`.

    The result has shape `indices.shape[:-1] + x.shape[indices.shape[-1]:]`. Indices follow the
    rules of `take`.

    >>> vk.gather_nd([[1, 2], [3, 4]], [[0, 1], [1, 0]]).tolist()
    [2, 3]
    """
    if not isinstance(indices, Tensor):
        x, indices = as_tensor(x), host_indices(indices)
        for axis in range(_depth(x.shape, indices.shape)):
            check_range(indices[..., axis], x.shape[axis])
    return apply(_check_gather_nd, as_tensors(x, indices))


def _check_gather_nd(x: Spec, indices: Spec) -> Take:
    return _picks(x, indices, indices.shape[:-1], 0, _depth(x.shape, indices.shape))


def _depth(shape: Sequence[int], indices_shape: Sequence[int]) -> int:
    if not indices_shape or not 1 <= indices_shape[-1] <= len(shape):
        raise ShapeError(
            f"the last axis of indices must hold 1 to {len(shape)} coordinates in shape {shape}, "
            f"but indices has shape {indices_shape}"
        )
    return indices_shape[-1]


def _picks(x: Spec, indices: Spec, picks: Sequence[int], axis: int, depth: int) -> Take:
    """The task that replaces `depth` axes of `x`, from `axis` on, with axes of shape `picks`."""
    check_index_dtype(indices)
    end = axis + depth
    sizes, inner = x.shape[axis:end], x.shape[end:]
    origins = [*range(axis), *[None] * len(picks), *range(end, x.ndim)]
    output = followed(x, (*x.shape[:axis], *picks, *inner), origins)
    check_not_empty(x, output)
    return Take(output, indices, sizes, math.prod(inner))


def check_not_empty(x: Spec, picked: Spec) -> None:
    if picked.size and not x.size:
        raise IndexRangeError(f"no index is in range for an empty axis of shape {x.shape}")


def check_index_dtype(indices: Spec) -> None:
    if indices.quant is not None:
        raise DTypeError("indices must be plain integers, not quantized; pass indices.stored")
    if not is_integer(indices.dtype):
        raise _not_integers(indices.dtype)


def _not_integers(dtype: object) -> DTypeError:
    hint = "pick by a mask with x[mask]" if dtype == "bool" else "convert them with astype"
    return DTypeError(f"indices must be integers, not {dtype}; {hint}")


def host_indices(indices: Any) -> Array:
    """A list, array or scalar of indices as an array of integers."""
    try:
        array = host_array(indices)
    except DTypeError as error:
        if is_integer(np.asarray(indices).dtype):
            raise IndexRangeError("an index past 32 bits is out of range for any axis") from error
        raise
    if not array.size:
        return array.astype(INT32)  # NumPy reads an empty list as floats
    if not is_integer(array.dtype):
        raise _not_integers(array.dtype)
    return array


def check_range(indices: Array | int, size: int) -> None:
    """Raise unless every index fits an axis of `size`."""
    if isinstance(indices, int):
        extremes = [indices]
    else:
        extremes = [int(indices.min()), int(indices.max())] if indices.size else []
    for index in extremes:
        if not -size <= index < size:
            raise IndexRangeError(f"index {index} is out of range for an axis of size {size}")


@op
def take_along_axis(x: TensorLike, indices: TensorLike, axis: int | None = -1) -> Tensor:
    """From each line of `x` along `axis`, the elements that the same line of `indices` names.

    The two have one rank, and broadcast along the other axes. With `axis=None`, `x` is flattened.
    Indices follow the rules of `take`.

    >>> vk.take_along_axis([[1, 2], [3, 4]], [[1], [0]]).tolist()
    [[2], [3]]
    """
    x = as_tensor(x, device_of(indices))
    x, axis = (x.ravel(), 0) if axis is None else (x, axis_index(axis, x.ndim))
    indices = indices_along(x, indices, axis)
    shape = broadcast_shapes(indices.shape, _with_one(x.shape, axis))
    indices = indices if indices.shape == shape else broadcast_to(indices, shape)
    return apply(_check_take_along, (x, indices), axis)


def _check_take_along(x: Spec, indices: Spec, axis: int) -> Pick:
    check_index_dtype(indices)
    kept = [i if i != axis and size == indices.shape[i] else None for i, size in enumerate(x.shape)]
    output = followed(x, indices.shape, kept)
    check_not_empty(x, output)
    dense = IndexMap.dense(x.shape).axes
    axes = (
        Axis(size, 0) if i is None else dense[i] for i, size in zip(kept, output.shape, strict=True)
    )
    picks = Indices(indices, x.shape[axis], math.prod(x.shape[axis + 1 :]))
    return Pick(Selection(x, output, IndexMap(tuple(axes)), (picks,), range(x.ndim)))


def indices_along(x: Tensor, indices: TensorLike, axis: int) -> Tensor:
    if not isinstance(indices, Tensor):
        check_range(indices := host_indices(indices), x.shape[axis])
    indices = as_tensor(indices, device_of(x))
    check_index_dtype(indices.spec)
    if indices.ndim != x.ndim:
        raise ShapeError(
            f"indices of shape {indices.shape} must have the rank of shape {x.shape}; "
            "keep their axes, as with keepdims=True, or use take"
        )
    return indices


def _with_one(shape: Shape, axis: int) -> Shape:
    return (*shape[:axis], 1, *shape[axis + 1 :])
