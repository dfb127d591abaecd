"""A user's whole shader: the checks of a call, and its task."""

import functools
import math
from array import array
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vkops._capabilities import Capabilities
from vkops._dtypes import UINT32
from vkops._errors import ArgumentError, DTypeError, KernelError, LimitError, ShapeError
from vkops._kernels.common import ceil_div
from vkops._kernels.custom.glslang import damage_reported
from vkops._kernels.custom.interface import (
    PUSH_BYTES,
    Binding,
    Interface,
    Specialized,
    check_names,
    converted,
)
from vkops._kernels.custom.needs import check_buffers, check_grid, check_workgroup
from vkops._kernels.dispatch import Buffer, Dispatch, Input, Output, Span, round_up
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Step, literal
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task
from vkops._spec import Spec


@dataclass(frozen=True, eq=False)
class Whole(Task):
    interface: Interface
    specialized: Specialized
    inputs: Sequence[Spec]
    grid: tuple[int, int, int]
    push: Sequence[int]
    zeroed: bool
    output: Spec
    more_outputs: tuple[Spec, ...]

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        shader, workgroup, shared_bytes, matrices, *_ = self.specialized
        self.interface.needs.check(device)
        check_buffers(len(shader.written), device)
        check_workgroup(workgroup, shared_bytes + matrices.reserved_bytes(device), device)
        matrices.check(workgroup, device)
        subgroup_size = matrices.subgroup_size(workgroup, device)
        check_grid(self.grid, device)
        outputs = {Output(index): spec for index, spec in enumerate(self.outputs)}
        specs: dict[Buffer, Spec] = {Input(index): spec for index, spec in enumerate(self.inputs)}
        spans = [
            _span(buffer, spec, self.interface.bindings.get(number), device)
            for number, (buffer, spec) in enumerate([*specs.items(), *outputs.items()])
        ]
        cleared = [_zeros(*each) for each in outputs.items() if self.zeroed and each[1].size]
        dispatches = [dispatch for task in cleared for dispatch in task.dispatches(device)]
        if count := math.prod(self.grid):
            own = Dispatch(
                shader.name,
                spans,
                count,
                push={"words": self.push},
                subgroup_size=subgroup_size,
                module=shader,
                grid=self.grid,
            )
            dispatches.append(own)
        return dispatches


def checked_call(
    interface: Interface,
    inputs: Sequence[Spec],
    outputs: Sequence[Spec],
    grid: tuple[int, int, int],
    constants: Mapping[Hashable, Any],
    push: Mapping[Hashable, Any],
    zeroed: bool,
) -> Whole:
    _check_roles(interface.bindings, len(inputs), len(outputs))
    if max(grid) >= 2**32:
        raise LimitError(f"groups of {grid} are past what any device runs; let invocations loop")
    check_names("constants", constants, interface.constants)
    values = [
        converted(f"the constant {key!r}", constants[key], [constant.dtype])[0].tobytes()
        for key, constant in interface.constants.items()
    ]
    specialized = _specialized(interface, *values)
    runs = all(grid) and any(spec.size for spec in outputs)
    for number, binding in interface.bindings.items():
        least_bytes = specialized.least_bytes[number] * runs
        _check_tensor(binding, [*inputs, *outputs][number], least_bytes)
    if not (runs or zeroed) and any(spec.size for spec in outputs):
        raise ArgumentError(f"groups of {grid} would write nothing; pass zeroed=True to get zeros")
    words = _push_words(specialized, push)
    return Whole(
        interface, specialized, inputs, grid, words, zeroed, outputs[0], tuple(outputs[1:])
    )


@functools.lru_cache(256)
def _specialized(interface: Interface, *values: bytes) -> Specialized:
    """By the values' bits, so that equal constants share a shader, and so its pipelines."""
    pairs = zip(interface.constants.items(), values, strict=True)
    given = {key: np.frombuffer(bits, constant.dtype)[0] for (key, constant), bits in pairs}
    with damage_reported():
        return interface.specialized(given)


def _check_roles(bindings: Mapping[int, Binding], inputs: int, outputs: int) -> None:
    """An input's binding may be absent, as an optimizer removes one that is not used."""
    if (count := max(bindings, default=-1) + 1) != inputs + outputs:
        raise ArgumentError(
            f"the shader has {count} buffer{'s' * (count != 1)}, but the call has {inputs} in and "
            f"{outputs} out; inputs bind in order from 0, and outputs after them"
        )
    for number in range(count):
        binding = bindings.get(number)
        if number < inputs and binding and binding.writable:
            raise KernelError(
                f"{binding.name} is an input, but the shader may write it; declare it `readonly`"
            )
        if number >= inputs and not (binding and binding.writable):
            raise KernelError(
                f"binding {number} is an output, but the shader cannot write it; inputs bind in "
                "order from 0, and outputs after them"
            )


def _check_tensor(binding: Binding, spec: Spec, least_bytes: int) -> None:
    """Integers may stand for any bits, as packed words do. Floats stand only for themselves."""
    if all(dtype.kind == "f" for dtype in binding.dtypes) and spec.dtype not in binding.dtypes:
        held = " and ".join(sorted(map(str, binding.dtypes)))
        raise DTypeError(
            f"{binding.name} holds {held}, but its tensor is {spec.dtype}; convert the tensor, or "
            "declare the buffer as uint and unpack it"
        )
    if round_up(spec.nbytes, binding.granule) < least_bytes:
        raise ShapeError(
            f"{binding.name} takes at least {least_bytes:,} bytes, but its tensor of shape "
            f"{spec.shape} has {spec.nbytes:,}"
        )


def _push_words(specialized: Specialized, given: Mapping[Hashable, Any]) -> Sequence[int]:
    check_names("push", given, specialized.push)
    block = bytearray(PUSH_BYTES)
    for key, places in specialized.push.items():
        offsets, dtypes = zip(*places, strict=True)
        numbers = converted(f"the push constant {key!r}", given[key], dtypes)
        for offset, number in zip(offsets, numbers, strict=True):
            block[offset : offset + number.itemsize] = number.tobytes()
    return array("I", block).tolist()


def _span(buffer: Buffer, spec: Spec, binding: Binding | None, device: Capabilities) -> Span:
    nbytes = round_up(spec.nbytes, binding.granule) if binding else 0
    if binding and nbytes > device.limits.max_buffer_range:
        raise LimitError(
            f"{binding.name} has {nbytes:,} bytes, and this device binds at most "
            f"{device.limits.max_buffer_range:,}; work in pieces"
        )
    return Span(buffer, 0, nbytes)


def _zeros(target: Output, spec: Spec) -> Task:
    zero = Step(Op.CONVERT, Domain.BITS, (literal(np.zeros((), UINT32)),), UINT32)
    return Elementwise(Spec(ceil_div(spec.nbytes, UINT32.itemsize), UINT32), zero, target)
