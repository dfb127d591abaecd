"""Links a task's dispatches against its buffers, and turns them into native programs."""

import functools
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from vkops import _native
from vkops._capabilities import Capabilities, Trait
from vkops._errors import LimitError
from vkops._kernels.dispatch import (
    FAULTS,
    VECTOR_BYTES,
    Buffer,
    Dispatch,
    Input,
    Output,
    Scratch,
    Span,
    Table,
    Value,
    round_up,
)
from vkops._kernels.pieces import WORK_PER_BYTE, Piece, most_work, pieces
from vkops._kernels.task import Task, Update, planned
from vkops._runtime.pipelines import Recipe
from vkops._runtime.pool import check_size
from vkops._runtime.slow_doubles import HEAVY_WORK
from vkops._spirv.binary import Shader, load_shader
from vkops._spirv.patches import Edits

# A buffer's place among the leases that the program runs on, and its size.
Locate: TypeAlias = Callable[[Buffer], tuple[int, int]]

_EMULATION_COST = 4  # beside a GPU's own slow doubles


class Linked(NamedTuple):
    """A dispatch with its buffers found and its grid divided."""

    recipe: Recipe
    bindings: list[tuple[int, int, int, bool]]
    push: list[int]
    pieces: list[Piece]
    updates: bool = False  # whether it writes over a tensor's values
    site_word: int | None = None  # of the push constants, if it can report a fault
    is_heavy_double: bool = False

    def moved(self, places: Sequence[tuple[int, int]]) -> "Linked":
        """The same dispatch, where each of its slots is an offset into another."""
        bindings = [
            (places[slot][0], places[slot][1] + offset, nbytes, written)
            for slot, offset, nbytes, written in self.bindings
        ]
        return self._replace(bindings=bindings)


def link(
    dispatch: Dispatch, locate: Locate, device: Capabilities, unread: Mapping[int, int] = {}
) -> Linked:
    """`unread` has, by slot, the bytes that lie outside a view."""
    shader = dispatch.module or load_shader(dispatch.shader)
    multiple = 1 if dispatch.grid else VECTOR_BYTES
    ranges = [_range(buffer, multiple, locate, device) for buffer in dispatch.buffers]
    reach = device.limits.max_buffer_range
    addressed = sum(1 << binding for binding, (*_, nbytes) in enumerate(ranges) if nbytes > reach)
    bound = sum(max(nbytes - unread.get(slot, 0), 0) for slot, _, nbytes in set(ranges))
    moved = bound if dispatch.moved is None else min(bound, dispatch.moved)
    work = max(dispatch.work, WORK_PER_BYTE * moved)
    has_doubles = "EMULATES_DOUBLES" in shader.constant_ids
    work *= _EMULATION_COST if has_doubles and "float64" not in device.features else 1
    if dispatch.grid:
        parts = [Piece((0, 0), dispatch.grid[: 2 + (dispatch.grid[2] > 1)], work)]
    else:
        parts = list(pieces(dispatch.workgroups, work, device))

    size, edits = dispatch.subgroup_size, Edits.of(device, addressed)
    constants = _constants(shader, edits, device.kind == "cpu", *dispatch.constants.items())
    unusual_size = 0 if size == device.limits.subgroup_size else size
    recipe = Recipe(shader, constants, edits, len(parts) > 1, size > 0, unusual_size)
    bindings = [(*each, written) for each, written in zip(ranges, shader.written, strict=True)]
    site_word = shader.push_words["site"].start if FAULTS in dispatch.buffers else None
    return Linked(
        recipe,
        bindings,
        _push_words(dispatch, shader),
        parts,
        site_word=site_word,
        is_heavy_double=has_doubles and dispatch.work >= HEAVY_WORK,
    )


@functools.lru_cache(1024)
def _constants(
    shader: Shader, edits: Edits, on_cpu: bool, *named: tuple[str, int]
) -> tuple[int, ...]:
    constants = list(shader.constant_defaults)
    assured = edits.constants | {"UNPACKS_SUBNORMALS": on_cpu and not edits.worst_case}
    told = {name: value for name, value in assured.items() if name in shader.constant_ids}
    for name, value in (*told.items(), *named):
        constants[shader.constant_ids[name]] = int(value) % 2**32
    return tuple(constants)


def program(
    steps: Sequence[Linked], pipelines: Sequence[_native.Pipeline], device: Capabilities
) -> _native.Program:
    dispatches = [
        (pipeline, step.bindings, step.push, base, grid, step.recipe.edits.addressed, work)
        for step, pipeline in zip(steps, pipelines, strict=True)
        for base, grid, work in step.pieces
    ]
    return _native.Program(dispatches, most_work(device))


def is_indivisible(steps: Sequence[Linked], *, all_write: bool = False) -> bool:
    """Whether a tensor changes before the last dispatch. Such steps are for `Stream.replay`,
    which submits all or none of what fits in a submission.
    """
    return any([all_write or step.updates for step in steps for _ in step.pieces][:-1])


def _range(
    buffer: Buffer | Span, multiple: int, locate: Locate, device: Capabilities
) -> tuple[int, int, int]:
    slot, nbytes = locate(buffer.buffer if isinstance(buffer, Span) else buffer)
    check_size(nbytes, device.limits)
    offset, nbytes = (buffer.offset, buffer.nbytes) if isinstance(buffer, Span) else (0, nbytes)
    bound = round_up(max(nbytes, 1), multiple)
    if bound > device.limits.max_buffer_range and Trait.ADDRESSES not in device.traits:
        raise LimitError(
            f"it needs {nbytes:,} bytes in one buffer, and this device's shaders reach "
            f"{device.limits.max_buffer_range:,}; work in pieces, or use a driver that has "
            "bufferDeviceAddress"
        )
    return slot, offset, bound


def _push_words(dispatch: Dispatch, shader: Shader) -> list[int]:
    push = [0] * _native.PUSH_WORDS
    for name, value in dispatch.push.items():
        words = [value % 2**32] if type(value) is int else list(_words(value))
        place = shader.push_words[name]
        assert len(words) <= len(place), f"{dispatch.shader}: {name} has room for {len(place)}"
        push[place.start : place.start + len(words)] = words
    return push


def _words(value: Value) -> Iterator[int]:
    if isinstance(value, int):
        yield value % 2**32
    elif isinstance(value, float):
        yield from struct.unpack("I", struct.pack("f", value))
    else:
        for item in value:
            if type(item) is int:
                yield item % 2**32
            else:
                yield from _words(item)


class LinkedTask(NamedTuple):
    """The steps' slots count the inputs, the output, tables, scratch, other outputs, and FAULTS."""

    dispatches: Sequence[Dispatch]
    steps: list[Linked]
    tables: list[Table]
    scratch: list[Scratch]


def link_task(
    task: Task,
    input_bytes: Sequence[int],
    device: Capabilities,
    read_bytes: Sequence[int] | None = None,
) -> LinkedTask:
    dispatches = planned(task, device)
    bound = dict.fromkeys(
        buffer.buffer if isinstance(buffer, Span) else buffer
        for dispatch in dispatches
        for buffer in dispatch.buffers
    )
    tables = [buffer for buffer in bound if isinstance(buffer, Table)]
    scratch = [buffer for buffer in bound if isinstance(buffer, Scratch)]
    buffers: list[tuple[Buffer, int]] = [
        *((Input(index), nbytes) for index, nbytes in enumerate(input_bytes)),
        (Output(), task.output.nbytes),
        *((table, table.values.nbytes) for table in tables),
        *((buffer, buffer.nbytes) for buffer in scratch),
        *((Output(index), spec.nbytes) for index, spec in enumerate(task.more_outputs, 1)),
        (FAULTS, VECTOR_BYTES),
    ]
    slots = {buffer: (slot, nbytes) for slot, (buffer, nbytes) in enumerate(buffers)}
    unread = {slot: max(input_bytes[slot] - read, 0) for slot, read in enumerate(read_bytes or ())}
    steps = [link(each, slots.__getitem__, device, unread) for each in dispatches]
    if isinstance(task, Update):
        pairs = zip(dispatches, steps, strict=True)
        steps = [step._replace(updates=Output() in each.buffers) for each, step in pairs]
    return LinkedTask(dispatches, steps, tables, scratch)
