"""A task made ready for one device, so that running it again takes one native call."""

from collections.abc import Sequence

from vkops._capabilities import Capabilities
from vkops._plan import Buffer, Dispatch, Input, Output, Scratch, Table, Task, View, Window
from vkops._runtime.backend import Backend, Lease
from vkops._runtime.pool import check_size
from vkops._spec import Spec


class Launch:
    __slots__ = ("_pool", "_program", "_scratch", "_stream", "_tables", "output", "table_bytes")

    def __init__(
        self, backend: Backend, capabilities: Capabilities, task: Task, inputs: Sequence[Spec]
    ) -> None:
        backend.stream.refuse_if_unusable()
        check_size(task.output.nbytes, capabilities.limits)
        self.output = task.output
        self.table_bytes = 0
        self._pool, self._stream = backend.pool, backend.stream
        self._program = None
        if isinstance(task, View):
            return
        dispatches = task.dispatches(capabilities) if task.output.size else ()
        tables, scratch = private_buffers(dispatches)
        places: list[tuple[Buffer, int]] = [
            *((Input(index), spec.nbytes) for index, spec in enumerate(inputs)),
            (Output(), task.output.nbytes),
            *((table, table.values.nbytes) for table in tables),
            *((buffer, buffer.nbytes) for buffer in scratch),
        ]
        slots = {buffer: (slot, 0, nbytes) for slot, (buffer, nbytes) in enumerate(places)}
        self._program = backend.linker.link((each, slots.__getitem__) for each in dispatches)
        self._tables = [backend.upload(table.values) for table in tables]
        self.table_bytes = sum(table.values.nbytes for table in tables)
        self._scratch = [buffer.nbytes for buffer in scratch]

    def run(self, leases: list[Lease]) -> Lease:
        """Record the task on the operands' `leases`, a list that it extends."""
        if self._program is None:
            return leases[0]
        output = self._pool.lease(self.output.nbytes)
        leases.append(output)
        if self._tables or self._scratch:
            leases += self._tables
            leases += map(self._pool.lease, self._scratch)
        self._stream.run(self._program, leases)
        return output


def private_buffers(dispatches: Sequence[Dispatch]) -> tuple[list[Table], list[Scratch]]:
    """The tables and the scratch buffers that `dispatches` bind, each once."""
    buffers = dict.fromkeys(
        buffer.buffer if isinstance(buffer, Window) else buffer
        for dispatch in dispatches
        for buffer in dispatch.buffers
    )
    tables = [buffer for buffer in buffers if isinstance(buffer, Table)]
    return tables, [buffer for buffer in buffers if isinstance(buffer, Scratch)]
