"""Plans shaders/layout/repack.comp, which moves 4-bit elements."""

from dataclasses import dataclass
from typing import NamedTuple

from vkops._capabilities import Capabilities
from vkops._dtypes import ROWS, DType, is_signed
from vkops._kernels.common import (
    ceil_div,
    divisor,
    workgroup_size,
    workgroup_variants,
    workgroups_for,
)
from vkops._plan import OUTPUT, VECTOR_BYTES, Dispatch, Input, Task
from vkops._spec import Spec
from vkops._variants import Variant


class Gathering(NamedTuple):
    """The source is matrices of `source_lines` lines of `size` elements."""

    source_lines: int
    size: int
    pitch: int  # of the result's lines, which repeat their last element to fill it
    turned: bool = False  # whether the source holds each matrix transposed
    picks: int = 0  # how many lines a second operand of int32 indices names, if there is one


@dataclass(frozen=True)
class Repack(Task):
    """Without a `gathering`, only the elements' width changes."""

    output: Spec
    source: DType
    gathering: Gathering | None = None

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        lines, size, pitch, turned, picks = self.gathering or Gathering(1, 1, 1)
        dispatch = Dispatch(
            "layout/repack",
            (Input(0), OUTPUT, Input(int(picks > 0))),
            workgroups_for(ceil_div(self.output.nbytes, VECTOR_BYTES), device),
            {
                "WORKGROUP": workgroup_size(device),
                "SOURCE_BITS": ROWS[self.source].bits,
                "RESULT_BITS": ROWS[self.output.dtype].bits,
                "SIGNED": is_signed(self.source),
                "IN_ORDER": self.gathering is None,
                "PICKED": picks > 0,
            },
            {
                "count": self.output.size,
                "pitch": divisor(pitch),
                "lines": divisor(picks or lines),
                "size": size,
                "source_lines": lines,
                "line_stride": 1 if turned else size,
                "element_stride": lines if turned else 1,
            },
            moved=VECTOR_BYTES * self.output.size,
        )
        return [dispatch]
