"""Quantized weights for float activations: the host's half of weights.glsl."""

import math
from dataclasses import dataclass

import numpy as np

from vkops._dtypes import FOUR_BIT_DTYPES, ROWS, Array
from vkops._kernels.layout.repack import Gathering, Repack
from vkops._kernels.products.geometry import Matrices
from vkops._plan import VECTOR_BYTES, round_up
from vkops._quant import Quant, channels
from vkops._spec import Spec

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
