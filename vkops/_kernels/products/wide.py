"""Products of float64 and of 64-bit integers, on shaders/products/wide.comp."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vkops._capabilities import Capabilities
from vkops._dtypes import FLOAT64
from vkops._kernels.common import ceil_div, divisor, power_of_two, with_doubles
from vkops._kernels.dispatch import OUTPUT, Buffer, Dispatch, Input, Scratch, Table, Value
from vkops._kernels.elementwise.chain import Chain, merge_axes
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import Operand
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.index_map import Axis, IndexMap, View, composed
from vkops._kernels.layout.codes import Border
from vkops._kernels.pieces import WORK_PER_DOUBLE
from vkops._kernels.reduce.codes import Fold
from vkops._kernels.reduce.reduction import Reduction
from vkops._kernels.reduce.teams import Folding
from vkops._kernels.task import Task
from vkops._spec import MAX_ELEMENTS, Spec

_LONGEST_PART, _SHORTEST_PART = 2**13, 2**8  # of the depth, that one invocation sums
_MOST_PARTS_BYTES = 2**27
_BRIEF = 2**18  # multiplications; with fewer, compiling a large block costs more than it saves
_CPU_WORKGROUP, _GPU_WORKGROUP = 8, 128


@dataclass(frozen=True, eq=False)
class WideProduct(Task):
    """`a` maps [..., rows, depth] to the first input, and `b` [..., columns, depth] to the second.

    They have the same batch axes, and the inputs have the output's dtype.
    """

    output: Spec
    a: IndexMap
    b: IndexMap

    @property
    def extents(self) -> tuple[int, int, int, int]:
        *batch, rows, depth = self.a.shape
        return math.prod(batch), rows, self.b.shape[-2], depth

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        viewed = composed((self.a, self.b)[index], view.index_map)
        if (
            not viewed
            or viewed.border != Border.NONE
            or view.itemsize != self.output.dtype.itemsize
        ):
            return None
        return replace(self, b=viewed) if index else replace(self, a=viewed)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        _, rows, columns, depth = self.extents
        is_thin = min(rows, columns) == 1
        if device.kind == "cpu" and self._is_native(device):  # it loads lane by lane, in any order
            is_thin = max(rows, columns) == 1
        if is_thin and (folded := self._as_reduction(device)):
            return folded.dispatches(device)
        workgroup, across, down_each, across_each = self._block(device)
        tiles = (
            ceil_div(columns, across * across_each),
            ceil_div(rows, workgroup // across * down_each),
        )
        workgroups = self.extents[0] * math.prod(tiles)
        wanted = min(4 * device.cores // workgroups, _MOST_PARTS_BYTES // self.output.nbytes)
        part = min(max(ceil_div(depth, max(wanted, 1)), _SHORTEST_PART), _LONGEST_PART)
        splits = max(ceil_div(depth, part), 1)
        sums: Buffer = Scratch(splits * self.output.nbytes) if splits > 1 else OUTPUT
        batch = self._batch_axes()
        (a_lines, a_depth), (b_lines, b_depth) = self.a.axes[-2:], self.b.axes[-2:]
        push: dict[str, Value] = {
            "column_tiles": divisor(tiles[0]),
            "row_tiles": divisor(tiles[1]),
            "batches": divisor(self.extents[0]),
            "starts": (self.a.offset, self.b.offset),
            "line_strides": (a_lines.stride, b_lines.stride),
            "depth_strides": (a_depth.stride, b_depth.stride),
            **{"rows": rows, "columns": columns, "depth": depth, "part": part},
        }
        product = Dispatch(
            with_doubles("products/wide", self.output.dtype),
            (Input(0), Input(1), sums, Table(np.array(batch, np.int64).astype(np.uint32))),
            workgroups * splits,
            {"WORKGROUP": workgroup, "ACROSS": across, "ROWS": down_each, "COLUMNS": across_each}
            | {"BATCH_RANK": len(batch) * (self.extents[0] > 1)},
            push,
            2 * WORK_PER_DOUBLE * math.prod(self.extents),
        )
        if splits == 1:
            return [product]
        return [product, *self._sum((splits, self.output.size), 0).between(sums, OUTPUT, device)]

    def _is_native(self, device: Capabilities) -> bool:
        return self.output.dtype == FLOAT64 and "float64" in device.features

    def _block(self, device: Capabilities) -> tuple[int, int, int, int]:
        """A workgroup's invocations, those side by side, and the rows and columns of each one."""
        _, rows, columns, _ = self.extents
        is_small = not self._is_native(device) or math.prod(self.extents) < _BRIEF
        if device.kind == "cpu":
            workgroup, most = _CPU_WORKGROUP, (1, 4) if is_small else (4, 32 if rows > 1 else 4)
            across = 1 if rows > 1 else workgroup
        else:
            workgroup, most = _GPU_WORKGROUP, (2, 2) if is_small else (4, 4)
            across = max(power_of_two(columns, 16), workgroup // power_of_two(rows))
        lines = ceil_div(rows, workgroup // across), ceil_div(columns, across)
        return workgroup, across, power_of_two(lines[0], most[0]), power_of_two(lines[1], most[1])

    def _batch_axes(self) -> list[tuple[int, ...]]:
        maps = [IndexMap(each.axes[:-2]) for each in (self.a, self.b)]
        operands = [Operand(Input(0), each.shape, self.output.dtype, each) for each in maps]
        merged = merge_axes(maps[0].shape, operands)
        pairs = zip(*merged.axes, strict=True)
        return [(*divisor(a.size), a.stride, b.stride) for a, b in pairs]

    def _sum(self, shape: tuple[int, ...], axis: int) -> Reduction:
        fold = Fold.DOUBLE_SUM if self.output.dtype == FLOAT64 else Fold.WIDE_SUM
        return Reduction(self.output, shape, self.output.dtype, (axis,), Folding(fold))

    def _as_reduction(self, device: Capabilities) -> Task | None:
        """A product with a vector is bound by memory, and a sum reads that in order."""
        batches, rows, columns, depth = self.extents
        if not 0 < batches * rows * columns * depth <= MAX_ELEMENTS:
            return None
        lines, along = (self.b if rows == 1 else self.a).axes[-2:]
        is_turned = lines.size > 1 and abs(lines.stride) < abs(along.stride)
        terms = []
        for index, each in enumerate((self.a, self.b)):
            *batch, own, summed = each.axes
            own = own if own.size > 1 else Axis(lines.size, 0)
            view = replace(each, axes=(*batch, *((summed, own) if is_turned else (own, summed))))
            dense = view.is_identity()
            terms.append(
                Operand(Input(index), view.shape, self.output.dtype, None if dense else view)
            )
        chain = Chain(view.shape, plain_step(Op.MULTIPLY, terms, self.output.dtype))
        return self._sum(chain.shape, len(batch) + (not is_turned)).with_steps_before(
            0, chain, device
        )
