"""A product on one device, and what a tile needs of that device."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from vkops._capabilities import Capabilities, Fragment
from vkops._kernels.common import ceil_div, largest_fragment
from vkops._kernels.dispatch import VECTOR_BYTES
from vkops._kernels.products.geometry import Geometry, Windows
from vkops._kernels.products.shaders import Arithmetic
from vkops._kernels.products.weights import Weights
from vkops._spec import MAX_ELEMENTS
from vkops._variants import Kernel, Tile

_WIDEST_UNROLLED = 7  # taps in a depthwise window's row
_FEW_QUADS = 2


class Staging(NamedTuple):
    """How a kernel lays out shared memory, in vectors. The shaders take these as constants."""

    x_pitch: int
    w_pitch: int
    w_start: int
    stage: int


@dataclass(frozen=True)
class Problem:
    geometry: Geometry
    device: Capabilities
    arithmetic: Arithmetic
    fragment: Fragment | None  # if the device has cooperative matrices for these operands
    weights: Weights | None = None  # if w is quantized and x is not
    safe_depth: int = MAX_ELEMENTS  # the most terms that a workgroup may add up

    @property
    def packed(self) -> bool:
        return self.arithmetic in (Arithmetic.BYTES, Arithmetic.DOT) and not self.geometry.depthwise

    @property
    def subgroup_size(self) -> int:
        """For cooperative matrices. AMD's and Intel's have more registers in narrow subgroups."""
        return self.device.chip.least_subgroup or self.device.limits.subgroup_size

    def lanes(self, kernel: Kernel) -> int:
        """Elements in a vector. Bytes and halves stay packed where the hardware takes them so."""
        if kernel is Kernel.COOPERATIVE:
            return 16 if self.packed else 8
        widens = kernel is Kernel.TILED and self.arithmetic is Arithmetic.BYTES
        return 16 if self.packed and not widens else 4

    def is_aligned(self, kernel: Kernel) -> bool:
        """Whether each vector of the operands is one load. Packed weights always are."""
        lines = self.geometry.x_lines, *([] if self.packed else [self.geometry.w_lines])
        return all(each.run % self.lanes(kernel) == 0 for each in lines)

    def in_whole_vectors(self, tile: Tile) -> bool:
        """Whether quantized weights are loaded 16 bytes at a time."""
        quads = tile.rows // tile.down * tile.columns // (4 * tile.across)
        suits = quads <= _FEW_QUADS or self.device.kind != "cpu"  # where x is slow to load again
        return self.weights is not None and tile.kernel is Kernel.DIRECT and suits

    def fragment_of(self, tile: Tile) -> Fragment | None:
        """The size of the tile's cooperative matrices, if the device has such."""
        if tile.kernel is not Kernel.COOPERATIVE or self.fragment is None:
            return None
        if not tile.matrix2:
            return self.fragment
        dtypes = self.fragment.a, self.fragment.accumulator
        unit, side = largest_fragment(self.device, *dtypes, flexible=True), tile.matrix2
        if unit is None or side % unit.m or side % unit.n or self.step(tile) % unit.k:
            return None
        return replace(unit, m=side, n=side, k=self.step(tile))

    def taps(self, tile: Tile) -> tuple[int, int]:
        """How many taps the depthwise kernel loads together, down and across."""
        assert isinstance(self.geometry, Windows)
        down, across = self.geometry.window
        if across > _WIDEST_UNROLLED:
            return 1, 1
        return down if down <= tile.vectors else 1, across

    def step(self, tile: Tile) -> int:
        """How far along the depth one pass of the kernel's main loop goes."""
        if tile.kernel is Kernel.DEPTHWISE:
            down, across = self.taps(tile)
            return max(down * across, 1)
        if self.weights and self.in_whole_vectors(tile):
            return self.weights.per_vector * tile.along
        return self.lanes(tile.kernel) * tile.vectors * tile.along

    def workgroup(self, tile: Tile) -> int:
        members = self.subgroup_size if tile.kernel is Kernel.COOPERATIVE else 1
        return members * tile.down * tile.across * tile.along * tile.stack

    def count(self, tile: Tile) -> int:
        """How many workgroups cover the output."""
        geometry = self.geometry
        across = ceil_div(geometry.columns, tile.columns)
        if isinstance(geometry, Windows) and geometry.depthwise:
            strips = geometry.strips(tile.rows // tile.down)
            if tile.across > 1:
                return ceil_div(strips * ceil_div(geometry.columns, 4), tile.across)
            return ceil_div(strips, tile.down) * across
        return ceil_div(geometry.rows, tile.rows) * across * ceil_div(geometry.batches, tile.stack)

    def fits(self, tile: Tile) -> bool:
        """Whether the device can run `tile` on this product, however slowly."""
        if (tile.kernel is Kernel.DEPTHWISE) != self.geometry.depthwise:
            return False
        if tile.kernel is Kernel.COOPERATIVE and not self._is_in_fragments(tile):
            return False
        limits = self.device.limits
        return (
            self.workgroup(tile) <= limits.max_invocations
            and self.step(tile) <= self.safe_depth
            and self._shared_bytes(tile) <= limits.max_shared_bytes
        )

    def staging(self, tile: Tile, *, w_across: bool) -> Staging:
        """Each line has a spare vector or two, which spread the lines over the banks."""
        if tile.kernel is Kernel.TILED:
            x_lines, x_pitch = tile.vectors, tile.rows + 2
            w_lines, w_pitch = 4 * tile.vectors, tile.columns // 4 + 1
        else:
            width = tile.columns // self.lanes(tile.kernel) if w_across else tile.vectors
            x_lines, x_pitch = tile.rows, tile.vectors + 1
            w_lines, w_pitch = tile.columns * tile.vectors // width, width + 1
        return Staging(x_pitch, w_pitch, x_lines * x_pitch, x_lines * x_pitch + w_lines * w_pitch)

    def staged_vectors(self, tile: Tile, *, w_across: bool) -> int:
        """The slices' memory. Cooperative matrices leave through it, one for each subgroup."""
        fragment = self.fragment_of(tile)
        finished = tile.down * tile.across * fragment.m * fragment.n // 4 if fragment else 0
        return max(tile.stages * self.staging(tile, w_across=w_across).stage, finished)

    def _shared_bytes(self, tile: Tile) -> int:
        """For either layout of w, as a view of it may turn it round."""
        if tile.kernel not in (Kernel.TILED, Kernel.COOPERATIVE):
            return self.workgroup(tile) * VECTOR_BYTES if tile.along > 1 else 0
        staged = max(self.staged_vectors(tile, w_across=each) for each in (False, not self.packed))
        row_sums, unused_array = tile.rows // 4, tile.kernel is Kernel.COOPERATIVE
        return (staged + row_sums + unused_array) * VECTOR_BYTES

    def _is_in_fragments(self, tile: Tile) -> bool:
        return (fragment := self.fragment_of(tile)) is not None and not (
            tile.rows % (tile.down * fragment.m)
            or tile.columns % (tile.across * fragment.n)
            or self.step(tile) % fragment.k
            or self.subgroup_size % (fragment.n // 4)
        )
