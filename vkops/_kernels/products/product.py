"""The task of every matrix product and convolution."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vkops._capabilities import Capabilities, Fragment, Trait
from vkops._dtypes import BFLOAT16, FLOAT16, UINT8, integer_range, is_float
from vkops._kernels.common import (
    ceil_div,
    filling_workgroup,
    largest_fragment,
    power_of_two,
    type_code,
    with_subgroups,
    with_vectors,
)
from vkops._kernels.dispatch import (
    OUTPUT,
    VECTOR_BYTES,
    Buffer,
    Dispatch,
    Input,
    Scratch,
    Table,
    Value,
)
from vkops._kernels.elementwise.chain import Chain, Embedding
from vkops._kernels.elementwise.plain import is_widening
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.index_map import View
from vkops._kernels.products import tiles
from vkops._kernels.products.codes import Part
from vkops._kernels.products.epilogue import Epilogue, zero_point
from vkops._kernels.products.geometry import (
    Geometry,
    Matrices,
    W,
    Windows,
    X,
    loads_worse,
    padded,
    sizes,
    strided,
)
from vkops._kernels.products.problem import Problem
from vkops._kernels.products.shaders import Arithmetic, Shader
from vkops._kernels.products.weights import Packing, Weights, splice
from vkops._kernels.task import Task
from vkops._spec import MAX_ELEMENTS, Spec
from vkops._variants import Kernel, Tile, Variant

_FAST_DOT_PRODUCTS = {Trait.FAST_DOT_PRODUCT, Trait.FAST_MIXED_DOT_PRODUCT}
_COSTLIEST_STEPS = 32  # a GPU's kernel has a copy of their code for each quad that it holds


class _Terms(NamedTuple):
    """The bindings after the output's, and the dispatches that fill them."""

    buffers: tuple[Buffer, ...]
    multipliers_start: int = 0
    preparation: tuple[Dispatch, ...] = ()


@dataclass(frozen=True, eq=False)
class Product(Task):
    """Its operands are x and w, and then any of: the bias, `packing`'s output, `weights`' table."""

    geometry: Geometry
    epilogue: Epilogue
    after: Elementwise | None = None  # steps that it supplies its results to
    # The product as it was called, whose tile this one takes: it sets the order of the sums.
    original: "Product | None" = None

    @property
    def output(self) -> Spec:
        return (self.after or self.epilogue).output

    @property
    def extents(self) -> tuple[int, ...]:
        geometry = self.geometry
        return geometry.batches, geometry.rows, geometry.columns, geometry.depth

    @property
    def unfused(self) -> "Product":
        return self.original or self

    @property
    def unread(self) -> tuple[int, ...]:
        return (W,) if self.packing else ()

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        geometry, x = self.geometry, self.epilogue.x
        if index > W or view.itemsize != (x, self.epilogue.w)[index].dtype.itemsize:
            return None
        if index == W and self.weights:
            return None
        viewed: Geometry | None = None
        if isinstance(geometry, Matrices):
            viewed = strided(geometry, index, view.index_map)
            if viewed and loads_worse(geometry, viewed, index, view.source.dtype):
                return None
        elif index == X and view.border_value(x.dtype).tobytes() == _real_zero(x):
            viewed = padded(geometry, x.shape, view.index_map)
        return replace(self, geometry=viewed, original=self.unfused) if viewed else None

    def with_steps_before(self, index: int, chain: Chain, device: Capabilities) -> Task | None:
        """The kernels widen float16 as they load it."""
        if index > W or not is_widening(chain):
            return None
        specs = [self.epilogue.x, self.epilogue.w]
        specs[index] = Spec(specs[index].shape, FLOAT16)
        epilogue = replace(self.epilogue, x=specs[X], w=specs[W])
        return replace(self, epilogue=epilogue, original=self.unfused)

    def with_steps_after(self, chain: Chain, output: Spec, device: Capabilities) -> Task | None:
        bindings = 4 + (self._arithmetic(device) is Arithmetic.DOT)
        if self.after or chain.cost > _COSTLIEST_STEPS or not chain.fits_beside(bindings, device):
            return None
        return replace(self, after=Elementwise(output, chain.root), original=self.unfused)

    @property
    def weights(self) -> Weights | None:
        """If w is quantized and x is not."""
        x, w = self.epilogue.x, self.epilogue.w
        if isinstance(self.geometry, Matrices) and x.quant is None and w.quant is not None:
            return Weights(w, self.geometry)
        return None

    @property
    def packing(self) -> Task | None:
        """The task that prepares w, where the kernels do not read it as it is."""
        return self.weights.packing if self.weights else self._byte_packing

    @property
    def _byte_packing(self) -> Packing | None:
        if self.geometry.depthwise or not self._of_bytes:
            return None
        return Packing(self.geometry.of_weights(), self.epilogue.w.dtype)

    @property
    def _of_bytes(self) -> bool:
        return self.epilogue.x.dtype.itemsize == self.epilogue.w.dtype.itemsize == 1

    def problem(self, device: Capabilities) -> Problem:
        called = self.unfused
        arithmetic = called._arithmetic(device)
        fragment = called._fragment(device, arithmetic)
        return Problem(
            called.geometry, device, arithmetic, fragment, called.weights, self._safe_depth
        )

    def variants(self, device: Capabilities) -> Iterator[Variant]:
        return tiles.variants(self.problem(device))

    def dispatches(self, device: Capabilities) -> list[Dispatch]:
        problem = self.problem(device)
        tile = tiles.choose(problem)
        return self.on_tile(problem, tile, tiles.split_depth(problem, tile))

    def on_tile(self, problem: Problem, tile: Tile, split_depth: int) -> list[Dispatch]:
        geometry, device, packing = self.geometry, problem.device, self._byte_packing
        parts, biased = self._parts, self.epilogue.bias is not None
        splits = max(ceil_div(geometry.depth, max(split_depth, 1)), 1)
        terms = self._terms(problem)
        push = sizes(geometry) | self.epilogue.push()
        push["split_depth"] = split_depth
        push["multipliers_start"] = terms.multipliers_start
        push["sums_start"] = packing.weight_vectors if packing else 0
        w = Input(2 + biased if self.packing else 1)
        # The scales of quantized weights take the bias's binding, so a second dispatch adds that.
        tables = (Input(2 + biased + bool(self.packing)),) if self.weights else terms.buffers
        at_once = splits == len(parts) == 1 and not (self.weights and biased)
        quads = geometry.batches * geometry.rows * ceil_div(geometry.columns, 4)
        sums = [OUTPUT if at_once else Scratch(splits * quads * VECTOR_BYTES) for _ in parts]
        emitting, operands = self._emitting()
        count, chained = problem.count(tile), self.after is not None
        fragment = problem.fragment_of(tile)
        option = "bfloat16" if fragment and fragment.a == "bfloat16" else ""
        shader = Shader(tile.kernel, geometry.name, problem.arithmetic, chained and at_once, option)
        summing = [
            Dispatch(
                shader.name,
                (Input(0), w, target, *tables, *(operands if at_once else ())),
                count * splits,
                (emitting if at_once else geometry.constants() | {"SPLIT": True})
                | self._operand_constants(problem, tile)
                | tile_constants(problem, tile, w_across=geometry.w_across and not self.packing)
                | ({"X_PART": part} if part else {}),
                push | tile_push(geometry, tile),
                work=2 * count * tile.rows * tile.columns * tile.stack * geometry.depth,
            )
            for part, target in zip(parts, sums, strict=True)
        ]
        dispatches = [*terms.preparation, *(flavoured(s, shader, problem, tile) for s in summing)]
        if at_once:
            return dispatches
        by_bytes = {"BY_BYTES": True} if len(parts) > 1 else {}
        workgroup = filling_workgroup(quads, device)
        finishing = Dispatch(
            Shader("finish", geometry.name, problem.arithmetic, chained).name,
            (sums[0], sums[-1], OUTPUT, *terms.buffers, *operands),
            ceil_div(quads, workgroup),
            emitting
            | by_bytes
            | {
                "WORKGROUP": workgroup,
                "BURST": power_of_two(splits, 1 if device.kind == "cpu" else 8),
            },
            push,
        )
        return [*dispatches, finishing]

    @property
    def _parts(self) -> tuple[Part, ...]:
        """Two products of int16 by int16 could overflow, so x then goes a byte at a time."""
        by_bytes = self.epilogue.long_sums and self.epilogue.w.dtype.itemsize > 1
        return (Part.LOW_BYTE, Part.HIGH_BYTE) if by_bytes else (Part.WHOLE,)

    @property
    def _safe_depth(self) -> int:
        """How many terms of a 64-bit sum are sure to add up within 32 bits."""
        if not self.epilogue.long_sums:
            return MAX_ELEMENTS
        w, x_reach = self.epilogue.w, 2**15 if len(self._parts) == 1 else 2**8 - 1
        w_reach = max(abs(each - zero_point(w)) for each in integer_range(w.dtype))
        return (2**31 - 1) // (x_reach * w_reach)

    def _emitting(self) -> Embedding:
        """What the dispatch that stores the results needs for that."""
        constants = self.geometry.constants() | self.epilogue.constants(self.geometry)
        if self.after is None:
            return Embedding(constants, [])
        own, buffers = self.after.chain.embedded(in_quads=bool(constants["OUT_QUADS"]))
        types = {"RESULT_TYPE": constants["OUT_TYPE"], "OUT_TYPE": type_code(self.output.dtype)}
        return Embedding(constants | own | types, buffers)

    def _arithmetic(self, device: Capabilities) -> Arithmetic:
        if not self._of_bytes:
            return Arithmetic.FLOAT if is_float(self.epilogue.output.dtype) else Arithmetic.INT
        # A GPU's driver that emulates the dot product runs out of registers in it.
        worthwhile = device.kind == "cpu" or device.traits & _FAST_DOT_PRODUCTS
        usable = device.limits.max_storage_buffers > 4 and "integer_dot_product" in device.features
        return Arithmetic.DOT if usable and worthwhile else Arithmetic.BYTES

    def _fragment(self, device: Capabilities, arithmetic: Arithmetic) -> Fragment | None:
        """Quantized weights are rounded to float16 for them. bfloat16 would keep too few bits."""
        x, w = self.epilogue.x.dtype, self.epilogue.w.dtype
        if (x == FLOAT16 and self.weights) or (x == w and x in (FLOAT16, BFLOAT16)):
            return largest_fragment(device, x.name, "float32")
        return largest_fragment(device, "int8", "int32") if arithmetic is Arithmetic.DOT else None

    def _terms(self, problem: Problem) -> _Terms:
        epilogue, device = self.epilogue, problem.device
        bias = Input(0 if epilogue.bias is None else 2)
        table = Table(epilogue.multiplier_table(self.geometry)) if epilogue.per_channel else None
        if problem.arithmetic is Arithmetic.DOT:
            return _Terms((bias, table or bias))
        if table is None or epilogue.bias is None:
            return _Terms((table or bias,))
        # A portable kernel has one binding left for the two.
        start = ceil_div(epilogue.bias.nbytes, VECTOR_BYTES)
        count = table.values.nbytes // VECTOR_BYTES
        both = Scratch((start + count) * VECTOR_BYTES)
        copies = splice(bias, both, 0, start, device), splice(table, both, start, count, device)
        return _Terms((both,), start, copies)

    @property
    def _w_is_offset(self) -> bool:
        w = self.epilogue.w
        return zero_point(w) != (128 if self._byte_packing and w.dtype == UINT8 else 0)

    def _loads(self, lanes: int) -> dict[str, int]:
        geometry, x, w = self.geometry, self.epilogue.x, self.epilogue.w
        loads = geometry.x_lines.constants("X", x.dtype, lanes)
        if self.weights:
            return loads | self.weights.constants()
        if not self.packing:
            loads |= geometry.w_lines.constants("W", w.dtype, lanes) | {
                "W_ACROSS": geometry.w_across
            }
        return loads

    def _operand_constants(self, problem: Problem, tile: Tile) -> dict[str, int]:
        device, lanes = problem.device, problem.lanes(tile.kernel)
        constants = self._loads(lanes) | {
            "X_TYPE": type_code(self.epilogue.x.dtype),
            "W_TYPE": type_code(self.epilogue.w.dtype),
            "LANES": lanes,
            "WIDE_LOADS": device.kind != "cpu",
        }
        if self._of_bytes:
            constants["W_OFFSET"] = self._w_is_offset
        elif self.epilogue.x.quant is not None:
            constants["W_OFFSET"] = self._w_is_offset
            if not self.geometry.depthwise:
                constants["X_OFFSET"] = zero_point(self.epilogue.x) != 0
        if self._byte_packing and tile.kernel in (Kernel.DIRECT, Kernel.TILED):
            only_mixed = device.traits & _FAST_DOT_PRODUCTS == {Trait.FAST_MIXED_DOT_PRODUCT}
            constants["X_UNSIGNED"] = only_mixed
        return constants


def _real_zero(x: Spec) -> bytes:
    return np.array(zero_point(x), x.dtype).tobytes()


def flavoured(dispatch: Dispatch, shader: Shader, problem: Problem, tile: Tile) -> Dispatch:
    """`dispatch` on the version of its shader that suits the device."""
    if tile.kernel is Kernel.COOPERATIVE:
        dispatch = replace(dispatch, subgroup_size=problem.subgroup_size)
    elif tile.kernel is Kernel.DIRECT and tile.along > 1:
        dispatch = with_subgroups(dispatch, problem.device)
    return (
        replace(dispatch, shader=with_vectors(dispatch.shader, problem.device))
        if shader.longs
        else dispatch
    )


def tile_constants(problem: Problem, tile: Tile, *, w_across: bool) -> dict[str, int]:
    geometry, step = problem.geometry, problem.step(tile)
    constants: dict[str, int] = {
        "WORKGROUP": problem.workgroup(tile),
        "TILE_ROWS": tile.rows,
        "TILE_COLUMNS": tile.columns,
        "DOWN": tile.down,
        "ACROSS": tile.across,
    }
    unrolled = {"UNROLLED": problem.device.kind != "cpu"}
    if isinstance(geometry, Windows) and geometry.depthwise:
        constants["TAPS_DOWN"], constants["TAPS_ACROSS"] = (max(n, 1) for n in problem.taps(tile))
        strips = {"STRIDE": geometry.stride[1], "DILATION": geometry.dilation[1]}
        return constants | (strips if tile.rows > tile.down else {})
    if tile.kernel is Kernel.DIRECT:
        span = tile.along * (tile.across if w_across and tile.along > 1 else 1)
        constants |= unrolled | {"SHARERS": tile.along, "TEAM_SPAN": span, "STACK": tile.stack}
        constants |= {"OVERRUNS": False, "ONE_COLUMN": geometry.columns == 1}
        if (weights := problem.weights) and problem.in_whole_vectors(tile):
            constants["SHARING"] = weights.sharing
            constants["OVERRUNS"] = geometry.depth % weights.per_vector > 0
        return constants
    staging = problem.staging(tile, w_across=w_across)._asdict()
    constants |= {name.upper(): value for name, value in staging.items()}
    constants |= {
        "VECTORS": tile.vectors,
        "STAGES": tile.stages,
        "OVERRUNS": geometry.depth % step > 0,
    }
    if fragment := problem.fragment_of(tile):
        return constants | {
            "M": fragment.m,
            "N": fragment.n,
            "K": fragment.k,
            "ROOM": problem.staged_vectors(tile, w_across=w_across),
        }
    return constants | unrolled | {"STRETCH": tiles.stretch(problem, tile)}


def tile_push(geometry: Geometry, tile: Tile) -> dict[str, Value]:
    if isinstance(geometry, Windows) and geometry.depthwise:
        return geometry.in_strips(tile.rows // tile.down)
    return {}
