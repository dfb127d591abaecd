"""Plans shaders/reduce/norm.comp and variance.comp."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._dtypes import DType
from vkops._kernels.common import type_code
from vkops._kernels.dispatch import OUTPUT, Buffer, Dispatch, Input, Scratch, Value, round_up
from vkops._kernels.elementwise.expression import Step
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.reduce.codes import Fold
from vkops._kernels.reduce.reduction import Pass, Reduction, Rows
from vkops._kernels.reduce.teams import QUAD, WORD_BYTES, Folding, Lines, team_variants
from vkops._kernels.task import Task
from vkops._spec import Spec
from vkops._variants import Variant

LONGEST_LINE = 2**18  # the smallest workgroup's longest walk

_MOMENTS = Folding(Fold.MOMENTS)
_PLANES = 3  # of a state: two sums and their centre


@dataclass(frozen=True, eq=False)
class Norm(Task):
    """Its operands are x, and the weight and the bias where it has their dtypes."""

    output: Spec
    x: DType
    weight: DType | None
    bias: DType | None
    lines: Lines
    centred: bool
    epsilon: float

    @property
    def extents(self) -> tuple[int, ...]:
        return self.lines.outer, self.lines.length, self.lines.inner

    def variants(self, device: Capabilities) -> list[Variant]:
        return team_variants(device)

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        constants: dict[str, int] = {
            "TYPE": type_code(self.x),
            "OUT_TYPE": type_code(self.output.dtype),
            "CENTRED": self.centred,
        }
        weighted, biased = self.weight is not None, self.bias is not None
        if self.weight is not None:
            constants |= {"WEIGHTED": True, "WEIGHT_TYPE": type_code(self.weight)}
        if self.bias is not None:
            constants |= {"SHIFTED": True, "BIAS_TYPE": type_code(self.bias)}
        buffers = Input(0), OUTPUT, Input(int(weighted)), Input(weighted + biased)
        push = {"epsilon": self.epsilon}
        return [self.lines.dispatch("reduce/norm", buffers, constants, push, device)]


@dataclass(frozen=True, eq=False)
class RowVariance(Task):
    """Plans shaders/reduce/variance.comp."""

    output: Spec
    dtype: DType
    length: int
    divisor: float
    root: bool

    def _passes(self) -> Iterator[Pass]:
        yield (step := Pass.by_rows(self.output.size, self.length))
        while step.left > 1:
            yield (step := Pass.by_rows(step.outer, step.left))

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        steps, dispatches, span = list(self._passes()), [], 1
        states = [Scratch(_PLANES * WORD_BYTES * round_up(s.results, QUAD)) for s in steps[:-1]]
        buffers: list[Buffer] = [Input(0), *states, OUTPUT]
        for step, pair in zip(steps, itertools.pairwise(buffers), strict=True):
            first, last = step is steps[0], step is steps[-1]
            constants = _MOMENTS.constants(self.dtype, self.output, first=first, last=last)
            constants["ROOT"] = self.root and last
            push: dict[str, Value] = {"count": self.length, "span": span, "divisor": self.divisor}
            push["reading"] = _MOMENTS.reading(step.size)
            rows = Rows(step, _MOMENTS, self.dtype if first else None)
            dispatches.append(rows.dispatch("reduce/variance", pair, constants, push, device))
            span *= step.chunk
        return dispatches


@dataclass(frozen=True, eq=False)
class Spread(Task):
    """The sum of squared distances from the mean, which reads the data a second time.

    It folds the distances as they are computed, where the device binds enough buffers for that.
    """

    distances: Step
    moments: Reduction

    @property
    def output(self) -> Spec:
        return self.moments.output

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        spec = Spec(self.moments.shape, self.moments.dtype)
        stored = Elementwise(spec, self.distances, Scratch(spec.nbytes))
        if not spec.size:
            return self.moments.between(stored.target, OUTPUT, device)
        if fused := self.moments.with_steps_before(0, stored.chain, device):
            return fused.dispatches(device)
        return [*stored.dispatches(device), *self.moments.between(stored.target, OUTPUT, device)]
