"""The reduction engine: any set of axes, as a short series of passes that form a tree."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._dtypes import DType
from vkops._kernels.common import ceil_div, divisor, flat_grid, with_vectors, workgroup_size
from vkops._kernels.reduce.folding import QUAD, WORD_BYTES, Folding
from vkops._plan import (
    OUTPUT,
    VECTOR_BYTES,
    Buffer,
    Dispatch,
    Input,
    Scratch,
    Value,
    Window,
    round_up,
)
from vkops._spec import Spec

_LONGEST_RUN = 64  # what one invocation folds in sequence, which bounds a float sum's error
_SPLIT_RUN = 32  # the run when an axis takes several passes; the states cost 1/32 of a read
_LARGEST_TEAM = 32  # four teams fit the smallest workgroup
_TEAM_RUN = 8  # a team grows until each member reads this many quads
_SHORTEST_ROW = 8


@dataclass(frozen=True)
class Pass:
    """Folds [outer, length, inner] to [outer, left, inner]: state i takes i, i + left, ..."""

    outer: int
    length: int
    inner: int
    left: int
    by_rows: bool = False

    @classmethod
    def by_columns(cls, outer: int, length: int, inner: int) -> "Pass":
        left = 1 if length <= _LONGEST_RUN else round_up(ceil_div(length, _SPLIT_RUN), QUAD)
        return cls(outer, length, inner, left)

    @classmethod
    def fastest(cls, outer: int, length: int, inner: int) -> "Pass":
        if inner == 1 and _SHORTEST_ROW <= length <= _LARGEST_TEAM * _LONGEST_RUN * QUAD:
            return cls(outer, length, inner, 1, by_rows=True)
        return cls.by_columns(outer, length, inner)

    @property
    def results(self) -> int:
        return self.outer * self.left * self.inner

    @property
    def aligned(self) -> bool:
        """Whether every quad that the pass loads starts at a multiple of 4."""
        slabs_aligned = self.outer == 1 or self.length * self.inner % QUAD == 0
        return slabs_aligned and (self.by_rows or self.left * self.inner % QUAD == 0)

    @property
    def columns(self) -> Value:
        """The shaders' `Columns`."""
        lines = ceil_div(self.length, self.left)
        return divisor(self.left * self.inner), lines, self.length * self.inner, self.results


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


def quad_grid(elements: int, device: Capabilities) -> tuple[int, int, int]:
    """A grid with an invocation for each quad."""
    return flat_grid(ceil_div(elements, QUAD * workgroup_size(device)), device)


def team_size(quads: int, each: int) -> int:
    """The least power of two of invocations that cover `quads` with `each` apiece."""
    return 1 << (ceil_div(quads, each) - 1).bit_length()


@dataclass(frozen=True)
class Reduction:
    """The task that folds `axes` of an operand with `shape` and `dtype`."""

    output: Spec
    shape: Shape
    dtype: DType
    axes: tuple[int, ...]
    folding: Folding

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return self.between(Input(0), OUTPUT, device)

    def between(
        self, source: Buffer, result: Buffer | Window, device: Capabilities, *, resume: bool = False
    ) -> list[Dispatch]:
        """The passes from `source`, which holds states if `resume` is set, to `result`."""
        steps = list(passes(self.shape, self.axes))
        states = [Scratch(self.folding.state_bytes(step.results)) for step in steps[:-1]]
        buffers = itertools.pairwise([source, *states, result])
        return [
            self._dispatch(step, pair, device, step is steps[0] and not resume, step is steps[-1])
            for step, pair in zip(steps, buffers, strict=True)
        ]

    def _dispatch(
        self,
        step: Pass,
        buffers: Sequence[Buffer | Window],
        device: Capabilities,
        first: bool,
        last: bool,
    ) -> Dispatch:
        workgroup = workgroup_size(device)
        constants = self.folding.constants(self.dtype, self.output, first=first, last=last)
        constants |= {"WORKGROUP": workgroup, "ALIGNED": step.aligned}
        push: dict[str, Value] = {
            "count": math.prod(self.shape[axis] for axis in self.axes),
            "reading": self.folding.reading(step.outer * step.length * step.inner),
            "writing": self.folding.writing(self.output, step.results, step.inner),
        }
        if not step.by_rows:
            push["shape"] = step.columns
            return Dispatch(
                with_vectors("reduce/columns", device),
                buffers,
                quad_grid(step.results, device),
                constants,
                push,
            )
        itemsize = self.dtype.itemsize
        whole_vectors = step.length * itemsize % VECTOR_BYTES == 0
        constants["PACKED"] = first and itemsize < WORD_BYTES and whole_vectors
        team = min(team_size(ceil_div(step.length, QUAD), _TEAM_RUN), _LARGEST_TEAM)
        push |= {"rows": step.outer, "row_length": step.length, "team_bits": team.bit_length() - 1}
        grid = flat_grid(ceil_div(step.outer, workgroup // team), device)
        return Dispatch(with_vectors("reduce/rows", device), buffers, grid, constants, push)
