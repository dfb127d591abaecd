"""Which of a device's memory types to use for tensors, for uploads and for readbacks."""

from collections.abc import Iterable
from enum import IntFlag
from typing import NamedTuple


class Memory(IntFlag):
    """Vulkan's memory properties. Any others mark memory for special uses."""

    DEVICE_LOCAL = 1
    HOST_VISIBLE = 2
    HOST_COHERENT = 4
    HOST_CACHED = 8


_ORDINARY = sum(Memory)


class MemoryType(NamedTuple):
    number: int
    flags: int
    heap: int


class MemoryTypes(NamedTuple):
    tensors: MemoryType
    uploads: MemoryType
    readbacks: MemoryType  # perhaps not coherent, as uncached memory is many times slower to read

    @classmethod
    def best(cls, offered: Iterable[tuple[int, int, int]]) -> "MemoryTypes":
        """From the types that buffers can use. Among equals, drivers list the faster first."""
        usable = [MemoryType(*each) for each in offered if not each[1] & ~_ORDINARY]

        def first(*wishes: Memory) -> MemoryType:
            found = (each for wish in wishes for each in usable if each.flags & wish == wish)
            return next(found, usable[0])

        coherent = Memory.HOST_VISIBLE | Memory.HOST_COHERENT  # every buffer can have this
        cached = Memory.HOST_VISIBLE | Memory.HOST_CACHED
        return cls(
            first(Memory.DEVICE_LOCAL),
            first(coherent | cached, coherent),
            first(coherent | cached, cached, coherent),
        )
