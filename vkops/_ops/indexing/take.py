"""Ops that pick slices or elements by arrays of indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, Unpack, get_args

from vkops._arguments import Shape, axis_index, broadcast_shapes, choice
from vkops._dtypes import FOUR_BIT_DTYPES, INT32, Array, DType, is_integer, is_long, is_signed
from vkops._errors import DTypeError, IndexRangeError, ShapeError
from vkops._kernels.index_map import Axis, IndexMap
from vkops._kernels.layout.gather import Indices, Pick, Selection, Take
from vkops._ops.decorators import Output, op
from vkops._ops.engine import apply, takes_complex
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.operands import as_tensor, as_tensors, device_of, holds_tensors, host_array
from vkops._ops.quantization.checks import followed, reshaped
from vkops._ops.quantization.compressed import check_rows, quant_of_rows
from vkops._spec import Spec, is_compressed
from vkops._tensor import Tensor, TensorLike

Mode: TypeAlias = Literal["raise", "clip", "wrap"]


@op
def take(
    x: TensorLike,
    indices: TensorLike,
    axis: int | None = None,
    *,
    mode: Mode = "raise",
    **output: Unpack[Output],
) -> Tensor:
    """The slices of `x` at `indices` along `axis`; without an axis, its flattened elements.

    Negative indices count from the end. One out of range raises: at once if it is in a list or an
    array, and by the next wait if it is in a tensor. With `mode="clip"` it takes the nearer end,
    and no index counts from the end; with "wrap" it goes round.

    >>> vk.take([[1, 2, 3], [4, 5, 6]], [2, 0], axis=1).tolist()
    [[3, 1], [6, 4]]
    """
    if type(x) is not Tensor:
        x = as_tensor(x, device_of(indices))
    if type(indices) is Tensor and mode == "raise":
        return taken(x, indices, axis, "take")
    size = x.size if axis is None else x.shape[axis_index(axis, x.ndim)]
    picks = indices if isinstance(indices, Tensor) else host_indices(indices)
    if choice("mode", mode, get_args(Mode)) == "raise":
        check_range(picks, size)  # type: ignore[arg-type]
        return taken(x, picks, axis)
    check_index_dtype(Spec(picks.shape, picks.dtype, getattr(picks, "quant", None)))
    if mode == "clip":
        if not isinstance(picks, Tensor):
            return taken(x, picks.clip(0, max(size - 1, 0)), axis)
        return taken(x, picks.clip(0) if is_signed(picks.dtype) else picks, axis)
    wide = picks if picks.dtype.itemsize >= INT32.itemsize else picks.astype(INT32)
    return taken(x, wide % max(size, 1), axis)


def taken(
    x: Tensor, indices: Tensor | Array, axis: int | None = None, blame: str | None = None
) -> Tensor:
    """`take`, where an index out of range is clamped. With `blame`, that op then raises."""
    operands = as_tensors(x, indices)
    if is_compressed(x._spec):
        return _compressed_rows(x, operands[1], indices, axis, blame)
    return apply(_check_take, operands, axis, blame)


def _compressed_rows(
    x: Tensor, indices: Tensor, as_given: Any, axis: int | None, blame: str | None
) -> Tensor:
    check_index_dtype(indices.spec)
    if axis is None:
        x = x.ravel()
    elif axis_index(axis, x.ndim):
        raise ShapeError(
            f"only rows, along axis 0, can be taken from {x.spec}; dequantize it first"
        )
    quant = quant_of_rows(x, as_given)
    return stored_rows(x, indices, x.dtype, blame).with_quant(quant)


def stored_rows(x: Tensor, indices: Tensor, dtype: DType, blame: str | None) -> Tensor:
    """The integers in some rows of `x`. If those have 4 bits, `dtype` may be their byte."""
    if x.dtype not in FOUR_BIT_DTYPES:
        return taken(x.stored, indices, 0, blame)
    narrow = indices.astype(INT32, overflow="saturate")
    return apply(check_rows, (x.stored, narrow), dtype, blame)


@takes_complex
def _check_take(x: Spec, indices: Spec, axis: object, blame: str | None) -> Take:
    if axis is None:
        x, axis = reshaped(x, (x.size,)), 0
    return _picks(x, indices, indices.shape, axis_index(axis, x.ndim), 1, blame)


@op
def gather_nd(x: TensorLike, indices: TensorLike) -> Tensor:
    """The slices of `x` whose leading coordinates are listed along the last axis of `indices`.

    The result has shape `indices.shape[:-1] + x.shape[indices.shape[-1]:]`. Indices follow the
    rules of `take`.

    >>> vk.gather_nd([[1, 2], [3, 4]], [[0, 1], [1, 0]]).tolist()
    [2, 3]
    """
    blame = blame_for(indices, "gather_nd")
    if not isinstance(indices, Tensor):
        x, indices = as_tensor(x), host_indices(indices)
        for axis in range(_depth(x.shape, indices.shape)):
            check_range(indices[..., axis], x.shape[axis])
    return apply(_check_gather_nd, as_tensors(x, indices), blame)


@takes_complex
def _check_gather_nd(x: Spec, indices: Spec, blame: str | None) -> Take:
    return _picks(x, indices, indices.shape[:-1], 0, _depth(x.shape, indices.shape), blame)


def _depth(shape: Sequence[int], indices_shape: Sequence[int]) -> int:
    if not indices_shape or not 1 <= indices_shape[-1] <= len(shape):
        raise ShapeError(
            f"the last axis of indices must hold 1 to {len(shape)} coordinates in shape {shape}, "
            f"but indices has shape {indices_shape}"
        )
    return indices_shape[-1]


def _picks(
    x: Spec, indices: Spec, picks: Sequence[int], axis: int, depth: int, blame: str | None
) -> Take:
    """The task that replaces `depth` axes of `x`, from `axis` on, with axes of shape `picks`."""
    check_index_dtype(indices)
    end = axis + depth
    sizes, inner = x.shape[axis:end], x.shape[end:]
    origins = [*range(axis), *[None] * len(picks), *range(end, x.ndim)]
    output = followed(x, (*x.shape[:axis], *picks, *inner), origins)
    check_not_empty(x, output)
    return Take(output, indices, sizes, math.prod(inner), blame)


def blame_for(indices: object, op: str) -> str | None:
    """`op`, if it is for the device to check these indices."""
    return op if type(indices) is Tensor or holds_tensors(indices) else None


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
    array = host_array(indices)
    if array.size and not is_integer(array.dtype):  # NumPy reads an empty list as floats
        raise _not_integers(array.dtype)
    if array.size and not is_long(array.dtype):
        return array
    try:
        return host_array(array, INT32)  # half the bytes to send and to read
    except DTypeError as error:
        raise IndexRangeError("an index past 32 bits is out of range for any axis") from error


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
    blame, indices = blame_for(indices, "take_along_axis"), indices_along(x, indices, axis)
    shape = broadcast_shapes(indices.shape, _with_one(x.shape, axis))
    indices = indices if indices.shape == shape else broadcast_to(indices, shape)
    return apply(_check_take_along, (x, indices), axis, blame)


@takes_complex
def _check_take_along(x: Spec, indices: Spec, axis: int, blame: str | None) -> Pick:
    check_index_dtype(indices)
    kept = [i if i != axis and size == indices.shape[i] else None for i, size in enumerate(x.shape)]
    output = followed(x, indices.shape, kept)
    check_not_empty(x, output)
    dense = IndexMap.dense(x.shape).axes
    axes = (
        Axis(size, 0) if i is None else dense[i] for i, size in zip(kept, output.shape, strict=True)
    )
    picks = Indices(indices, x.shape[axis], math.prod(x.shape[axis + 1 :]), blame)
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
