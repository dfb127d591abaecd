"""The task of every op that an index map describes, and the choice of its kernel."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from vkops._capabilities import Capabilities
from vkops._kernels.common import (
    ceil_div,
    with_vectors,
    workgroup_size,
    workgroup_variants,
    workgroups_for,
)
from vkops._kernels.layout.codes import Border
from vkops._kernels.layout.composing import composed
from vkops._kernels.layout.gather import gather_constants, widest_unit
from vkops._kernels.layout.index_map import Axis, IndexMap, encode
from vkops._kernels.layout.planes import deinterleave, interleave
from vkops._kernels.layout.transpose import tiled_transpose
from vkops._kernels.views import View
from vkops._plan import OUTPUT, VECTOR_BYTES, Alias, Dispatch, Input, Span, Task
from vkops._spec import Spec, check_limits
from vkops._variants import Variant

_TRIPLE_BYTES = (3, 6, 12)
_FEWER = 4  # times fewer elements, for gathering them to beat moving all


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
