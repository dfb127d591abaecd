"""Which kernel computes a product and on what tile, and the others that `vkops tune` tries."""

import itertools
from collections.abc import Iterator

from vkops._capabilities import Capabilities, Driver, Trait, Vendor
from vkops._kernels.common import ceil_div
from vkops._kernels.products.geometry import Geometry
from vkops._kernels.products.problem import Problem
from vkops._kernels.products.shaders import Arithmetic
from vkops._variants import Kernel, Tile, Variant

# Each list has its largest tile first.
COOPERATIVE_TILES = (
    Tile(Kernel.COOPERATIVE, rows=128, columns=128, down=2, across=4, vectors=4),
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
DEPTHWISE_TILES = (
    Tile(Kernel.DEPTHWISE, rows=4, columns=512, down=1, across=128),
    Tile(Kernel.DEPTHWISE, rows=2, columns=512, down=1, across=128, vectors=3),
    Tile(Kernel.DEPTHWISE, rows=1, columns=512, down=1, across=128, vectors=3),
)
PLANAR_TILE = Tile(Kernel.DEPTHWISE, rows=128, columns=4, down=128)  # for NCHW
GPU_TILES = (*COOPERATIVE_TILES, *SHARED_TILES, *DEPTHWISE_TILES, PLANAR_TILE)

# Tuned on lavapipe, where a load costs far more than a multiplication unless all lanes share it.
CPU_TILE = Tile(Kernel.DIRECT, rows=16, columns=16, down=8)
CPU_LARGE_TILE = Tile(Kernel.DIRECT, rows=32, columns=16, down=8)
CPU_NARROW_TILE = Tile(Kernel.DIRECT, rows=32, columns=4, down=8)
CPU_VECTOR_TILE = Tile(Kernel.DIRECT, rows=1, columns=64, down=1, across=16)
CPU_BRIEF_TILE = Tile(Kernel.DIRECT, rows=8, columns=4, down=8)
CPU_DEPTHWISE_TILE = Tile(Kernel.DEPTHWISE, rows=32, columns=32, down=8)
CPU_BRIEF_DEPTHWISE_TILE = Tile(Kernel.DEPTHWISE, rows=8, columns=32, down=8)
CPU_TILES = (
    *(CPU_TILE, CPU_LARGE_TILE, CPU_NARROW_TILE, CPU_VECTOR_TILE, CPU_BRIEF_TILE),
    *(CPU_DEPTHWISE_TILE, CPU_BRIEF_DEPTHWISE_TILE),
)

_GPU_WORKGROUP = 128
_USUAL_CORES = {"cpu": 8, "discrete": 48}  # where the driver does not say; 12 for other kinds
_BUSY_MEMORY = 8  # workgroups for each core, to keep its loads in flight
_BRIEF = 2**18  # multiplications; with fewer, compiling a large tile costs more than it saves
_LENGTHY = 2**26  # likewise, for the largest tile
_THIN = 4  # rows or columns up to which an operand counts as a few vectors
_SMALL = 256  # outputs of a matrix that would leave most of a shared tile empty
_LEAST_CPU_STEPS, _LEAST_GPU_STEPS = 512, 16  # for a split to be worth a second dispatch
_MOST_STEPS = 2**15  # Mesa 22 ends an invocation's loops after 65,535 iterations in all


def choose(problem: Problem) -> Tile:
    """The tile that the variant asks for, or else the one for this shape and device."""
    geometry, asked = problem.geometry, problem.device.variant.tile
    if asked is not None and problem.fits(asked):
        return asked
    if problem.device.kind == "cpu":
        return on_cpu(geometry)
    if geometry.depthwise:
        return depthwise_on_gpu(problem)
    if min(geometry.rows, geometry.columns) <= _THIN or geometry.rows * geometry.columns <= _SMALL:
        return thin_on_gpu(problem)
    return large_on_gpu(problem)


def variants(problem: Problem) -> Iterator[Variant]:
    geometry = problem.geometry
    tiles = list(CPU_TILES if problem.device.kind == "cpu" else GPU_TILES)
    if problem.device.kind != "cpu" and problem.count(SHARED_TILES[-1]) < _busy_memory(
        problem.device
    ):
        tiles += (thin_on_gpu(problem, *each) for each in itertools.product((1, 4), (1, 4)))
    for tile in filter(problem.fits, dict.fromkeys([choose(problem), *tiles])):
        steps = ceil_div(geometry.depth, problem.step(tile))
        idle = problem.count(tile) < _busy_memory(problem.device)
        yield Variant(tile=tile, splits=1)
        yield from (Variant(tile=tile, splits=n) for n in (2, 4, 16) if idle and steps >= 4 * n)


def cores(device: Capabilities) -> int:
    # No desktop GPU has fewer than 4; a driver that says so runs on a stub.
    return device.chip.cores if device.chip.cores >= 4 else _USUAL_CORES.get(device.kind, 12)


def _busy_memory(device: Capabilities) -> int:
    return _BUSY_MEMORY * cores(device)


def most_sums(problem: Problem, tile: Tile) -> int:
    """How many sums an invocation can keep in registers, beside its operands."""
    vendor = problem.device.chip.vendor
    most = 64 if vendor in (Vendor.AMD, Vendor.NVIDIA) else 16 if vendor == Vendor.INTEL else 32
    if tile.kernel is Kernel.COOPERATIVE:
        return max(most, 32)
    return max(most // 2, 16) if problem.arithmetic is Arithmetic.BYTES else most


def stretch(problem: Problem, tile: Tile) -> int:
    """How many vectors the tiled kernel unrolls. Each adds to the operands in registers."""
    return tile.vectors if _has_many_registers(problem) else 1


def _has_many_registers(problem: Problem) -> bool:
    return problem.device.chip.vendor in (Vendor.AMD, Vendor.NVIDIA)


def has_fast_matrices(device: Capabilities) -> bool:
    """Drivers offer cooperative matrices on chips where they only emulate them."""
    chip = device.chip
    if chip.vendor == Vendor.INTEL:
        return chip.least_subgroup >= 16  # from Xe2 on
    if chip.driver in (Driver.AMD_PROPRIETARY, Driver.AMD_OPEN_SOURCE):
        return Trait.FAST_MIXED_DOT_PRODUCT in device.traits  # from RDNA3 on
    return chip.vendor in (Vendor.AMD, Vendor.NVIDIA)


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


def thin_on_gpu(problem: Problem, most_rows: int = _THIN, run: int = 4) -> Tile:
    """Products that memory or latency bounds. An invocation takes `run` vectors of the depth."""
    geometry, quads = problem.geometry, ceil_div(problem.geometry.columns, 4)
    vectors = ceil_div(geometry.depth, problem.lanes(Kernel.DIRECT))
    if problem.weights:
        vectors = ceil_div(geometry.depth, problem.weights.per_vector)
        if quads * vectors < run * _GPU_WORKGROUP * _busy_memory(problem.device):
            run = ceil_div(run, 2)  # their vectors are long, and a small layer has few
        most_rows = min(most_rows, 2 if _has_many_registers(problem) else 1)
    each = _power_of_two(geometry.rows, most_rows)
    w_across = geometry.w_across and not (problem.packed or problem.weights)
    across = _power_of_two(quads, 8) if w_across else 1
    along = _power_of_two(vectors // run, _GPU_WORKGROUP // across)
    while along * problem.lanes(Kernel.DIRECT) > problem.safe_depth:
        along //= 2
    across = _power_of_two(quads, _GPU_WORKGROUP // along)
    down = _power_of_two(ceil_div(geometry.rows, each), _GPU_WORKGROUP // (along * across))
    stack = _power_of_two(geometry.batches, _GPU_WORKGROUP // (along * across * down))
    return Tile(Kernel.DIRECT, down * each, 4 * across, down, across, along, stack)


def large_on_gpu(problem: Problem) -> Tile:
    """The largest tile that wastes little and leaves the device busy, else the smallest."""
    geometry, device = problem.geometry, problem.device
    useful = geometry.batches * geometry.rows * geometry.columns

    def usable(tiles: tuple[Tile, ...]) -> list[Tile]:
        fitting = filter(problem.fits, tiles)
        return [
            t for t in fitting if t.rows * t.columns <= most_sums(problem, t) * problem.workgroup(t)
        ]

    tiles = (has_fast_matrices(device) and usable(COOPERATIVE_TILES)) or usable(SHARED_TILES)
    for tile in tiles:
        count = problem.count(tile)
        if count >= cores(device) and useful >= 0.75 * count * tile.rows * tile.columns:
            return tile
    return tiles[-1]


def depthwise_on_gpu(problem: Problem) -> Tile:
    """Neighbouring invocations go the way that x is contiguous."""
    if problem.geometry.channels_first:
        return PLANAR_TILE
    busy = (tile for tile in DEPTHWISE_TILES if problem.count(tile) >= _busy_memory(problem.device))
    return next(busy, DEPTHWISE_TILES[-1])


def split_depth(problem: Problem, tile: Tile) -> int:
    """How much of each sum one workgroup takes."""
    geometry, device, step = problem.geometry, problem.device, problem.step(tile)
    busy, least = cores(device), _LEAST_CPU_STEPS if device.kind == "cpu" else _LEAST_GPU_STEPS
    if device.kind != "cpu" and tile.kernel is Kernel.DIRECT:
        busy = _busy_memory(device)
    splits = max(busy // problem.count(tile), 1)
    if device.variant.splits:
        splits, least = device.variant.splits, 1
    passes = tile.columns // (4 * tile.across) if geometry.depthwise else tile.vectors
    depth = step * min(max(ceil_div(geometry.depth, splits * step), least), _MOST_STEPS // passes)
    return (
        depth
        if min(depth, geometry.depth) <= problem.safe_depth
        else problem.safe_depth // step * step
    )


def _power_of_two(wanted: int, most: int) -> int:
    """The least power of two that reaches `wanted`, but no more than `most`."""
    return min(1 << max(wanted - 1, 0).bit_length(), most)
