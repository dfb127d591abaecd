"""Which kernel computes attention, on how many rows at a time, and in how many parts."""

from collections.abc import Iterator
from dataclasses import dataclass

from vkops._capabilities import Capabilities, Fragment
from vkops._kernels.common import (
    ceil_div,
    has_many_registers,
    has_subgroups,
    power_of_two,
    team_size,
)
from vkops._kernels.products.tiles import has_fast_matrices
from vkops._plan import VECTOR_BYTES, round_up
from vkops._runtime.pieces import splits_for_full_waves
from vkops._variants import Kernel, Tile, Variant

# As in the shaders.
_KEYS, _ACROSS, _SLICE = 32, 8, 16

# A direct tile's columns are the keys of a round. If more than its teams take, they are staged.
CPU_TILE = Tile(Kernel.DIRECT, rows=8, columns=4, down=8)
CPU_THIN_TILE = Tile(Kernel.DIRECT, rows=1, columns=32, down=1, along=8)
# Each list has its largest tile first. A cooperative one has a subgroup for each fragment's rows.
COOPERATIVE_TILES = tuple(Tile(Kernel.COOPERATIVE, rows, _KEYS, 1) for rows in (128, 64))
SHARED_TILES = tuple(
    Tile(Kernel.TILED, rows, _KEYS, min(rows, 16), _ACROSS) for rows in (64, 32, 16, 8, 4)
)

_WIDEST = 32  # quads of a key or a value that an invocation, or a subgroup's fragments, can hold
_SHARE = 4  # those that an invocation holds on a GPU
_STAGED_EACH = 4  # vectors of shared memory for each invocation, which leave room for many waves
_BUSY_WAVES = 16  # subgroups for each core, where they only wait for memory
_MOST_SPLITS, _LEAST_KEYS = 64, 64  # in one split, if all the keys are in use
_MOST_CPU_KEYS = 2**14  # Mesa 22 ends an invocation's loops after 65,535 iterations in all
_MOST_MERGED = 1024  # parts
_TURING_WARPS = 32  # on a core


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
    def _quads(self) -> int:
        return max(self.key_quads, self.value_quads)

    @property
    def _value_slices(self) -> int:
        return min(ceil_div(self.value_quads, _SLICE), 2)

    @property
    def subgroup_size(self) -> int:
        """For cooperative matrices."""
        return self.device.chip.least_subgroup or self.device.limits.subgroup_size

    def workgroup(self, tile: Tile) -> int:
        if tile.kernel is Kernel.COOPERATIVE and self.fragment:
            return tile.rows // self.fragment.m * self.subgroup_size
        return tile.down * tile.across * tile.along

    def count(self, tile: Tile) -> int:
        """How many workgroups cover the output."""
        across = ceil_div(self.value_quads, self._value_slices * _SLICE)
        down = ceil_div(self.rows, tile.rows)
        return self.pairs * down * (across if tile.kernel is Kernel.TILED else 1)

    def fits(self, tile: Tile) -> bool:
        limits, workgroup = self.device.limits, self.workgroup(tile)
        if tile.kernel is Kernel.DIRECT:
            is_possible = ceil_div(self._quads, tile.across) <= _WIDEST
            sizes = (_staged(tile) * each for each in (self.key_quads, self.value_quads))
            vectors = workgroup + sum(round_up(each, workgroup) for each in sizes)
        elif tile.kernel is Kernel.COOPERATIVE:
            is_possible = tile in COOPERATIVE_TILES and self._is_in_fragments(tile)
            width = round_up(self._quads, 4)
            lines = ceil_div(round_up(_KEYS * width, workgroup), width)
            vectors = lines * (width + 2) // 2 + tile.rows * (_KEYS // 4 + 1) + 1
        else:
            is_possible = tile in SHARED_TILES
            vectors = (tile.rows + _KEYS) * (_SLICE + 1) + tile.rows * (_ACROSS + 1 + _ACROSS // 4)
        has_room = vectors * VECTOR_BYTES <= limits.max_shared_bytes
        return is_possible and has_room and workgroup <= limits.max_invocations

    def _is_in_fragments(self, tile: Tile) -> bool:
        # NVIDIA's compiler is known to get such a kernel wrong on Turing, where ggml avoids it too.
        if not (fragment := self.fragment) or self.device.chip.warps_per_core == _TURING_WARPS:
            return False
        is_square = fragment.m in (8, 16) and fragment.n <= 16 and 16 % fragment.k == 0
        return (
            is_square and self.subgroup_size // fragment.m in (1, 2, 4) and self._quads <= _WIDEST
        )

    def _direct_tiles(self) -> list[Tile]:
        """For a GPU, the largest first. The last has one row, whose keys a subgroup shares."""
        device, size = self.device, self.device.limits.subgroup_size
        across = team_size(self._quads, _SHARE)
        if not has_subgroups(device) or across > size:
            return []
        each, tiles = 2 if has_many_registers(device) else 1, []
        for workgroup in (n for n in (256, 128, 64) if n >= size):
            room = _STAGED_EACH * workgroup // (self.key_quads + self.value_quads)
            keys, down = power_of_two(room + 1, 2 * _KEYS) // 2, workgroup // across
            if keys > 4:
                tiles.append(Tile(Kernel.DIRECT, each * down, keys, down, across))
        along = size // across
        thin = (
            Tile(Kernel.DIRECT, rows, 4 * along, 1, across, along) for rows in range(each, 0, -1)
        )
        return [*tiles, *thin]

    def tile(self) -> Tile:
        """The variant's, or else the largest that wastes little and fills the device."""
        device = self.device
        if (asked := device.variant.tile) and self.fits(asked):
            return asked
        if device.kind == "cpu" and self.fits(CPU_TILE):
            return CPU_THIN_TILE if self.rows == 1 and self.keys > _LEAST_KEYS else CPU_TILE
        # The larger is for wide heads, whose keys take more shared memory.
        cooperative = COOPERATIVE_TILES[self._quads <= _SLICE :] * has_fast_matrices(device)
        most = 32 if has_many_registers(device) else 32 // self._value_slices
        plain = self._direct_tiles() or [tile for tile in SHARED_TILES if tile.rows <= most]
        tiles = list(filter(self.fits, (*cooperative, *plain)))
        for tile in tiles:
            wanted = device.cores * (_BUSY_WAVES // 2 if self._is_thin(tile) else 1)
            is_busy = self.count(tile) * self._most_splits >= wanted
            if is_busy and 3 * round_up(self.rows, tile.rows) <= 4 * self.rows:
                return tile
        return tiles[-1]

    @property
    def _most_splits(self) -> int:
        return max(min(self.keys // _LEAST_KEYS, _MOST_SPLITS), 1)

    def _is_thin(self, tile: Tile) -> bool:
        return tile.rows <= SHARED_TILES[-1].rows

    def work(self, rows: int) -> int:
        return 2 * 4 * rows * self.keys * (self.key_quads + self.value_quads)

    def part_bytes(self) -> int:
        return self.pairs * self.rows * (self.value_quads + 1) * VECTOR_BYTES

    def splits(self, tile: Tile) -> int:
        """How many workgroups share a row's keys. They divide those in use, however many exist."""
        device = self.device
        if device.variant.splits:
            return device.variant.splits
        if device.kind == "cpu":
            return min(max(ceil_div(self.keys, _MOST_CPU_KEYS), 1), _MOST_MERGED)
        wanted = (_BUSY_WAVES if self._is_thin(tile) else 2) * device.cores // self.count(tile)
        in_waves = splits_for_full_waves(self.work(tile.rows), self.part_bytes(), device)
        return min(max(min(wanted, self._most_splits), in_waves), _MOST_MERGED)

    def variants(self) -> Iterator[Variant]:
        tiles = *COOPERATIVE_TILES, *self._direct_tiles(), *SHARED_TILES
        for tile in () if self.device.kind == "cpu" else tiles:
            if self.fits(tile) and (tile.rows < 2 * self.rows or tile is SHARED_TILES[-1]):
                yield from (Variant(tile=tile, splits=n) for n in sorted({1, self.splits(tile)}))

    def constants(self, tile: Tile) -> dict[str, int]:
        constants = {
            "WORKGROUP": self.workgroup(tile),
            "ROWS": tile.rows,
            "KEY_QUADS": self.key_quads,
            "VALUE_QUADS": self.value_quads,
        }
        if tile.kernel is Kernel.DIRECT:
            return constants | {"ACROSS": tile.across, "ALONG": tile.along, "STAGED": _staged(tile)}
        if tile.kernel is Kernel.COOPERATIVE and (fragment := self.fragment):
            sizes = {"M": fragment.m, "N": fragment.n, "DEPTH": fragment.k}
            return constants | sizes | {"SUBGROUP": self.subgroup_size}
        key_slice = min(round_up(self.key_quads, 4), _SLICE)
        return constants | {"KEY_SLICE": key_slice, "VALUE_SLICES": self._value_slices}


def _staged(tile: Tile) -> int:
    return tile.columns if tile.columns > 4 * tile.along else 0
