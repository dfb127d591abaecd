"""Pooling: the reduction engine's arithmetic over a sliding window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vkops._capabilities import Capabilities
from vkops._dtypes import is_long
from vkops._kernels.common import with_vectors, workgroup_size, workgroup_variants
from vkops._kernels.reduce.folding import QUAD, Folding
from vkops._kernels.reduce.images import Planes
from vkops._kernels.reduce.reduction import quad_workgroups
from vkops._plan import OUTPUT, Buffer, Dispatch, Input, Scratch, Task
from vkops._spec import Spec
from vkops._variants import Variant

LONGEST_SIDE = 2**14  # some drivers end a shader's loops after 65,535 iterations in all
_WORK_PER_CELL = 16
_LARGEST_AREA = 256  # a larger window is folded across, and then down


class Slide(NamedTuple):
    """The shader's `Sweep`."""

    extent: int
    taps: int
    stride: int = 1
    before: int = 0

    @property
    def cells(self) -> int:
        """The most cells of the image that the window covers."""
        return min(self.taps, self.extent)


@dataclass(frozen=True, eq=False)
class Pooling(Task):
    """The task that folds a window at each pixel of `result`."""

    output: Spec
    result: Planes
    down: Slide
    across: Slide
    folding: Folding

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        if self.down.cells * self.across.cells <= _LARGEST_AREA or self.down.cells == 1:
            return [self._dispatch(Input(0), OUTPUT, device)]
        states = Scratch(self.folding.state_bytes(self._row_states.size))
        return [self._dispatch(Input(0), states, device), self._dispatch(states, OUTPUT, device)]

    @property
    def _row_states(self) -> Planes:
        return self.result._replace(height=self.down.extent)

    def _dispatch(self, source: Buffer, target: Buffer, device: Capabilities) -> Dispatch:
        first, last = isinstance(source, Input), target is OUTPUT
        result = self.result if last else self._row_states
        constants = self.folding.constants(self.output.dtype, self.output, first=first, last=last)
        aligned = result.channels % QUAD == 0 and not is_long(self.output.dtype)
        constants |= {"WORKGROUP": workgroup_size(device), "ALIGNED": aligned}
        push = {
            "result": result.pushed,
            "down": self.down if last else Slide(self.down.extent, taps=1),
            "across": self.across,
            "reading": self.folding.reading(self._row_states.size),
            "writing": self.folding.writing(self.output, result.size),
        }
        workgroups = quad_workgroups(result.size, device)
        work = (
            _WORK_PER_CELL
            * result.size
            * (self.across.cells if first else 1)
            * (self.down.cells if last else 1)
        )
        shader = with_vectors("reduce/pool", device)
        return Dispatch(shader, (source, target), workgroups, constants, push, work)
