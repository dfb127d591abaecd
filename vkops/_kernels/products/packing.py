"""Packs 8-bit weights for the product kernels; pack.comp describes the layout."""

from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._dtypes import UINT32, DType
from vkops._kernels.common import (
    ceil_div,
    type_code,
    workgroup_size,
    workgroup_variants,
)
from vkops._kernels.products.geometry import Geometry, Lines, Matrices, sizes
from vkops._kernels.products.shaders import Arithmetic, Shader
from vkops._kernels.products.viewing import W, strided
from vkops._kernels.views import View
from vkops._plan import OUTPUT, VECTOR_BYTES, Buffer, Dispatch, Input, Task
from vkops._spec import Spec
from vkops._variants import Variant


@dataclass(frozen=True)
class Packing(Task):
    geometry: Geometry  # from `of_weights`
    dtype: DType

    @property
    def weight_vectors(self) -> int:
        geometry = self.geometry
        return geometry.batches * geometry.columns * ceil_div(geometry.depth, VECTOR_BYTES)

    @property
    def sum_vectors(self) -> int:
        return self.geometry.batches * ceil_div(self.geometry.columns, 4)

    @property
    def output(self) -> Spec:
        return Spec((self.weight_vectors + self.sum_vectors, 4), UINT32)

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        if not isinstance(self.geometry, Matrices) or view.itemsize != 1:
            return None
        geometry = strided(self.geometry, W, view.index_map)
        return Packing(geometry, self.dtype) if geometry else None

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        geometry, w = self.geometry, Input(0)
        clear = splice(w, OUTPUT, self.weight_vectors, self.sum_vectors, device, zeros=True)
        if not self.weight_vectors:
            return [clear]
        workgroup = workgroup_size(device)
        lines = Lines(1, unbroken=False) if geometry.w_across else geometry.w_lines
        pack = Dispatch(
            Shader("pack", geometry.name, Arithmetic.BYTES).name,
            (w, w, OUTPUT),
            ceil_div(self.weight_vectors, workgroup),
            {
                "WORKGROUP": workgroup,
                "W_TYPE": type_code(self.dtype),
                "LANES": VECTOR_BYTES,
                **lines.constants("W", self.dtype, VECTOR_BYTES),
                "W_ACROSS": geometry.w_across,
                **geometry.constants(),
            },
            {**sizes(geometry), "sums_start": self.weight_vectors},
        )
        return [clear, pack]


def splice(
    source: Buffer,
    target: Buffer,
    start: int,
    count: int,
    device: Capabilities,
    *,
    zeros: bool = False,
) -> Dispatch:
    """Write `count` vectors of `source`, or of zeros, to `target` from vector `start` on."""
    workgroup = workgroup_size(device)
    return Dispatch(
        "products/splice",
        (source, target),
        ceil_div(count, workgroup),
        {"WORKGROUP": workgroup},
        {"start": start, "count": count, "copied": 0 if zeros else count},
    )
