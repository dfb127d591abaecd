"""Merges axes across all operands, and picks the cheapest way to read each."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from vkops._arguments import Shape
from vkops._kernels.elementwise.codes import Access


@dataclass(frozen=True)
class Broadcast:
    """The output's merged sizes, innermost first, and for each operand a bit per axis it has."""

    sizes: tuple[int, ...]
    axes: tuple[int, ...]

    def access(self, operand: int, lanes: int, *, one_vector: bool = False) -> Access:
        """How to read an operand when each invocation covers `lanes` elements."""
        axes = self.axes[operand]
        if axes == 2 ** len(self.sizes) - 1:
            return Access.CONTIGUOUS
        # The innermost axes that the operand has, or lacks, one after another.
        alike = itertools.takewhile(lambda a: axes >> a & 1 == axes & 1, range(len(self.sizes)))
        if axes and math.prod(self.sizes[axis] for axis in alike) % lanes:
            return Access.PICK if one_vector else Access.GATHER
        return Access.RUN if axes & 1 else Access.REPEATED


def merge_axes(output: Shape, shapes: Sequence[Shape]) -> Broadcast:
    """Drop unit axes, and merge neighbours that every operand treats alike."""
    sizes: list[int] = []
    patterns: list[list[bool]] = []
    for back, size in enumerate(reversed(output), 1):
        pattern = [back <= len(shape) and shape[-back] == size for shape in shapes]
        if size == 1:
            continue
        if patterns and patterns[-1] == pattern:
            sizes[-1] *= size
        else:
            sizes.append(size)
            patterns.append(pattern)
    axes = (
        sum(pattern[operand] << axis for axis, pattern in enumerate(patterns))
        for operand in range(len(shapes))
    )
    return Broadcast(tuple(sizes) or (1,), tuple(axes))
