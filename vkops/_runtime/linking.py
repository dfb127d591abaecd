"""A task's dispatches, linked against its buffers in a fixed order."""

from collections.abc import Sequence
from typing import NamedTuple

from vkops._capabilities import Capabilities
from vkops._plan import Buffer, Dispatch, Input, Output, Scratch, Span, Table, Task, Update, planned
from vkops._runtime.programs import Linked, link


class LinkedTask(NamedTuple):
    """The steps' slots count the inputs, the output, tables, scratch, and any other outputs."""

    dispatches: Sequence[Dispatch]
    steps: list[Linked]
    tables: list[Table]
    scratch: list[Scratch]


def link_task(task: Task, input_bytes: Sequence[int], device: Capabilities) -> LinkedTask:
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
    ]
    slots = {buffer: (slot, nbytes) for slot, (buffer, nbytes) in enumerate(buffers)}
    steps = [link(each, slots.__getitem__, device) for each in dispatches]
    if isinstance(task, Update):
        pairs = zip(dispatches, steps, strict=True)
        steps = [step._replace(updates=Output() in each.buffers) for each, step in pairs]
    return LinkedTask(dispatches, steps, tables, scratch)
