"""Plans shaders/layout/transpose.comp."""

import math
from typing import NamedTuple

from vkops._capabilities import Capabilities
from vkops._kernels.common import (
    ceil_div,
    divisor,
    power_of_two,
    with_vectors,
)
from vkops._kernels.layout.index_map import IndexMap, encode
from vkops._plan import OUTPUT, VECTOR_BYTES, Dispatch, Input, round_up

_ELEMENT_BYTES = (1, 2, 3, 4, 6, 8, 12)  # other sizes make blocks too large for registers
_SMALLEST_SLAB = 2048  # in bytes; below it, most of a tile would be idle
_TILE_BYTES = 8192  # with its margins, a tile then fits the 16 KiB that every device has
_MARGIN_BYTES, _LEAST_SHARED_BYTES = 32, 16384
_COLUMN_BYTES = 128  # one cache line of the source
_USUAL_ROWS = 64
_WORKGROUP = 128
_MOST_IN_FLIGHT = 6  # columns of blocks, for each invocation


class _Tiling(NamedTuple):
    block_rows: int
    block_columns: int
    rows: int
    columns: int


def tiled_transpose(
    bytes_map: IndexMap, source_bytes: int, device: Capabilities
) -> Dispatch | None:
    """The dispatch for a map in which an outer axis is the one that is contiguous in the source."""
    element = bytes_map.grain()
    if element not in _ELEMENT_BYTES:
        return None
    elements = bytes_map.widened(element)
    down = elements.turning_axis()
    if down is None:
        return None
    rows, columns = elements.shape[down], math.prod(elements.shape[down + 1 :])
    if columns * element < VECTOR_BYTES or rows * columns * element < _SMALLEST_SLAB:
        return None
    if element % 3 == 0 and rows * element <= 2 * VECTOR_BYTES:
        return None  # triples.comp reads these nearly in order, and is faster
    if device.kind == "cpu" and element == 4:
        return None  # gathering whole words costs a CPU less than a barrier does

    tiling = _tiling(element, rows, columns)
    ragged = columns * element % VECTOR_BYTES != 0
    # In a ragged tile, a block that runs into the next row starts one element further on.
    starts = (axis.stride for index, axis in enumerate(elements.axes) if index != down)
    alignment = element * math.gcd(tiling.block_rows, elements.offset, rows, ragged, *starts)
    slabs = math.prod(elements.shape[:down])
    tiles_down, tiles_across = ceil_div(rows, tiling.rows), ceil_div(columns, tiling.columns)
    buffer, constants, push = encode([elements])
    constants |= {
        "WORKGROUP": device.variant.workgroup or _WORKGROUP,
        "BYTES": element,
        "BLOCK_ROWS": tiling.block_rows,
        "BLOCK_COLUMNS": tiling.block_columns,
        "TILE_ROWS": tiling.rows,
        "TILE_COLUMNS": tiling.columns,
        "LOAD_BYTES": next(width for width in (VECTOR_BYTES, 4, 1) if alignment % width == 0),
        "RAGGED": ragged,
        "EVEN": not ragged and elements.inner.size % tiling.block_columns == 0,
        "WIDE_LOADS": device.kind != "cpu",
        "MOST_BURST": 1 if device.kind == "cpu" else _MOST_IN_FLIGHT // tiling.block_columns,
    }
    push |= {
        "tiles_down": divisor(tiles_down),
        "tiles_across": divisor(tiles_across),
        "slabs": slabs,
        "rows": rows,
        "columns": columns,
        "last_word": (source_bytes - 1) // 4,
    }
    workgroups = slabs * tiles_down * tiles_across
    return Dispatch(
        with_vectors("layout/transpose", device),
        (OUTPUT, Input(0), buffer),
        workgroups,
        constants,
        push,
    )


def _tiling(element: int, rows: int, columns: int) -> _Tiling:
    """A tile of about _TILE_BYTES that is no larger than the slab either way."""
    whole_words = 4 // math.gcd(element, 4)  # the fewest elements that fill words exactly
    tile_rows = min(power_of_two(rows), _power_below(_COLUMN_BYTES // element), _USUAL_ROWS)
    tile_rows = max(tile_rows, whole_words)
    tile_columns = min(power_of_two(columns), _power_below(_TILE_BYTES // (element * tile_rows)))
    tile_columns = max(tile_columns, VECTOR_BYTES // math.gcd(element, VECTOR_BYTES))
    if tile_columns >= columns:  # short rows leave room for more of them
        room = _power_below(_TILE_BYTES // (element * tile_columns))
        tile_rows = max(tile_rows, min(power_of_two(rows), room))
    block_rows = whole_words if VECTOR_BYTES % element else min(VECTOR_BYTES // element, tile_rows)
    # A taller tile spares a last one that would be nearly empty.
    taller = round_up(ceil_div(rows, max(round(rows / tile_rows), 1)), block_rows)
    if (
        taller > tile_rows
        and taller * (tile_columns * element + _MARGIN_BYTES) <= _LEAST_SHARED_BYTES
    ):
        tile_rows = taller
    return _Tiling(block_rows, whole_words, tile_rows, tile_columns)


def _power_below(value: int) -> int:
    return 1 << (value.bit_length() - 1)
