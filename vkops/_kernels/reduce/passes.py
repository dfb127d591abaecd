"""Divides a reduction into passes, by its shape alone: that settles the order of a float sum."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vkops._arguments import Shape
from vkops._kernels.common import ceil_div, divisor, power_of_two
from vkops._kernels.reduce.folding import QUAD
from vkops._plan import Value, round_up

MOST_MEMBERS = 32  # that share a chunk of a row; four such teams fit the smallest workgroup
_LONGEST_RUN = 64  # what one invocation folds in sequence, which bounds a float sum's error
_SHORTEST_RUN = 8
_SHORTEST_ROW = 8
_SHORTEST_CHUNK, _LONGEST_CHUNK = (MOST_MEMBERS * QUAD * n for n in (_SHORTEST_RUN, _LONGEST_RUN))
_WORTH_A_PASS = 2**17  # elements; fewer take less time on a few cores than a dispatch does
# Invocations that give every core of a large GPU a workgroup, and those that hide its latency.
_ENOUGH, _PLENTY = 2**14, 2**17


@dataclass(frozen=True)
class Pass:
    """Folds [outer, length, inner] to [outer, left, inner].

    With a `chunk`, each state takes so many neighbours. Otherwise state i takes i, i + left, ...
    """

    outer: int
    length: int
    inner: int
    left: int
    chunk: int = 0

    @classmethod
    def by_columns(cls, outer: int, length: int, inner: int) -> "Pass":
        size = outer * length * inner
        run = _LONGEST_RUN
        if size >= _WORTH_A_PASS:
            run = min(max(power_of_two(size // (QUAD * _ENOUGH)), _SHORTEST_RUN), run)
        is_whole = length <= min(2 * run, _LONGEST_RUN)
        return cls(outer, length, inner, 1 if is_whole else round_up(ceil_div(length, run), QUAD))

    @classmethod
    def by_rows(cls, outer: int, length: int) -> "Pass":
        size = outer * length
        is_idle = outer * MOST_MEMBERS < _ENOUGH and size >= _WORTH_A_PASS
        if length <= (_SHORTEST_CHUNK if is_idle else _LONGEST_CHUNK):
            return cls(outer, length, 1, 1, length)
        chunk = power_of_two(size * MOST_MEMBERS // _PLENTY)
        chunk = min(max(chunk, _SHORTEST_CHUNK), _LONGEST_CHUNK)
        return cls(outer, length, 1, ceil_div(length, chunk), chunk)

    @classmethod
    def fastest(cls, outer: int, length: int, inner: int) -> "Pass":
        if inner == 1 and length >= _SHORTEST_ROW:
            return cls.by_rows(outer, length)
        return cls.by_columns(outer, length, inner)

    @property
    def size(self) -> int:
        return self.outer * self.length * self.inner

    @property
    def results(self) -> int:
        return self.outer * self.left * self.inner

    @property
    def lines(self) -> int:
        """That an invocation of a pass by columns goes down."""
        return ceil_div(self.length, self.left)

    @property
    def aligned(self) -> bool:
        """Whether every quad that the pass loads starts at a multiple of 4."""
        slabs_aligned = self.outer == 1 or self.length * self.inner % QUAD == 0
        return slabs_aligned and (self.chunk > 0 or self.left * self.inner % QUAD == 0)

    @property
    def columns(self) -> Value:
        """The shaders' `Columns`."""
        return divisor(self.left * self.inner), self.lines, self.length * self.inner, self.results

    @property
    def rows(self) -> Value:
        """The shaders' `Rows`."""
        return self.length, self.chunk, divisor(self.left), self.results


def passes(shape: Shape, axes: Sequence[int]) -> Iterator[Pass]:
    """At least one pass. The longest run of reduced axes goes first, as it leaves the least."""
    if not math.prod(shape):
        kept = math.prod(size for axis, size in enumerate(shape) if axis not in axes)
        yield Pass(kept, 0, 1, 1)
        return
    runs = itertools.groupby(
        (axis for axis, size in enumerate(shape) if size > 1), axes.__contains__
    )
    merged = [(reduced, math.prod(shape[axis] for axis in run)) for reduced, run in runs]
    sizes = [size for _, size in merged]
    targets = [index for index, (reduced, _) in enumerate(merged) if reduced]
    if not targets:
        yield Pass(1, 1, math.prod(sizes), 1)
    for index in sorted(targets, key=lambda index: -sizes[index]):
        while sizes[index] > 1:
            step = Pass.fastest(
                math.prod(sizes[:index]), sizes[index], math.prod(sizes[index + 1 :])
            )
            sizes[index] = step.left
            yield step
