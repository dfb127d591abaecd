"""The elements that an index selects, and how a shader finds those that arrays pick."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._dtypes import BOOL, INT32, DType
from vkops._kernels.common import divisor, type_code, workgroup_size, workgroups_for
from vkops._kernels.layout.codes import Place
from vkops._kernels.layout.index_map import IndexMap, encode
from vkops._plan import OUTPUT, VECTOR_BYTES, Buffer, Dispatch, Input, Scratch, Task, Value
from vkops._spec import Spec


class Indices(NamedTuple):
    """An array that picks along an axis of this size and stride."""

    spec: Spec
    size: int
    stride: int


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
    def stride(self) -> int:
        """The elements between neighbouring places."""
        return math.gcd(*(array.stride for array in self.arrays))

    @property
    def grain(self) -> int:
        """Bytes that picking always keeps together, and aligned."""
        return math.gcd(self.inner, self.stride) * self.source.dtype.itemsize


class Lookup(NamedTuple):
    """What indices.glsl reads: the only array as it is, or else the picks' places."""

    buffer: Buffer
    dtype: DType
    size: int
    dispatches: Sequence[Dispatch] = ()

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
        return Lookup(Input(first_input), selection.arrays[0].spec.dtype, selection.arrays[0].size)
    places = Scratch(selection.count * INT32.itemsize)
    claims = Scratch(selection.count * VECTOR_BYTES) if last_only else None
    dispatches = _placing(selection, first_input, places, claims, clamps, device)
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

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return _placing(self.selection, 0, OUTPUT, None, False, device)


def _placing(
    selection: Selection,
    first_input: int,
    places: Buffer,
    claims: Buffer | None,
    clamps: bool,
    device: Capabilities,
) -> list[Dispatch]:
    dispatches = []
    for number, (spec, size, stride) in enumerate(selection.arrays):
        indices = Input(first_input + number)
        spread = IndexMap.dense(spec.shape).broadcast(selection.picks).merged()
        table, constants, push = encode([spread], unused=indices)
        constants |= {
            "WORKGROUP": workgroup_size(device),
            "INDEX_TYPE": type_code(spec.dtype),
            "IS_FIRST": not number,
            "CLAMPS": clamps,
            "CLEARS_CLAIMS": claims is not None and not number,
        }
        push |= {"picks": selection.count, "size": size, "stride": stride // selection.stride}
        buffers = places, claims or places, table, indices
        grid = workgroups_for(selection.count, device)
        dispatches.append(Dispatch("layout/places", buffers, grid, constants, push))
    return dispatches
