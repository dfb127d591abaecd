"""The tasks that move elements by an index map: out of one tensor, or out of several into one."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from vkops._capabilities import Capabilities
from vkops._kernels.common import (
    ceil_div,
    divisor,
    power_of_two,
    with_vectors,
    workgroup_size,
    workgroup_variants,
    workgroups_for,
)
from vkops._kernels.dispatch import OUTPUT, VECTOR_BYTES, Dispatch, Input, Span, round_up
from vkops._kernels.index_map import Axis, IndexMap, View, composed, encode
from vkops._kernels.layout.codes import Border, Walk
from vkops._kernels.task import Alias, Task
from vkops._spec import Spec, check_limits
from vkops._variants import Variant

_TRIPLE_BYTES = (3, 6, 12)
_FEWER = 4  # times fewer elements, for gathering them to beat moving all

_SHORTEST_RUN = 3  # in units; loading a run costs about as much as locating this many

_MOST_PLANES = 4  # with more, a GPU's neighbouring invocations touch memory too far apart
_VECTORS_PER_LINE = 4  # of a CPU's cache

_ELEMENT_BYTES = (1, 2, 3, 4, 6, 8, 12)  # other sizes make blocks too large for registers
_SMALLEST_SLAB = 2048  # in bytes; below it, most of a tile would be idle
_TILE_BYTES = 8192  # with its margins, a tile then fits the 16 KiB that every device has
_MARGIN_BYTES, _LEAST_SHARED_BYTES = 32, 16384
_COLUMN_BYTES = 128  # one cache line of the source
_USUAL_ROWS = 64
_WORKGROUP = 128
_MOST_IN_FLIGHT = 6  # columns of blocks, for each invocation

_BAND_OPERANDS = 3  # with the output, the four buffers that every device can bind


@dataclass(frozen=True, eq=False)
class Remap(Task):
    """Copies `source` through `maps`, which count elements; see `encode`.

    `fill` is the bytes of the element that a constant border holds.
    """

    source: Spec
    output: Spec
    maps: tuple[IndexMap, ...]
    fill: bytes = b"\0"

    @functools.cached_property
    def view(self) -> View | None:
        """The output as a view of the source, if one map describes it."""
        outer, *inner = self.maps
        only = composed(outer, *inner) if inner else outer
        return View(self.source, only, self.fill) if only and self.source.size else None

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        own = self.view
        if own is None or own.itemsize != view.itemsize:
            return None
        fills = {each.fill for each in (own, view) if each.index_map.border == Border.CONSTANT}
        if own.index_map.is_identity() and own.index_map.size == view.index_map.size:
            return Remap(view.source, self.output, (view.index_map,), view.fill)  # still a copy
        if len(fills) > 1 or not (only := composed(own.index_map, view.index_map)):
            return None
        both = View(view.source, only, max(fills, default=self.fill))
        # Only the kernels for transposing turn an axis quickly, and they draw no border.
        turns = only.border == Border.NONE and only.merged().turning_axis() is not None
        if both.is_in_order or turns or _FEWER * only.size <= view.index_map.size:
            return remap(view.source, self.output, only, fill=both.fill)
        return None

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        if not self.source.size:
            return [self._filling(device)]
        maps = [index_map.in_bytes(self.output.dtype.itemsize) for index_map in self.maps]
        if len(maps) == 1 and maps[0].border == Border.NONE:
            only = maps[0]
            if only.is_contiguous() and only.offset % VECTOR_BYTES == 0:
                return list(_copies(only, device))
            turned = (
                interleave(only, device)
                or deinterleave(only, device)
                or tiled_transpose(only, self.source.nbytes, device)
            )
            if turned:
                return [turned]
        return [self._general(maps, device)]

    def _general(self, maps: Sequence[IndexMap], device: Capabilities) -> Dispatch:
        grain = math.gcd(*(index_map.grain() for index_map in maps))
        run_bytes = min(index_map.run_length() for index_map in maps)
        triples = grain in _TRIPLE_BYTES and run_bytes < VECTOR_BYTES  # long runs load faster whole
        unit = grain if triples else widest_unit(grain)
        maps = [index_map.widened(unit) for index_map in maps]
        buffer, constants, push = encode(maps)
        if triples:
            constants |= {"WORKGROUP": workgroup_size(device), "BYTES": unit}
        else:
            run = min(index_map.run_length() for index_map in maps)
            step = next((each.inner.stride for each in maps if each.inner.stride != 1), 1)
            constants |= gather_constants(device, unit, run, step)
        vectors = ceil_div(self.output.nbytes, VECTOR_BYTES)
        high, fill = divmod(int.from_bytes((self.fill * 8)[:8], "little"), 2**32)
        if not triples:
            push = push | {"fill_high": high}
        return Dispatch(
            with_vectors("layout/triples" if triples else "layout/remap", device),
            (OUTPUT, Input(0), buffer),
            workgroups_for(ceil_div(vectors, 3) if triples else vectors, device),
            constants,
            push | {"vectors": vectors, "units": self.output.nbytes // unit, "fill": fill},
        )

    def _filling(self, device: Capabilities) -> Dispatch:
        """An empty source has no memory to bind, and padding it gives nothing but border."""
        nbytes = self.output.nbytes
        border = IndexMap((Axis(nbytes, 1, after=nbytes),), border=Border.CONSTANT)
        return replace(self._general([border], device), buffers=(OUTPUT,) * 3)


def remap(source: Spec, output: Spec, *maps: IndexMap, fill: bytes = b"\0") -> Task:
    """The task that applies `maps` in turn to an output position: a view, if nothing moves."""
    check_limits(output)
    if not output.size:
        return Remap(source, output, maps)
    sizes = [*(index_map.size for index_map in maps[1:]), source.size]
    moving = tuple(
        index_map
        for index_map, size in zip(maps, sizes, strict=True)
        if index_map.merged() != IndexMap.dense([size])
    )
    return Remap(source, output, moving, fill) if moving else Alias(output)


def _copies(bytes_map: IndexMap, device: Capabilities) -> Iterator[Dispatch]:
    """Copy one range, in windows, so that it may lie in a tensor of any size."""
    limits = device.limits
    alignment = max(limits.offset_alignment, VECTOR_BYTES)
    longest = (limits.max_buffer_range // alignment - 1) * alignment
    lead = bytes_map.offset % alignment
    for start in range(0, bytes_map.size, longest):
        nbytes = min(longest, bytes_map.size - start)
        vectors = ceil_div(nbytes, VECTOR_BYTES)
        source = Span(Input(0), bytes_map.offset - lead + start, lead + nbytes)
        yield Dispatch(
            with_vectors("layout/copy", device),
            (Span(OUTPUT, start, nbytes), source),
            workgroups_for(vectors, device),
            {"WORKGROUP": workgroup_size(device)},
            {"vectors": vectors, "first": lead // VECTOR_BYTES},
        )


def widest_unit(*lengths: int) -> int:
    """The most bytes that can move as one, where everything comes in these lengths."""
    return math.gcd(VECTOR_BYTES, *lengths)


def gather_constants(device: Capabilities, unit: int, run: int, step: int = 1) -> dict[str, int]:
    """The engine's settings for a source that comes in runs of `run` units, `step` apart."""
    if device.kind != "cpu" and step == 1 and unit < VECTOR_BYTES <= run * unit // 2:
        walk = Walk.CONTIGUOUS_VECTORS
    elif unit < 4 and step == 1 and run >= _SHORTEST_RUN:
        walk = Walk.CONTIGUOUS_WORDS
    elif unit < VECTOR_BYTES <= run * unit // 2:
        walk = Walk.STRIDED_RUNS
    else:
        walk = Walk.UNITS
    return {"WORKGROUP": workgroup_size(device), "UNIT": unit, "WALK": walk}


def interleave(bytes_map: IndexMap, device: Capabilities) -> Dispatch | None:
    """The dispatch for a map whose innermost axis picks among a few contiguous planes."""
    element = widest_unit(bytes_map.grain())
    elements = bytes_map.widened(element)
    *outer, planes = elements.axes
    if element == VECTOR_BYTES or planes.size > _MOST_PLANES or not outer:
        return None
    if outer[-1].stride != 1 or outer[-1].size * element < VECTOR_BYTES:
        return None
    plane = IndexMap(tuple(outer), elements.offset).in_bytes(element)
    unit = widest_unit(plane.grain(), planes.stride * element)
    plane = plane.widened(unit)
    buffer, constants, push = encode([plane])
    constants |= gather_constants(device, unit, plane.run_length(), plane.inner.stride)
    vectors = ceil_div(bytes_map.size, VECTOR_BYTES)
    stride = planes.stride * element // unit
    return Dispatch(
        with_vectors("layout/interleave", device),
        (OUTPUT, Input(0), buffer),
        workgroups_for(ceil_div(vectors, planes.size), device),
        constants | {"PLANES": planes.size, "BYTES": element},
        push | {"vectors": vectors, "plane_units": plane.size, "plane_stride": stride},
    )


def deinterleave(bytes_map: IndexMap, device: Capabilities) -> Dispatch | None:
    """The dispatch for a transpose whose blocks are aligned vectors on both sides."""
    element = widest_unit(bytes_map.grain())
    elements, per_vector = bytes_map.widened(element), VECTOR_BYTES // element
    down, inner = elements.turning_axis(), elements.inner
    if down is None or per_vector == 1:
        return None
    rows = elements.shape[down]
    starts = (axis.stride for index, axis in enumerate(elements.axes[:-1]) if index != down)
    if math.gcd(elements.offset, inner.size, *starts) % per_vector:
        return None
    if inner.stride == rows <= _MOST_PLANES:
        planes, load_stride = rows, 1
    elif device.kind == "cpu" and math.gcd(inner.stride, rows) % per_vector == 0:
        # A CPU's cache does the work of a shared tile, without the cost of a barrier.
        planes, load_stride = per_vector, inner.stride // per_vector
    else:
        return None
    groups = math.prod(elements.shape[: down + 1]) // planes
    plane_vectors = math.prod(elements.shape[down + 1 :]) // per_vector
    buffer, constants, push = encode([elements])
    push |= {
        "bundle": divisor(math.gcd(rows // planes, _VECTORS_PER_LINE)),
        "plane_vectors": divisor(plane_vectors),
        "groups": groups,
        "load_stride": load_stride,
    }
    return Dispatch(
        with_vectors("layout/deinterleave", device),
        (OUTPUT, Input(0), buffer),
        workgroups_for(groups * plane_vectors, device),
        constants | {"WORKGROUP": workgroup_size(device), "PLANES": planes, "BYTES": element},
        push,
    )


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


@dataclass(frozen=True, eq=False)
class Concatenate(Task):
    """Each row of the output is a row of each operand in turn, of `widths` bytes."""

    output: Spec
    widths: tuple[int, ...]

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        operands = [index for index, width in enumerate(self.widths) if width]
        edges = [0, *accumulate(self.widths[index] for index in operands)]
        return [
            self._band(
                operands[first : first + _BAND_OPERANDS],
                edges[first : first + _BAND_OPERANDS + 1],
                edges[-1],
                device,
            )
            for first in range(0, len(operands), _BAND_OPERANDS)
        ]

    def _band(
        self, operands: list[int], edges: list[int], row: int, device: Capabilities
    ) -> Dispatch:
        unit = widest_unit(row, *edges)
        width, total = edges[-1] - edges[0], self.output.nbytes
        if row - width >= VECTOR_BYTES:
            spans, span = total // row, width
        else:  # neighbouring rows of the band could share a vector, so visit them as one span
            spans, span = 1, total - row + width
        span_vectors = ceil_div(span + VECTOR_BYTES - unit, VECTOR_BYTES)
        constants = gather_constants(device, unit, width // unit // len(operands))
        unused = _BAND_OPERANDS - len(operands)
        return Dispatch(
            with_vectors("layout/concatenate", device),
            (OUTPUT, *map(Input, operands + operands[:1] * unused)),
            workgroups_for(spans * span_vectors, device),
            constants | {"ONLY_BAND": width == row},
            {
                "edges": [edge // unit for edge in edges + edges[-1:] * unused],
                "columns": divisor(row // unit),
                "span_vectors": divisor(span_vectors),
                "spans": spans,
                "span_units": span // unit,
                "units": total // unit,
            },
        )
