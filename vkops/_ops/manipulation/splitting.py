"""Ops that cut a tensor into several."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from vkops._arguments import axis_index, integer, integers, is_sequence
from vkops._errors import LimitError, ShapeError
from vkops._kernels.index_map import IndexMap
from vkops._kernels.layout.remap import remap
from vkops._kernels.task import Task
from vkops._ops.engine import apply, op
from vkops._ops.operands import as_tensor
from vkops._ops.quantization.channels import sliced
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_MAX_SECTIONS = 2**20  # each is a tensor and a plan of its own


@op
def split(x: TensorLike, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    """`x` cut along `axis`.

    `indices_or_sections` is a number of equal parts, or a list of the indices to cut before.

    >>> [part.tolist() for part in vk.split([1, 2, 3, 4], [1, 3])]
    [[1], [2, 3], [4]]
    """
    x = as_tensor(x)
    axis = axis_index(axis, x.ndim)
    cuts = _cuts(x.shape[axis], indices_or_sections)
    return [apply(_check_part, (x,), axis, start, stop) for start, stop in pairwise(cuts)]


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


def _check_part(x: Spec, axis: int, start: int, stop: int) -> Task:
    ranges = [range(size) for size in x.shape]
    ranges[axis] = ranges[axis][start:stop]
    return remap(x, sliced(x, ranges), IndexMap.dense(x.shape).sliced(ranges))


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
