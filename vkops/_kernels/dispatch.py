"""One run of a shader, and the buffers that it binds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from vkops._dtypes import Array
from vkops._spirv.binary import Shader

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


@dataclass(frozen=True)
class Faults:
    """Where a kernel reports an error. Its push constants then have a `site`; see faults.py."""


Buffer: TypeAlias = Input | Output | Scratch | Table | Faults
OUTPUT, FAULTS = Output(), Faults()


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
    module: Shader | None = None  # one made at run time, which `shader` then only names
    # For a user's own shader, which can ask for its grid and its buffers' lengths. It runs in one
    # piece on this grid, and its spans are bound to the byte.
    grid: tuple[int, int, int] | None = None


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
