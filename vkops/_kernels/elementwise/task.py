"""The task of every elementwise op, fused or not, on shaders/elementwise/map.comp."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from vkops._arguments import broadcast_shapes
from vkops._capabilities import Capabilities, Driver
from vkops._dtypes import DType
from vkops._kernels.common import (
    ceil_div,
    type_code,
    with_vectors,
    workgroup_size,
    workgroup_variants,
)
from vkops._kernels.dispatch import (
    OUTPUT,
    VECTOR_BYTES,
    Buffer,
    Dispatch,
    Input,
    Output,
    Scratch,
    Span,
)
from vkops._kernels.elementwise.chain import Chain
from vkops._kernels.elementwise.codes import Domain, Read, Room, Slot
from vkops._kernels.elementwise.expression import Operand, Step
from vkops._kernels.elementwise.fusion import is_quick_to_read, through_view
from vkops._kernels.index_map import View
from vkops._kernels.pieces import WORK_PER_DOUBLE
from vkops._kernels.task import Task
from vkops._spec import Spec
from vkops._variants import Variant

_SPAN_ALIGNMENT = 4096  # elements: whole vectors, at any device's offset alignment


@dataclass(frozen=True, eq=False)
class Elementwise(Task):
    output: Spec
    root: Step
    target: Buffer = OUTPUT
    more_outputs: tuple[Spec, ...] = ()  # of the same size; see `Step.output`

    @functools.cached_property
    def chain(self) -> Chain:
        return Chain(self.output.shape, self.root)

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        chain = through_view(self.chain, index, view)
        task = chain and Elementwise(self.output, chain.root)
        quick = task and is_quick_to_read(view, task.chain, index, task.lanes(device))
        return task if task and quick and task.fits(device) else None

    @functools.cached_property
    def overwrites(self) -> frozenset[int]:
        """The inputs whose every element is read only where the output's own is written."""
        in_place: dict[int, bool] = {}
        for operand, read in zip(self.chain.operands, self.chain.reads(4), strict=True):
            if isinstance(operand.buffer, Input):
                alike = (
                    read is Read.CONTIGUOUS and operand.dtype.itemsize == self.output.dtype.itemsize
                )
                in_place[operand.buffer.index] = alike and in_place.get(operand.buffer.index, True)
        return frozenset(index for index, alike in in_place.items() if alike)

    def fits(self, device: Capabilities) -> bool:
        """Whether one dispatch has room for the whole tree."""
        roomy = device.limits.max_storage_buffers >= 2 + Room.OPERANDS
        if self.more_outputs:
            fits = self.chain.fits(Room.SEVERAL_OPERANDS, steps=Room.SEVERAL_STEPS)
            return roomy and len(self.outputs) <= Room.OUTPUTS and fits
        return self.chain.fits(Room.OPERANDS) if roomy else self._is_pushed

    def is_worth_fusing(self, device: Capabilities) -> bool:
        return self.fits(device) and self.chain.is_quick_to_build(device)

    @functools.cached_property
    def _narrowest(self) -> int:
        """The bytes in an element, of the outputs and of the operands that are not scalars."""
        streamed = [each.dtype for each in self.chain.operands if each.shape is not None]
        return min(dtype.itemsize for dtype in (*(each.dtype for each in self.outputs), *streamed))

    def lanes(self, device: Capabilities) -> int:
        """The elements that one invocation covers."""
        if device.chip.driver == Driver.NVIDIA_PROPRIETARY and not device.variant.run:
            # Each further vector that an invocation stores slows it down there.
            stores_words = all(each.dtype.itemsize >= 4 for each in self.outputs)
            return 4 if stores_words else VECTOR_BYTES // self._narrowest
        # With two vectors each, invocations spend less on loading a polynomial's coefficients.
        costly = any(step.domain == Domain.FUNCTION for step in self.chain.steps)
        costly = costly and device.kind != "cpu" and not self.chain.is_double
        vectors = device.variant.run or 1 + costly
        return min(max(vectors * VECTOR_BYTES // self._narrowest, 4), VECTOR_BYTES)

    def variants(self, device: Capabilities) -> list[Variant]:
        return workgroup_variants(device, runs=(1, 2))

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        if not self.fits(device):
            return self._in_stages(device)
        if self.more_outputs:
            return self._with_several_outputs(device)
        chain = self.chain
        name = ("chain" if len(chain.steps) > 1 else "single") if self._is_pushed else "wide_chain"
        suffix = "-double" if chain.is_double else "-64" * chain.is_wide
        run = Dispatch(
            with_vectors(f"elementwise/{name}{suffix}", device),
            buffers=() if self._is_pushed else [chain.table],
            workgroups=0,
            constants={"OUTPUT_TYPE": type_code(self.output.dtype)},
            push={"words": chain.words} if self._is_pushed else {},
        )
        room = Room.PUSHED_OPERANDS if self._is_pushed else Room.OPERANDS
        return self.over_spans(run, {self.target: self.output.dtype}, device, room)

    def _with_several_outputs(self, device: Capabilities) -> list[Dispatch]:
        constants = {"OUTPUT_TYPE": type_code(self.output.dtype)}
        for number, step in enumerate(self.chain.steps):
            if step.output:
                constants[f"STORED_{step.output}"] = Slot.STEP + number << 8 | type_code(step.dtype)
        targets: dict[Buffer, DType] = {
            Output(n): spec.dtype for n, spec in enumerate(self.outputs)
        }
        spare = [Span(OUTPUT, 0, VECTOR_BYTES)] * (Room.OUTPUTS - len(targets))
        shader = with_vectors(f"elementwise/several{'-double' * self.chain.is_wide}", device)
        run = Dispatch(shader, [*spare, self.chain.table], 0, constants)
        return self.over_spans(run, targets, device, Room.SEVERAL_OPERANDS)

    def over_spans(
        self, run: Dispatch, targets: Mapping[Buffer, DType], device: Capabilities, room: int = 0
    ) -> list[Dispatch]:
        """`run`, with the operands and the grid of each part that a shader can reach.

        It binds the targets, then its own buffers, then `room` operands or as many as there are.
        """
        chain, lanes, workgroup = self.chain, self.lanes(device), workgroup_size(device)
        reads = chain.reads(lanes)
        constants = chain.constants(reads) | {"WORKGROUP": workgroup, "QUADS": lanes // 4}
        constants |= {"WHOLE_VECTORS": lanes * self._narrowest >= VECTOR_BYTES, **run.constants}
        if run.module is not None:  # a user's, which has only those for its own operands
            constants = {k: v for k, v in constants.items() if k in run.module.constant_ids}
        dtypes = *targets.values(), *(each.dtype for each in chain.operands)
        widest = max(dtype.itemsize for dtype in dtypes)
        most = device.limits.max_buffer_range // widest // _SPAN_ALIGNMENT * _SPAN_ALIGNMENT
        dispatches = []
        for first in range(0, self.output.size, most):
            count = min(most, self.output.size - first)
            buffers = [_span(target, dtype, first, count) for target, dtype in targets.items()]
            buffers += run.buffers
            buffers += [
                _span(each.buffer, each.dtype, first, count)
                if read is Read.CONTIGUOUS
                else each.buffer
                for each, read in zip(chain.operands, reads, strict=True)
            ]
            buffers += buffers[-1:] * (room - len(chain.operands))
            push = {"count": count, "first": first, **run.push}
            groups = ceil_div(count, lanes * workgroup)
            work = WORK_PER_DOUBLE * chain.cost * count * chain.is_double
            dispatches.append(
                Dispatch(run.shader, buffers, groups, constants, push, work, module=run.module)
            )
        return dispatches

    @functools.cached_property
    def _is_pushed(self) -> bool:
        """Whether the parameters fit the push constants, and the operands every device."""
        return self.chain.fits(Room.PUSHED_OPERANDS, Room.PUSHED_WORDS)

    def _in_stages(self, device: Capabilities) -> list[Dispatch]:
        """Compute the root's sources first. Only a broadcast over very many axes needs this."""
        dispatches: list[Dispatch] = []
        sources = list(self.root.sources)
        for position, source in enumerate(sources):
            if isinstance(source, Step):
                shapes = (each.shape or () for each in Chain((), source).operands)
                spec = Spec(broadcast_shapes((), *shapes), source.dtype)
                scratch = Scratch(spec.nbytes)
                dispatches += Elementwise(spec, source, scratch).dispatches(device)
                sources[position] = Operand(scratch, spec.shape, spec.dtype)
        assert dispatches, "one step always fits"
        last = replace(self, root=replace(self.root, sources=tuple(sources)))
        return [*dispatches, *last.dispatches(device)]


def _span(buffer: Buffer, dtype: DType, first: int, count: int) -> Buffer | Span:
    return Span(buffer, first * dtype.itemsize, count * dtype.itemsize)
