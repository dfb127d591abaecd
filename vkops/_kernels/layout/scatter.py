"""Plans the shaders that write by indices: scatter, scatter_steps and accumulate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vkops._capabilities import Capabilities
from vkops._dtypes import BOOL, value_range
from vkops._kernels.common import (
    ceil_div,
    divisor,
    type_code,
    with_doubles,
    with_vectors,
    workgroup_size,
    workgroups_for,
)
from vkops._kernels.dispatch import OUTPUT, VECTOR_BYTES, Buffer, Dispatch, Input, Output, Scratch
from vkops._kernels.elementwise.chain import Chain
from vkops._kernels.elementwise.expression import literal
from vkops._kernels.index_map import SMALL, IndexMap, View, composed, encode
from vkops._kernels.layout.codes import Accumulate, Border, Combine, Push, Walk
from vkops._kernels.layout.gather import Lookup, Selection, lookup
from vkops._kernels.layout.remap import Remap, gather_constants, widest_unit
from vkops._kernels.task import Task, Update
from vkops._spec import Spec

_VALUES = Input(1)
_NO_PICKS = Lookup(_VALUES, BOOL, 0)
_SMALL_SOURCE = 8  # times the bytes that are written

_PLACES = Input(2)


@dataclass(frozen=True, eq=False)
class Scatter(Update):
    """Its inputs are the target, the values and the selection's arrays.

    `values` maps the selection onto its values. With `adds`, they are 32-bit integers to add.
    """

    selection: Selection
    values: IndexMap
    adds: bool = False

    @property
    def output(self) -> Spec:
        return self.selection.source

    @property
    def checks(self) -> bool:
        return self.selection.checks

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        """Values that are much of a small tensor. Keeping a large one could force a copy of it."""
        source, rows = view.source, view.index_map
        small = source.nbytes <= _SMALL_SOURCE * self.selection.spec.nbytes
        if index != _VALUES.index or not small or source.nbytes == self.output.nbytes:
            return None
        if (
            rows.border != Border.NONE
            or source.dtype != self.output.dtype
            or not rows.axes
            or rows.inner.stride != 1
        ):
            return None
        values = composed(self.values, rows)
        return replace(self, values=values) if values else None

    def with_values_from(self, chain: Chain, values: Spec, device: Capabilities) -> Task | None:
        """This task computing its small `values` by `chain`, and giving them as a second output.

        It can if it writes a range of them in order, in whole vectors.
        """
        selection, itemsize = self.selection, self.output.dtype.itemsize
        maps = [each.in_bytes(itemsize) for each in (self.values, selection.index_map)]
        unit = widest_unit(selection.grain, values.nbytes, *(each.grain() for each in maps))
        is_range = unit == VECTOR_BYTES and self.values.merged().is_contiguous()
        is_alike = values.dtype.itemsize == itemsize and itemsize in (2, 4) and not self.adds
        is_small = 0 < selection.spec.size <= values.size <= SMALL
        fits = is_range and is_alike and is_small and chain.fits_beside(4, device)
        return StepsAndScatter(self, chain, (values,)) if fits else None

    def lookup(self, device: Capabilities) -> Lookup:
        if not self.selection.arrays:
            return _NO_PICKS
        return lookup(self.selection, 2, device, clamps=False, last_only=not self.adds)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        selection, itemsize = self.selection, self.output.dtype.itemsize
        if not selection.spec.size:
            return []
        found = self.lookup(device)
        maps = [each.in_bytes(itemsize) for each in (self.values, selection.index_map)]
        unit = widest_unit(selection.grain, *(each.grain() for each in maps))
        values, target = (each.widened(unit) for each in maps)
        run = math.gcd(values.inner.size, target.inner.size, selection.inner * itemsize // unit)
        if target.inner.stride != 1 or run * unit < VECTOR_BYTES:
            run = 1

        encoded = encode([values, target], Push.SCATTER_MAP_WORDS, OUTPUT)
        (table, constants, push), before = found.checked(encoded, device)
        constants |= gather_constants(device, unit, run, values.inner.stride)
        invocations = selection.spec.nbytes // unit
        if constants["WALK"] != Walk.UNITS:
            vectors = ceil_div((run - 1) * unit + VECTOR_BYTES, VECTOR_BYTES)
            push |= {"run_vectors": divisor(vectors), "run_units": run}
            constants["REPEATS"] = not values.inner.stride
            invocations = invocations // run * vectors
        constants |= {
            "HAS_PICKS": bool(selection.arrays),
            "INDEX_TYPE": type_code(found.dtype),
            "ADDS": self.adds,
        }
        stores_bytes = unit < 4 and constants["WALK"] == Walk.UNITS
        name = "scatter-bytes" if stores_bytes and "storage8" in device.features else "scatter"
        dispatch = Dispatch(
            with_vectors(f"layout/{name}", device),
            (OUTPUT, _VALUES, table, found.buffer),
            workgroups_for(invocations, device),
            constants,
            push | found.push(selection, unit) | {"invocations": invocations},
            moved=2 * VECTOR_BYTES * invocations,
        )
        return [*before, dispatch]


@dataclass(frozen=True, eq=False)
class StepsAndScatter(Update):
    """As when a transformer rotates its queries and keys, and writes the keys into its cache."""

    scatter: Scatter
    chain: Chain
    more_outputs: tuple[Spec, ...]

    @property
    def output(self) -> Spec:
        return self.scatter.output

    @property
    def checks(self) -> bool:
        return self.scatter.checks

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        selection, found = self.scatter.selection, self.scatter.lookup(device)
        values, target = (
            each.in_bytes(self.output.dtype.itemsize).widened(VECTOR_BYTES)
            for each in (self.scatter.values, selection.index_map)
        )
        steps, vectors = self.chain.embedded(in_quads=True), self.outputs[1].nbytes // VECTOR_BYTES
        unused = self.chain.table
        encoded = encode([values, target], Push.SCATTER_MAP_WORDS, OUTPUT)
        (table, constants, push), before = found.checked(encoded, device)
        constants |= steps.constants | {
            "WORKGROUP": workgroup_size(device),
            "TYPE": type_code(self.output.dtype),
            "HAS_PICKS": bool(selection.arrays),
            "INDEX_TYPE": type_code(found.dtype),
        }
        push |= found.push(selection, VECTOR_BYTES)
        dispatch = Dispatch(
            "layout/scatter_steps",
            (
                OUTPUT,
                Output(1),
                table,
                found.buffer if selection.arrays else unused,
                *steps.buffers,
            ),
            workgroups_for(vectors, device),
            constants,
            push | {"vectors": vectors, "first": values.offset, "count": values.size},
            moved=(2 + len(self.chain.operands)) * VECTOR_BYTES * vectors,
        )
        return [*before, dispatch]


@dataclass(frozen=True, eq=False)
class Accumulation(Update):
    """Its inputs are the target, and the values and places of the picks, sorted by place."""

    selection: Selection
    combine: Combine

    @property
    def output(self) -> Spec:
        return self.selection.source

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        dispatches = []
        values: Buffer = Input(1)
        entries, spacing = self.selection.count, 1
        while True:
            dispatches.append(self._round(OUTPUT, values, entries, entries, spacing, device))
            if entries <= Accumulate.BLOCK:
                return dispatches
            blocks = ceil_div(entries, Accumulate.BLOCK)
            partial = Scratch(self.selection.spec.nbytes // self.selection.count * blocks)
            dispatches.append(self._round(partial, values, blocks, entries, spacing, device))
            values, entries, spacing = partial, blocks, spacing * Accumulate.BLOCK

    def _round(
        self,
        target: Buffer,
        values: Buffer,
        sums: int,
        entries: int,
        spacing: int,
        device: Capabilities,
    ) -> Dispatch:
        selection, dtype = self.selection, self.output.dtype
        axes, picks = selection.index_map.axes, selection.pick_axes
        one_pick = replace(selection.index_map, axes=axes[: picks.start] + axes[picks.stop :])
        table, constants, push = encode([one_pick.merged()], unused=target)
        constants |= {
            "WORKGROUP": workgroup_size(device),
            "UNIT": dtype.itemsize,
            "TYPE": type_code(dtype),
            "PARTIAL": target is not OUTPUT,
            "COMBINE": self.combine,
        }
        lowest, highest = value_range(dtype)
        neutral = literal(np.array([-0.0, 1, lowest, highest][self.combine], dtype)).lane
        constants |= {"NEUTRAL_LOW": neutral % 2**32, "NEUTRAL_HIGH": neutral % 2**64 >> 32}
        push |= {
            "inner": divisor(selection.inner),
            "sums": divisor(sums),
            "entries": entries,
            "spacing": spacing,
            "stride": selection.stride,
            "invocations": one_pick.size * sums,
        }
        return Dispatch(
            with_doubles("layout/accumulate", dtype),
            (target, values, table, _PLACES),
            workgroups_for(one_pick.size * sums, device),
            constants,
            push,
            moved=2 * VECTOR_BYTES * one_pick.size * entries,
        )


@dataclass(frozen=True)
class OnCopy(Task):
    update: Update

    @property
    def output(self) -> Spec:
        return self.update.output

    @property
    def checks(self) -> bool:
        return self.update.checks

    @property
    def more_outputs(self) -> tuple[Spec, ...]:  # type: ignore[override]
        return self.update.more_outputs

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        is_whole = view.index_map.is_identity() and view.source.nbytes == self.output.nbytes
        if index == 0 and is_whole and view.index_map.size == view.source.size:
            return self  # one copy is enough
        update = self.update.with_view(index, view, device)
        return OnCopy(update) if isinstance(update, Update) else None

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        copy = Remap(self.output, self.output, (IndexMap.dense(self.output.shape),))
        return [*copy.dispatches(device), *self.update.dispatches(device)]
