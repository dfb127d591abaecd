"""Plans shaders/attention/: the kernel, its tile and its parts; see docs/internals/networks.md."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from vkops._arguments import Shape
from vkops._capabilities import Capabilities, Fragment
from vkops._dtypes import FLOAT16
from vkops._kernels.common import (
    ceil_div,
    filling_workgroup,
    has_many_registers,
    has_subgroups,
    largest_fragment,
    power_of_two,
    team_size,
    type_code,
    with_subgroups,
    with_vectors,
)
from vkops._kernels.dispatch import (
    OUTPUT,
    VECTOR_BYTES,
    Buffer,
    Dispatch,
    Input,
    Scratch,
    Value,
    round_up,
)
from vkops._kernels.index_map import IndexMap, View, reshaped
from vkops._kernels.layout.codes import Border
from vkops._kernels.pieces import splits_for_full_waves
from vkops._kernels.products.tiles import has_fast_matrices
from vkops._kernels.products.weights import splice
from vkops._kernels.task import Task
from vkops._spec import Spec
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

QUAD = 4
_ROOMY_BINDINGS = 6
_PARTS_EACH = 8  # that an invocation merges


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


class Rules(IntEnum):
    """What becomes of hidden keys and of NaN. shaders/attention/softmax.glsl has these too."""

    OWN = 0  # a hidden value does not count, and a query that sees no key gives zeros
    LITERAL = 1  # those of a softmax and then a product, where both give NaN
    CLEARED = 2  # the same, with zeros in place of weights that are NaN


class Operand(NamedTuple):
    """It is [batch, heads, tokens, size], and broadcasts along its axes of size 1."""

    spec: Spec
    shape: Shape
    view: IndexMap | None = None

    def strides(self, unit: int) -> list[int]:
        """Its start, and then its strides but the last."""
        index_map = self.view or IndexMap.dense(self.shape)
        strides = (axis.stride * (axis.size > 1) for axis in index_map.axes[:-1])
        return [each // unit for each in (index_map.offset, *strides)]


class _Bindings(NamedTuple):
    q: Buffer
    extras: tuple[Buffer, ...]
    starts: dict[str, Value]
    preparation: list[Dispatch]


@dataclass(frozen=True, eq=False)
class Attention(Task):
    """Its operands are q, k and v, and then any of the mask and the int32 lengths."""

    output: Spec
    operands: tuple[Operand, ...]  # q, k and v, whose sizes are whole quads
    mask: Operand | None
    lengths: Spec | None
    causal: bool
    scale: float
    rules: Rules = Rules.OWN
    hidden_score: float = -math.inf

    @property
    def extents(self) -> tuple[int, ...]:
        return *self.operands[0].shape, self.operands[1].shape[2]

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        """Heads that are split off and turned, and the parts of a cache, are read in place."""
        if index >= len(self.operands) or (index == 0 and self._splices(device)):
            return None
        operand = self.operands[index]
        if view.index_map.border != Border.NONE or view.itemsize != operand.spec.dtype.itemsize:
            return None
        seen = reshaped(view.index_map, operand.shape)
        if seen is None or seen.inner.stride != 1:
            return None
        operand = operand._replace(view=seen)
        if any(each % QUAD for each in operand.strides(1)):
            return None
        return replace(
            self, operands=(*self.operands[:index], operand, *self.operands[index + 1 :])
        )

    def variants(self, device: Capabilities) -> Iterator[Variant]:
        return self._problem(device).variants()

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        problem, bound, (q, k, _) = self._problem(device), self._bindings(device), self.operands
        tile, rows = problem.tile(), problem.pairs * problem.rows
        splits, result = (
            problem.splits(tile),
            {"OUT_TYPE": type_code(self.output.dtype), "RULES": self.rules},
        )
        parts = Scratch(splits * problem.part_bytes())
        constants = problem.constants(tile) | result | {"CAUSAL": self.causal, "SPLIT": splits > 1}
        push = bound.starts | {
            "pairs": problem.pairs,
            "key_heads": k.shape[1],
            "group": q.shape[1] // k.shape[1],
            "tokens": q.shape[2],
            "keys": problem.keys,
            "splits": splits,
            "scale": self.scale,
            "hidden_score": self.hidden_score,
        }
        if self.rules is Rules.OWN and (self.mask or (self.causal and q.shape[2] > 1)):
            constants["READS_HIDDEN"] = True
        for name, operand in zip("qkv", self.operands, strict=True):
            constants[f"{name.upper()}_TYPE"] = type_code(operand.spec.dtype)
            push[f"{name}_map"] = operand.strides(QUAD)
        if self.mask:
            constants |= {"MASKED": True, "MASK_TYPE": type_code(self.mask.spec.dtype)}
            push |= {"mask_map": self.mask.strides(1), "mask_step": int(self.mask.shape[3] > 1)}
        if self.lengths:
            constants["HAS_LENGTH"], push["length_step"] = True, int(self.lengths.size > 1)
        shader = f"attention/{tile.kernel}{'-spliced' * (not bound.extras)}"
        summing = Dispatch(
            with_vectors(shader, device) if shader == "attention/direct" else shader,
            (bound.q, Input(1), Input(2), OUTPUT if splits == 1 else parts, *bound.extras),
            problem.count(tile) * splits,
            constants,
            push,
            work=problem.work(rows),
            subgroup_size=problem.subgroup_size * (tile.kernel is Kernel.COOPERATIVE),
        )
        if tile.kernel is Kernel.DIRECT:
            summing = with_subgroups(summing, device)
        if splits == 1:
            return [*bound.preparation, summing]
        team, quads = team_size(splits, _PARTS_EACH), rows * problem.value_quads
        workgroup = max(filling_workgroup(quads * team, device), team)
        layout = {
            "WORKGROUP": workgroup,
            "TEAM_SPAN": team,
            "PARTS_EACH": power_of_two(splits) // team,
        }
        merging = Dispatch(
            "attention/merge",
            (parts, OUTPUT),
            ceil_div(quads, workgroup // team),
            result | layout | {"VALUE_QUADS": problem.value_quads},
            {"rows": rows, "splits": splits},
        )
        return [*bound.preparation, summing, with_subgroups(merging, device)]

    def _problem(self, device: Capabilities) -> Problem:
        q, k, v = (each.shape for each in self.operands)
        halves = all(each.spec.dtype == FLOAT16 for each in self.operands) and _is_roomy(device)
        fragment = largest_fragment(device, "float16", "float32") if halves else None
        pairs, rows = math.prod(self.output.shape[:-3]) * k[1], q[1] // k[1] * q[2]
        return Problem(pairs, rows, k[2], k[3] // QUAD, v[3] // QUAD, device, fragment)

    def _splices(self, device: Capabilities) -> bool:
        return bool(self.mask or self.lengths) and not _is_roomy(device)

    def _bindings(self, device: Capabilities) -> _Bindings:
        q, mask, lengths = Input(0), Input(3), Input(3 + bool(self.mask))
        if not self._splices(device):
            extras = mask if self.mask else q, lengths if self.lengths else q
            return _Bindings(q, extras if _is_roomy(device) else (), {}, [])
        specs = self.operands[0].spec, self.mask.spec if self.mask else None, self.lengths
        counts = [ceil_div(spec.nbytes, VECTOR_BYTES) if spec else 0 for spec in specs]
        starts, joined = (0, counts[0], sum(counts[:2])), Scratch(sum(counts) * VECTOR_BYTES)
        copies = [
            splice(source, joined, start, count, device)
            for source, start, count in zip((q, mask, lengths), starts, counts, strict=True)
            if count
        ]
        return _Bindings(
            joined, (), {"mask_start": 4 * starts[1], "length_start": 4 * starts[2]}, copies
        )


def _is_roomy(device: Capabilities) -> bool:
    return device.limits.max_storage_buffers >= _ROOMY_BINDINGS
