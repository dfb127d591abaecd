"""A task made ready for one device, so that running it again takes one native call."""

from collections.abc import Callable, Iterable, Sequence

from vkops._capabilities import Capabilities
from vkops._kernels.task import Alias, Task, Update
from vkops._native import Shortcut
from vkops._runtime.backend import Backend, Lease
from vkops._runtime.pipelines import Recipe
from vkops._runtime.pool import check_size
from vkops._runtime.programs import is_indivisible, link_task
from vkops._runtime.stretching import Stretchable
from vkops._spec import Spec


class Launch:
    __slots__ = (
        "_faults",
        "_fresh",
        "_is_indivisible",
        "_make_task",
        "_pool",
        "_program",
        "_stream",
        "_tables",
        "is_alias",
        "output",
        "outputs",
        "recipes",
        "shortcut",
        "stretchable",
        "task",
    )
    _make_task: Callable[[], Task]

    def __init__(
        self,
        backend: Backend,
        capabilities: Capabilities,
        task: Task,
        input_bytes: Sequence[int],
        repeats: int = 1,
        read_bytes: Sequence[int] | None = None,
        *,
        stretches: bool = False,
    ) -> None:
        """For timing, each run can be `repeats` runs. `read_bytes` are less than `input_bytes` for
        a view, of which it binds the whole storage.
        """
        backend.stream.refuse_if_unusable()
        for spec in task.outputs:
            check_size(spec.nbytes, capabilities.limits)
        self.task, self.output, self.outputs = task, task.output, task.outputs
        self.stretchable: Stretchable | None = None
        self._pool, self._stream = backend.pool, backend.stream
        self._tables: list[Lease] = []
        self._faults = backend.faults if task.checks else None
        self.shortcut: Shortcut | None = None  # what native/eager.cpp needs to do as `run` does
        self.recipes: list[Recipe] = []
        self.is_alias = isinstance(task, Alias)
        if self.is_alias:
            return
        _, steps, tables, scratch = plan = link_task(task, input_bytes, capabilities, read_bytes)
        self._program = backend.program(steps * repeats, capabilities)
        self.recipes = [step.recipe for step in steps]
        self._is_indivisible = is_indivisible(steps, all_write=not isinstance(task, Update))
        self._tables = [backend.upload(table.values) for table in tables]
        self._fresh = [each.nbytes for each in scratch] + [
            spec.nbytes for spec in task.more_outputs
        ]
        output, *others = map(self._pool.free_list, [self.output.nbytes, *self._fresh])
        if not task.checks:  # where those report depends on the thread
            self.shortcut = Shortcut(self._stream, self._program, output, self._tables, others)
        if stretches:
            pipelines = backend.pipelines.of(self.recipes)
            self.stretchable = Stretchable.of(task, plan, pipelines, capabilities)

    def stretched(self, output: Spec, make_task: Callable[[], Task]) -> "Launch":
        """The same op on operands of another shape, for a launch that is `stretchable`."""
        assert self.stretchable is not None
        new = object.__new__(Launch)
        new.output, new.outputs, new._make_task = output, (output,), make_task
        new._pool, new._stream, new._tables = self._pool, self._stream, self._tables
        new._fresh, new.recipes = self._fresh, self.recipes
        new._faults = new.stretchable = None
        new.is_alias = new._is_indivisible = False
        new._program = self.stretchable.program(output.size)
        free = self._pool.free_list(output.nbytes)
        new.shortcut = Shortcut(self._stream, new._program, free, self._tables, [])
        return new

    def __getattr__(self, name: str) -> Task:
        """Only tracing needs the task of a stretched launch."""
        if name != "task":
            raise AttributeError(name)
        self.task = self._make_task()
        return self.task

    @property
    def table_bytes(self) -> int:
        return sum(table.region.nbytes for table in self._tables)

    def run(self, operands: Sequence[Lease]) -> list[Lease]:
        """Record the task, and return the memory of its outputs."""
        if self.is_alias:
            return [operands[0]]
        output, *fresh = map(self._pool.lease, [self.output.nbytes, *self._fresh])
        self._stream.run(self._program, self._leases(operands, output, fresh))
        return [output, *fresh[len(fresh) - len(self.outputs) + 1 :]]

    def run_into(self, output: Lease, operands: Sequence[Lease]) -> None:
        """Record the task with this memory for its output, which is a tensor's."""
        start = self._stream.replay if self._is_indivisible else self._stream.run
        fresh = map(self._pool.lease, self._fresh)
        start(self._program, self._leases(operands, output, fresh))

    def _leases(
        self, operands: Sequence[Lease], output: Lease, fresh: Iterable[Lease]
    ) -> list[Lease]:
        leases = [*operands, output, *self._tables, *fresh]
        return leases if self._faults is None else [*leases, self._faults.lease()]
