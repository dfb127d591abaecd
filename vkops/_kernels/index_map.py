"""Index maps, which say where each element of a view is found in its source."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vkops._arguments import Shape
from vkops._dtypes import Array, DType
from vkops._kernels.common import divisor
from vkops._kernels.dispatch import Buffer, Input, Table, Value
from vkops._kernels.layout.codes import Border, Push
from vkops._spec import Spec

_FIRST_INPUT = Input(0)

# Up to this many elements, a dispatch costs more than reading in any order does.
SMALL = 2**14
_NEAR = 2  # a stride at which most of each cache line is still used


class Axis(NamedTuple):
    """An axis of the output. The source covers it but for `before` and `after` positions."""

    size: int
    stride: int
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return self.size - self.before - self.after

    @property
    def padded(self) -> bool:
        return self.extent != self.size

    def around(self, inner: "Axis") -> "Axis":
        """This axis and one that adjoins it, as one."""
        size = inner.size
        return Axis(self.size * size, inner.stride, self.before * size, self.after * size)


@functools.lru_cache(1024)
def _dense_axes(*shape: int) -> tuple[Axis, ...]:
    return tuple(Axis(size, math.prod(shape[i + 1 :])) for i, size in enumerate(shape))


@dataclass(frozen=True)
class IndexMap:
    """The source address of an output position is `offset` plus its coordinates times strides."""

    axes: tuple[Axis, ...]
    offset: int = 0
    border: Border = Border.NONE

    @classmethod
    def dense(cls, shape: Sequence[int]) -> "IndexMap":
        """The map of a row-major tensor onto itself."""
        return cls(_dense_axes(*shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple([axis.size for axis in self.axes])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def inner(self) -> Axis:
        return self.axes[-1]

    def transposed(self, order: Sequence[int]) -> "IndexMap":
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def sliced(self, ranges: Sequence[range]) -> "IndexMap":
        pairs = list(zip(self.axes, ranges, strict=True))
        return IndexMap(
            tuple(Axis(len(kept), axis.stride * kept.step) for axis, kept in pairs),
            self.offset + sum(axis.stride * kept.start for axis, kept in pairs),
        )

    def broadcast(self, shape: Sequence[int]) -> "IndexMap":
        axes = (Axis(1, 0),) * (len(shape) - len(self.axes)) + self.axes
        pairs = zip(axes, shape, strict=True)
        return replace(
            self, axes=tuple(a if a.size == size else Axis(size, 0) for a, size in pairs)
        )

    def padded(self, widths: Sequence[tuple[int, int]], border: Border) -> "IndexMap":
        axes = (
            Axis(before + axis.size + after, axis.stride, before, after)
            for axis, (before, after) in zip(self.axes, widths, strict=True)
        )
        return IndexMap(tuple(axes), self.offset, border)

    def merged(self, *, padded_too: bool = True) -> "IndexMap":
        """The same map with as few axes as can be, and at least one."""
        axes: list[Axis] = []
        for axis in self.axes:
            if axis.size == 1 and not axis.padded:
                continue
            if axes and self._can_merge(axes[-1], axis) and (padded_too or not axes[-1].padded):
                axis = axes.pop().around(axis)
            axes.append(axis)
        border = self.border if any(axis.padded for axis in axes) else Border.NONE
        return IndexMap(tuple(axes) or (Axis(1, 1),), self.offset, border)

    def _can_merge(self, outer: Axis, inner: Axis) -> bool:
        return adjoin(outer, inner) and (not outer.padded or self.border == Border.CONSTANT)

    def in_bytes(self, itemsize: int) -> "IndexMap":
        """This map of elements as a merged map of bytes."""
        axes = [axis._replace(stride=axis.stride * itemsize) for axis in self.axes]
        return IndexMap((*axes, Axis(itemsize, 1)), self.offset * itemsize, self.border).merged()

    def grain(self) -> int:
        """The longest aligned piece of the source that this map always keeps in one piece."""
        *outer, inner = self.axes
        if inner.stride != 1 or (inner.padded and self.border != Border.CONSTANT):
            return 1
        strides = (axis.stride for axis in outer)
        return math.gcd(self.offset, inner.size, inner.before, inner.after, *strides)

    def widened(self, factor: int) -> "IndexMap":
        """This map in pieces of `factor` positions, which must divide `grain()`."""
        if factor == 1:
            return self
        *outer, (size, _, before, after) = self.axes
        axes = [axis._replace(stride=axis.stride // factor) for axis in outer]
        inner = Axis(size // factor, 1, before // factor, after // factor)
        return IndexMap((*axes, inner), self.offset // factor, self.border).merged()

    def is_identity(self) -> bool:
        """Whether it reads the source's first elements, in order."""
        return self.merged() == IndexMap.dense([self.size])

    def is_contiguous(self) -> bool:
        """Whether this merged map reads one range of the source, in order."""
        return self.axes == (Axis(self.size, 1),)

    def turning_axis(self) -> int | None:
        """The axis that is contiguous in the source, if it is not the innermost one here."""
        strides = [axis.stride for axis in self.axes]
        return strides.index(1) if 1 in strides and strides[-1] != 1 else None

    def rows_join(self) -> bool:
        """Whether runs go on across the second axis, which only its border kept from merging."""
        return len(self.axes) > 1 and self.inner.stride == 1 and adjoin(*self.axes[-2:])

    def run_length(self) -> int:
        """How many positions in a row are evenly spaced in the source, away from any border."""
        return self.inner.extent * (self.axes[-2].extent if self.rows_join() else 1)

    def words(self) -> list[int]:
        """This map as index_map.glsl reads it."""
        words = [self.offset]
        for axis in reversed(self.axes):
            words += (*divisor(axis.size), axis.stride)
            if self.border != Border.NONE:
                words += (axis.before, axis.extent)
        return words


def adjoin(outer: Axis, inner: Axis) -> bool:
    return not inner.padded and outer.stride == inner.size * inner.stride


class Encoded(NamedTuple):
    """What a dispatch needs for index_map.glsl."""

    buffer: Buffer
    constants: dict[str, int]
    push: dict[str, Value]


def encode(
    maps: Sequence[IndexMap], room: int = Push.MAP_WORDS, unused: Buffer = _FIRST_INPUT
) -> Encoded:
    """One map, or two: the first then gives positions in the second, and has no border.

    If they fit the `room` in the push constants, `unused` is bound in place of their table.
    """
    *front, last = maps
    words = [word for index_map in maps for word in index_map.words()]
    constants = {
        "RANK": len(last.axes),
        "FRONT_RANK": len(front[0].axes) if front else 0,
        "BORDER": last.border,
        "ROWS_JOIN": last.rows_join(),
        "SHALLOW": all(max(axis.before, axis.after) < axis.extent for axis in last.axes),
        "MAP_IN_TABLE": len(words) > room,
    }
    if len(words) > room:
        return Encoded(Table(np.array(words, np.int64).astype(np.uint32)), constants, {"map": []})
    return Encoded(unused, constants, {"map": words})


def composed(outer: IndexMap, inner: IndexMap) -> IndexMap | None:
    """The map with `outer`'s axes that reads what `inner` gives where `outer` points.

    There is one if each axis of `outer` moves along a single axis of `inner`. Where both have
    constant borders, the caller sees to it that they hold the same value.
    """
    inner = inner.merged(padded_too=False)
    if inner.border not in (Border.NONE, Border.CONSTANT):
        return None
    if inner.border != Border.NONE and outer.border not in (Border.NONE, Border.CONSTANT):
        return None
    units = [axis.stride for axis in IndexMap.dense(inner.shape).axes]
    axes, offset = [axis._replace(stride=0) for axis in outer.axes], inner.offset
    left = [place for place, axis in enumerate(outer.axes) if axis.extent > 1 and axis.stride]
    for along, unit in zip(inner.axes, units, strict=True):
        start = outer.offset // unit % along.size
        steps = {i: outer.axes[i].stride // unit for i in left if outer.axes[i].stride % unit == 0}
        left = [place for place in left if place not in steps]
        moves = [step * (outer.axes[place].extent - 1) for place, step in steps.items()]
        low, high = (start + sum(pick(move, 0) for move in moves) for pick in (min, max))
        if low < 0 or high >= along.size:
            return None
        if low < along.before or high >= along.size - along.after:
            if len(steps) != 1:
                return None
            ((place, step),) = steps.items()
            axes[place], start = _into_border(axes[place], start, step, along)
            if axes[place].extent <= 0:
                return None
        offset += (start - along.before) * along.stride
        for place, step in steps.items():
            axes[place] = axes[place]._replace(stride=step * along.stride)
    padded = any(axis.padded for axis in axes)
    return IndexMap(tuple(axes), offset, max(outer.border, inner.border) if padded else Border.NONE)


def _into_border(axis: Axis, start: int, step: int, along: Axis) -> tuple[Axis, int]:
    """`axis` with the positions that fall in `along`'s border added to its own, and its start."""
    first, last = along.before, along.size - along.after - 1
    near, far = (first - start, last - start) if step > 0 else (start - last, start - first)
    skipped, reached = max(-(-near // abs(step)), 0), min(far // abs(step) + 1, axis.extent)
    after = axis.after + axis.extent - reached
    return axis._replace(before=axis.before + skipped, after=after), start + skipped * step


def reshaped(index_map: IndexMap, shape: Shape) -> IndexMap | None:
    """The same elements in the same order, with an axis for each of `shape`."""
    return composed(IndexMap.dense(shape), index_map)


@dataclass(frozen=True)
class View:
    """`index_map` counts elements of `source`. `fill` is the bytes of one in a constant border."""

    source: Spec
    index_map: IndexMap
    fill: bytes

    @property
    def itemsize(self) -> int:
        return self.source.dtype.itemsize

    @property
    def is_affine(self) -> bool:
        """Whether every element is either the fill or at a sum of strides."""
        return self.index_map.border in (Border.NONE, Border.CONSTANT)

    @property
    def is_in_order(self) -> bool:
        """Whether neighbouring elements are near each other in the source."""
        inner = self.index_map.merged().inner
        return abs(inner.stride) <= _NEAR or self.index_map.size <= SMALL

    def border_value(self, dtype: DType) -> Array:
        return np.frombuffer(self.fill.ljust(dtype.itemsize, b"\0"), dtype, 1)
