"""What an op hands to the runtime: a task, and the dispatches that carry it out."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

from vkops._capabilities import Capabilities
from vkops._dtypes import Array
from vkops._spec import Spec
from vkops._variants import Variant

if TYPE_CHECKING:
    from vkops._kernels.elementwise.chain import Chain
    from vkops._kernels.views import View
    from vkops._runtime.spirv import Shader

VECTOR_BYTES = 16  # shaders load and store this much at once, so every binding rounds up to it


@dataclass(frozen=True)
class Input:
    """The op's operand at `index`."""

    index: int


@dataclass(frozen=True)
class Output:
    """One of the op's results."""

    index: int = 0


@dataclass(frozen=True, eq=False)
class Scratch:
    """Uninitialized memory that the dispatches of one op share."""

    nbytes: int


@dataclass(frozen=True, eq=False)
class Table:
    """Values that the planner computed, uploaded once and kept with the plan."""

    values: Array


Buffer: TypeAlias = Input | Output | Scratch | Table
OUTPUT = Output()


@dataclass(frozen=True)
class Span:
    """Part of a buffer. `offset` is in bytes, and a multiple of the device's offset alignment."""

    buffer: Buffer
    offset: int
    nbytes: int


Value: TypeAlias = int | float | Sequence["Value"]


@dataclass(frozen=True)
class Dispatch:
    """One run of a shader.

    `buffers` are in binding order. `constants` (specialization) and `push` go by their names in
    the shader. A push member that is an array, vector or struct takes a sequence, which is
    flattened and may be short. An int is passed as its low 32 bits, a float as float32.
    """

    shader: str
    buffers: Sequence[Buffer | Span]
    workgroups: int
    constants: Mapping[str, int] = field(default_factory=dict)
    push: Mapping[str, Value] = field(default_factory=dict)
    work: int = 0  # operations, where they take longer than moving the buffers does
    subgroup_size: int = 0  # if the shader counts on full subgroups
    moved: int | None = None  # the most bytes that it touches, where its buffers may be far larger
    module: "Shader | None" = None  # one made at run time, which `shader` then only names
    # For a user's own shader, which can ask for its grid and its buffers' lengths. It runs in one
    # piece on this grid, and its spans are bound to the byte.
    grid: tuple[int, int, int] | None = None


class Task(ABC):
    """An op that passed its checks. All but `output` and `dispatches` is optional.

    What a task offers to absorb must leave every bit of its results as it was.
    """

    more_outputs: tuple[Spec, ...] = ()

    if TYPE_CHECKING:  # a field of most tasks

        @property
        def output(self) -> Spec: ...

    @abstractmethod
    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        """The work that fills the outputs. Not called when they are empty.

        The runtime divides each dispatch as far as its `work` and the device ask for.
        """

    def variants(self, device: Capabilities) -> Iterable[Variant]:
        """What `dispatches` can be asked for, through `device.variant`, beside its own choice."""
        return ()

    @property
    def outputs(self) -> tuple[Spec, ...]:
        return self.output, *self.more_outputs

    @property
    def extents(self) -> tuple[int, ...]:
        """What the best variant depends on, beside the kernels that the rules choose."""
        return (self.output.size,)

    @property
    def unfused(self) -> "Task":
        """The task before it absorbed anything, if its variant can change a float's last place."""
        return self

    @property
    def unread(self) -> Collection[int]:
        """The inputs that no dispatch binds."""
        return ()

    @property
    def overwrites(self) -> Collection[int]:
        """The inputs that the output may share memory with."""
        return ()

    def with_view(self, index: int, view: "View", device: Capabilities) -> "Task | None":
        """This task reading input `index` through `view`, if it can and that is no slower.

        It is asked for each input once, before any steps are offered.
        """
        return None

    def with_steps_before(self, index: int, chain: "Chain", device: Capabilities) -> "Task | None":
        """This task computing input `index` itself, from the inputs that `chain` names.

        The first of those takes the place of `index`, and the others follow the task's own.
        """
        return None

    def with_steps_after(self, chain: "Chain", output: Spec, device: Capabilities) -> "Task | None":
        """This task supplying its results to `chain`, whose inputs follow the task's own."""
        return None


@dataclass(frozen=True)
class Alias(Task):
    """The task of an op that gives its first operand's bytes another spec."""

    output: Spec

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return ()


class Update(Task):
    """A task whose output is the memory of input 0, of which it changes a part."""

    @property
    def overwrites(self) -> Collection[int]:
        return (0,)


def planned(task: Task, device: Capabilities) -> Sequence[Dispatch]:
    if not any(spec.size for spec in task.outputs):
        return ()
    return task.dispatches(tuned_for(task, device))


def tuned_for(task: Task, device: Capabilities) -> Capabilities:
    """`device` with the variant that tuning chose for this task, if it chose one."""
    if device.tuned and (name := device.tuned.get(shape_class(task, device))):
        for variant in task.unfused.variants(device):
            if str(variant) == name:
                return replace(device, variant=variant)
    return device


def shape_class(task: Task, device: Capabilities) -> str:
    """A name for the tasks that get the same kernels, and whose sizes are within a doubling."""
    task = task.unfused
    kernels = [
        (each.shader, [*map(int, each.constants.values())]) for each in task.dispatches(device)
    ]
    sizes = ",".join(str(size.bit_length()) for size in task.extents)
    return f"{sizes} {zlib.crc32(repr(kernels).encode()):08x}"


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
