"""Plans the shaders that read by indices on the device: take, pick, places and repack."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._dtypes import BOOL, INT32, ROWS, DType, is_signed
from vkops._kernels.common import (
    ceil_div,
    divisor,
    type_code,
    with_vectors,
    workgroup_size,
    workgroup_variants,
    workgroups_for,
)
from vkops._kernels.dispatch import (
    FAULTS,
    OUTPUT,
    VECTOR_BYTES,
    Buffer,
    Dispatch,
    Input,
    Scratch,
    Value,
)
from vkops._kernels.faults import Site
from vkops._kernels.index_map import Encoded, IndexMap, encode
from vkops._kernels.layout.codes import Place, Push
from vkops._kernels.layout.remap import gather_constants, widest_unit
from vkops._kernels.task import Task
from vkops._spec import Spec
from vkops._variants import Variant


class Indices(NamedTuple):
    """An array that picks along an axis of this size and stride."""

    spec: Spec
    size: int
    stride: int
    blame: str | None = None  # the op that raises for an index out of range, if any can be


@dataclass(frozen=True)
class Selection:
    """Its axes are [outer..., picks..., inner...], where `picks` is the arrays' common shape.

    The map leads to the source's element for indices of 0. A mask is a selection's only array, and
    has one axis of picks: the map passes all of its elements, and it says which count.
    """

    source: Spec
    spec: Spec
    index_map: IndexMap
    arrays: tuple[Indices, ...]
    pick_axes: range

    @property
    def picks(self) -> Shape:
        return self.spec.shape[self.pick_axes.start : self.pick_axes.stop]

    @property
    def count(self) -> int:
        return math.prod(self.picks)

    @property
    def inner(self) -> int:
        return math.prod(self.spec.shape[self.pick_axes.stop :])

    @property
    def is_masked(self) -> bool:
        return any(array.spec.dtype == BOOL for array in self.arrays)

    @property
    def checks(self) -> bool:
        return any(array.blame for array in self.arrays)

    @property
    def stride(self) -> int:
        """The elements between neighbouring places."""
        return math.gcd(*(array.stride for array in self.arrays))

    @property
    def grain(self) -> int:
        """Bytes that picking always keeps together, and aligned."""
        return math.gcd(self.inner, self.stride) * self.source.dtype.itemsize


def _reporting(blame: str | None, unused: Buffer) -> Encoded:
    """What a dispatch needs for faults.glsl."""
    if blame is None:
        return Encoded(unused, {}, {})
    return Encoded(FAULTS, {"CHECKS": True}, {"site": Site(blame).number})


def _with_check(maps: Encoded, blame: str | None) -> Encoded | None:
    """For a shader that has one binding for its maps or its faults. None if it needs both."""
    if blame is not None and maps.constants["MAP_IN_TABLE"]:
        return None
    buffer, constants, push = _reporting(blame, maps.buffer)
    return Encoded(buffer, maps.constants | constants, maps.push | push)


def _checking(array: Indices, indices: Buffer, device: Capabilities) -> list[Dispatch]:
    """Dispatches that only check."""
    flat = array._replace(spec=Spec(array.spec.size, array.spec.dtype), stride=1)
    picks = Selection(flat.spec, flat.spec, IndexMap.dense(flat.spec.shape), (flat,), range(1))
    places = Scratch(flat.spec.size * INT32.itemsize)
    return _placing(picks, [indices], places, None, False, device)


class Lookup(NamedTuple):
    """What indices.glsl reads: the only array as it is, or else the picks' places."""

    buffer: Buffer
    dtype: DType
    size: int
    dispatches: Sequence[Dispatch] = ()
    unchecked: Indices | None = None  # the array, if it is for the reader to check

    def checked(self, maps: Encoded, device: Capabilities) -> tuple[Encoded, list[Dispatch]]:
        """The reader's maps with its check, and all the dispatches that go before it."""
        array = self.unchecked
        if checking := _with_check(maps, array.blame if array else None):
            return checking, list(self.dispatches)
        assert array is not None
        return maps, _checking(array, self.buffer, device)

    def push(self, selection: Selection, unit: int) -> dict[str, Value]:
        itemsize = selection.source.dtype.itemsize
        return {
            "inner": divisor(selection.inner * itemsize // unit),
            "picks": divisor(selection.count),
            "size": self.size,
            "stride": selection.stride * itemsize // unit,
        }


def lookup(
    selection: Selection, first_input: int, device: Capabilities, *, clamps: bool, last_only: bool
) -> Lookup:
    """Indices out of range are clamped or dropped. With `last_only`, so are earlier repeats."""
    last_only = last_only and selection.count > 1 and not selection.is_masked
    if len(selection.arrays) == 1 and not last_only:
        (array,) = selection.arrays
        return Lookup(Input(first_input), array.spec.dtype, array.size, unchecked=array)
    places = Scratch(selection.count * INT32.itemsize)
    claims = Scratch(selection.count * VECTOR_BYTES) if last_only else None
    dispatches = _placing(
        selection, map(Input, itertools.count(first_input)), places, claims, clamps, device
    )
    if claims:
        grid = workgroups_for(selection.count, device)
        constants, push = {"WORKGROUP": workgroup_size(device)}, {"picks": selection.count}
        dispatches.append(Dispatch("layout/last_picks", (places, claims), grid, constants, push))
    return Lookup(places, INT32, Place.DROPPED, dispatches)


@dataclass(frozen=True, eq=False)
class Places(Task):
    """Each pick's place, from the arrays alone."""

    selection: Selection

    @property
    def output(self) -> Spec:
        return Spec(self.selection.count, INT32)

    @property
    def checks(self) -> bool:
        return self.selection.checks

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return _placing(self.selection, map(Input, itertools.count()), OUTPUT, None, False, device)


def _placing(
    selection: Selection,
    buffers: Iterable[Buffer],
    places: Buffer,
    claims: Buffer | None,
    clamps: bool,
    device: Capabilities,
) -> list[Dispatch]:
    dispatches: list[Dispatch] = []
    for number, (array, indices) in enumerate(zip(selection.arrays, buffers, strict=False)):
        spec, size, stride, blame = array
        spread = IndexMap.dense(spec.shape).broadcast(selection.picks).merged()
        maps = encode([spread], unused=places)
        if not (checking := _with_check(maps, blame)):
            dispatches += _checking(array, indices, device)
        table, constants, push = checking or maps
        constants |= {
            "WORKGROUP": workgroup_size(device),
            "INDEX_TYPE": type_code(spec.dtype),
            "IS_FIRST": not number,
            "CLAMPS": clamps,
            "CLEARS_CLAIMS": claims is not None and not number,
        }
        push |= {"picks": selection.count, "size": size, "stride": stride // selection.stride}
        bound = places, claims or places, table, indices
        grid = workgroups_for(selection.count, device)
        dispatches.append(Dispatch("layout/places", bound, grid, constants, push))
    return dispatches


@dataclass(frozen=True, eq=False)
class Take(Task):
    """Indexes neighbouring axes of these `sizes`, after which slices have `inner` elements."""

    output: Spec
    indices: Spec
    sizes: tuple[int, ...]
    inner: int
    blame: str | None = None  # see `Indices`

    @property
    def checks(self) -> bool:
        return self.blame is not None

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        slice_bytes = self.inner * self.output.dtype.itemsize
        unit = widest_unit(slice_bytes)
        vectors = ceil_div(self.output.nbytes, VECTOR_BYTES)
        constants = gather_constants(device, unit, slice_bytes // unit)
        faults = _reporting(self.blame, OUTPUT)
        dispatch = Dispatch(
            with_vectors("layout/take", device),
            (OUTPUT, Input(0), Input(1), faults.buffer),
            workgroups_for(vectors, device),
            constants | faults.constants | {"INDEX_TYPE": type_code(self.indices.dtype)},
            {
                **faults.push,
                "inner": divisor(slice_bytes // unit),
                "picks": divisor(self.indices.size // len(self.sizes)),
                "vectors": vectors,
                "units": self.output.nbytes // unit,
                "depth": len(self.sizes),
                "sizes": self.sizes,
            },
            moved=2 * VECTOR_BYTES * self.output.nbytes // unit + self.indices.nbytes,
        )
        return [dispatch]


@dataclass(frozen=True, eq=False)
class Pick(Task):
    """Its inputs are the source and the selection's arrays."""

    selection: Selection

    @property
    def output(self) -> Spec:
        return self.selection.spec

    @property
    def checks(self) -> bool:
        return self.selection.checks

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        selection, output = self.selection, self.output
        found = lookup(selection, 1, device, clamps=True, last_only=False)
        bytes_map = selection.index_map.in_bytes(output.dtype.itemsize)
        unit = widest_unit(bytes_map.grain(), selection.grain)
        index_map = bytes_map.widened(unit)
        run = math.gcd(index_map.inner.size, selection.inner * output.dtype.itemsize // unit)
        maps = encode([index_map], Push.PICK_MAP_WORDS, OUTPUT)
        (table, constants, push), before = found.checked(maps, device)
        constants |= gather_constants(device, unit, run, index_map.inner.stride)
        vectors = ceil_div(output.nbytes, VECTOR_BYTES)
        push |= found.push(selection, unit) | {"vectors": vectors, "units": output.nbytes // unit}
        dispatch = Dispatch(
            with_vectors("layout/pick", device),
            (OUTPUT, Input(0), table, found.buffer),
            workgroups_for(vectors, device),
            constants | {"INDEX_TYPE": type_code(found.dtype)},
            push,
            moved=2 * VECTOR_BYTES * output.nbytes // unit,
        )
        return [*before, dispatch]


class Gathering(NamedTuple):
    """The source is matrices of `source_lines` lines of `size` elements."""

    source_lines: int
    size: int
    pitch: int  # of the result's lines, which repeat their last element to fill it
    turned: bool = False  # whether the source holds each matrix transposed
    picks: int = 0  # how many lines a second operand of int32 indices names, if there is one


@dataclass(frozen=True)
class Repack(Task):
    """Without a `gathering`, only the elements' width changes."""

    output: Spec
    source: DType
    gathering: Gathering | None = None
    blame: str | None = None  # see `Indices`

    @property
    def checks(self) -> bool:
        return self.blame is not None

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device)

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        lines, size, pitch, turned, picks = self.gathering or Gathering(1, 1, 1)
        faults = _reporting(self.blame, OUTPUT)
        dispatch = Dispatch(
            "layout/repack",
            (Input(0), OUTPUT, Input(int(picks > 0)), faults.buffer),
            workgroups_for(ceil_div(self.output.nbytes, VECTOR_BYTES), device),
            {
                "WORKGROUP": workgroup_size(device),
                "SOURCE_BITS": ROWS[self.source].bits,
                "RESULT_BITS": ROWS[self.output.dtype].bits,
                "SIGNED": is_signed(self.source),
                "IN_ORDER": self.gathering is None,
                "PICKED": picks > 0,
                **faults.constants,
            },
            {
                **faults.push,
                "count": self.output.size,
                "pitch": divisor(pitch),
                "lines": divisor(picks or lines),
                "size": size,
                "source_lines": lines,
                "line_stride": 1 if turned else size,
                "element_stride": lines if turned else 1,
            },
            moved=VECTOR_BYTES * self.output.size,
        )
        return [dispatch]
