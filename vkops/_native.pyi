"""The binding to Kompute, built from native/."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

VERSION: str
MAX_BINDINGS: int
PUSH_WORDS: int

_Tensor = TypeVar("_Tensor")
_Binding: TypeAlias = tuple[int, int, int, bool]  # slot, offset, bytes, written
_Pair: TypeAlias = tuple[int, int]
_Grid: TypeAlias = tuple[int, ...]  # two sizes, or three
# After the bindings: push constants, first workgroup, grid, a bit per addressed binding, and work.
_Step: TypeAlias = tuple[Pipeline, Sequence[_Binding], Sequence[int], _Pair, _Grid, int, int]

class Adapter:
    name: str
    kind: str
    queue_family: int | None
    queue_draws: bool
    timestamp_bits: int
    timestamp_nanoseconds: float
    features: set[str]
    chip: dict[str, int]
    limits: dict[str, int]
    fragments: list[tuple[tuple[int, int, int], tuple[str, str, str, str], tuple[bool, bool, int]]]

class Context:
    device_bytes: int
    device_blocks: int
    staging_bytes: int
    maps_tensors: bool
    upload_type: int
    def __init__(self, adapter: Adapter) -> None: ...
    def memory_types(self) -> list[tuple[int, int, int]]: ...
    def room_in(self, heap: int, /) -> int: ...

class Region:
    nbytes: int
    def part(self, offset: int, nbytes: int, /) -> Region: ...
    def address(self) -> int: ...
    def invalidate(self) -> None: ...
    def mapped(self) -> NDArray[np.uint8]: ...

class Lease:
    region: Region
    def __init__(self, free: list[Region], /) -> None: ...

class Pipeline:
    def __init__(
        self,
        placeholder: Region,
        spirv: bytes,
        constants: Sequence[int],
        bindings: int,
        in_pieces: bool,
        full_subgroups: bool,
        subgroup_size: int,
        statistics: bool,
        listing: bool,
        /,
    ) -> None: ...
    def statistics(self) -> dict[str, float]: ...
    def listings(self) -> dict[str, str]: ...

class Program:
    def __init__(self, steps: Sequence[_Step], most_work: int, /) -> None: ...
    @staticmethod
    def joined(parts: Sequence[tuple[Program, Sequence[int]]], /) -> Program: ...

class Timestamp:
    def ticks(self) -> int: ...

class Stream:
    reclaim: Callable[[], None]
    omit_barriers: bool
    submissions: int
    dispatches: int
    barriers: int
    replays_reused: int
    def __init__(self, context: Context, /) -> None: ...
    def run(self, program: Program, leases: list[Lease], /) -> None: ...
    def replay(self, program: Program, leases: list[Lease], /) -> None: ...
    def copy(self, source: Region, target: Region, to_host: bool, /) -> int: ...
    def is_idle(self, region: Region, /) -> bool: ...
    def read(self, source: Region, target: NDArray[np.uint8], /) -> bool: ...
    def timestamp(self) -> Timestamp: ...
    def forget_replays(self) -> None: ...
    def refuse_if_unusable(self) -> None: ...
    def flush(self) -> None: ...
    def wait(self, ticket: int, /) -> None: ...
    def synchronize(self) -> None: ...

class Shortcut:
    def __init__(
        self,
        stream: Stream,
        program: Program,
        output: list[Region],
        tables: Sequence[Lease],
        scratch: Sequence[list[Region]],
        /,
    ) -> None: ...

class Eager(Generic[_Tensor]):
    def __init__(
        self,
        tensor: type[_Tensor],
        storage: type,
        device: type,
        launch: type,
        own_keys: frozenset[type],
        value_key: Callable[[Any], Hashable],
        /,
    ) -> None: ...
    def key(
        self, check: object, operands: tuple[_Tensor, ...], attributes: tuple[Any, ...], /
    ) -> Hashable | None: ...
    def repeat(
        self, check: object, operands: tuple[_Tensor, ...], attributes: tuple[Any, ...], /
    ) -> _Tensor | None: ...

def adapters(loader: str, /) -> list[Adapter]: ...
def allocate(context: Context, nbytes: int, memory_type: int, staging: bool, /) -> Region: ...
def drop_idle_blocks(free: list[Region], /) -> int: ...
def inject_fault(function: str, result: int, count: int, /, skip: int = 0) -> int: ...
def trim_heap() -> None: ...
