"""Merges axes across all the operands of a chain, and picks the cheapest way to read each."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from vkops._arguments import Shape
from vkops._dtypes import is_long
from vkops._kernels.elementwise.codes import Read
from vkops._kernels.elementwise.expression import Operand
from vkops._kernels.layout.index_map import Axis, IndexMap, adjoin
from vkops._plan import VECTOR_BYTES


@dataclass(frozen=True)
class Broadcast:
    """The output's merged sizes, and each operand's axes along them. Both are innermost first."""

    operands: Sequence[Operand]
    sizes: tuple[int, ...]
    axes: tuple[tuple[Axis, ...], ...]

    def axis_bits(self, number: int) -> int:
        """A bit for each axis that a dense operand has, or that a view pads."""
        is_view, axes = self.operands[number].view is not None, self.axes[number]
        flags = (axis.padded if is_view else axis.stride != 0 for axis in axes)
        return sum(flag << place for place, flag in enumerate(flags))

    def read(self, number: int, lanes: int) -> Read:
        """How to read an operand when each invocation covers `lanes` elements in a row."""
        operand, axes = self.operands[number], self.axis_bits(number)
        if operand.shape is None:
            return Read.NONE
        if operand.view is None and axes == 2 ** len(self.sizes) - 1 and lanes > 1:
            return Read.CONTIGUOUS
        if is_long(operand.dtype):
            return Read.GATHER
        if operand.view is not None:
            return self._read_view(operand.view, self.axes[number], lanes)
        # The innermost axes that the operand has, or lacks, one after another.
        alike = itertools.takewhile(lambda a: axes >> a & 1 == axes & 1, range(len(self.sizes)))
        if not axes or (lanes > 1 and math.prod(self.sizes[axis] for axis in alike) % lanes == 0):
            return Read.RUN if axes & 1 else Read.REPEATED
        if axes == 1 == operand.dtype.itemsize and lanes > 1:
            return Read.CYCLE
        nbytes = math.prod(operand.shape) * operand.dtype.itemsize
        return Read.PICK if nbytes <= VECTOR_BYTES else Read.GATHER

    def _read_view(self, view: IndexMap, axes: Sequence[Axis], lanes: int) -> Read:
        inner, *outer = axes
        if lanes == 1 or math.gcd(inner.size, inner.before, inner.after) % lanes:
            return Read.GATHER
        if inner.stride == 0:
            return Read.REPEATED
        aligned = math.gcd(view.offset, *(axis.stride for axis in outer)) % lanes == 0
        return Read.RUN if inner.stride == 1 and aligned else Read.STEPPED


def merge_axes(output: Shape, operands: Sequence[Operand]) -> Broadcast:
    """Drop unit axes, and merge neighbours that every operand treats alike."""
    maps = [each.view or IndexMap.dense(each.shape or ()) for each in operands]
    sizes: list[int] = []
    merged: list[list[Axis]] = []
    for back, size in enumerate(reversed(output), 1):
        if size == 1:
            continue
        axes = [
            each.axes[-back]
            if back <= len(each.axes) and each.axes[-back].size > 1
            else Axis(size, 0)
            for each in maps
        ]
        if merged and all(map(adjoin, axes, merged[-1])):
            sizes[-1] *= size
            merged[-1] = [
                outer.around(inner) for outer, inner in zip(axes, merged[-1], strict=True)
            ]
        else:
            sizes.append(size)
            merged.append(axes)
    merged = merged or [[Axis(1, 0)] * len(operands)]
    return Broadcast(operands, tuple(sizes) or (1,), tuple(zip(*merged, strict=True)))
