"""Grids of coordinates, and special matrices."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import DTypeLike

from vkops._arguments import ShapeLike, axis_indices, choice, flag, integer, integers
from vkops._dtypes import BOOL, FLOAT64, INT32, INT64, promote
from vkops._errors import ArgumentError, IndexRangeError, ShapeError
from vkops._kernels.index_map import Axis, IndexMap
from vkops._ops.checks import require
from vkops._ops.creation.ranges import arange, linspace, positions
from vkops._ops.decorators import array_op, op
from vkops._ops.indexing.take import check_index_dtype, check_range, host_indices
from vkops._ops.logic import where
from vkops._ops.manipulation.joining import atleast_1d, concatenate, stack
from vkops._ops.manipulation.padding import pad
from vkops._ops.manipulation.shape import as_matrices, broadcast_arrays
from vkops._ops.operands import as_tensor, as_tensors, device_of, operand_group
from vkops._ops.quantization.checks import followed
from vkops._ops.sorting import flatnonzero
from vkops._ops.views import Viewed, copy_on_write, view_of
from vkops._runtime.device import Device
from vkops._spec import Spec, check_limits
from vkops._tensor import Tensor, TensorLike


@array_op
def meshgrid(
    *arrays: TensorLike,
    indexing: Literal["xy", "ij"] = "xy",
    sparse: bool = False,
    copy: bool = True,
) -> tuple[Tensor, ...]:
    """The coordinates of each point of a grid, from a vector of them for each axis.

    Args:
        arrays: the vectors.
        indexing: with "ij", vector `i` runs along axis `i`. "xy" swaps the first two, as in images.
        sparse: leave the other axes at size 1, which takes no memory and broadcasts alike.
        copy: with False, they are views of the vectors.

    >>> [each.tolist() for each in vk.meshgrid([1, 2], [8, 9])]
    [[[1, 2], [1, 2]], [[8, 8], [9, 9]]]
    """
    axes = list(range(len(arrays)))
    if choice("indexing", indexing, ("xy", "ij")) == "xy":
        axes[:2] = axes[:2][::-1]
    lines = tuple(
        x.reshape([x.size if other == axis else 1 for other in range(len(axes))])
        for x, axis in zip(as_tensors(*arrays), axes, strict=True)
    )
    grids = lines if flag("sparse", sparse) else broadcast_arrays(*lines)
    return tuple(map(copy_on_write, grids)) if flag("copy", copy) else grids


@op
def indices(
    shape: ShapeLike, dtype: DTypeLike = "int64", *, device: Device | None = None
) -> Tensor:
    """Each element's coordinates in a tensor of this shape, with one plane for each axis.

    >>> vk.indices((1, 2)).tolist()
    [[[0, 0]], [[0, 1]]]
    """
    lines = (
        arange(size, dtype=dtype, device=device) for size in integers("shape", shape, minimum=0)
    )
    return stack(meshgrid(*lines, indexing="ij"))


@array_op
def ix_(*vectors: TensorLike) -> tuple[Tensor, ...]:
    """An index that picks every combination of these indices or masks, one for each axis.

    >>> vk.arange(9).reshape(3, 3)[vk.ix_([0, 2], [1, 2])].tolist()
    [[1, 2], [7, 8]]
    """
    tensors = as_tensors(*vectors)
    if any(x.ndim != 1 for x in tensors):
        raise ShapeError("each index must be a vector; ravel it")
    lines = (flatnonzero(x) if x.dtype == BOOL or not x.size else x for x in tensors)
    return meshgrid(*lines, indexing="ij", sparse=True, copy=False)


@op
def unravel_index(indices: TensorLike, shape: ShapeLike) -> tuple[Tensor, ...]:
    """The coordinates in `shape` of flat indices, which follow the rules of `take`.

    >>> [each.item() for each in vk.unravel_index(5, (2, 3))]
    [1, 2]
    """
    sizes = integers("shape", shape, minimum=1)
    count = math.prod(sizes)
    if not isinstance(indices, Tensor):
        check_range(indices := host_indices(indices), count)
    (flat,) = as_tensors(indices)
    check_index_dtype(flat.spec)
    flat = flat.astype(INT64, overflow="saturate")
    if isinstance(indices, Tensor):
        message = f"an index is out of range for {count} elements"
        require((flat >= -count) & (flat < count), "unravel_index", IndexRangeError, message)
    return tuple(flat // math.prod(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes))


@dataclass(frozen=True)
class _Brackets:
    function: Callable[[Any], Any]

    def __getitem__(self, key: Any) -> Any:
        return self.function(key)


def _line(span: object) -> Tensor:
    """The numbers of a slice. An imaginary step is how many there are, with both ends."""
    if not isinstance(span, slice) or span.stop is None:
        raise ArgumentError(f"write a range as start:stop:step, with its stop, not as {span!r}")
    start = 0 if span.start is None else span.start
    if isinstance(span.step, complex):
        spaced: Tensor = linspace(start, span.stop, int(abs(span.step)))
        return spaced
    return arange(start, span.stop, 1 if span.step is None else span.step)


def _grid(spans: tuple[object, ...], sparse: bool) -> tuple[Tensor, ...]:
    lines = [_line(span) for span in spans]
    dtype = promote(*(line.dtype for line in lines))
    return meshgrid(*(line.astype(dtype) for line in lines), indexing="ij", sparse=sparse)


def _parts(key: Any) -> list[Tensor]:
    items = key if isinstance(key, tuple) else (key,)
    if any(isinstance(item, str) for item in items):
        raise ArgumentError("r_ and c_ take no text; use concatenate with axis=")
    parts = operand_group(*(_line(item) if isinstance(item, slice) else item for item in items))
    return [atleast_1d(part) for part in parts]


mgrid = _Brackets(lambda key: stack(_grid(key, False)) if isinstance(key, tuple) else _line(key))
ogrid = _Brackets(lambda key: _grid(key, True) if isinstance(key, tuple) else _line(key))
r_ = _Brackets(lambda key: concatenate(_parts(key)))
c_ = _Brackets(lambda key: concatenate([x[:, None] if x.ndim < 2 else x for x in _parts(key)], -1))


@op
def eye(
    n_rows: int,
    n_cols: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: Device | None = None,
) -> Tensor:
    """A matrix with ones on the diagonal `k` above the main one; square and float64 by default.

    >>> vk.eye(2, 3, k=1, dtype=int).tolist()
    [[0, 1, 0], [0, 0, 1]]
    """
    rows = integer("n_rows", n_rows, minimum=0)
    columns = rows if n_cols is None else integer("n_cols", n_cols, minimum=0)
    spec = check_limits(Spec((rows, columns), FLOAT64 if dtype is None else dtype))
    offsets = positions(columns, device) - positions(rows, device).reshape(rows, 1)
    return (offsets == integer("k", k)).astype(spec.dtype)


@op
def identity(n: int, dtype: DTypeLike | None = None, *, device: Device | None = None) -> Tensor:
    """`eye(n)`: the identity matrix of `n` rows."""
    return eye(n, dtype=dtype, device=device)


@op
def tril(x: TensorLike, k: int = 0) -> Tensor:
    """Each matrix with zeros above diagonal `k`. The main one is 0, and those above it positive.

    >>> vk.tril([[1, 2], [3, 4]]).tolist()
    [[1, 0], [3, 4]]
    """
    x = as_tensor(x)
    return where(_up_to_diagonal(x, integer("k", k)), x, False)


@op
def triu(x: TensorLike, k: int = 0) -> Tensor:
    """Each matrix with zeros below diagonal `k`. The main one is 0, and those above it positive.

    >>> vk.triu([[1, 2], [3, 4]], 1).tolist()
    [[0, 2], [0, 0]]
    """
    x = as_tensor(x)
    return where(_up_to_diagonal(x, integer("k", k) - 1), False, x)


def _up_to_diagonal(x: Tensor, k: int) -> Tensor:
    """Where a matrix is on or below it. As in NumPy, a vector is each row of a square."""
    rows, columns = x.shape * 2 if x.ndim == 1 else as_matrices(x).shape[-2:]
    k, device = min(max(k, -rows), columns), device_of(x)
    return arange(k, k + rows, 1, INT32, device=device)[:, None] >= positions(columns, device)


@array_op
def diagonal(x: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The elements at `i` along `axis1` and `i + offset` along `axis2`, as a new last axis.

    It is a read-only view; `fill_diagonal` writes there.

    >>> vk.diagonal([[1, 2], [3, 4]]).tolist()
    [1, 4]
    """
    return view_of(check_diagonal, as_matrices(x), offset, axis1, axis2, False)


def check_diagonal(
    x: Spec, index_map: IndexMap, offset: object, axis1: object, axis2: object, is_writeable: bool
) -> Viewed:
    pair, shift = axis_indices((axis1, axis2), x.ndim), integer("offset", offset)
    axes = index_map.axes
    rows, columns = (axes[axis] for axis in pair)
    top, left = max(-shift, 0), max(shift, 0)
    length = max(min(rows.size - top, columns.size - left), 0)
    others = [axis for axis in range(x.ndim) if axis not in pair]
    line = IndexMap(
        (*(axes[axis] for axis in others), Axis(length, rows.stride + columns.stride)),
        index_map.offset + top * rows.stride + left * columns.stride,
    )
    return Viewed(followed(x, line.shape, [*others, None]), line, is_writeable)


@array_op
def diag(x: TensorLike, k: int = 0) -> Tensor:
    """A matrix's diagonal `k`; or, of a vector, the square matrix that has only that diagonal.

    >>> vk.diag([1, 2]).tolist()
    [[1, 0], [0, 2]]
    """
    x, k = as_tensor(x), integer("k", k)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ShapeError(f"shape {x.shape} is no vector or matrix; use diagonal")
    count = x.size
    # Rows one longer than the square's move each element one place further right.
    square = pad(x.reshape(count, 1), ((0, 0), (0, count))).ravel()[: count * count]
    above, below = max(k, 0), max(-k, 0)
    return pad(square.reshape(count, count), ((below, above), (above, below)))


@op
def vander(x: TensorLike, n: int | None = None, increasing: bool = False) -> Tensor:
    """The matrix of each element of a vector to the powers from `n - 1` down to 0, or up.

    >>> vk.vander([2, 3], 3).tolist()
    [[4, 2, 1], [9, 3, 1]]
    """
    x = as_tensor(x)
    if x.ndim != 1:
        raise ShapeError(f"x must be a vector, not of shape {x.shape}; ravel it")
    count = x.size if n is None else integer("n", n, minimum=0)
    factors = where(positions(count, device_of(x)) == 0, True, x[:, None])
    powers = factors.cumprod(1, promote(x.dtype, INT64))
    return powers if flag("increasing", increasing) else powers[:, ::-1]
