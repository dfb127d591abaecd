"""Plans shaders/layout/accumulate.comp."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vkops._capabilities import Capabilities
from vkops._kernels.common import ceil_div, divisor, type_code, workgroup_size, workgroups_for
from vkops._kernels.layout.codes import Accumulate
from vkops._kernels.layout.index_map import encode
from vkops._kernels.layout.selection import Selection
from vkops._plan import OUTPUT, VECTOR_BYTES, Buffer, Dispatch, Input, Scratch, Update
from vkops._spec import Spec

_PLACES = Input(2)


@dataclass(frozen=True, eq=False)
class Accumulation(Update):
    """Its inputs are the target, and the values and places of the picks, sorted by place."""

    selection: Selection

    @property
    def output(self) -> Spec:
        return self.selection.source

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        dispatches = []
        values: Buffer = Input(1)
        entries, spacing = self.selection.count, 1
        while True:
            dispatches.append(self._round(OUTPUT, values, entries, entries, spacing, device))
            if entries <= Accumulate.BLOCK:
                return dispatches
            blocks = ceil_div(entries, Accumulate.BLOCK)
            partial = Scratch(self.selection.spec.nbytes // self.selection.count * blocks)
            dispatches.append(self._round(partial, values, blocks, entries, spacing, device))
            values, entries, spacing = partial, blocks, spacing * Accumulate.BLOCK

    def _round(
        self,
        target: Buffer,
        values: Buffer,
        sums: int,
        entries: int,
        spacing: int,
        device: Capabilities,
    ) -> Dispatch:
        selection, dtype = self.selection, self.output.dtype
        axes, picks = selection.index_map.axes, selection.pick_axes
        one_pick = replace(selection.index_map, axes=axes[: picks.start] + axes[picks.stop :])
        table, constants, push = encode([one_pick.merged()], unused=_PLACES)
        constants |= {
            "WORKGROUP": workgroup_size(device),
            "UNIT": dtype.itemsize,
            "TYPE": type_code(dtype),
            "PARTIAL": target is not OUTPUT,
        }
        push |= {
            "inner": divisor(selection.inner),
            "sums": divisor(sums),
            "entries": entries,
            "spacing": spacing,
            "stride": selection.stride,
            "invocations": one_pick.size * sums,
        }
        return Dispatch(
            "layout/accumulate",
            (target, values, table, _PLACES),
            workgroups_for(one_pick.size * sums, device),
            constants,
            push,
            moved=2 * VECTOR_BYTES * one_pick.size * entries,
        )
