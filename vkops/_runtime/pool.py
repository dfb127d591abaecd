"""Device memory: a few large blocks, cut into slots of recurring sizes.

A slot can be leased again as soon as its last lease dies, even while the device still works on
it, since the stream keeps all work in order.
"""

import functools
import threading
from collections import defaultdict
from dataclasses import dataclass

from vkops._capabilities import Limits
from vkops._errors import LimitError, OutOfMemoryError
from vkops._native import Context, Lease, Region, Stream, allocate
from vkops._plan import VECTOR_BYTES, round_up
from vkops._spec import MAX_BYTES

_SMALLEST_BLOCK = 2**18
_LARGEST_SHARED_BLOCK = 2**26
_IDLE_ALLOWANCE = 2**28  # idle memory is kept up to this, or up to the most ever in use


@dataclass(frozen=True)
class MemoryStats:
    """A device's memory, in bytes. `in_use` counts whole slots, up to an eighth above `nbytes`."""

    in_use: int
    reserved: int
    staging: int
    allocations: int


class Pool:
    def __init__(self, context: Context, stream: Stream, limits: Limits) -> None:
        self._context = context
        self._stream = stream
        self._alignment = max(limits.offset_alignment, VECTOR_BYTES)
        self._largest = min(limits.max_allocation_bytes, MAX_BYTES)
        self._free: defaultdict[int, list[Region]] = defaultdict(list)
        self._blocks: defaultdict[int, list[list[Region]]] = defaultdict(list)
        self._most_in_use = 0
        self._lock = threading.RLock()
        self._free_list = functools.lru_cache(4096)(lambda size: self._free[self._slot_size(size)])

    def lease(self, nbytes: int) -> Lease:
        """At least `nbytes` of uninitialized memory, until the lease is dropped."""
        try:
            return Lease(self._free_list(nbytes))
        except IndexError:
            return self._lease_from_new_block(self._slot_size(nbytes))

    def stats(self, staging: int = 0) -> MemoryStats:
        with self._lock:
            sizes = [size * len(slots) for size, blocks in self._blocks.items() for slots in blocks]
            idle = sum(size * len(self._free[size]) for size in self._blocks)
        return MemoryStats(sum(sizes) - idle, sum(sizes), staging, len(sizes))

    def trim(self) -> None:
        """Give every block that has no leased slot back to the driver."""
        self._stream.synchronize()  # pending work keeps its blocks
        self._stream.forget_replays()
        with self._lock:
            for size, blocks in self._blocks.items():
                idle = _drain(self._free[size])
                for slots in blocks:
                    if idle.issuperset(slots):
                        idle.difference_update(slots)
                        slots.clear()
                self._free[size].extend(idle)
                blocks[:] = filter(None, blocks)

    def _slot_size(self, nbytes: int) -> int:
        """Sizes come in eight steps to each doubling, so that similar tensors share slots."""
        if nbytes > self._largest:
            raise LimitError(
                f"{nbytes:,} bytes are past this device's {self._largest:,} for one tensor; "
                "work in pieces"
            )
        step = max(1 << max(nbytes.bit_length() - 4, 0), self._alignment)
        return min(round_up(max(nbytes, 1), step), self._largest)

    def _lease_from_new_block(self, size: int) -> Lease:
        with self._lock:
            stats = self.stats()
            self._most_in_use = max(self._most_in_use, stats.in_use + size)
            if stats.reserved - stats.in_use > max(_IDLE_ALLOWANCE, self._most_in_use):
                self.trim()
            # Each block doubles its size's slots, so many small tensors need few allocations.
            held = sum(map(len, self._blocks[size]))
            count = max(min(max(held, _SMALLEST_BLOCK // size), _LARGEST_SHARED_BLOCK // size), 1)
            try:
                self._add_block(size, count)
            except OutOfMemoryError:
                self.trim()
                self._add_last_resort(size)
            return self.lease(size)

    def _add_block(self, size: int, count: int) -> None:
        block = allocate(self._context, size * count, False)
        slots = [block.part(index * size, size) for index in reversed(range(count))]
        self._blocks[size].append(slots)
        self._free[size].extend(slots)

    def _add_last_resort(self, size: int) -> None:
        try:
            self._add_block(size, 1)
        except OutOfMemoryError as error:
            raise OutOfMemoryError(
                f"no room for {size:,} more bytes beside the {self.stats().in_use:,} in use; "
                f"delete tensors or work in pieces ({error})"
            ) from None


def _drain(free: list[Region]) -> set[Region]:
    """Empty a free list that other threads may be leasing from and returning to."""
    taken = set()
    try:
        while True:
            taken.add(free.pop())
    except IndexError:
        return taken
