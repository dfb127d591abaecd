"""Quantized weights: the host's half of weights.glsl, and of pack.comp, which packs them."""

import math
from dataclasses import dataclass

import numpy as np

from vkops._capabilities import Capabilities
from vkops._dtypes import FOUR_BIT_DTYPES, ROWS, UINT32, Array, DType
from vkops._kernels.common import ceil_div, type_code, workgroup_size, workgroup_variants
from vkops._kernels.dispatch import OUTPUT, VECTOR_BYTES, Buffer, Dispatch, Input, round_up
from vkops._kernels.index_map import View
from vkops._kernels.layout.gather import Gathering, Repack
from vkops._kernels.products.geometry import Geometry, Lines, Matrices, W, sizes, strided
from vkops._kernels.products.shaders import Arithmetic, Shader
from vkops._kernels.task import Task
from vkops._quant import Quant, channels
from vkops._spec import Spec
from vkops._variants import Variant

BLOCK_UNIT = 8  # the most weights that a kernel loads under one scale, whatever the block


@dataclass(frozen=True)
class Weights:
    spec: Spec
    geometry: Matrices

    @property
    def _quant(self) -> Quant:
        assert self.spec.quant is not None
        return self.spec.quant

    @property
    def per_vector(self) -> int:
        return 8 * VECTOR_BYTES // ROWS[self.spec.dtype].bits

    @property
    def sharing(self) -> int:
        """How many of a vector's weights are sure to have one scale."""
        return math.gcd(self.per_vector, self._block)

    @property
    def _block(self) -> int:
        """A single block may have any size."""
        block, depth = self._quant.block_size or 0, self.geometry.depth
        return round_up(depth, self.per_vector) if block >= depth > 0 else block

    @property
    def packing(self) -> Repack | None:
        """The task that makes w into lines of whole vectors, unless it is that already."""
        geometry = self.geometry
        pitch = round_up(geometry.depth, self.per_vector)
        if not self.spec.size or (pitch == geometry.depth and not geometry.w_across):
            return None
        gathering = Gathering(geometry.columns, geometry.depth, pitch, turned=geometry.w_across)
        output = Spec((self.spec.size // geometry.depth, pitch), self.spec.dtype)
        return Repack(output, self.spec.dtype, gathering)

    @property
    def is_turned(self) -> bool:
        """Whether its scales are [..., blocks, columns]."""
        return bool(self._quant.block_size) and self._quant.axis == self.spec.ndim - 2

    def constants(self) -> dict[str, int]:
        return {
            "W_BITS": ROWS[self.spec.dtype].bits,
            "BLOCK": self._block,
            "BLOCK_ZEROS": not isinstance(self._quant.zero_point, int),
        }


def scale_table(w: Spec, lines: int, *, turned: bool = False) -> Array:
    """Words for each line: the scales of its blocks, and then their zero points if those differ.

    The zero points have w's dtype, or the byte that it unpacks to.
    """
    assert w.quant is not None
    scales, zero_points = channels(w.quant)
    parts = [scales]
    if not isinstance(w.quant.zero_point, int):
        parts.append(zero_points.astype(FOUR_BIT_DTYPES.get(w.dtype, w.dtype)))
    if w.quant.block_size is None:
        parts = [np.broadcast_to(each[:, None], (lines, 1)) for each in parts]
    elif turned:
        parts = [each.swapaxes(-1, -2) for each in parts]
    return np.concatenate([_in_words(each.reshape(-1, each.shape[-1])) for each in parts], 1)


def _in_words(lines: Array) -> Array:
    spare = -lines.shape[1] % (4 // lines.itemsize)
    return np.ascontiguousarray(np.pad(lines, ((0, 0), (0, spare)))).view(np.uint32)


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
