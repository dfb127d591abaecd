"""Which kernel computes attention, on how many rows at a time, and in how many parts."""

from collections.abc import Iterator
from dataclasses import dataclass

from vkops._capabilities import Capabilities, Fragment, Vendor
from vkops._kernels.common import ceil_div
from vkops._kernels.products.tiles import cores, has_fast_matrices
from vkops._plan import VECTOR_BYTES, round_up
from vkops._variants import Kernel, Tile, Variant

# As in tiled.comp.
_KEYS, _ACROSS, _SLICE = 32, 8, 16

CPU_TILE = Tile(Kernel.DIRECT, rows=8, columns=4, down=8)
# Each list has its largest tile first. The smallest is for one token against a cache.
COOPERATIVE_TILES = tuple(Tile(Kernel.COOPERATIVE, rows, _KEYS, 16, _ACROSS) for rows in (64, 32))
SHARED_TILES = tuple(
    Tile(Kernel.TILED, rows, _KEYS, min(rows, 16), _ACROSS) for rows in (64, 32, 16, 8, 4)
)

_WIDEST_DIRECT = 32  # quads of a key or a value, which that kernel unrolls
_BUSY = 8  # workgroups for each core
_MOST_SPLITS, _LEAST_KEYS = 64, 128  # in one split, if all the keys are in use
_MOST_CPU_KEYS = 2**14  # Mesa 22 ends an invocation's loops after 65,535 iterations in all


@dataclass(frozen=True)
class Problem:
    """`pairs` heads of keys, each with `rows` queries."""

    pairs: int
    rows: int
    keys: int
    key_quads: int
    value_quads: int
    device: Capabilities
    fragment: Fragment | None  # if the device has cooperative matrices for these operands

    @property
    def _value_slices(self) -> int:
        return min(ceil_div(self.value_quads, _SLICE), 2)

    @property
    def subgroup_size(self) -> int:
        return self.device.chip.least_subgroup or self.device.limits.subgroup_size

    def count(self, tile: Tile) -> int:
        """How many workgroups cover the output."""
        across = ceil_div(self.value_quads, self._value_slices * _SLICE)
        return self.pairs * ceil_div(self.rows, tile.rows) * across

    def fits(self, tile: Tile) -> bool:
        if tile == CPU_TILE:
            return max(self.key_quads, self.value_quads) <= _WIDEST_DIRECT
        lines, weights, exchange = tile.rows + _KEYS, tile.rows * _ACROSS, tile.rows * _ACROSS // 4
        if tile in SHARED_TILES:
            vectors = lines * (_SLICE + 1) + weights + tile.rows + exchange
        elif tile in COOPERATIVE_TILES and self._is_in_fragments(tile):
            halves = lines * (_SLICE + 2) + weights + 2 * tile.rows
            vectors = halves // 2 + tile.rows * (_SLICE + 1) + exchange
        else:
            return False
        return vectors * VECTOR_BYTES <= self.device.limits.max_shared_bytes

    def _is_in_fragments(self, tile: Tile) -> bool:
        return (fragment := self.fragment) is not None and not (
            tile.rows % fragment.m or _KEYS % fragment.n or 16 % fragment.k
        )

    def tile(self) -> Tile:
        """The one that the variant asks for, or the largest that wastes little."""
        device = self.device
        if (asked := device.variant.tile) and self.fits(asked):
            return asked
        if device.kind == "cpu" and self.fits(CPU_TILE):
            return CPU_TILE
        most = 64 if device.chip.vendor in (Vendor.AMD, Vendor.NVIDIA) else 32 // self._value_slices
        tiles = [*COOPERATIVE_TILES * has_fast_matrices(device), *SHARED_TILES]
        usable = (tile for tile in tiles if self.fits(tile) and tile.rows <= most)
        return next((tile for tile in usable if 2 * self.rows > tile.rows), SHARED_TILES[-1])

    def splits(self, tile: Tile) -> int:
        """How many workgroups share a row's keys. They divide those in use, however many exist."""
        if self.device.variant.splits:
            return self.device.variant.splits
        if self.device.kind == "cpu":
            return max(ceil_div(self.keys, _MOST_CPU_KEYS), 1)
        wanted = _BUSY * cores(self.device) // self.count(tile)
        return max(min(wanted, self.keys // _LEAST_KEYS, _MOST_SPLITS), 1)

    def variants(self) -> Iterator[Variant]:
        for tile in () if self.device.kind == "cpu" else (*COOPERATIVE_TILES, *SHARED_TILES):
            if self.fits(tile) and (tile.rows < 2 * self.rows or tile is SHARED_TILES[-1]):
                yield from (Variant(tile=tile, splits=n) for n in sorted({1, self.splits(tile)}))

    def constants(self, tile: Tile) -> dict[str, int]:
        workgroup = tile.down * tile.across
        constants = {
            "WORKGROUP": workgroup,
            "ROWS": tile.rows,
            "KEY_QUADS": self.key_quads,
            "VALUE_QUADS": self.value_quads,
        }
        if tile.kernel is not Kernel.DIRECT:
            constants["KEY_SLICE"] = min(round_up(self.key_quads, 4), _SLICE)
            constants["VALUE_SLICES"] = self._value_slices
        if tile.kernel is Kernel.COOPERATIVE and (fragment := self.fragment):
            constants |= {
                "FRAGMENT_ROWS": fragment.m,
                "FRAGMENT_COLUMNS": fragment.n,
                "FRAGMENT_DEPTH": fragment.k,
                "SUBGROUP_COUNT": workgroup // self.subgroup_size,
            }
        return constants
