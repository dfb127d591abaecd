"""Which kernel computes a product and on what tile, and the others that `vkops tune` tries."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from vkops._capabilities import Capabilities, Driver, Trait, Vendor
from vkops._kernels.common import ceil_div, has_many_registers, power_of_two
from vkops._kernels.pieces import splits_for_full_waves
from vkops._kernels.products.geometry import Geometry, Matrices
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
# With NVIDIA's own driver, these come before the others. The deep ones need aligned operands.
NVIDIA_TILE = Tile(Kernel.COOPERATIVE, rows=128, columns=128, down=2, across=2, vectors=4)
NVIDIA_DEEP_TILES = tuple(replace(t, vectors=8) for t in (NVIDIA_TILE, *COOPERATIVE_TILES[1:3]))
# For fewer than 64 rows. Their slices are deeper, to have as many loads in flight.
THIN_COOPERATIVE_TILES = (
    Tile(Kernel.COOPERATIVE, rows=64, columns=32, down=4, across=1, vectors=8),
    Tile(Kernel.COOPERATIVE, rows=32, columns=32, down=2, across=2, vectors=8),
    Tile(Kernel.COOPERATIVE, rows=16, columns=32, down=1, across=2, vectors=8),
)
THIN_SHARED_TILE = Tile(Kernel.TILED, rows=32, columns=32, down=16, across=8, vectors=8)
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
GPU_TILES = (
    *(*COOPERATIVE_TILES, *THIN_COOPERATIVE_TILES, *SHARED_TILES, THIN_SHARED_TILE),
    *(*DEPTHWISE_TILES, PLANAR_TILE),
)
# Tuning also tries NVIDIA's tiles, two slices in shared memory, and larger matrices.
TUNED_TILES = (
    *(replace(tile, stages=2) for tile in (*COOPERATIVE_TILES[:3], *SHARED_TILES[:3])),
    *(replace(tile, matrix2=32, stages=n) for tile in COOPERATIVE_TILES[:3] for n in (1, 2)),
    *(NVIDIA_TILE, *NVIDIA_DEEP_TILES),
)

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
_BUSY_MEMORY = 8  # workgroups for each core, to keep its loads in flight
_BUSY_WAVES = 16  # likewise subgroups; half as many where arithmetic takes much of the time
_BRIEF = 2**18  # multiplications; with fewer, compiling a large tile costs more than it saves
_LENGTHY = 2**26  # likewise, for the largest tile
_THIN = 4  # rows or columns up to which an operand counts as a few vectors
_FEW = 63  # rows up to which reading the weights takes much of the time
_SMALL = 256  # outputs of a matrix that would leave most of a shared tile empty
_LEAST_CPU_STEPS, _LEAST_GPU_STEPS = 512, 16  # for a split to be worth a second dispatch
_LEAST_TILED_STEPS, _MOST_SPLITS = 8, 8  # for a large tile in parts to beat a small one
_LEAST_DEEP_STEPS = 4  # for a deep slice's padding to be a small part of the work
_LEAST_THIN_STEPS = 2  # with few rows, the parts are small beside the weights
_WORTH_SPLITTING = 2**21  # multiplications, likewise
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
    return few_rows_on_gpu(problem) if geometry.rows <= _FEW else large_on_gpu(problem)


def variants(problem: Problem) -> Iterator[Variant]:
    geometry = problem.geometry
    tiles, idle_tiles = list(CPU_TILES), _busy_memory(problem.device)
    if problem.device.kind != "cpu":
        is_thin = geometry.rows <= _FEW or problem.count(SHARED_TILES[-1]) < idle_tiles
        forms = itertools.product((1, 4, 8), (1, 4)) if is_thin else ()
        tiles = [*GPU_TILES, *TUNED_TILES, *(thin_on_gpu(problem, *each) for each in forms)]
    for tile in filter(problem.fits, dict.fromkeys([choose(problem), *tiles])):
        steps = ceil_div(geometry.depth, problem.step(tile))
        idle = problem.count(tile) < idle_tiles
        yield Variant(tile=tile, splits=1)
        yield from (Variant(tile=tile, splits=n) for n in (2, 4, 16) if idle and steps >= 4 * n)


def _busy_memory(device: Capabilities) -> int:
    return _BUSY_MEMORY * device.cores


def most_sums(problem: Problem, tile: Tile) -> int:
    """How many sums an invocation can keep in registers, beside its operands."""
    chip = problem.device.chip
    if tile.kernel is Kernel.COOPERATIVE and chip.driver == Driver.NVIDIA_PROPRIETARY:
        return 128
    is_gcn = chip.vendor == Vendor.AMD and chip.least_subgroup == 64  # with 64, a wave runs alone
    if is_gcn and tile.kernel is Kernel.TILED:
        return 32
    most = 64 if has_many_registers(problem.device) else 16 if chip.vendor == Vendor.INTEL else 32
    if tile.kernel is Kernel.COOPERATIVE:
        return max(most, 32)
    return max(most // 2, 16) if problem.arithmetic is Arithmetic.BYTES else most


def _most_direct_rows(problem: Problem) -> int:
    """Quantized weights and their scales take registers from the rows' sums."""
    if has_many_registers(problem.device):
        return 8
    if weights := problem.weights:
        return 2 if weights.per_vector <= 2 * weights.sharing else 1
    return 4


def stretch(problem: Problem, tile: Tile) -> int:
    """How many vectors the tiled kernel unrolls. Each adds to the operands in registers."""
    return tile.vectors if has_many_registers(problem.device) else 1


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


def thin_on_gpu(problem: Problem, most_rows: int = _THIN, run: int = 2) -> Tile:
    """The direct kernel. Invocations share each sum until they fill the device, or until each is
    left with `run` vectors of the depth. Sharing within a subgroup costs little.
    """
    geometry, device = problem.geometry, problem.device
    quads, subgroup = ceil_div(geometry.columns, 4), device.limits.subgroup_size
    lanes = problem.weights.per_vector if problem.weights else problem.lanes(Kernel.DIRECT)
    each = power_of_two(geometry.rows, min(most_rows, _most_direct_rows(problem)))
    vectors = ceil_div(geometry.depth, lanes)
    w_across = geometry.w_across and not (problem.packed or problem.weights)
    side_by_side = power_of_two(quads, 8) if w_across else 1

    blocks = geometry.batches * ceil_div(geometry.rows, each) * quads
    waves = device.cores * _BUSY_WAVES // (1 + (geometry.rows > _THIN))
    in_line = 1 if w_across else 8  # neighbours that read one cache line
    along = max(power_of_two(ceil_div(waves * subgroup, blocks)), in_line)
    if problem.weights or each > _THIN:
        run = ceil_div(run, 2)  # each vector is much work
    along = power_of_two(vectors // run, min(along, _GPU_WORKGROUP // side_by_side))
    while along * problem.lanes(Kernel.DIRECT) > problem.safe_depth:
        along //= 2

    workgroup = _GPU_WORKGROUP
    if blocks * along < 2 * device.cores * workgroup:
        workgroup = max(workgroup // 2, along * side_by_side, subgroup)
    # Rows that are in one workgroup read the weights once. Columns likewise read x once.
    down = power_of_two(
        ceil_div(geometry.rows, each), max(workgroup // (along * max(side_by_side, 2)), 1)
    )
    down = min(down, 4) if quads > 2 else down
    across = power_of_two(quads, workgroup // (along * down))
    down = power_of_two(ceil_div(geometry.rows, each), workgroup // (along * across))
    stack = power_of_two(geometry.batches, workgroup // (along * across * down))
    return Tile(Kernel.DIRECT, down * each, 4 * across, down, across, along, stack)


def few_rows_on_gpu(problem: Problem) -> Tile:
    """A tile that is hardly taller than the rows."""
    rows, is_matrix = problem.geometry.rows, isinstance(problem.geometry, Matrices)
    if has_fast_matrices(problem.device) and (rows > 8 or not is_matrix):
        fitting = (t for t in THIN_COOPERATIVE_TILES[::-1] if t.rows >= rows and problem.fits(t))
        if tile := next(fitting, None):
            return tile
    # The direct kernel finds each row's pixel anew at each step, and has no quick way with bytes.
    if is_matrix and (rows <= 8 or problem.arithmetic is not Arithmetic.BYTES):
        return thin_on_gpu(problem, most_rows=8)
    return THIN_SHARED_TILE if problem.fits(THIN_SHARED_TILE) else large_on_gpu(problem)


def large_on_gpu(problem: Problem) -> Tile:
    """The largest tile that wastes little and leaves the device busy, else the smallest."""
    geometry, device = problem.geometry, problem.device
    useful = geometry.batches * geometry.rows * geometry.columns

    def usable(tiles: tuple[Tile, ...]) -> list[Tile]:
        fitting = filter(problem.fits, tiles)
        return [
            t for t in fitting if t.rows * t.columns <= most_sums(problem, t) * problem.workgroup(t)
        ]

    tiles = (has_fast_matrices(device) and usable(_matrix_tiles(problem))) or usable(SHARED_TILES)
    for tile in tiles:
        count = problem.count(tile)
        is_busy = count >= device.cores
        if tile.kernel is Kernel.TILED:  # a smaller one reads shared memory up to twice as much
            most = min(geometry.depth // (_LEAST_TILED_STEPS * problem.step(tile)), _MOST_SPLITS)
            is_busy |= 3 * count * min(device.cores // count, most) >= 2 * device.cores
        if is_busy and useful >= 0.75 * count * tile.rows * tile.columns:
            return tile
    return tiles[-1]


def _matrix_tiles(problem: Problem) -> tuple[Tile, ...]:
    if problem.device.chip.driver != Driver.NVIDIA_PROPRIETARY:
        return COOPERATIVE_TILES
    is_deep = problem.geometry.depth >= _LEAST_DEEP_STEPS * problem.step(NVIDIA_DEEP_TILES[0])
    if is_deep and problem.is_aligned(Kernel.COOPERATIVE):
        return *NVIDIA_DEEP_TILES, COOPERATIVE_TILES[-1]
    return NVIDIA_TILE, *COOPERATIVE_TILES[1:]


def depthwise_on_gpu(problem: Problem) -> Tile:
    """Neighbouring invocations go the way that x is contiguous."""
    if problem.geometry.channels_first:
        return PLANAR_TILE
    busy = (tile for tile in DEPTHWISE_TILES if problem.count(tile) >= _busy_memory(problem.device))
    return next(busy, DEPTHWISE_TILES[-1])


def split_depth(problem: Problem, tile: Tile) -> int:
    """How much of each sum one workgroup takes."""
    geometry, device, step = problem.geometry, problem.device, problem.step(tile)
    busy, least = device.cores, _LEAST_CPU_STEPS if device.kind == "cpu" else _LEAST_GPU_STEPS
    if device.kind != "cpu" and tile.kernel is Kernel.DIRECT:
        busy *= ceil_div(_BUSY_WAVES * device.limits.subgroup_size, problem.workgroup(tile))
    elif tile.kernel is Kernel.TILED:
        least = _LEAST_TILED_STEPS
    count = problem.count(tile)
    splits = busy // count
    work = geometry.batches * geometry.rows * geometry.columns * geometry.depth
    has_few_rows = _THIN < geometry.rows <= _FEW and not geometry.depthwise
    if device.kind != "cpu" and has_few_rows and work >= _WORTH_SPLITTING:
        least = 1 if tile.kernel is Kernel.DIRECT else _LEAST_THIN_STEPS
        # Parts are whole steps, which may make fewer of them than are asked for.
        steps, wanted = ceil_div(geometry.depth, step), ceil_div(2 * device.cores, count)
        splits = ceil_div(steps, max(steps // wanted, 1))
    sums = tile.rows * tile.columns * tile.stack
    in_waves = splits_for_full_waves(2 * sums * geometry.depth, 4 * sums * count, device)
    splits = max(splits, in_waves)
    if device.variant.splits:
        splits, least = device.variant.splits, 1
    passes = tile.columns // (4 * tile.across) if geometry.depthwise else tile.vectors
    depth = step * min(max(ceil_div(geometry.depth, splits * step), least), _MOST_STEPS // passes)
    return (
        depth
        if min(depth, geometry.depth) <= problem.safe_depth
        else problem.safe_depth // step * step
    )
