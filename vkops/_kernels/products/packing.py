"""Packs 8-bit weights for the product kernels; pack.comp describes the layout."""

from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._dtypes import UINT32, DType
from vkops._kernels.common import ceil_div, flat_grid, type_code, workgroup_size
from vkops._kernels.products.codes import Access
from vkops._kernels.products.geometry import Geometry, sizes
from vkops._plan import OUTPUT, VECTOR_BYTES, Buffer, Dispatch, Input
from vkops._spec import Spec


@dataclass(frozen=True)
class Packing:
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

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        geometry, w = self.geometry, Input(0)
        clear = splice(w, OUTPUT, self.weight_vectors, self.sum_vectors, device, zeros=True)
        if not self.weight_vectors:
            return [clear]
        workgroup = workgroup_size(device)
        along = geometry.w_access(self.dtype, VECTOR_BYTES)
        pack = Dispatch(
            f"products/pack-{geometry.name}",
            (w, w, OUTPUT),
            flat_grid(ceil_div(self.weight_vectors, workgroup), device),
            {
                "WORKGROUP": workgroup,
                "W_TYPE": type_code(self.dtype),
                "LANES": VECTOR_BYTES,
                "W_ACCESS": Access.ELEMENTS if geometry.w_across else along,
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
        flat_grid(ceil_div(count, workgroup), device),
        {"WORKGROUP": workgroup},
        {"start": start, "count": count, "copied": 0 if zeros else count},
    )
