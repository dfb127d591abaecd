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
    writes_directly: bool  # whether the host writes the memory of tensors itself
    reads_directly: bool

    @classmethod
    def best(cls, offered: Iterable[tuple[int, int, int]], *, unified: bool) -> "MemoryTypes":
        """From the types that buffers can use. Among equals, drivers list the faster first.

        A `unified` device has the host's memory as its own.
        """
        usable = [MemoryType(*each) for each in offered if not each[1] & ~_ORDINARY]

        def first(*wishes: Memory) -> MemoryType:
            found = (each for wish in wishes for each in usable if each.flags & wish == wish)
            return next(found, usable[0])

        coherent = Memory.HOST_VISIBLE | Memory.HOST_COHERENT  # every buffer can have this
        cached = Memory.HOST_VISIBLE | Memory.HOST_CACHED
        own = first(Memory.DEVICE_LOCAL)
        shared = Memory.DEVICE_LOCAL | coherent
        mappable = first(shared | cached, shared)
        # In another heap, it is a small window on the device's memory.
        direct = unified and mappable.flags & shared == shared and mappable.heap == own.heap
        return cls(
            mappable if direct else own,
            first(coherent | cached, coherent),
            first(coherent | cached, cached, coherent),
            direct,
            direct and mappable.flags & cached == cached,
        )
