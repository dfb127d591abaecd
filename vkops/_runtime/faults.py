"""Where kernels report errors, and how a wait raises them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vkops._dtypes import Array
from vkops._errors import VkopsError
from vkops._kernels.dispatch import VECTOR_BYTES
from vkops._kernels.layout.codes import Fault
from vkops._native import Lease, Region, Stream

_SLOT_BYTES = 256  # a multiple of every device's offset alignment
_SLOTS = 16  # in a block


@dataclass
class _Slot:
    lease: Lease
    words: Array  # the site, a Fault, and for an index its value and the axis's size
    is_told: bool = False  # whether another thread has raised its fault


class Faults:
    """Each thread has a slot of host memory, so that it always hears of its own faults.

    The first other thread that waits hears of one too, as it may be reading that op's result.
    """

    def __init__(self, stream: Stream, allocate: Callable[[int], Region]) -> None:
        self.nbytes = 0
        self._stream, self._allocate = stream, allocate
        self._free: list[Region] = []
        self._slots: dict[threading.Thread, _Slot] = {}
        self._lock = threading.RLock()

    def lease(self) -> Lease:
        thread = threading.current_thread()
        return (self._slots.get(thread) or self._new_slot(thread)).lease

    def raise_any(self) -> None:
        """Call it after a wait."""
        for thread, slot in list(self._slots.items()):
            is_own = slot.words[0] and thread is threading.current_thread()
            if is_own or (slot.words[0] and not slot.is_told):
                self._stream.synchronize()  # the op that reports it may not have finished
                error = _error(slot.words, "" if is_own else f", in the thread {thread.name!r}")
                slot.is_told = not is_own
                if is_own:
                    slot.words[:] = 0
                raise error

    def _new_slot(self, thread: threading.Thread) -> _Slot:
        with self._lock:
            if not self._free:
                self._drop_ended()
            if not self._free:
                block = self._allocate(_SLOTS * _SLOT_BYTES)
                self._free += [block.part(n * _SLOT_BYTES, VECTOR_BYTES) for n in range(_SLOTS)]
                self.nbytes += block.nbytes
            lease = Lease(self._free)
            words = lease.region.mapped().view(np.uint32)
            words[:] = 0
            self._slots[thread] = _Slot(lease, words)
            return self._slots[thread]

    def _drop_ended(self) -> None:
        for thread, slot in list(self._slots.items()):
            is_done = not thread.is_alive() and self._stream.is_idle(slot.lease.region)
            if is_done and (slot.is_told or not slot.words[0]):
                del self._slots[thread]


def _error(words: Array, where: str) -> VkopsError:
    from vkops._kernels.faults import site_of  # it would slow `import vkops`

    number, kind, index, size = words.tolist()
    op, error, message = site_of(number)
    if kind != Fault.CONDITION:
        index -= (kind == Fault.SIGNED and index >> 31) << 32
        is_exact = -(2**31) < index < 2**31 - 1  # a 64-bit one is cut to these
        which = f"index {index}" if is_exact else "an index"
        message = f"{which} is out of range for an axis of size {size}"
    made = error(f"{message} (the device found this after the op had returned{where})")
    made._origin = op
    return made
