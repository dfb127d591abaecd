"""The reduction engine: any set of axes, as a short series of passes that form a tree."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._dtypes import DType
from vkops._kernels.common import (
    burst,
    ceil_div,
    filling_workgroup,
    with_vectors,
    workgroup_variants,
    workgroups_for,
)
from vkops._kernels.elementwise.chain import Chain
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Operand, Step
from vkops._kernels.elementwise.grafting import is_quick_to_read, through_view
from vkops._kernels.reduce.folding import QUAD, Folding
from vkops._kernels.reduce.passes import Pass, passes
from vkops._kernels.reduce.rows import LEAST_WORKGROUP, Rows
from vkops._kernels.views import SMALL, View
from vkops._plan import OUTPUT, Buffer, Dispatch, Input, Scratch, Span, Task, Value
from vkops._spec import Spec
from vkops._variants import Variant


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
        if self.before or chain.root.dtype != self.dtype or not chain.fits_beside(2, device):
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
        constants = self.folding.constants(self.dtype, self.output, first=first, last=last)
        push: dict[str, Value] = {
            "count": math.prod(self.shape[axis] for axis in self.axes),
            "reading": self.folding.reading(step.size),
            "writing": self.folding.writing(self.output, step.results, step.inner),
        }
        chain = self.before if first else None
        if chain:
            own, operands = chain.embedded(in_quads=step.aligned)
            constants, buffers = constants | own, [chain.table, buffers[1], *operands]
        shader = f"reduce/{'rows' if step.chunk else 'columns'}{'-chained' if chain else ''}"
        if not step.chunk:
            return by_columns(step, shader, buffers, constants, push, device, costly=bool(chain))
        rows = Rows(step, self.folding, self.dtype if first else None, bool(chain))
        return rows.dispatch(shader, buffers, constants, push, device)
