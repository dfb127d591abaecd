"""Plans shaders/layout/concatenate.comp."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from vkops._capabilities import Capabilities
from vkops._kernels.common import (
    ceil_div,
    divisor,
    with_vectors,
    workgroup_variants,
    workgroups_for,
)
from vkops._kernels.dispatch import OUTPUT, VECTOR_BYTES, Dispatch, Input
from vkops._kernels.layout.remap import gather_constants, widest_unit
from vkops._kernels.task import Task
from vkops._spec import Spec
from vkops._variants import Variant

_BAND_OPERANDS = 3  # with the output, the four buffers that every device can bind


@dataclass(frozen=True, eq=False)
class Concatenate(Task):
    """Each row of the output is a row of each operand in turn, of `widths` bytes."""

    output: Spec
    widths: tuple[int, ...]

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        operands = [index for index, width in enumerate(self.widths) if width]
        edges = [0, *accumulate(self.widths[index] for index in operands)]
        return [
            self._band(
                operands[first : first + _BAND_OPERANDS],
                edges[first : first + _BAND_OPERANDS + 1],
                edges[-1],
                device,
            )
            for first in range(0, len(operands), _BAND_OPERANDS)
        ]

    def _band(
        self, operands: list[int], edges: list[int], row: int, device: Capabilities
    ) -> Dispatch:
        unit = widest_unit(row, *edges)
        width, total = edges[-1] - edges[0], self.output.nbytes
        if row - width >= VECTOR_BYTES:
            spans, span = total // row, width
        else:  # neighbouring rows of the band could share a vector, so visit them as one span
            spans, span = 1, total - row + width
        span_vectors = ceil_div(span + VECTOR_BYTES - unit, VECTOR_BYTES)
        constants = gather_constants(device, unit, width // unit // len(operands))
        unused = _BAND_OPERANDS - len(operands)
        return Dispatch(
            with_vectors("layout/concatenate", device),
            (OUTPUT, *map(Input, operands + operands[:1] * unused)),
            workgroups_for(spans * span_vectors, device),
            constants | {"ONLY_BAND": width == row},
            {
                "edges": [edge // unit for edge in edges + edges[-1:] * unused],
                "columns": divisor(row // unit),
                "span_vectors": divisor(span_vectors),
                "spans": spans,
                "span_units": span // unit,
                "units": total // unit,
            },
        )
