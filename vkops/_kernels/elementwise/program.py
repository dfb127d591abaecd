"""Encodes a tree of steps for shaders/elementwise/map.comp, and plans its dispatches."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from vkops._arguments import broadcast_shapes
from vkops._capabilities import Capabilities
from vkops._kernels.common import (
    ceil_div,
    divisor,
    flat_grid,
    type_code,
    with_vectors,
    workgroup_size,
)
from vkops._kernels.elementwise import codes
from vkops._kernels.elementwise.broadcast import Broadcast, merge_axes
from vkops._kernels.elementwise.codes import Access, OperandField, Room, StepField
from vkops._kernels.elementwise.expression import Index, Literal, Operand, Source, Step
from vkops._plan import OUTPUT, VECTOR_BYTES, Buffer, Dispatch, Scratch, Value, Window
from vkops._spec import Spec

_FEW_OPERANDS, _MANY_OPERANDS = 3, 7  # what the shader's variants bind beside the output
_WINDOW_ALIGNMENT = 4096  # elements: whole vectors, at any device's offset alignment


@dataclass(frozen=True)
class Elementwise:
    """The task of every elementwise op, fused or not."""

    output: Spec
    root: Step
    target: Buffer = OUTPUT

    @functools.cached_property
    def nodes(self) -> list[Source]:
        """Every source and step once, each after those that it uses."""
        order: dict[Source, None] = {}

        def visit(node: Source) -> None:
            if node not in order:
                for source in node.sources if isinstance(node, Step) else ():
                    visit(source)
                order[node] = None

        visit(self.root)
        return list(order)

    @functools.cached_property
    def steps(self) -> list[Step]:
        return [node for node in self.nodes if isinstance(node, Step)]

    @functools.cached_property
    def operands(self) -> list[Operand]:
        return [node for node in self.nodes if isinstance(node, Operand)]

    @functools.cached_property
    def _broadcast(self) -> Broadcast:
        return merge_axes(self.output.shape, [operand.shape or () for operand in self.operands])

    def fits(self, device: Capabilities) -> bool:
        """Whether one dispatch has room for the whole tree."""
        many = device.limits.max_storage_buffers > _MANY_OPERANDS
        return (
            len(self.steps) <= Room.STEPS
            and len(self.operands) <= (_MANY_OPERANDS if many else _FEW_OPERANDS)
            and len(self._encoded_steps()[1]) <= Room.WORDS
        )

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        if not self.fits(device):
            return self._in_stages(device)
        streamed = [operand for operand in self.operands if operand.shape is not None]
        accesses, lanes = self._accesses(streamed)
        constants, words = self._encoded_steps()
        workgroup = workgroup_size(device)
        ops = sum({1 << step.op for step in self.steps})
        constants |= {
            "DOMAINS": sum({1 << step.domain for step in self.steps}),
            "ACCESSES": sum({1 << access for access in accesses}),
            "OPS_0": ops % 2**32,
            "OPS_1": ops >> 32,
            "WORKGROUP": workgroup,
            "QUADS": lanes // 4,
            "RANK": len(self._broadcast.sizes),
            "OUTPUT_TYPE": type_code(self.output.dtype),
        }
        for number, (operand, access) in enumerate(zip(self.operands, accesses, strict=True)):
            constants[f"OPERAND_{number}"] = (
                access << OperandField.ACCESS
                | type_code(operand.dtype) << OperandField.TYPE
                | self._broadcast.axes[number] << OperandField.AXES
            )
        shader, room = self._variant()
        dispatches = []
        for first, count in self._windows(device):
            buffers = [_window(self.target, self.output.dtype.itemsize, first, count)]
            buffers += [
                _window(operand.buffer, operand.dtype.itemsize, first, count)
                if access == Access.CONTIGUOUS
                else operand.buffer
                for operand, access in zip(self.operands, accesses, strict=True)
            ]
            buffers += buffers[-1:] * (room - len(self.operands))
            grid = flat_grid(ceil_div(count, lanes * workgroup), device)
            push: dict[str, Value] = {"count": count, "first": first, "words": words}
            dispatches.append(
                Dispatch(with_vectors(shader, device), buffers, grid, constants, push)
            )
        return dispatches

    def _in_stages(self, device: Capabilities) -> list[Dispatch]:
        """Compute the root's sources first. Only a broadcast over very many axes needs this."""
        dispatches: list[Dispatch] = []
        sources = list(self.root.sources)
        for position, source in enumerate(sources):
            if isinstance(source, Step):
                shapes = (each.shape or () for each in replace(self, root=source).operands)
                spec = Spec(broadcast_shapes((), *shapes), source.dtype)
                scratch = Scratch(spec.nbytes)
                dispatches += Elementwise(spec, source, scratch).dispatches(device)
                sources[position] = Operand(scratch, spec.shape, spec.dtype)
        assert dispatches, "one step always fits"
        last = replace(self, root=replace(self.root, sources=tuple(sources)))
        return [*dispatches, *last.dispatches(device)]

    def _variant(self) -> tuple[str, int]:
        if len(self.operands) > _FEW_OPERANDS:
            return "elementwise/wide_chain", _MANY_OPERANDS
        return "elementwise/chain" if len(self.steps) > 1 else "elementwise/single", _FEW_OPERANDS

    def _itemsizes(self, operands: Sequence[Operand]) -> list[int]:
        return [self.output.dtype.itemsize, *(operand.dtype.itemsize for operand in operands)]

    def _accesses(self, streamed: Sequence[Operand]) -> tuple[list[Access], int]:
        lanes = VECTOR_BYTES // min(self._itemsizes(streamed))
        accesses = [
            Access.NONE
            if operand.shape is None
            else self._broadcast.access(
                number,
                lanes,
                one_vector=math.prod(operand.shape) * operand.dtype.itemsize <= VECTOR_BYTES,
            )
            for number, operand in enumerate(self.operands)
        ]
        return accesses, lanes

    def _encoded_steps(self) -> tuple[dict[str, int], list[int | float]]:
        words: list[int | float] = [
            word for size in self._broadcast.sizes[:-1] for word in divisor(size)
        ]
        places: dict[Source, int] = {Index(): codes.Source.INDEX}
        places |= {operand: number for number, operand in enumerate(self.operands)}
        constants = {}
        for number, step in enumerate(self.steps):
            places[step] = codes.Source.STEP + number
            sources = len(words) << 24
            words += step.parameters
            for position, source in enumerate(step.sources):
                if isinstance(source, Literal):
                    # Equal literals do not share a word, or the pipeline would depend on values.
                    places[source] = codes.Source.WORD + len(words)
                    words.append(source.lane)
                sources |= places[source] << 8 * position
            constants[f"STEP_{number}"], constants[f"SOURCES_{number}"] = _code(step), sources
        return constants, words

    def _windows(self, device: Capabilities) -> Iterator[tuple[int, int]]:
        """(first element, count) of parts small enough for a shader to reach."""
        widest = max(self._itemsizes(self.operands))
        most = device.limits.max_buffer_range // widest // _WINDOW_ALIGNMENT * _WINDOW_ALIGNMENT
        for first in range(0, self.output.size, most):
            yield first, min(most, self.output.size - first)


def _window(buffer: Buffer, itemsize: int, first: int, count: int) -> Buffer | Window:
    return Window(buffer, first * itemsize, count * itemsize)


def _code(step: Step) -> int:
    fields = (StepField.A_TYPE, StepField.B_TYPE, StepField.C_TYPE)
    return (
        step.op << StepField.OP
        | step.domain << StepField.DOMAIN
        | sum(type_code(each.dtype) << at for each, at in zip(step.sources, fields, strict=False))
        | type_code(step.dtype) << StepField.TYPE
        | step.saturates << StepField.SATURATES
        | step.clamps << StepField.CLAMPS
    )
