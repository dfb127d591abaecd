"""Encodes a tree of steps, and how to read its operands, for shaders/elementwise/chain.glsl."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._dtypes import FLOAT64, is_float, is_wide
from vkops._kernels.common import divisor, type_code
from vkops._kernels.dispatch import VECTOR_BYTES, Buffer, Input, Table
from vkops._kernels.elementwise.codes import Domain, Op, OperandField, Read, Room, Slot, StepField
from vkops._kernels.elementwise.expression import Index, Literal, Operand, Step, Supplied, Term
from vkops._kernels.index_map import Axis, IndexMap, adjoin

_COSTS = {Domain.FUNCTION: 8, Domain.QUANTIZED: 4, Domain.TABLE: 3, Domain.RAMP: 3}
_OP_COSTS: dict[int, int] = {
    **dict.fromkeys((Op.ATAN2, Op.HYPOT, Op.LOGADDEXP), 12),
    Op.DIVIDE: 4,
    Op.FLOOR_DIVIDE: 16,
    Op.REMAINDER: 16,
    Op.POWER: 24,
}
_MOST_DOUBLE_CODE = 192, 2048  # emulated, and in hardware: a few seconds on software drivers
_LONG_DOMAINS = {
    Domain.INTEGER: Domain.LONG,
    Domain.BITS: Domain.LONG_BITS,
    Domain.RAMP: Domain.LONG_RAMP,
}
_DOUBLE_DOMAINS = {
    Domain.FLOAT: Domain.DOUBLE,
    Domain.BITS: Domain.DOUBLE,
    Domain.FUNCTION: Domain.DOUBLE_FUNCTION,
    Domain.PREDICATE: Domain.DOUBLE_PREDICATE,
}


@dataclass(frozen=True)
class Broadcast:
    """The output's merged sizes, and each operand's axes along them. Both are innermost first."""

    operands: Sequence[Operand]
    sizes: tuple[int, ...]
    axes: tuple[tuple[Axis, ...], ...]

    def axis_bits(self, number: int) -> int:
        """A bit for each axis that a dense operand has, or that a view pads."""
        is_view, axes = self.operands[number].view is not None, self.axes[number]
        flags = (axis.padded if is_view else axis.stride != 0 for axis in axes)
        return sum(flag << place for place, flag in enumerate(flags))

    def read(self, number: int, lanes: int) -> Read:
        """How to read an operand when each invocation covers `lanes` elements in a row."""
        operand, axes = self.operands[number], self.axis_bits(number)
        if operand.shape is None:
            return Read.NONE
        if operand.view is None and axes == 2 ** len(self.sizes) - 1 and lanes > 1:
            return Read.CONTIGUOUS
        if operand.view is not None:
            return self._read_view(operand.view, self.axes[number], lanes)
        # The innermost axes that the operand has, or lacks, one after another.
        alike = itertools.takewhile(lambda a: axes >> a & 1 == axes & 1, range(len(self.sizes)))
        if not axes or (lanes > 1 and math.prod(self.sizes[axis] for axis in alike) % lanes == 0):
            return Read.RUN if axes & 1 else Read.REPEATED
        if axes == 1 == operand.dtype.itemsize and lanes > 1:
            return Read.CYCLE
        nbytes = math.prod(operand.shape) * operand.dtype.itemsize
        return Read.PICK if nbytes <= VECTOR_BYTES and not is_wide(operand.dtype) else Read.GATHER

    def _read_view(self, view: IndexMap, axes: Sequence[Axis], lanes: int) -> Read:
        inner, *outer = axes
        if lanes == 1 or math.gcd(inner.size, inner.before, inner.after) % lanes:
            return Read.GATHER
        if inner.stride == 0:
            return Read.REPEATED
        aligned = math.gcd(view.offset, *(axis.stride for axis in outer)) % lanes == 0
        return Read.RUN if inner.stride == 1 and aligned else Read.STEPPED


def merge_axes(output: Shape, operands: Sequence[Operand]) -> Broadcast:
    """Drop unit axes, and merge neighbours that every operand treats alike."""
    maps = [each.view or IndexMap.dense(each.shape or ()) for each in operands]
    sizes: list[int] = []
    merged: list[list[Axis]] = []
    for back, size in enumerate(reversed(output), 1):
        if size == 1:
            continue
        axes = [
            each.axes[-back]
            if back <= len(each.axes) and each.axes[-back].size > 1
            else Axis(size, 0)
            for each in maps
        ]
        if merged and all(map(adjoin, axes, merged[-1])):
            sizes[-1] *= size
            merged[-1] = [
                outer.around(inner) for outer, inner in zip(axes, merged[-1], strict=True)
            ]
        else:
            sizes.append(size)
            merged.append(axes)
    merged = merged or [[Axis(1, 0)] * len(operands)]
    return Broadcast(operands, tuple(sizes) or (1,), tuple(zip(*merged, strict=True)))


class Embedding(NamedTuple):
    """What a dispatch of another kernel adds to run a chain."""

    constants: dict[str, int]
    buffers: list[Buffer]


@dataclass(frozen=True, eq=False)
class Chain:
    """`root` at each element of `shape`."""

    shape: Shape
    root: Step

    @functools.cached_property
    def terms(self) -> list[Term]:
        """Every term once, each after those that it uses."""
        order: dict[Term, None] = {}

        def visit(term: Term) -> None:
            if term not in order:
                for source in term.sources if isinstance(term, Step) else ():
                    visit(source)
                order[term] = None

        visit(self.root)
        return list(order)

    @functools.cached_property
    def steps(self) -> list[Step]:
        return [term for term in self.terms if isinstance(term, Step)]

    @functools.cached_property
    def operands(self) -> list[Operand]:
        return [term for term in self.terms if isinstance(term, Operand)]

    @functools.cached_property
    def inputs(self) -> set[int]:
        """Which of its task's inputs it reads."""
        return {each.buffer.index for each in self.operands if isinstance(each.buffer, Input)}

    @functools.cached_property
    def is_wide(self) -> bool:
        """Whether it needs the interpreter with high words."""
        return any(step.is_wide for step in self.steps)

    @functools.cached_property
    def is_double(self) -> bool:
        return any(step.is_double for step in self.steps)

    @property
    def cost(self) -> int:
        """Its arithmetic for each element, very roughly, where an addition is 1."""
        return sum(map(_cost, self.steps))

    def is_quick_to_build(self, device: Capabilities) -> bool:
        """A driver copies all its float64 ops into each such step, before it folds them."""
        if not self.is_double:
            return True
        doubles = [step for step in self.steps if step.is_double]
        code = sum({step.op: _cost(step) ** 2 for step in doubles}.values())
        most = _MOST_DOUBLE_CODE["float64" in device.features]
        return len(doubles) == 1 or len(doubles) * code <= most

    @functools.cached_property
    def broadcast(self) -> Broadcast:
        return merge_axes(self.shape, self.operands)

    @property
    def words(self) -> list[int]:
        return self._encoded[1]

    @functools.cached_property
    def table(self) -> Table:
        return Table(np.array(self.words or [0], np.uint32))

    def fits(self, operands: int, words: int = Room.WORDS, steps: int = Room.STEPS) -> bool:
        few = len(self.steps) <= steps and len(self.operands) <= operands
        return few and len(self.words) <= words

    def fits_beside(self, bindings: int, device: Capabilities, *, wide: bool = False) -> bool:
        """Whether a kernel with this many bindings of its own, and `wide` words, can run it."""
        roomy = bindings + 1 + Room.EMBEDDED_OPERANDS <= device.limits.max_storage_buffers
        fits = not self.is_wide or (wide and self.is_quick_to_build(device))
        return roomy and fits and self.fits(Room.EMBEDDED_OPERANDS)

    def reads(self, lanes: int) -> list[Read]:
        return [self.broadcast.read(number, lanes) for number in range(len(self.operands))]

    def constants(self, reads: Sequence[Read]) -> dict[str, int]:
        ops = sum({1 << step.op % 64 for step in self.steps})
        constants = self._encoded[0] | {
            "DOMAINS": sum({1 << _domain(step) for step in self.steps}),
            "READS": sum({1 << read for read in reads}),
            "OPS_0": ops % 2**32,
            "OPS_1": ops >> 32,
            "CHAIN_RANK": len(self.broadcast.sizes),
        }
        if any(step.is_double and _converts(step) for step in self.steps):
            constants["CONVERTS_DOUBLES"] = True
        for number, read in enumerate(reads):
            constants[f"OPERAND_{number}"] |= read << OperandField.READ
        return constants

    def embedded(self, *, in_quads: bool) -> Embedding:
        """For a kernel that asks for aligned quads, or else for any four elements at a time."""
        buffers = [self.table, *(operand.buffer for operand in self.operands)]
        buffers += [self.table] * (Room.EMBEDDED_OPERANDS - len(self.operands))
        return Embedding(self.constants(self.reads(4 if in_quads else 1)), buffers)

    @functools.cached_property
    def _encoded(self) -> tuple[dict[str, int], list[int]]:
        """The constants but for how operands are read, and the parameters."""
        words: list[int | float] = [w for size in self.broadcast.sizes[:-1] for w in divisor(size)]
        slots: dict[Term, int] = {Index(): Slot.INDEX}
        slots |= {term: term.slot for term in self.terms if isinstance(term, Supplied)}
        constants = {}
        for number, operand in enumerate(self.operands):
            slots[operand] = number
            if operand.view and is_wide(operand.dtype):
                words.append(operand.fill >> 32)
            constants[f"OPERAND_{number}"] = (
                1 << OperandField.BOUND
                | type_code(operand.dtype) << OperandField.TYPE
                | self.broadcast.axis_bits(number) << OperandField.AXES
                | (len(words) + 1 if operand.view else 0) << OperandField.VIEW
            )
            if operand.view:
                words += operand.fill, operand.view.offset
                for axis in self.broadcast.axes[number]:
                    words += (axis.stride, axis.before, axis.extent)[: 3 if axis.padded else 1]
        for number, step in enumerate(self.steps):
            slots[step] = Slot.STEP + number
            sources = len(words) << 24
            words += step.parameters
            for position, source in enumerate(step.sources):
                if isinstance(source, Literal):
                    # Equal literals do not share a word, or the pipeline would depend on values.
                    slots[source] = Slot.WORD + len(words)
                    words += (source.lane, source.lane >> 32)[: 1 + is_wide(source.dtype)]
                sources |= slots[source] << 8 * position
            constants[f"STEP_{number}"], constants[f"SOURCES_{number}"] = _code(step), sources
            constants[f"TYPES_{number}"] = _types(step)
        return constants, list(map(_bits, words))


def _bits(word: int | float) -> int:
    return int(np.float32(word).view(np.uint32)) if isinstance(word, float) else word % 2**32


def _cost(step: Step) -> int:
    return max(_COSTS.get(step.domain, 1), _OP_COSTS.get(step.op, 1))


def _domain(step: Step) -> Domain:
    if step.is_double:
        return _DOUBLE_DOMAINS.get(step.domain, step.domain)
    if not step.is_wide:
        return step.domain
    if step.op == Op.COMPARE and not any(is_float(source.dtype) for source in step.sources):
        return Domain.LONG_COMPARISON
    return _LONG_DOMAINS.get(step.domain, step.domain)


def _converts(step: Step) -> bool:
    results = () if step.domain == Domain.PREDICATE else (step,)
    return any(each.dtype != FLOAT64 for each in (*results, *step.sources))


def _code(step: Step) -> int:
    return (
        step.op << StepField.OP
        | _domain(step) << StepField.DOMAIN
        | step.saturates << StepField.SATURATES
        | step.clamps << StepField.CLAMPS
    )


def _types(step: Step) -> int:
    """A byte for each source's type, and the highest for the result's."""
    sources = enumerate(step.sources[:3])
    return type_code(step.dtype) << 24 | sum(type_code(each.dtype) << 8 * n for n, each in sources)
