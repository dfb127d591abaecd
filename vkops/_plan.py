"""What an op hands to the runtime: a task, and the dispatches that carry it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from vkops._capabilities import Capabilities
from vkops._dtypes import Array
from vkops._spec import Spec

VECTOR_BYTES = 16  # shaders load and store this much at once, so every binding rounds up to it


@dataclass(frozen=True)
class Input:
    """The op's operand at `index`."""

    index: int


@dataclass(frozen=True)
class Output:
    """The op's result."""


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
class Window:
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
    buffers: Sequence[Buffer | Window]
    grid: tuple[int, int, int]
    constants: Mapping[str, int] = field(default_factory=dict)
    push: Mapping[str, Value] = field(default_factory=dict)


class Task(Protocol):
    """An op that passed its checks."""

    @property
    def output(self) -> Spec: ...

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        """The work that fills the output. Not called when the output is empty."""


@dataclass(frozen=True)
class View:
    """The task of an op that gives its first operand's bytes another spec."""

    output: Spec

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return ()


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
