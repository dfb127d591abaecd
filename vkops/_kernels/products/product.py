"""The task of every matrix product and convolution."""

from dataclasses import dataclass
from typing import NamedTuple

from vkops._capabilities import Capabilities, Fragment
from vkops._dtypes import FLOAT16, UINT8
from vkops._kernels.common import ceil_div, flat_grid, type_code, with_vectors, workgroup_size
from vkops._kernels.products import tiles
from vkops._kernels.products.epilogue import Epilogue, zero_point
from vkops._kernels.products.geometry import Geometry, sizes
from vkops._kernels.products.packing import Packing, splice
from vkops._kernels.products.tiles import Kernel, Problem, Tile
from vkops._plan import OUTPUT, VECTOR_BYTES, Buffer, Dispatch, Input, Scratch, Table
from vkops._spec import Spec

_FRAGMENT_TYPES = {"half": ("float16", "float16", "float32"), "dot": ("int8", "int8", "int32")}


class _Terms(NamedTuple):
    """The bindings of the bias and the per-channel multipliers."""

    buffers: tuple[Buffer, ...]
    multipliers_start: int = 0
    preparation: tuple[Dispatch, ...] = ()


@dataclass(frozen=True)
class Product:
    """Its operands are x, w, the bias if there is one, and the output of `packing` if any."""

    geometry: Geometry
    epilogue: Epilogue

    @property
    def output(self) -> Spec:
        return self.epilogue.output

    @property
    def packing(self) -> Packing | None:
        """The task that prepares w, where the kernels multiply four bytes at a time."""
        if self.geometry.depthwise or not self._of_bytes:
            return None
        return Packing(self.geometry.of_weights(), self.epilogue.w.dtype)

    @property
    def _of_bytes(self) -> bool:
        return self.epilogue.x.dtype.itemsize == self.epilogue.w.dtype.itemsize == 1

    def problem(self, device: Capabilities) -> Problem:
        lanes = VECTOR_BYTES if self.packing else 4
        return Problem(self.geometry, device, lanes, self._fragment(device))

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        geometry, problem, packing = self.geometry, self.problem(device), self.packing
        tile = tiles.choose(problem)
        split_depth = tiles.split_depth(problem, tile)
        splits = max(ceil_div(geometry.depth, split_depth), 1)
        terms = self._terms(device)
        push = sizes(geometry) | self.epilogue.push()
        push["split_depth"] = split_depth
        push["multipliers_start"] = terms.multipliers_start
        push["sums_start"] = packing.weight_vectors if packing else 0
        w = Input(2 + (self.epilogue.bias is not None) if packing else 1)

        def dispatch(
            kernel: str, source: Buffer, target: Buffer, workgroups: int, constants: dict[str, int]
        ) -> Dispatch:
            shader = f"products/{kernel}-{geometry.name}-{self._arithmetic(device)}"
            # Bytes are bound by arithmetic, and gain nothing from wider loads.
            loads_floats = kernel != "finish" and self.output.dtype.kind == "f"
            return Dispatch(
                with_vectors(shader, device) if loads_floats else shader,
                (source, w, target, *terms.buffers),
                flat_grid(workgroups, device),
                geometry.constants() | constants,
                push,
            )

        x, count = Input(0), tile.count(geometry) * splits
        summing = self._operand_constants(problem.lanes_in(tile)) | _tile_constants(problem, tile)
        emitting = self.epilogue.constants(geometry)
        if splits == 1:
            return [*terms.preparation, dispatch(tile.kernel, x, OUTPUT, count, summing | emitting)]
        quads = geometry.batches * geometry.rows * ceil_div(geometry.columns, 4)
        parts, size = Scratch(splits * quads * VECTOR_BYTES), workgroup_size(device)
        emitting["WORKGROUP"] = size
        return [
            *terms.preparation,
            dispatch(tile.kernel, x, parts, count, summing | {"SPLIT": True}),
            dispatch("finish", parts, OUTPUT, ceil_div(quads, size), emitting),
        ]

    def _arithmetic(self, device: Capabilities) -> str:
        """The last part of the shaders' names; see build_shaders.py."""
        if not self._of_bytes:
            return "float" if self.output.dtype.kind == "f" else "int"
        roomy = device.limits.max_storage_buffers > 4
        return "dot" if roomy and "integer_dot_product" in device.features else "bytes"

    def _fragment(self, device: Capabilities) -> Fragment | None:
        halves = self.epilogue.x.dtype == self.epilogue.w.dtype == FLOAT16
        types = _FRAGMENT_TYPES.get("half" if halves else self._arithmetic(device))
        if not {"cooperative_matrix", "float16" if halves else "int8"} <= device.features:
            return None
        usable = (
            each
            for each in device.fragments
            if (each.a, each.b, each.accumulator) == types and each.n % 8 == each.k % 8 == 0
        )
        return max(usable, key=lambda each: each.m * each.n * each.k, default=None)

    def _terms(self, device: Capabilities) -> _Terms:
        epilogue = self.epilogue
        bias = Input(0 if epilogue.bias is None else 2)
        table = Table(epilogue.multiplier_table(self.geometry)) if epilogue.per_channel else None
        if self._arithmetic(device) == "dot":
            return _Terms((bias, table or bias))
        if table is None or epilogue.bias is None:
            return _Terms((table or bias,))
        # A portable kernel has one binding left for the two.
        start = ceil_div(epilogue.bias.nbytes, VECTOR_BYTES)
        count = table.values.nbytes // VECTOR_BYTES
        both = Scratch((start + count) * VECTOR_BYTES)
        copies = splice(bias, both, 0, start, device), splice(table, both, start, count, device)
        return _Terms((both,), start, copies)

    def _operand_constants(self, lanes: int) -> dict[str, int]:
        geometry, x, w = self.geometry, self.epilogue.x, self.epilogue.w
        constants: dict[str, int] = {
            "X_TYPE": type_code(x.dtype),
            "W_TYPE": type_code(w.dtype),
            "LANES": lanes,
            "X_ACCESS": geometry.x_access(x.dtype, lanes),
        }
        if self.packing:
            return constants | {"ROW_SUMS": zero_point(w) != (128 if w.dtype == UINT8 else 0)}
        return constants | {
            "W_ACCESS": geometry.w_access(w.dtype, lanes),
            "W_ACROSS": geometry.w_across,
        }


def _tile_constants(problem: Problem, tile: Tile) -> dict[str, int]:
    constants = {
        "WORKGROUP": tile.workgroup(problem.device),
        "TILE_ROWS": tile.rows,
        "TILE_COLUMNS": tile.columns,
        "DOWN": tile.down,
        "ACROSS": tile.across,
    }
    if tile.kernel is Kernel.DEPTHWISE:
        return constants | {"TAPS": tile.taps}
    if tile.kernel is Kernel.DIRECT:
        return constants | {"ALONG": tile.along, "STACK": tile.stack, "OVERRUNS": False}
    if tile.kernel is Kernel.COOPERATIVE and (fragment := problem.fragment):
        constants |= {"M": fragment.m, "N": fragment.n, "K": fragment.k}
    return constants | {"VECTORS": tile.vectors}
