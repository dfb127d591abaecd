"""Ops that keep an evenly spaced range of each axis."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from vkops._arguments import axis_index, axis_indices, integer, integers, is_sequence
from vkops._errors import LimitError, ShapeError
from vkops._kernels.layout.index_map import IndexMap
from vkops._kernels.layout.remap import remap
from vkops._ops.core import as_tensor
from vkops._ops.engine import apply, op
from vkops._ops.layout.channels import sliced
from vkops._plan import Task
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

_MAX_SECTIONS = 2**20  # each is a tensor and a plan of its own


@op
def flip(x: TensorLike, axis: int | Sequence[int] | None = None) -> Tensor:
    """`x` in reverse order along the axes that `axis` names, or along all.

    >>> vk.flip([[1, 2], [3, 4]], axis=1).tolist()
    [[2, 1], [4, 3]]
    """
    return apply(_check_flip, (as_tensor(x),), axis)


def _check_flip(x: Spec, axis: object) -> Task:
    flipped = axis_indices(axis, x.ndim)
    ranges = [range(size)[:: -1 if index in flipped else 1] for index, size in enumerate(x.shape)]
    return remap(x, sliced(x, ranges), IndexMap.dense(x.shape).sliced(ranges))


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
