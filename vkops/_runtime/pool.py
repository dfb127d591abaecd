"""Device memory: a few large blocks of the best memory type, cut into slots of recurring sizes.

A slot can be leased again as soon as its last lease dies, even while the device still works on
it, since the stream keeps all work in order.

The free lists are all the state that matters, and each change to one is a single native call. So
there is no lock, and neither another thread nor Ctrl-C can lose a slot or hand one out twice.
"""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterable
from enum import IntFlag
from typing import NamedTuple, TypeVar

from vkops._capabilities import Capabilities, Limits
from vkops._errors import LimitError, OutOfMemoryError
from vkops._kernels.dispatch import VECTOR_BYTES, round_up
from vkops._native import Context, Lease, Region, Stream, allocate, drop_idle_blocks
from vkops._spec import MAX_BYTES

Made = TypeVar("Made")

_SMALLEST_BLOCK = 2**18
_LARGEST_SHARED_BLOCK = 2**26
_IDLE_ALLOWANCE = 2**28  # idle memory is kept up to this, or up to the most ever in use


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


def check_size(nbytes: int, limits: Limits) -> None:
    if nbytes > _largest(limits):
        raise LimitError(
            f"{nbytes:,} bytes are past this device's {_largest(limits):,} for one tensor; "
            "work in pieces"
        )


def with_room(
    make: Callable[[], Made], reclaim: Callable[[], None], again: Callable[[], Made] | None = None
) -> Made:
    """`make()`. If memory runs out, reclaim some and try once more, with `again` if it is given."""
    with contextlib.suppress(OutOfMemoryError):
        return make()
    reclaim()
    return (again or make)()


def _largest(limits: Limits) -> int:
    return min(limits.max_allocation_bytes, MAX_BYTES) // VECTOR_BYTES * VECTOR_BYTES


class Pool:
    def __init__(
        self,
        context: Context,
        stream: Stream,
        device: Capabilities,
        kind: MemoryType,
        reclaim: Callable[[], None],
    ) -> None:
        limits = device.limits
        self._kind = kind
        self._capped = device.kind != "cpu"  # a software driver's heap has a made-up size
        self._context = context
        self._stream = stream
        self._reclaim = reclaim
        self.alignment = max(limits.offset_alignment, VECTOR_BYTES)
        self.largest = _largest(limits)
        self._limits = limits
        self._free: dict[int, list[Region]] = {}
        self._slot_counts: dict[int, int] = {}  # only steers the sizes of new blocks
        self._most_in_use = 0
        self.free_list = functools.lru_cache(4096)(
            lambda nbytes: self._free.setdefault(self._slot_size(nbytes), [])
        )

    @property
    def in_use(self) -> int:
        idle = sum(size * len(free) for size, free in self._free.copy().items())
        return self._context.device_bytes - idle

    def lease(self, nbytes: int) -> Lease:
        """At least `nbytes` of uninitialized memory, until the lease is dropped."""
        while True:
            try:
                return Lease(self.free_list(nbytes))
            except IndexError:
                pass
            self._grow(self._slot_size(nbytes))

    def trim(self) -> None:
        """Give every block that has no leased slot back to the driver."""
        self._stream.synchronize()  # pending work keeps its blocks
        self._stream.forget_replays()
        for size, free in self._free.copy().items():
            self._slot_counts[size] = self._slot_counts.get(size, 0) - drop_idle_blocks(free)

    def _slot_size(self, nbytes: int) -> int:
        """Sizes come in eight steps to each doubling, so that similar tensors share slots."""
        check_size(nbytes, self._limits)
        step = max(1 << max(nbytes.bit_length() - 4, 0), self.alignment)
        return min(round_up(max(nbytes, 1), step), self.largest)

    def _grow(self, size: int) -> None:
        self._stream.refuse_if_unusable()
        in_use = self.in_use
        self._most_in_use = max(self._most_in_use, in_use + size)
        if self._context.device_bytes - in_use > max(_IDLE_ALLOWANCE, self._most_in_use):
            self.trim()
        # Each block doubles its size's slots, so many small tensors need few allocations.
        count = max(self._slot_counts.get(size, 0), _SMALLEST_BLOCK // size)
        count = max(min(count, _LARGEST_SHARED_BLOCK // size), 1)
        try:
            with_room(
                lambda: self._add_block(size, count),
                self._collect_and_reclaim,
                again=lambda: None if self._free[size] else self._add_block(size, 1),
            )
        except OutOfMemoryError as error:
            raise OutOfMemoryError(
                f"no room for {size:,} more bytes beside the {self.in_use:,} in use: {error}"
            ) from None

    def _collect_and_reclaim(self) -> None:
        gc.collect()  # Python cannot see that a cycle of dead objects holds device memory
        self._reclaim()

    def _room(self) -> int:
        return self._context.room_in(self._kind.heap)

    def _add_block(self, size: int, count: int) -> None:
        # Some drivers grant more than the heap holds, and lose the device when it is used.
        if self._capped and size * count > (room := self._room()):
            raise OutOfMemoryError(
                f"the device has {room:,} free; delete tensors or work in pieces"
            )
        block = allocate(self._context, size * count, self._kind.number, False)
        self._free[size] += [block.part(index * size, size) for index in reversed(range(count))]
        self._slot_counts[size] = self._slot_counts.get(size, 0) + count
