"""The binding to Kompute, built from native/."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

MAX_BINDINGS: int
PUSH_WORDS: int

_Binding: TypeAlias = tuple[int, int, int, bool]  # slot, offset, bytes, written
_Step: TypeAlias = tuple[Pipeline, Sequence[_Binding], Sequence[int], Sequence[int]]  # push, grid

class Adapter:
    name: str
    kind: str
    queue_family: int | None
    timestamp_bits: int
    timestamp_nanoseconds: float
    features: set[str]
    limits: dict[str, int]
    fragments: list[tuple[int, int, int, str, str, str]]

class Context:
    device_bytes: int
    device_blocks: int
    mapped_bytes: int
    def __init__(self, adapter: Adapter) -> None: ...

class Region:
    nbytes: int
    def part(self, offset: int, nbytes: int, /) -> Region: ...
    def mapped(self) -> NDArray[np.uint8]: ...

class Lease:
    region: Region
    def __init__(self, free: list[Region], /) -> None: ...

class Pipeline:
    def __init__(
        self, placeholder: Region, spirv: bytes, constants: Sequence[int], bindings: int, /
    ) -> None: ...

class Program:
    def __init__(self, steps: Sequence[_Step], /) -> None: ...

class Timestamp:
    def ticks(self) -> int: ...

class Stream:
    reclaim: Callable[[], None]
    omit_barriers: bool
    submissions: int
    barriers: int
    replays_reused: int
    def __init__(self, context: Context, /) -> None: ...
    def run(self, program: Program, leases: list[Lease], /) -> None: ...
    def replay(self, program: Program, leases: list[Lease], /) -> None: ...
    def copy(self, source: Region, target: Region, to_host: bool, /) -> int: ...
    def timestamp(self) -> Timestamp: ...
    def forget_replays(self) -> None: ...
    def refuse_if_unusable(self) -> None: ...
    def flush(self) -> None: ...
    def wait(self, ticket: int, /) -> None: ...
    def synchronize(self) -> None: ...

def adapters(loader: str, /) -> list[Adapter]: ...
def allocate(context: Context, nbytes: int, mapped: bool, /) -> Region: ...
def drop_idle_blocks(free: list[Region], /) -> int: ...
def inject_fault(function: str, result: int, count: int, /, skip: int = 0) -> int: ...
