"""Which kernel computes a product, and on what tile. benchmarks/search_tiles.py tries others."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto

from vkops._capabilities import Capabilities, Fragment
from vkops._kernels.common import ceil_div
from vkops._kernels.products.geometry import Geometry
from vkops._plan import VECTOR_BYTES, round_up


class Kernel(StrEnum):
    DIRECT = auto()
    TILED = auto()
    COOPERATIVE = auto()
    DEPTHWISE = auto()


@dataclass(frozen=True)
class Tile:
    """The outputs of one workgroup, and how its invocations share them."""

    kernel: Kernel
    rows: int
    columns: int
    down: int  # invocations that share the rows; subgroups, in the cooperative kernel
    across: int = 1  # likewise the columns
    along: int = 1  # invocations that share each sum, in the direct kernel
    stack: int = 1  # batches in a workgroup, in the direct kernel
    vectors: int = 1  # the depth of a slice in shared memory

    def workgroup(self, device: Capabilities) -> int:
        members = device.limits.subgroup_size if self.kernel is Kernel.COOPERATIVE else 1
        return members * self.down * self.across * self.along * self.stack

    def count(self, geometry: Geometry) -> int:
        """How many of these tiles cover the output."""
        down, across = ceil_div(geometry.rows, self.rows), ceil_div(geometry.columns, self.columns)
        return down * across * ceil_div(geometry.batches, self.stack)


@dataclass(frozen=True)
class Problem:
    """What a tile is chosen by."""

    geometry: Geometry
    device: Capabilities
    lanes: int  # elements in a vector
    fragment: Fragment | None  # if the device has cooperative matrices for these operands

    @property
    def vectors(self) -> int:
        return ceil_div(self.geometry.depth, self.lanes)

    def fits(self, tile: Tile) -> bool:
        """Whether the device can run `tile`."""
        shared = 0
        if tile.kernel is Kernel.TILED:
            shared = tile.vectors * (tile.rows + tile.columns + 6) * VECTOR_BYTES + 4 * tile.rows
        if tile.kernel is Kernel.COOPERATIVE:
            if (fragment := self.fragment) is None or not self._divides(fragment, tile):
                return False
            slices = (tile.rows + tile.columns) * (tile.vectors + 1) + 8 * tile.vectors
            finished = tile.down * tile.across * fragment.m * fragment.n
            shared = slices * VECTOR_BYTES + 4 * (finished + tile.rows)
        limits = self.device.limits
        return (
            tile.workgroup(self.device) <= limits.max_invocations
            and shared <= limits.max_shared_bytes
        )

    @staticmethod
    def _divides(fragment: Fragment, tile: Tile) -> bool:
        deep = fragment.k * (1 if fragment.a == "int8" else 2)
        return not (
            tile.rows % (tile.down * fragment.m)
            or tile.columns % (tile.across * fragment.n)
            or tile.vectors * VECTOR_BYTES % deep
        )


# Largest first. These follow other libraries' choices, and have not been timed on a GPU.
COOPERATIVE_TILES = (
    Tile(Kernel.COOPERATIVE, rows=128, columns=128, down=2, across=2, vectors=4),
    Tile(Kernel.COOPERATIVE, rows=128, columns=64, down=2, across=2, vectors=4),
    Tile(Kernel.COOPERATIVE, rows=64, columns=64, down=2, across=2, vectors=4),
    Tile(Kernel.COOPERATIVE, rows=64, columns=32, down=4, across=1, vectors=4),
)
SHARED_TILES = (
    Tile(Kernel.TILED, rows=128, columns=128, down=16, across=16, vectors=4),
    Tile(Kernel.TILED, rows=128, columns=64, down=16, across=8, vectors=4),
    Tile(Kernel.TILED, rows=64, columns=64, down=16, across=8, vectors=4),
    Tile(Kernel.TILED, rows=64, columns=32, down=16, across=8, vectors=4),
    Tile(Kernel.TILED, rows=32, columns=32, down=16, across=8, vectors=4),
)
CPU_TILE = Tile(Kernel.DIRECT, rows=16, columns=16, down=8)
CPU_SMALL_TILE = Tile(Kernel.DIRECT, rows=8, columns=4, down=8)
CPU_DEPTHWISE_TILE = Tile(Kernel.DEPTHWISE, rows=16, columns=32, down=16)

_GPU_WORKGROUP = 128
_BUSY_GPU = 128  # workgroups; Vulkan has no portable way to count a device's cores
_BRIEF = 2**18  # multiplications; with fewer, compiling a large tile costs more than it ever saves
_THIN = 4  # rows or columns up to which an operand counts as a few vectors
_LEAST_STEPS = 16  # of the main loop, for a split to be worth a second dispatch
_MOST_STEPS = 8192  # Mesa 22 ends an invocation's loops after 65,535 iterations in all


def choose(problem: Problem) -> Tile:
    """The tile for a shape class and a kind of device."""
    geometry, cpu = problem.geometry, problem.device.kind == "cpu"
    if geometry.depthwise:
        return CPU_DEPTHWISE_TILE if cpu else depthwise_on_gpu(problem)
    if cpu:
        return on_cpu(problem)
    if min(geometry.rows, geometry.columns) <= _THIN or geometry.rows * geometry.columns <= 256:
        return thin_on_gpu(problem)
    return large_on_gpu(problem)


def on_cpu(problem: Problem) -> Tile:
    """Each lane takes a row, so that loads of the weights are scalar. Barriers are dear here."""
    geometry = problem.geometry
    if geometry.batches * geometry.rows * geometry.columns * geometry.depth < _BRIEF:
        return CPU_SMALL_TILE
    if geometry.rows < _THIN:
        return Tile(Kernel.DIRECT, rows=1, columns=64, down=1, across=16)
    return CPU_TILE if geometry.columns > 8 else CPU_SMALL_TILE


def thin_on_gpu(problem: Problem) -> Tile:
    """Matrix-vector products and small matrices, which memory bounds: loads must coalesce."""
    geometry, quads = problem.geometry, ceil_div(problem.geometry.columns, 4)
    each = _power_of_two(geometry.rows, _THIN) if geometry.rows <= _THIN < geometry.columns else 1
    across = _power_of_two(quads, 32) if geometry.w_across else 1
    along = _power_of_two(problem.vectors // 4, _GPU_WORKGROUP // across)
    across = _power_of_two(quads, _GPU_WORKGROUP // along)
    down = _power_of_two(ceil_div(geometry.rows, each), _GPU_WORKGROUP // (along * across))
    stack = _power_of_two(geometry.batches, _GPU_WORKGROUP // (along * across * down))
    return Tile(Kernel.DIRECT, down * each, 4 * across, down, across, along, stack)


def large_on_gpu(problem: Problem) -> Tile:
    """The largest tile that wastes little and leaves the device busy, else the smallest."""
    geometry = problem.geometry
    tiles = list(filter(problem.fits, COOPERATIVE_TILES)) or list(
        filter(problem.fits, SHARED_TILES)
    )
    for tile in tiles:
        count = tile.count(geometry)
        useful = geometry.batches * geometry.rows * geometry.columns
        if count >= _BUSY_GPU and useful >= 0.75 * count * tile.rows * tile.columns:
            return tile
    return tiles[-1]


def depthwise_on_gpu(problem: Problem) -> Tile:
    """Neighbouring invocations go the way that x is contiguous."""
    geometry = problem.geometry
    across = 1 if geometry.channels_first else _power_of_two(ceil_div(geometry.columns, 4), 8)
    down = _GPU_WORKGROUP // across
    tile = Tile(Kernel.DEPTHWISE, rows=4 * down, columns=4 * across, down=down, across=across)
    return tile if tile.count(geometry) >= 4 * _BUSY_GPU else replace(tile, rows=down)


def split_depth(problem: Problem, tile: Tile, step: int) -> int:
    """How much of each sum one workgroup takes, if its main loop advances by `step`."""
    geometry = problem.geometry
    busy = 8 if problem.device.kind == "cpu" else _BUSY_GPU
    wanted = ceil_div(geometry.depth, max(busy // tile.count(geometry), 1))
    least = _LEAST_STEPS * (32 if problem.device.kind == "cpu" else 1)
    most = _MOST_STEPS // (tile.columns // (4 * tile.across) if geometry.depthwise else 1)
    return min(max(round_up(wanted, step), least * step), most * step)


def _power_of_two(wanted: int, most: int) -> int:
    """The least power of two that reaches `wanted`, but no more than `most`."""
    return min(1 << max(wanted - 1, 0).bit_length(), most)
