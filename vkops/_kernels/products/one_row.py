"""A product of one row that also does the norm before it, or a sibling product, or both.

Such a product is so short that the dispatches around it take as long as it does.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vkops._capabilities import Capabilities
from vkops._dtypes import is_float
from vkops._kernels.common import type_code, with_subgroups, with_vectors
from vkops._kernels.dispatch import VECTOR_BYTES, Buffer, Dispatch, Input, round_up
from vkops._kernels.elementwise.fusion import SIBLING, rewired
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.products import tiles
from vkops._kernels.products.geometry import Matrices, X
from vkops._kernels.products.problem import Problem
from vkops._kernels.products.product import Product
from vkops._kernels.products.shaders import FUSED
from vkops._kernels.reduce.norm import Norm
from vkops._kernels.reduce.teams import QUAD
from vkops._kernels.task import Task, tuned_for
from vkops._spec import Spec
from vkops._variants import Kernel, Tile, Variant

_NORM_WEIGHT, _SIBLING_WEIGHTS, _SIBLING_SCALES, _BINDINGS = 9, 10, 11, 12
_LARGEST_WORKGROUP = 256


class _Normed(NamedTuple):
    constants: Mapping[str, int]
    buffers: Mapping[int, Buffer]  # by binding


@dataclass(frozen=True, eq=False)
class OneRow(Task):
    product: Product
    normed: _Normed | None = None
    sibling: Mapping[int, Buffer] | None = None  # its buffers, by binding

    @property
    def output(self) -> Spec:
        return self.product.output

    @property
    def extents(self) -> tuple[int, ...]:
        return self.product.extents

    @property
    def unfused(self) -> Task:
        return self.product.unfused

    @property
    def unread(self) -> Collection[int]:
        return self.product.unread

    @classmethod
    def of(cls, task: Task, device: Capabilities) -> "OneRow | None":
        """The task as one that can take such work on, if it is a float product of one row."""
        if not isinstance(task, Product):
            return task if isinstance(task, OneRow) else None
        geometry, is_roomy = task.geometry, device.limits.max_storage_buffers >= _BINDINGS
        is_one_row = isinstance(geometry, Matrices) and geometry.rows == geometry.batches == 1
        is_plain = is_float(task.epilogue.x.dtype) and geometry.depth > 0
        return cls(task) if is_roomy and is_one_row and is_plain else None

    def with_norm(self, norm: Norm, inputs: Sequence[int], device: Capabilities) -> "OneRow | None":
        """This task computing x by `norm`, which has these inputs. Its line takes x's place."""
        geometry, lines, after = self.product.geometry, norm.lines, self.product.after
        if after and X in after.chain.inputs:
            return None
        assert isinstance(geometry, Matrices)
        is_dense = not geometry.x_across and not (geometry.strides and geometry.strides[X].start)
        is_whole = (lines.count, lines.length) == (1, geometry.depth) and not lines.length % QUAD
        dtypes = [each for each in (norm.x, norm.weight, norm.bias) if each is not None]
        is_floats = norm.output.dtype == self.product.epilogue.x.dtype and all(
            map(is_float, dtypes)
        )
        if self.normed or not (is_dense and is_whole and is_floats) or (self.sibling and norm.bias):
            return None
        layout = lines.layout(tuned_for(norm, device))
        constants = {name: layout[name] for name in ("TEAM", "HELD", "BURST", "FULL")} | {
            "NORMED_QUADS": lines.length // QUAD,
            "LINE_TYPE": type_code(norm.x),
            "CENTRED": norm.centred,
            "EPSILON": int(np.float32(norm.epsilon).view(np.uint32)),
        }
        buffers: dict[int, Buffer] = {}
        if norm.weight is not None:
            constants |= {"WEIGHTED": True, "WEIGHT_TYPE": type_code(norm.weight)}
            buffers[_NORM_WEIGHT] = Input(inputs[1])
        if norm.bias is not None:
            constants |= {"SHIFTED": True, "SHIFT_TYPE": type_code(norm.bias)}
            buffers[_SIBLING_WEIGHTS] = Input(inputs[-1])
        return replace(self, normed=_Normed(constants, buffers))._if_it_runs(device)

    def with_sibling(
        self, index: int, sibling: Product, inputs: Sequence[int], device: Capabilities
    ) -> "OneRow | None":
        """This task computing what its steps read as input `index`: a like product of its x."""
        product, after = self.product, self.product.after
        if (
            self.sibling
            or not after
            or sibling.after
            or inputs[X] != X
            or index not in after.chain.inputs
        ):
            return None
        own, *rest = replace(product, after=None).dispatches(tuned_for(product, device))
        other, *more = sibling.dispatches(tuned_for(sibling, device))
        is_alike = replace(other, buffers=own.buffers) == own and not (rest or more)
        if not is_alike or product.epilogue.bias or Input(index) in own.buffers:
            return None
        wiring = (SIBLING if each == index else each for each in range(max(after.chain.inputs) + 1))
        if not (chain := rewired(after.chain, tuple(wiring))):
            return None
        w, table = (Input(inputs[getattr(other.buffers[at], "index", X)]) for at in (1, 3))
        product = replace(product, after=Elementwise(after.output, chain.root))
        paired = replace(
            self, product=product, sibling={_SIBLING_WEIGHTS: w, _SIBLING_SCALES: table}
        )
        return paired._if_it_runs(device)

    def _if_it_runs(self, device: Capabilities) -> "OneRow | None":
        return self if self._tile(self.product.problem(tuned_for(self, device))) else None

    def _tile(self, problem: Problem) -> Tile | None:
        """The product's own, which sets the order of its sums, but wider if the norm needs that."""
        tile, limits = tiles.choose(problem), problem.device.limits
        is_split = tiles.split_depth(problem, tile) < problem.geometry.depth
        if tile.kernel is not Kernel.DIRECT or (self.sibling and is_split):
            return None
        if not self.normed:
            return tile
        team, quads = (self.normed.constants[name] for name in ("TEAM", "NORMED_QUADS"))
        # A long row also takes much shared memory, which more invocations should make use of.
        wanted = max(team, min(quads // QUAD, _LARGEST_WORKGROUP) * (problem.device.kind != "cpu"))
        while problem.workgroup(tile) < wanted:
            tile = replace(tile, columns=2 * tile.columns, across=2 * tile.across)
        workgroup = problem.workgroup(tile)
        vectors = round_up(quads, workgroup) * 9 // 8 + 1 + workgroup
        fits = problem.fits(tile) and vectors * VECTOR_BYTES <= limits.max_shared_bytes
        return tile if fits else None

    def variants(self, device: Capabilities) -> Iterator[Variant]:
        for each in self.product.variants(device):
            if self._tile(self.product.problem(replace(device, variant=each))):
                yield each

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        problem = self.product.problem(device)
        tile, split_depth = self._tile(problem), tiles.split_depth(problem, tiles.choose(problem))
        assert tile is not None
        summing, *finishing = self.product.on_tile(problem, tile, split_depth)
        result = {"RESULT_TYPE": type_code(self.product.epilogue.output.dtype)}
        constants = {**summing.constants, **result, "HAS_SIBLING": bool(self.sibling)}
        buffers = dict(enumerate(summing.buffers)) | dict(self.sibling or {})
        if self.normed:
            constants |= self.normed.constants
            constants["TEAM_SPAN"] = max(constants["TEAM_SPAN"], constants["TEAM"])
            buffers |= self.normed.buffers
        fused = Dispatch(
            with_vectors(FUSED.name, device),
            [buffers.get(binding, buffers[X]) for binding in range(_BINDINGS)],
            summing.workgroups,
            constants,
            summing.push,
            work=summing.work * (1 + bool(self.sibling)),
        )
        return [with_subgroups(fused, device), *finishing]
