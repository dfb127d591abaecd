"""A task made ready for one device, so that running it again takes one native call."""

from collections.abc import Sequence

from vkops._capabilities import Capabilities
from vkops._kernels.task import Alias, Task
from vkops._native import Shortcut
from vkops._runtime.backend import Backend, Lease
from vkops._runtime.pool import check_size
from vkops._runtime.programs import is_indivisible, link_task


class Launch:
    __slots__ = (
        "_fresh",
        "_is_indivisible",
        "_pool",
        "_program",
        "_stream",
        "_tables",
        "output",
        "shortcut",
        "task",
    )

    def __init__(
        self,
        backend: Backend,
        capabilities: Capabilities,
        task: Task,
        input_bytes: Sequence[int],
        repeats: int = 1,
    ) -> None:
        """For timing, each run can be `repeats` runs."""
        backend.stream.refuse_if_unusable()
        for spec in task.outputs:
            check_size(spec.nbytes, capabilities.limits)
        self.task, self.output = task, task.output
        self._pool, self._stream = backend.pool, backend.stream
        self._tables: list[Lease] = []
        self.shortcut: Shortcut | None = None  # what native/eager.cpp needs to do as `run` does
        if isinstance(task, Alias):
            return
        _, steps, tables, scratch = link_task(task, input_bytes, capabilities)
        self._program = backend.program(steps * repeats, capabilities)
        self._is_indivisible = is_indivisible(steps)
        self._tables = [backend.upload(table.values) for table in tables]
        self._fresh = [each.nbytes for each in scratch] + [
            spec.nbytes for spec in task.more_outputs
        ]
        output, *others = map(self._pool.free_list, [self.output.nbytes, *self._fresh])
        self.shortcut = Shortcut(self._stream, self._program, output, self._tables, others)

    @property
    def table_bytes(self) -> int:
        return sum(table.region.nbytes for table in self._tables)

    def run(self, operands: Sequence[Lease]) -> list[Lease]:
        """Record the task, and return the memory of its outputs."""
        if self.shortcut is None:
            return [operands[0]]
        output, *fresh = map(self._pool.lease, [self.output.nbytes, *self._fresh])
        self._stream.run(self._program, [*operands, output, *self._tables, *fresh])
        return [output, *fresh[len(fresh) - len(self.task.more_outputs) :]]

    def update(self, operands: Sequence[Lease]) -> None:
        """Record an `Update`, which writes into its first operand."""
        start = self._stream.replay if self._is_indivisible else self._stream.run
        fresh = map(self._pool.lease, self._fresh)
        start(self._program, [*operands, operands[0], *self._tables, *fresh])
