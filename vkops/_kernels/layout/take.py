"""Plans shaders/layout/take.comp."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._kernels.common import (
    ceil_div,
    divisor,
    type_code,
    with_vectors,
    workgroup_variants,
    workgroups_for,
)
from vkops._kernels.layout.gather import gather_constants, widest_unit
from vkops._plan import OUTPUT, VECTOR_BYTES, Dispatch, Input, Task
from vkops._spec import Spec
from vkops._variants import Variant


@dataclass(frozen=True, eq=False)
class Take(Task):
    """Indexes neighbouring axes of these `sizes`, after which slices have `inner` elements."""

    output: Spec
    indices: Spec
    sizes: tuple[int, ...]
    inner: int

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        slice_bytes = self.inner * self.output.dtype.itemsize
        unit = widest_unit(slice_bytes)
        vectors = ceil_div(self.output.nbytes, VECTOR_BYTES)
        constants = gather_constants(device, unit, slice_bytes // unit)
        dispatch = Dispatch(
            with_vectors("layout/take", device),
            (OUTPUT, Input(0), Input(1)),
            workgroups_for(vectors, device),
            constants | {"INDEX_TYPE": type_code(self.indices.dtype)},
            {
                "inner": divisor(slice_bytes // unit),
                "picks": divisor(self.indices.size // len(self.sizes)),
                "vectors": vectors,
                "units": self.output.nbytes // unit,
                "depth": len(self.sizes),
                "sizes": self.sizes,
            },
            moved=2 * VECTOR_BYTES * self.output.nbytes // unit + self.indices.nbytes,
        )
        return [dispatch]
