"""Joining tensors, and splitting them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import axis_index, integer, integers, is_sequence
from vkops._dtypes import Array, DType, as_dtype, integer_range, promote
from vkops._errors import ArgumentError, DTypeError, LimitError, QuantError, ShapeError
from vkops._kernels.index_map import IndexMap
from vkops._kernels.layout.remap import Concatenate
from vkops._ops.decorators import Output, array_op, op
from vkops._ops.engine import apply, takes_complex
from vkops._ops.manipulation.shape import expand_dims, expanded
from vkops._ops.operands import as_tensor, as_tensors, device_of
from vkops._ops.quantization.checks import channel_axis, reshaped, sliced
from vkops._ops.quantization.conversions import astype, lookup, requantize
from vkops._ops.views import Viewed, view_of
from vkops._quant import Quant, as_quant, channels, per_tensor
from vkops._spec import MAX_RANK, Spec, check_limits
from vkops._tensor import Tensor, TensorLike

_LARGEST_RATIO = 2.0**24  # of two scales; from far below it, every step saturates

_MAX_SECTIONS = 2**20  # each is a tensor of its own


@op
def concatenate(
    arrays: Sequence[TensorLike],
    axis: int | None = 0,
    *,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[Output],
) -> Tensor:
    """Join tensors along an existing axis.

    Args:
        arrays: any number of tensors, whose shapes differ only along `axis`.
        axis: the axis to join along. None joins their flattened elements.
        dtype: the result's, of the same kind as theirs or a wider one. By default their dtypes
            promote as in arithmetic.
        out_quant: the quantization to convert quantized tensors to. Without it they must share
            one.

    >>> vk.concatenate([[1, 2], [3]]).tolist()
    [1, 2, 3]
    """
    return _join(_check_concatenate, arrays, axis, dtype, out_quant)


@op
def stack(
    arrays: Sequence[TensorLike],
    axis: int = 0,
    *,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    **output: Unpack[Output],
) -> Tensor:
    """Join tensors of one shape along a new axis, which is at position `axis` of the result.

    `dtype` and `out_quant` are as in `concatenate`.

    >>> vk.stack([[1, 2], [3, 4]], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    return _join(_check_stack, arrays, axis, dtype, out_quant)


def as_parts(arrays: Any) -> tuple[Tensor, ...]:
    if not isinstance(arrays, list | tuple) and not getattr(arrays, "ndim", 0):
        raise ArgumentError(f"arrays must be a list or tuple, not {type(arrays).__name__}")
    parts = as_tensors(*arrays)
    if not parts:
        raise ArgumentError("arrays is empty; pass at least one tensor")
    return parts


def _join(
    check: Callable[..., Concatenate],
    arrays: Any,
    axis: object,
    dtype: DTypeLike | None,
    out_quant: Quant | None,
) -> Tensor:
    parts = as_parts(arrays)
    if dtype is not None or out_quant is not None or len({part.dtype for part in parts}) > 1:
        common = _common_dtype(parts, dtype, out_quant)
        # Nothing is converted until the call as a whole is known to be right.
        specs = (Spec(part.shape, common, out_quant) for part in parts)
        check_limits(check(*specs, axis).output)
        parts = tuple(_converted(part, common, out_quant) for part in parts)
    return apply(check, parts, axis)


@takes_complex
def _check_concatenate(*arguments: Any) -> Concatenate:
    *parts, axis = arguments
    if axis is None:
        parts, axis = [reshaped(part, (part.size,)) for part in parts], 0
    first = parts[0]
    if not first.ndim:
        raise ShapeError("a rank-0 tensor has no axis to join along; use stack")
    axis = axis_index(axis, first.ndim)
    outer, inner = first.shape[:axis], first.shape[axis + 1 :]
    for part in parts:
        if part.ndim != first.ndim or (part.shape[:axis], part.shape[axis + 1 :]) != (outer, inner):
            raise ShapeError(
                f"shapes {first.shape} and {part.shape} must be equal but for axis {axis}"
            )
    shape = (*outer, sum(part.shape[axis] for part in parts), *inner)
    slice_bytes = math.prod(inner) * first.dtype.itemsize
    widths = tuple(part.shape[axis] * slice_bytes for part in parts)
    return Concatenate(Spec(shape, first.dtype, _joined_quant(parts, axis)), widths)


@takes_complex
def _check_stack(*arguments: Any) -> Concatenate:
    *parts, axis = arguments
    for part in parts:
        if part.shape != parts[0].shape:
            raise ShapeError(f"shapes {parts[0].shape} and {part.shape} must be equal")
    axis = integer("axis", axis)
    return _check_concatenate(*(expanded(part, axis) for part in parts), axis)


def _joined_quant(parts: Sequence[Spec], axis: int) -> Quant | None:
    quants = [part.quant for part in parts if part.quant is not None]
    if not quants:
        return None
    if len(quants) < len(parts):
        raise _mixed_kinds()
    filled = [part for part in parts if part.shape[axis]]
    if filled and all(channel_axis(part) == axis for part in filled):
        quants = [quant for quant in quants if quant.axis == axis]
        scales, zero_points = map(np.concatenate, zip(*map(channels, quants), strict=True))
        return Quant(scales, zero_points, axis)
    for quant in quants:
        if quant != quants[0]:
            per_channel = any(other.axis is not None for other in quants)
            hint = "dequantize first" if per_channel else "pass out_quant to convert them to one"
            raise QuantError(f"the tensors have both {quants[0]} and {quant}; {hint}")
    return quants[0]


def _common_dtype(parts: Sequence[Tensor], dtype: DTypeLike | None, out_quant: object) -> DType:
    quantized = {part.quant is not None for part in parts}
    dtypes = list(dict.fromkeys(part.dtype for part in parts))
    if len(quantized) > 1:
        raise _mixed_kinds()
    if quantized == {False}:
        if out_quant is not None:
            raise QuantError("out_quant is for quantized tensors; quantize these first")
        return promote(*dtypes) if dtype is None else check_kind(dtypes, as_dtype(dtype))
    if len(dtypes) > 1 or (dtype is not None and as_dtype(dtype) != dtypes[0]):
        other = dtypes[1] if len(dtypes) > 1 else dtype
        raise DTypeError(f"quantized {dtypes[0]} cannot be joined as {other}; requantize it first")
    if out_quant is not None:
        as_quant("out_quant", out_quant)
    return dtypes[0]


def check_kind(dtypes: Sequence[DType], wanted: DType) -> DType:
    for found in dtypes:
        if not np.can_cast(found, wanted, "same_kind"):
            raise DTypeError(f"{found} is not of {wanted}'s kind; convert it with astype")
    return wanted


def _mixed_kinds() -> QuantError:
    return QuantError("quantized and plain tensors cannot be joined; quantize the plain ones")


def _converted(x: Tensor, dtype: DType, out_quant: Quant | None) -> Tensor:
    if x.quant is None:
        return x if x.dtype == dtype else astype(x, dtype)
    if out_quant is None or x.quant == out_quant:
        return x
    if dtype.itemsize > 1:
        return requantize(x, out_quant)
    return lookup(x, _rescaling_table(x.quant, out_quant, dtype), out_quant)


@functools.lru_cache(maxsize=256)
def _rescaling_table(quant: Quant, out_quant: Quant, dtype: DType) -> Array:
    """What each stored byte becomes. LiteRT's CONCATENATION works in float32, step by step."""
    scale, zero_point = per_tensor("each tensor", quant)
    out_scale, out_zero_point = per_tensor("out_quant", out_quant)
    with np.errstate(over="ignore", under="ignore"):
        ratio = np.float32(scale) * (np.float32(1) / np.float32(out_scale))
        if not ratio < _LARGEST_RATIO:
            ratio = np.float32(min(scale / out_scale, _LARGEST_RATIO))
        stored = np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32)
        steps = (stored * ratio + np.float32(-zero_point) * ratio).astype(np.float64)
    rounded = np.trunc(steps + np.copysign(0.5, steps))
    return np.asarray(np.clip(rounded + out_zero_point, *integer_range(dtype)), dtype)


@array_op
def atleast_1d(*arrays: TensorLike) -> Any:
    """Each tensor with one axis or more. Several give a tuple.

    >>> vk.atleast_1d(7).shape
    (1,)
    """
    return _each(_as_vector, arrays)


@array_op
def atleast_2d(*arrays: TensorLike) -> Any:
    """Each tensor with two axes or more: a vector becomes a row. Several give a tuple.

    >>> vk.atleast_2d([1, 2]).shape
    (1, 2)
    """
    return _each(_as_rows, arrays)


@array_op
def atleast_3d(*arrays: TensorLike) -> Any:
    """Each tensor with three axes or more: a matrix gains a last one. Several give a tuple.

    >>> vk.atleast_3d([1, 2]).shape
    (1, 2, 1)
    """
    return _each(_as_planes, arrays)


def _each(raised: Callable[[Tensor], Tensor], arrays: Sequence[TensorLike]) -> Any:
    results = tuple(map(raised, as_tensors(*arrays)))
    return results[0] if len(results) == 1 else results


def _as_vector(x: Tensor) -> Tensor:
    return expand_dims(x, range(1 - x.ndim))


def _as_rows(x: Tensor) -> Tensor:
    return expand_dims(x, range(2 - x.ndim))


def _as_planes(x: Tensor) -> Tensor:
    return expand_dims(_as_rows(x), 2 if x.ndim < 3 else ())


@op
def append(x: TensorLike, values: TensorLike, axis: int | None = None) -> Tensor:
    """A new tensor: `x` and then `values`, along `axis` or flattened.

    >>> vk.append([1, 2], 3).tolist()
    [1, 2, 3]
    """
    return concatenate([x, values], axis)


@op
def hstack(arrays: Sequence[TensorLike], *, dtype: DTypeLike | None = None) -> Tensor:
    """Join side by side: along axis 1, or vectors end to end. Dtypes mix as in `concatenate`.

    >>> vk.hstack([[1, 2], [8, 9]]).tolist()
    [1, 2, 8, 9]
    """
    parts = [_as_vector(x) for x in as_parts(arrays)]
    return concatenate(parts, int(parts[0].ndim > 1), dtype=dtype)


@op
def vstack(arrays: Sequence[TensorLike], *, dtype: DTypeLike | None = None) -> Tensor:
    """Join along axis 0, with vectors as rows. Dtypes mix as in `concatenate`.

    >>> vk.vstack([[1, 2], [8, 9]]).tolist()
    [[1, 2], [8, 9]]
    """
    return concatenate([_as_rows(x) for x in as_parts(arrays)], 0, dtype=dtype)


@op
def dstack(arrays: Sequence[TensorLike]) -> Tensor:
    """Join along axis 2, with matrices as an image's channels.

    >>> vk.dstack([[[1, 2]], [[8, 9]]]).tolist()
    [[[1, 8], [2, 9]]]
    """
    return concatenate([_as_planes(x) for x in as_parts(arrays)], 2)


@op
def column_stack(arrays: Sequence[TensorLike]) -> Tensor:
    """Join along axis 1, with vectors as columns.

    >>> vk.column_stack([[1, 2], [8, 9]]).tolist()
    [[1, 8], [2, 9]]
    """
    return concatenate([x.reshape(x.size, 1) if x.ndim < 2 else x for x in as_parts(arrays)], 1)


@op
def block(arrays: TensorLike | Sequence[Any]) -> Tensor:
    """Nested lists of blocks as one tensor. The innermost lists are joined along the last axis.

    >>> vk.block([[vk.eye(2), vk.zeros((2, 1))], [7, 8, 9]]).shape
    (3, 3)
    """
    depths, blocks = zip(*_blocks(arrays, 0), strict=True)
    if len(set(depths)) > 1:
        raise ShapeError("the blocks must all be in as many lists; wrap the others in []")
    device, rank = device_of(*blocks), max(depths[0], *map(np.ndim, blocks))

    def joined(item: Any, depth: int) -> Tensor:
        if depth:
            return concatenate([joined(each, depth - 1) for each in item], -depth)
        return expand_dims(x := as_tensor(item, device), range(rank - x.ndim))

    return joined(arrays, depths[0])


def _blocks(item: Any, depth: int) -> list[tuple[int, Any]]:
    if type(item) is tuple:
        raise DTypeError("blocks are arranged by lists, not tuples")
    if type(item) is not list:
        return [(depth, item)]
    if not item or depth == MAX_RANK:
        raise ShapeError(f"no list may be empty, or lie in {MAX_RANK} others")
    return [found for each in item for found in _blocks(each, depth + 1)]


# Other names, from NumPy and the Array API.
concat = concatenate


@array_op
def split(x: TensorLike, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    """Views of the parts of `x`, cut along `axis`.

    `indices_or_sections` is a number of equal parts, or a list of the indices to cut before.

    >>> [part.tolist() for part in vk.split([1, 2, 3, 4], [1, 3])]
    [[1], [2, 3], [4]]
    """
    x = as_tensor(x)
    axis = axis_index(axis, x.ndim)
    cuts = _cuts(x.shape[axis], indices_or_sections)
    return [view_of(_check_part, x, axis, start, stop) for start, stop in pairwise(cuts)]


def _cuts(size: int, indices_or_sections: object) -> list[int]:
    if is_sequence(indices_or_sections):
        return [0, *integers("indices_or_sections", indices_or_sections), size]
    sections = check_sections(indices_or_sections)
    if size % sections:
        raise ShapeError(
            f"an axis of size {size} has no {sections} equal parts; list the indices to cut at"
        )
    return [size // sections * part for part in range(sections + 1)]


def check_sections(value: object) -> int:
    sections = integer("indices_or_sections", value, minimum=1)
    if sections > _MAX_SECTIONS:
        raise LimitError(f"{sections:,} parts are past the limit of {_MAX_SECTIONS:,}; use reshape")
    return sections


def _check_part(x: Spec, index_map: IndexMap, axis: int, start: int, stop: int) -> Viewed:
    ranges = [range(size) for size in x.shape]
    ranges[axis] = ranges[axis][start:stop]
    return Viewed(sliced(x, ranges), index_map.sliced(ranges))


@array_op
def unstack(x: TensorLike, *, axis: int = 0) -> tuple[Tensor, ...]:
    """The slices of `x` along `axis`, each without that axis.

    >>> [each.tolist() for each in vk.unstack([[1, 2], [3, 4]], axis=1)]
    [[1, 3], [2, 4]]
    """
    x = as_tensor(x)
    axis = axis_index(axis, x.ndim)
    check_sections(max(x.shape[axis], 1))
    return tuple(x[(*[slice(None)] * axis, place)] for place in range(x.shape[axis]))


@array_op
def array_split(
    x: TensorLike, indices_or_sections: int | Sequence[int], axis: int = 0
) -> list[Tensor]:
    """As `split`, but where equal parts leave something over, the first ones are one longer.

    >>> [each.tolist() for each in vk.array_split([1, 2, 3], 2)]
    [[1, 2], [3]]
    """
    x = as_tensor(x)
    if is_sequence(indices_or_sections):
        return split(x, indices_or_sections, axis)
    sections = check_sections(indices_or_sections)
    least, longer = divmod(x.shape[axis_index(axis, x.ndim)], sections)
    return split(x, [least * part + min(part, longer) for part in range(1, sections)], axis)


@array_op
def hsplit(x: TensorLike, indices_or_sections: int | Sequence[int]) -> list[Tensor]:
    """`split` along axis 1, or along a vector. It undoes `hstack`.

    >>> [each.tolist() for each in vk.hsplit([[1, 2], [3, 4]], 2)]
    [[[1], [3]], [[2], [4]]]
    """
    x = as_tensor(x)
    return split(x, indices_or_sections, int(x.ndim > 1))


@array_op
def vsplit(x: TensorLike, indices_or_sections: int | Sequence[int]) -> list[Tensor]:
    """`split` along axis 0. It undoes `vstack`.

    >>> [each.tolist() for each in vk.vsplit([[1, 2], [3, 4]], 2)]
    [[[1, 2]], [[3, 4]]]
    """
    return split(x, indices_or_sections, 0)
