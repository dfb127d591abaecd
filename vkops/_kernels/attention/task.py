"""The task of attention."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._dtypes import FLOAT16
from vkops._kernels.attention.tiles import Problem
from vkops._kernels.common import (
    ceil_div,
    filling_workgroup,
    largest_fragment,
    power_of_two,
    team_size,
    type_code,
    with_subgroups,
    with_vectors,
)
from vkops._kernels.layout.codes import Border
from vkops._kernels.layout.composing import reshaped
from vkops._kernels.layout.index_map import IndexMap
from vkops._kernels.products.packing import splice
from vkops._kernels.views import View
from vkops._plan import OUTPUT, VECTOR_BYTES, Buffer, Dispatch, Input, Scratch, Task, Value
from vkops._spec import Spec
from vkops._variants import Kernel, Variant

QUAD = 4
_ROOMY_BINDINGS = 6
_PARTS_EACH = 8  # that an invocation merges


class Operand(NamedTuple):
    """It is [batch, heads, tokens, size], and broadcasts along its axes of size 1."""

    spec: Spec
    shape: Shape
    view: IndexMap | None = None

    def strides(self, unit: int) -> list[int]:
        """Its start, and then its strides but the last."""
        index_map = self.view or IndexMap.dense(self.shape)
        strides = (axis.stride * (axis.size > 1) for axis in index_map.axes[:-1])
        return [each // unit for each in (index_map.offset, *strides)]


class _Bindings(NamedTuple):
    q: Buffer
    extras: tuple[Buffer, ...]
    starts: dict[str, Value]
    preparation: list[Dispatch]


@dataclass(frozen=True, eq=False)
class Attention(Task):
    """Its operands are q, k and v, and then any of the mask and the int32 lengths."""

    output: Spec
    operands: tuple[Operand, ...]  # q, k and v, whose sizes are whole quads
    mask: Operand | None
    lengths: Spec | None
    causal: bool
    scale: float

    @property
    def extents(self) -> tuple[int, ...]:
        return *self.operands[0].shape, self.operands[1].shape[2]

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        """Heads that are split off and turned, and the parts of a cache, are read in place."""
        if index >= len(self.operands) or (index == 0 and self._splices(device)):
            return None
        operand = self.operands[index]
        if view.index_map.border != Border.NONE or view.itemsize != operand.spec.dtype.itemsize:
            return None
        seen = reshaped(view.index_map, operand.shape)
        if seen is None or seen.inner.stride != 1:
            return None
        operand = operand._replace(view=seen)
        if any(each % QUAD for each in operand.strides(1)):
            return None
        return replace(
            self, operands=(*self.operands[:index], operand, *self.operands[index + 1 :])
        )

    def variants(self, device: Capabilities) -> Iterator[Variant]:
        return self._problem(device).variants()

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        problem, bound, (q, k, _) = self._problem(device), self._bindings(device), self.operands
        tile, rows = problem.tile(), problem.pairs * problem.rows
        splits, result = problem.splits(tile), {"OUT_TYPE": type_code(self.output.dtype)}
        parts = Scratch(splits * problem.part_bytes())
        constants = problem.constants(tile) | result | {"CAUSAL": self.causal, "SPLIT": splits > 1}
        push = bound.starts | {
            "pairs": problem.pairs,
            "key_heads": k.shape[1],
            "group": q.shape[1] // k.shape[1],
            "tokens": q.shape[2],
            "keys": problem.keys,
            "splits": splits,
            "scale": self.scale,
        }
        for name, operand in zip("qkv", self.operands, strict=True):
            constants[f"{name.upper()}_TYPE"] = type_code(operand.spec.dtype)
            push[f"{name}_map"] = operand.strides(QUAD)
        if self.mask:
            constants |= {"MASKED": True, "MASK_TYPE": type_code(self.mask.spec.dtype)}
            push |= {"mask_map": self.mask.strides(1), "mask_step": int(self.mask.shape[3] > 1)}
        if self.lengths:
            constants["HAS_LENGTH"], push["length_step"] = True, int(self.lengths.size > 1)
        shader = f"attention/{tile.kernel}{'-spliced' * (not bound.extras)}"
        summing = Dispatch(
            with_vectors(shader, device) if shader == "attention/direct" else shader,
            (bound.q, Input(1), Input(2), OUTPUT if splits == 1 else parts, *bound.extras),
            problem.count(tile) * splits,
            constants,
            push,
            work=problem.work(rows),
            subgroup_size=problem.subgroup_size * (tile.kernel is Kernel.COOPERATIVE),
        )
        if tile.kernel is Kernel.DIRECT:
            summing = with_subgroups(summing, device)
        if splits == 1:
            return [*bound.preparation, summing]
        team, quads = team_size(splits, _PARTS_EACH), rows * problem.value_quads
        workgroup = max(filling_workgroup(quads * team, device), team)
        layout = {
            "WORKGROUP": workgroup,
            "TEAM_SPAN": team,
            "PARTS_EACH": power_of_two(splits) // team,
        }
        merging = Dispatch(
            "attention/merge",
            (parts, OUTPUT),
            ceil_div(quads, workgroup // team),
            result | layout | {"VALUE_QUADS": problem.value_quads},
            {"rows": rows, "splits": splits},
        )
        return [*bound.preparation, summing, with_subgroups(merging, device)]

    def _problem(self, device: Capabilities) -> Problem:
        q, k, v = (each.shape for each in self.operands)
        halves = all(each.spec.dtype == FLOAT16 for each in self.operands) and _is_roomy(device)
        fragment = largest_fragment(device, "float16", "float32") if halves else None
        pairs, rows = math.prod(self.output.shape[:-3]) * k[1], q[1] // k[1] * q[2]
        return Problem(pairs, rows, k[2], k[3] // QUAD, v[3] // QUAD, device, fragment)

    def _splices(self, device: Capabilities) -> bool:
        return bool(self.mask or self.lengths) and not _is_roomy(device)

    def _bindings(self, device: Capabilities) -> _Bindings:
        q, mask, lengths = Input(0), Input(3), Input(3 + bool(self.mask))
        if not self._splices(device):
            extras = mask if self.mask else q, lengths if self.lengths else q
            return _Bindings(q, extras if _is_roomy(device) else (), {}, [])
        specs = self.operands[0].spec, self.mask.spec if self.mask else None, self.lengths
        counts = [ceil_div(spec.nbytes, VECTOR_BYTES) if spec else 0 for spec in specs]
        starts, joined = (0, counts[0], sum(counts[:2])), Scratch(sum(counts) * VECTOR_BYTES)
        copies = [
            splice(source, joined, start, count, device)
            for source, start, count in zip((q, mask, lengths), starts, counts, strict=True)
            if count
        ]
        return _Bindings(
            joined, (), {"mask_start": 4 * starts[1], "length_start": 4 * starts[2]}, copies
        )


def _is_roomy(device: Capabilities) -> bool:
    return device.limits.max_storage_buffers >= _ROOMY_BINDINGS
