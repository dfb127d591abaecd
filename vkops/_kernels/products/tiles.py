"""Which kernel computes a product, and on what tile. benchmarks/search_tiles.py tries others."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto

from vkops._capabilities import Capabilities, Fragment
from vkops._kernels.common import ceil_div
from vkops._kernels.products.geometry import Geometry, Windows
from vkops._plan import VECTOR_BYTES

_MOST_SUMS = 128  # of one invocation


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
    taps: int = 1  # loaded together, in the depthwise kernel; it divides the window's width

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

    def lanes_in(self, tile: Tile) -> int:
        """Cooperative matrices take halves as they are; other kernels widen four at a time."""
        return max(self.lanes, 8) if tile.kernel is Kernel.COOPERATIVE else self.lanes

    def step(self, tile: Tile) -> int:
        """How far along the depth one pass of the kernel's main loop goes."""
        if tile.kernel is Kernel.DEPTHWISE:
            return tile.taps
        return self.lanes_in(tile) * tile.vectors * tile.along

    def fits(self, tile: Tile) -> bool:
        """Whether the device can run `tile`, with its sums in registers."""
        shared = 0
        if tile.kernel is Kernel.TILED:
            shared = tile.vectors * (tile.rows + tile.columns + 6) * VECTOR_BYTES + 4 * tile.rows
        if tile.kernel is Kernel.COOPERATIVE:
            if (fragment := self.fragment) is None or not self._divides(fragment, tile):
                return False
            slices = (tile.rows + tile.columns) * (tile.vectors + 1) + 8 * tile.vectors
            finished = tile.down * tile.across * fragment.m * fragment.n
            shared = slices * VECTOR_BYTES + 4 * (finished + tile.rows)
        limits, workgroup = self.device.limits, tile.workgroup(self.device)
        return (
            workgroup <= limits.max_invocations
            and shared <= limits.max_shared_bytes
            and tile.rows * tile.columns * tile.along * tile.stack <= _MOST_SUMS * workgroup
        )

    def _divides(self, fragment: Fragment, tile: Tile) -> bool:
        return not (
            tile.rows % (tile.down * fragment.m)
            or tile.columns % (tile.across * fragment.n)
            or self.step(tile) % fragment.k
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
# Tuned on lavapipe, where a load costs far more than a multiplication unless all lanes share it.
CPU_TILE = Tile(Kernel.DIRECT, rows=16, columns=16, down=8)
CPU_LARGE_TILE = Tile(Kernel.DIRECT, rows=32, columns=16, down=8)
CPU_NARROW_TILE = Tile(Kernel.DIRECT, rows=32, columns=4, down=8)
CPU_VECTOR_TILE = Tile(Kernel.DIRECT, rows=1, columns=64, down=1, across=16)
CPU_BRIEF_TILE = Tile(Kernel.DIRECT, rows=8, columns=4, down=8)
CPU_DEPTHWISE_TILE = Tile(Kernel.DEPTHWISE, rows=32, columns=32, down=8)
CPU_BRIEF_DEPTHWISE_TILE = Tile(Kernel.DEPTHWISE, rows=8, columns=32, down=8)

_GPU_WORKGROUP = 128
# Workgroups that keep a device busy. Vulkan has no portable way to count its cores.
_BUSY_CPU, _BUSY_GPU, _BUSY_MEMORY = 8, 128, 1024
_BRIEF = 2**18  # multiplications; with fewer, compiling a large tile costs more than it saves
_LENGTHY = 2**26  # likewise, for the largest tile
_THIN = 4  # rows or columns up to which an operand counts as a few vectors
_SMALL = 256  # outputs of a matrix that would leave most of a shared tile empty
_LEAST_CPU_STEPS, _LEAST_GPU_STEPS = 512, 16  # for a split to be worth a second dispatch
_MOST_STEPS = 2**15  # Mesa 22 ends an invocation's loops after 65,535 iterations in all


def choose(problem: Problem) -> Tile:
    """The tile for a shape class and a kind of device."""
    geometry = problem.geometry
    if problem.device.kind == "cpu":
        return on_cpu(geometry)
    if isinstance(geometry, Windows) and geometry.depthwise:
        return depthwise_on_gpu(geometry)
    if min(geometry.rows, geometry.columns) <= _THIN or geometry.rows * geometry.columns <= _SMALL:
        return thin_on_gpu(problem)
    return large_on_gpu(problem)


def on_cpu(geometry: Geometry) -> Tile:
    """Each lane takes its own rows, so that loads of the weights are scalar. Barriers are dear."""
    work = geometry.batches * geometry.rows * geometry.columns * geometry.depth
    brief = work < _BRIEF
    if geometry.depthwise:
        return CPU_BRIEF_DEPTHWISE_TILE if brief else CPU_DEPTHWISE_TILE
    if brief:
        return CPU_BRIEF_TILE
    if geometry.columns <= _THIN:
        return CPU_NARROW_TILE
    if work >= _LENGTHY and geometry.rows >= CPU_LARGE_TILE.rows:
        return CPU_LARGE_TILE
    return CPU_VECTOR_TILE if geometry.rows < _THIN else CPU_TILE


def thin_on_gpu(problem: Problem) -> Tile:
    """Matrix-vector products and small matrices, which memory bounds: loads must coalesce."""
    geometry, quads = problem.geometry, ceil_div(problem.geometry.columns, 4)
    each = _power_of_two(geometry.rows, _THIN)
    across = _power_of_two(quads, 8) if geometry.w_across else 1
    along = _power_of_two(problem.vectors // 4, _GPU_WORKGROUP // across)
    across = _power_of_two(quads, _GPU_WORKGROUP // along)
    down = _power_of_two(ceil_div(geometry.rows, each), _GPU_WORKGROUP // (along * across))
    stack = _power_of_two(geometry.batches, _GPU_WORKGROUP // (along * across * down))
    return Tile(Kernel.DIRECT, down * each, 4 * across, down, across, along, stack)


def large_on_gpu(problem: Problem) -> Tile:
    """The largest tile that wastes little and leaves the device busy, else the smallest."""
    geometry = problem.geometry
    useful = geometry.batches * geometry.rows * geometry.columns
    tiles = [*filter(problem.fits, COOPERATIVE_TILES)] or [*filter(problem.fits, SHARED_TILES)]
    for tile in tiles:
        count = tile.count(geometry)
        if count >= _BUSY_GPU and useful >= 0.75 * count * tile.rows * tile.columns:
            return tile
    return tiles[-1]


def depthwise_on_gpu(geometry: Windows) -> Tile:
    """Neighbouring invocations go the way that x is contiguous."""
    across = 1 if geometry.channels_first else _power_of_two(ceil_div(geometry.columns, 4), 8)
    down, width = _GPU_WORKGROUP // across, geometry.window[1]
    tile = Tile(
        Kernel.DEPTHWISE, 4 * down, 4 * across, down, across, taps=width if width <= 5 else 1
    )
    return tile if tile.count(geometry) >= _BUSY_MEMORY else replace(tile, rows=down)


def split_depth(problem: Problem, tile: Tile) -> int:
    """How much of each sum one workgroup takes."""
    geometry, step = problem.geometry, problem.step(tile)
    busy, least = _BUSY_MEMORY if tile.kernel is Kernel.DIRECT else _BUSY_GPU, _LEAST_GPU_STEPS
    if problem.device.kind == "cpu":
        busy, least = _BUSY_CPU, _LEAST_CPU_STEPS
    splits = max(busy // tile.count(geometry), 1)
    passes = tile.columns // (4 * tile.across) if geometry.depthwise else 1
    return step * min(max(ceil_div(geometry.depth, splits * step), least), _MOST_STEPS // passes)


def _power_of_two(wanted: int, most: int) -> int:
    """The least power of two that reaches `wanted`, but no more than `most`."""
    return min(1 << max(wanted - 1, 0).bit_length(), most)
