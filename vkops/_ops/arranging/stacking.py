"""NumPy's shorthands for joining and parting tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import DTypeLike

from vkops._arguments import axis_index, integer, is_sequence
from vkops._ops.core import alias, as_tensor, as_tensors, asarray, device_of
from vkops._ops.elementwise.operands import operand_group
from vkops._ops.engine import op
from vkops._ops.host_data import holds_tensors
from vkops._ops.layout import concatenate, expand_dims, split, stack
from vkops._ops.layout.joining import as_parts
from vkops._ops.layout.slicing import check_sections
from vkops._runtime.device import Device
from vkops._tensor import Tensor, TensorLike


@op
def array(
    data: TensorLike | Sequence[Any],
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    ndmin: int = 0,
    device: Device | None = None,
) -> Tensor:
    """As `asarray`, but always a new tensor, and lists may hold tensors, which are stacked.

    `ndmin` puts axes of size 1 in front, up to that rank. `copy` is as in `asarray`.

    >>> vk.array([vk.ones(2), [2, 3]], "int8").tolist()
    [[1, 1], [2, 3]]
    """
    data = _stacked(data, device) if holds_tensors(data) else data
    x = asarray(data, dtype, device=device, copy=copy and None)
    missing = integer("ndmin", ndmin) - x.ndim
    return expand_dims(x, range(missing)) if missing > 0 else alias(x)


def _stacked(items: Any, device: Device | None) -> Tensor:
    parts = [_stacked(item, device) if holds_tensors(item) else item for item in items]
    return stack(operand_group(*parts, device=device_of(*parts) or device))


@op
def ravel(x: TensorLike) -> Tensor:
    """The elements as a vector, with no copy.

    >>> vk.ravel([[1, 2], [3, 4]]).tolist()
    [1, 2, 3, 4]
    """
    return as_tensor(x).ravel()


@op
def atleast_1d(*arrays: TensorLike) -> Any:
    """Each tensor with one axis or more. Several give a tuple.

    >>> vk.atleast_1d(7).shape
    (1,)
    """
    return _each(_as_vector, arrays)


@op
def atleast_2d(*arrays: TensorLike) -> Any:
    """Each tensor with two axes or more: a vector becomes a row. Several give a tuple.

    >>> vk.atleast_2d([1, 2]).shape
    (1, 2)
    """
    return _each(_as_rows, arrays)


@op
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
def concat(arrays: Sequence[TensorLike], axis: int | None = 0) -> Tensor:
    """The Array API's name for `concatenate`."""
    return concatenate(arrays, axis)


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
def unstack(x: TensorLike, *, axis: int = 0) -> tuple[Tensor, ...]:
    """The slices of `x` along `axis`, each without that axis.

    >>> [each.tolist() for each in vk.unstack([[1, 2], [3, 4]], axis=1)]
    [[1, 3], [2, 4]]
    """
    x = as_tensor(x)
    axis = axis_index(axis, x.ndim)
    length = x.shape[axis]
    return tuple(part.squeeze(axis) for part in split(x, length, axis)) if length else ()


@op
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


@op
def hsplit(x: TensorLike, indices_or_sections: int | Sequence[int]) -> list[Tensor]:
    """`split` along axis 1, or along a vector. It undoes `hstack`.

    >>> [each.tolist() for each in vk.hsplit([[1, 2], [3, 4]], 2)]
    [[[1], [3]], [[2], [4]]]
    """
    x = as_tensor(x)
    return split(x, indices_or_sections, int(x.ndim > 1))


@op
def vsplit(x: TensorLike, indices_or_sections: int | Sequence[int]) -> list[Tensor]:
    """`split` along axis 0. It undoes `vstack`.

    >>> [each.tolist() for each in vk.vsplit([[1, 2], [3, 4]], 2)]
    [[[1, 2]], [[3, 4]]]
    """
    return split(x, indices_or_sections, 0)
