"""Runs ops in dirty memory between guards, which shows what a kernel wrote and should not have."""

import contextlib
import functools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vkops._cache import BoundedCache
from vkops._capabilities import Capabilities
from vkops._dtypes import Array
from vkops._kernels.common import ceil_div
from vkops._kernels.custom.tasks import Whole
from vkops._kernels.dispatch import VECTOR_BYTES, Dispatch, Span, round_up
from vkops._native import Region
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device
from vkops._runtime.launch import Launch
from vkops._spec import Spec
from vkops._spirv.binary import Decoration, Opcode, Shader, decorated
from vkops._spirv.editor import ModuleEditor

GUARD_BYTES = 1024  # a multiple of every device's offset alignment
_JUNK = 0xFFA5FD7F  # NaN as float32, and in each half as float16
_MOST_UNCHECKED = 2**26  # bytes


@contextlib.contextmanager
def guarded(device: Device) -> Iterator[None]:
    """Fill each new allocation with junk, and check that the bytes around it stay as they were."""
    guards, pool = _Guards(device), device._backend.pool
    with _replaced(pool, "lease", guards.lease), _replaced(device, "_launches", _NoPlans(guards)):
        yield
    guards.check()


@contextlib.contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


class _GuardedFreeList(list[Region]):
    """The free list of one guarded buffer, which is the middle of a larger slot of the pool.

    The buffer's lease refers to this list, and the list to the slot's lease. So the guards around
    the buffer stay allocated for as long as the buffer is in use.
    """

    slot: Lease


class _Guards:
    def __init__(self, device: Device) -> None:
        self.device, self.junk = device, _JUNK
        self._plain_lease, self._staging = device._backend.pool.lease, device._backend.staging
        self._unchecked: list[tuple[Lease, int]] = []
        self._unchecked_bytes = 0

    def lease(self, nbytes: int) -> Lease:
        """A buffer between two guards. Its region includes the second, which a shader may bind."""
        if self._unchecked_bytes > _MOST_UNCHECKED:
            self.check(keep=1)
        inner = round_up(max(nbytes, 1), VECTOR_BYTES)
        whole = self._plain_lease(inner + 2 * GUARD_BYTES)
        self._staging.upload(self.filling(inner + 2 * GUARD_BYTES), whole.region)
        if self.junk == _JUNK:
            self._unchecked.append((whole, inner))
            self._unchecked_bytes += whole.region.nbytes
        free_list = _GuardedFreeList([whole.region.part(GUARD_BYTES, inner + GUARD_BYTES)])
        free_list.slot = whole
        return Lease(free_list)

    def filling(self, nbytes: int) -> Array:
        return np.full(ceil_div(nbytes, 4), self.junk, np.uint32).view(np.uint8)[:nbytes]

    def read(self, lease: Lease, start: int, stop: int) -> Array:
        found = np.empty(stop - start, np.uint8)
        if found.size:
            self._staging.download(lease.region.part(start, found.size), found)
        return found

    def check(self, keep: int = 0) -> None:
        """Check the guards of all but the last `keep` buffers, whose op may not have run yet."""
        __tracebackhide__ = True
        due = self._unchecked[: len(self._unchecked) - keep]
        self._unchecked, self._unchecked_bytes = self._unchecked[len(due) :], 0
        for whole, inner in due:
            for side, start in (("before", 0), ("after", GUARD_BYTES + inner)):
                if (
                    self.read(whole, start, start + GUARD_BYTES) != self.filling(GUARD_BYTES)
                ).any():
                    raise AssertionError(f"a stray write {side} a buffer of {inner:,} bytes")


class _NoPlans(BoundedCache[Hashable, Any]):
    """A cached plan would take its memory straight from the pool, so this keeps none."""

    def __init__(self, guards: _Guards) -> None:
        super().__init__(1)
        self._guards = guards

    def remember(self, key: Hashable, item: Any, weight: int = 1) -> Any:
        return (
            _Watched(self._guards, item.task)
            if isinstance(getattr(item, "task", None), Whole)
            else item
        )


class _Watched(Launch):
    """A user's shader. Its inputs are copied, so that a read past their ends finds junk too."""

    def __init__(self, guards: _Guards, task: Whole) -> None:
        self._operands = [*task.inputs, *task.outputs * task.kept]
        device, sizes = guards.device, [spec.nbytes for spec in self._operands]
        super().__init__(device._backend, device._capabilities, _Unfenced(**vars(task)), sizes)
        self._guards, self._whole = guards, task

    def run(self, operands: Sequence[Lease]) -> list[Lease]:
        __tracebackhide__ = True
        guards, task = self._guards, self._whole
        copies = list(map(self._copy, operands, self._operands))
        outputs = super().run(copies)
        for index, (lease, spec) in enumerate(zip(outputs, task.outputs, strict=True)):
            where = f"output {index}, of shape {spec.shape}"
            end = round_up(spec.nbytes, task.interface.bindings[len(task.inputs) + index].granule)
            before = guards.filling(lease.region.nbytes)
            if task.zeroed:
                before[: round_up(spec.nbytes, VECTOR_BYTES)] = 0
            elif task.kept:  # whole vectors were copied there
                end = round_up(end, VECTOR_BYTES)
            stray = guards.read(lease, end, before.size) != before[end:]
            if stray.any():
                element = (end + int(stray.argmax())) // spec.dtype.itemsize
                self._fail(f"wrote past the end of {where}, at element {element:,}")
            # An element may equal the junk by chance, but not two kinds of junk.
            if (unwritten := self._holds_junk(lease, spec)).any():
                with _replaced(guards, "junk", ~_JUNK % 2**32):
                    unwritten &= self._holds_junk(super().run(copies)[index], spec)
            if unwritten.any():
                first = tuple(map(int, np.unravel_index(unwritten.argmax(), spec.shape)))
                self._fail(
                    f"left {unwritten.sum():,} elements of {where}, unwritten, the first at "
                    f"{first}; write them all, or pass zeroed=True"
                )
        return outputs

    def _copy(self, operand: Lease, spec: Spec) -> Lease:
        backend = self._guards.device._backend
        return backend.copy(operand, spec.nbytes) if spec.nbytes else backend.pool.lease(0)

    def _holds_junk(self, lease: Lease, spec: Spec) -> Array:
        same = self._guards.read(lease, 0, spec.nbytes) == self._guards.filling(spec.nbytes)
        return np.asarray(same.reshape(-1, spec.dtype.itemsize).all(axis=1))

    def _fail(self, fault: str) -> None:
        __tracebackhide__ = True
        raise AssertionError(f"{self._whole.interface.name} {fault}")


@dataclass(frozen=True, eq=False)
class _Unfenced(Whole):
    """Lavapipe and many GPUs ignore what is outside a binding, so these reach into the guards."""

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        shader, slack = _with_slack(self.specialized.shader)
        planned = super().dispatches(device)
        spans = [
            each for dispatch in planned for each in dispatch.buffers if isinstance(each, Span)
        ]
        if any(span.nbytes + slack > device.limits.max_buffer_range for span in spans):
            return planned
        return [
            replace(each, module=shader, buffers=[_longer(span, slack) for span in each.buffers])
            if each.grid
            else each
            for each in planned
        ]


def _longer(span: Any, slack: int) -> Span:
    return Span(span.buffer, span.offset, span.nbytes + slack)


@functools.lru_cache(256)
def _with_slack(shader: Shader) -> tuple[Shader, int]:
    """A shader whose arrays keep their lengths when its bindings grow, and by how many bytes."""
    module = ModuleEditor(shader)
    strides = decorated(shader.declarations, Decoration.ARRAY_STRIDE)
    unsized = [kind for kind, form in module.types.items() if form[0] == Opcode.TYPE_RUNTIME_ARRAY]
    slack = GUARD_BYTES - GUARD_BYTES % math.lcm(*(strides.get(kind, 1) for kind in unsized))

    def change(opcode: int, operands: Sequence[int]) -> bool:
        if opcode != Opcode.ARRAY_LENGTH:
            return False
        kind, name, pointer, member = operands
        block = module.types[module.type_of[pointer]][2]
        added = module.constant(kind, slack // strides[module.types[block][1 + member]])
        module.value(
            Opcode.I_SUB, kind, module.value(opcode, kind, pointer, member), added, name=name
        )
        return True

    module.rewrite(change)
    return module.finished(), slack
