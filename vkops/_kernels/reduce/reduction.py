"""The reduction engine: any set of axes, as a short series of passes that form a tree."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._dtypes import DType
from vkops._kernels.common import (
    ceil_div,
    divisor,
    with_subgroups,
    with_vectors,
    workgroup_size,
    workgroup_variants,
    workgroups_for,
)
from vkops._kernels.elementwise.chain import Chain
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Operand, Step
from vkops._kernels.elementwise.grafting import is_quick_to_read, through_view
from vkops._kernels.reduce.folding import QUAD, WORD_BYTES, Folding
from vkops._kernels.views import SMALL, View
from vkops._plan import (
    OUTPUT,
    VECTOR_BYTES,
    Buffer,
    Dispatch,
    Input,
    Scratch,
    Span,
    Task,
    Value,
    round_up,
)
from vkops._spec import Spec
from vkops._variants import Variant

_LONGEST_RUN = 64  # what one invocation folds in sequence, which bounds a float sum's error
_SPLIT_RUN = 32  # the run when an axis takes several passes; the states cost 1/32 of a read
_LARGEST_TEAM = 32  # four teams fit the smallest workgroup
_TEAM_RUN = 8  # a team grows until each member reads this many vectors
_SHORTEST_ROW = 8
_SHORTEST_SHIFTED = 64  # bytes of a row, for reading the vectors around it to waste little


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


def quad_workgroups(elements: int, device: Capabilities) -> int:
    """Enough for an invocation to each quad."""
    return workgroups_for(ceil_div(elements, QUAD), device)


def team_size(quads: int, each: int) -> int:
    """The least power of two of invocations that cover `quads` with `each` apiece."""
    return 1 << (ceil_div(quads, each) - 1).bit_length()


@dataclass(frozen=True, eq=False)
class Reduction(Task):
    """The task that folds `axes` of an operand with `shape` and `dtype`."""

    output: Spec
    shape: Shape
    dtype: DType
    axes: tuple[int, ...]
    folding: Folding
    before: Chain | None = None  # steps that compute the operand

    @property
    def extents(self) -> tuple[int, ...]:
        first = next(passes(self.shape, self.axes))
        return first.outer, first.length, first.inner

    @property
    def unfused(self) -> "Reduction":
        return replace(self, before=None)

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        copy = Step(
            Op.CONVERT, Domain.BITS, (Operand(Input(0), self.shape, self.dtype),), self.dtype
        )
        chain = through_view(Chain(self.shape, copy), 0, view)
        quick = chain and is_quick_to_read(view, chain, 0, QUAD)
        return self.with_steps_before(0, chain, device) if chain and quick else None

    def with_steps_before(self, index: int, chain: Chain, device: Capabilities) -> Task | None:
        if self.before or chain.root.dtype != self.dtype or not chain.fits_beside(2, device):
            return None
        # Steps would take ragged rows a byte at a time, where separate kernels take vectors.
        of_bytes = {self.dtype.itemsize, *(each.dtype.itemsize for each in chain.operands)} == {1}
        ragged = not next(passes(self.shape, self.axes)).aligned
        slower = of_bytes and ragged and math.prod(self.shape) > SMALL
        return None if slower else replace(self, before=chain)

    def variants(self, device: Capabilities) -> list[Variant]:
        # A smaller workgroup would shrink the teams, and lengthen a float sum's runs.
        every = workgroup_variants(device, runs=(2, _TEAM_RUN))
        return [each for each in every if each.workgroup >= QUAD * _LARGEST_TEAM]

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return self.between(Input(0), OUTPUT, device)

    def between(
        self, source: Buffer, result: Buffer | Span, device: Capabilities, *, resume: bool = False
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
        buffers: Sequence[Buffer | Span],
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
        chain = self.before if first else None
        if chain:
            own, operands = chain.embedded(in_quads=step.aligned)
            constants, buffers = constants | own, [chain.table, buffers[1], *operands]
        shader = f"reduce/{'rows' if step.by_rows else 'columns'}{'-chained' if chain else ''}"
        if not step.by_rows:
            push["shape"] = step.columns
            return Dispatch(
                with_vectors(shader, device),
                buffers,
                quad_workgroups(step.results, device),
                constants,
                push,
            )
        itemsize = self.dtype.itemsize
        whole_vectors = step.length * itemsize % VECTOR_BYTES == 0
        # A float sum's order must not depend on where its row starts.
        any_start = not self.folding.rounds and step.length * itemsize >= _SHORTEST_SHIFTED
        lanes = QUAD
        if first and itemsize < WORD_BYTES and (whole_vectors or (any_start and not chain)):
            constants |= {"PACKED": True, "ALIGNED": whole_vectors}
            lanes = VECTOR_BYTES // itemsize
        run = device.variant.run or _TEAM_RUN
        team = min(team_size(ceil_div(step.length, lanes), run), _LARGEST_TEAM)
        push |= {"rows": step.outer, "row_length": step.length, "team_bits": team.bit_length() - 1}
        workgroups = ceil_div(step.outer, workgroup // team)
        rows = Dispatch(with_vectors(shader, device), buffers, workgroups, constants, push)
        return with_subgroups(rows, device)
