"""Plans shaders/layout/pick.comp."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._kernels.common import (
    ceil_div,
    type_code,
    with_vectors,
    workgroup_variants,
    workgroups_for,
)
from vkops._kernels.layout.gather import gather_constants, widest_unit
from vkops._kernels.layout.index_map import encode
from vkops._kernels.layout.selection import Selection, lookup
from vkops._plan import OUTPUT, VECTOR_BYTES, Dispatch, Input, Task
from vkops._spec import Spec
from vkops._variants import Variant


@dataclass(frozen=True, eq=False)
class Pick(Task):
    """Its inputs are the source and the selection's arrays."""

    selection: Selection

    @property
    def output(self) -> Spec:
        return self.selection.spec

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        selection, output = self.selection, self.output
        found = lookup(selection, 1, device, clamps=True, last_only=False)
        bytes_map = selection.index_map.in_bytes(output.dtype.itemsize)
        unit = widest_unit(bytes_map.grain(), selection.grain)
        index_map = bytes_map.widened(unit)
        run = math.gcd(index_map.inner.size, selection.inner * output.dtype.itemsize // unit)
        table, constants, push = encode([index_map])
        constants |= gather_constants(device, unit, run, index_map.inner.stride)
        vectors = ceil_div(output.nbytes, VECTOR_BYTES)
        push |= found.push(selection, unit) | {"vectors": vectors, "units": output.nbytes // unit}
        dispatch = Dispatch(
            with_vectors("layout/pick", device),
            (OUTPUT, Input(0), table, found.buffer),
            workgroups_for(vectors, device),
            constants | {"INDEX_TYPE": type_code(found.dtype)},
            push,
            moved=2 * VECTOR_BYTES * output.nbytes // unit,
        )
        return [*found.dispatches, dispatch]
