"""The reduction engine: any set of axes, as a short series of passes that form a tree.

The passes depend on the shape alone, which fixes the order of a float sum.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._dtypes import FLOAT64, DType, is_wide
from vkops._kernels.common import (
    burst,
    ceil_div,
    divisor,
    filling_workgroup,
    has_subgroups,
    power_of_two,
    team_size,
    with_subgroups,
    with_vectors,
    workgroup_variants,
    workgroups_for,
)
from vkops._kernels.dispatch import (
    OUTPUT,
    VECTOR_BYTES,
    Buffer,
    Dispatch,
    Input,
    Scratch,
    Span,
    Value,
    round_up,
)
from vkops._kernels.elementwise.chain import Chain
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Operand, Step
from vkops._kernels.elementwise.fusion import is_quick_to_read, through_view
from vkops._kernels.index_map import SMALL, View
from vkops._kernels.pieces import WORK_PER_DOUBLE
from vkops._kernels.reduce.codes import Finish, Fold, Mask
from vkops._kernels.reduce.teams import QUAD, WORD_BYTES, Folding
from vkops._kernels.task import Task
from vkops._spec import Spec
from vkops._variants import Variant

MOST_MEMBERS = 32  # that share a chunk of a row; four such teams fit the smallest workgroup
_LONGEST_RUN = 64  # what one invocation folds in sequence, which bounds a float sum's error
_SHORTEST_RUN = 8
_SHORTEST_ROW = 8
_SHORTEST_CHUNK, _LONGEST_CHUNK = (MOST_MEMBERS * QUAD * n for n in (_SHORTEST_RUN, _LONGEST_RUN))
_WORTH_A_PASS = 2**17  # elements; fewer take less time on a few cores than a dispatch does
# Invocations that give every core of a large GPU a workgroup, and those that hide its latency.
_ENOUGH, _PLENTY = 2**14, 2**17
_CPU_WORKGROUP = 32
_LARGE = 2**22  # elements; from here on, longer runs leave enough invocations
_SHORTEST_SHIFTED = 64  # bytes of a row, for reading the vectors around it to waste little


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
    wide: bool = False  # whether it loads 64-bit elements, whose last quad may pass a buffer's end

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
        slabs_aligned = (self.outer == 1 and not self.wide) or self.length * self.inner % QUAD == 0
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


LEAST_WORKGROUP = QUAD * MOST_MEMBERS


@dataclass(frozen=True)
class Rows:
    step: Pass
    folding: Folding
    dtype: DType | None  # of the elements; None for the states of an earlier pass
    chained: bool = False

    @property
    def _lanes(self) -> int:
        """The elements of one load."""
        if self.dtype is None or self.dtype.itemsize >= WORD_BYTES:
            return QUAD
        lanes = VECTOR_BYTES // self.dtype.itemsize
        # A float sum's order must not depend on where its row starts.
        any_start = not (self.folding.rounds or self.chained)
        is_long = self.step.length * self.dtype.itemsize >= _SHORTEST_SHIFTED
        return lanes if self._starts_whole(lanes) or (any_start and is_long) else QUAD

    def _starts_whole(self, lanes: int) -> bool:
        return self.step.length % lanes == 0

    @property
    def _aligned(self) -> bool:
        return self.step.aligned if self._lanes == QUAD else self._starts_whole(self._lanes)

    def _mask(self, burst_elements: int) -> Mask:
        step = self.step
        if step.length % burst_elements == step.chunk % burst_elements == 0:
            return Mask.NONE
        is_whole = self._starts_whole(self._lanes)
        if self.folding.ignores_repeats and (
            is_whole or (self._lanes == QUAD and not step.aligned)
        ):
            return Mask.REPEATS
        return Mask.LOADS if is_whole else Mask.LANES

    def dispatch(
        self,
        shader: str,
        buffers: Sequence[Buffer | Span],
        constants: Mapping[str, int],
        push: Mapping[str, Value],
        device: Capabilities,
    ) -> Dispatch:
        step, lanes = self.step, self._lanes
        loads = ceil_div(step.chunk, lanes)
        team = members = min(team_size(loads, 8 if step.size >= _LARGE else 4), MOST_MEMBERS)
        if device.kind == "cpu":
            team = 1
        elif has_subgroups(device):
            team = min(members, device.limits.subgroup_size)
        members = members if self.folding.rounds else team
        if self.chained:  # each load is a copy of the steps' code
            most = 1 if device.kind == "cpu" else QUAD * QUAD // lanes
        else:
            most = 2 if lanes == QUAD and not self._aligned else 8 if lanes == QUAD else 4
        most = min(most, 2) if self.folding.is_double else most
        together = burst(ceil_div(loads, members), most, device)
        usual = _CPU_WORKGROUP if device.kind == "cpu" else LEAST_WORKGROUP
        workgroup = min(device.variant.workgroup or usual, device.limits.max_invocations)
        layout = {
            "WORKGROUP": workgroup,
            "ALIGNED": self._aligned,
            "PACKED": lanes > QUAD,
            "MEMBERS": members,
            "TEAM": team,
            "BURST": together,
            "MASK": self._mask(together * members * lanes),
        }
        dispatch = Dispatch(
            with_vectors(shader, device),
            buffers,
            ceil_div(step.results, workgroup // team),
            {**constants, **layout},
            {**push, "rows": step.rows},
        )
        return with_subgroups(dispatch, device)


def quad_workgroups(elements: int, device: Capabilities) -> int:
    """Enough for an invocation to each quad."""
    return workgroups_for(ceil_div(elements, QUAD), device)


def by_columns(
    step: Pass,
    shader: str,
    buffers: Sequence[Buffer | Span],
    constants: dict[str, int],
    push: dict[str, Value],
    device: Capabilities,
    *,
    costly: bool,
) -> Dispatch:
    """A pass on columns.glsl. A `costly` one has much code for each load."""
    quads = ceil_div(step.results, QUAD)
    workgroup, most = filling_workgroup(quads, device), 8 if step.aligned else 2
    if costly:
        most = 1 if device.kind == "cpu" else min(most, 4)
    layout = {"ALIGNED": step.aligned, "BURST": burst(step.lines, most, device)}
    return Dispatch(
        with_vectors(shader, device),
        buffers,
        ceil_div(quads, workgroup),
        constants | layout | {"WORKGROUP": workgroup},
        push | {"shape": step.columns},
    )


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
        fits = chain.fits_beside(2, device, wide=True)
        if self.before or chain.root.dtype != self.dtype or not fits:
            return None
        # Steps would take ragged rows a byte at a time, where separate kernels take vectors.
        of_bytes = {self.dtype.itemsize, *(each.dtype.itemsize for each in chain.operands)} == {1}
        ragged = not next(passes(self.shape, self.axes)).aligned
        slower = of_bytes and ragged and math.prod(self.shape) > SMALL
        return None if slower else replace(self, before=chain)

    def variants(self, device: Capabilities) -> list[Variant]:
        return [each for each in workgroup_variants(device) if each.workgroup >= LEAST_WORKGROUP]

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
        chain, folding = self.before if first else None, self.folding
        has_wide_steps = chain is not None and chain.is_wide
        step = replace(step, wide=has_wide_steps or (first and is_wide(self.dtype)))
        # No pass takes in so many narrow integers that their sum would need 32 bits.
        is_short = first and folding.fold is Fold.WIDE_SUM and self.dtype.itemsize < WORD_BYTES
        folding = replace(folding, fold=Fold.INTEGER_SUM) if is_short else folding
        constants = folding.constants(self.dtype, self.output, first=first, last=last)
        if is_short and (not last or folding.finish is Finish.STATE):
            constants["WIDENS"] = True
        push: dict[str, Value] = {
            "count": math.prod(self.shape[axis] for axis in self.axes),
            "reading": self.folding.reading(step.size),
            "writing": self.folding.writing(self.output, step.results, step.inner),
        }
        if chain:
            own, operands = chain.embedded(in_quads=step.aligned)
            constants, buffers = constants | own, [chain.table, buffers[1], *operands]
        shader = f"reduce/{'rows' if step.chunk else 'columns'}{'-chained' if chain else ''}"
        has_doubles = (
            self.dtype == FLOAT64 or folding.is_double or (last and self.output.dtype == FLOAT64)
        )
        shader += "-double" * (has_wide_steps or has_doubles)
        if not step.chunk:
            costly = bool(chain) or folding.is_double
            dispatch = by_columns(step, shader, buffers, constants, push, device, costly=costly)
        else:
            rows = Rows(step, folding, self.dtype if first else None, bool(chain))
            dispatch = rows.dispatch(shader, buffers, constants, push, device)
        terms = folding.is_double + (chain.cost if chain and chain.is_double else 0)
        return replace(dispatch, work=WORK_PER_DOUBLE * terms * step.size) if terms else dispatch
