"""Moves bytes between the host and a device, through a fixed amount of memory that both can see.

Where the host can see the tensors' own memory, and no queued work is in the way, it needs none.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from vkops._dtypes import Array
from vkops._kernels.dispatch import round_up
from vkops._native import Region, Stream
from vkops._runtime.pool import Memory, MemoryType, MemoryTypes

CHUNK_BYTES = 2**22
_CHUNKS = 4  # in each direction; the host fills or empties one while the device copies others
_CACHE_LINE = 64
_COHERENT = int(Memory.HOST_COHERENT)


class _Chunk:
    def __init__(self, region: Region) -> None:
        self.region = region
        self.memory = region.mapped()
        self.used = 0
        self.ticket = 0  # of the last copy that reads it


class Staging:
    """A transfer takes the chunks away, and puts them back only if it succeeds.

    So one that fails or is interrupted leaves nothing half done, and one that starts inside
    another, from a signal handler or a finalizer, works in chunks of its own.
    """

    def __init__(
        self, stream: Stream, allocate: Callable[[int, MemoryType], Region], types: MemoryTypes
    ) -> None:
        self._types = types
        self._stream = stream
        self._allocate = allocate
        self._uploads: deque[_Chunk] = deque()
        self._downloads: list[_Chunk] = []
        self._upload_lock = threading.RLock()
        self._download_lock = threading.RLock()

    def release(self) -> None:
        """Free the chunks, once the copies that use them have finished."""
        self._uploads, self._downloads = deque(), []

    def upload(self, array: Array, target: Region) -> None:
        """Record the copy of `array`, whatever its strides. The caller may change it at once."""
        self._stream.refuse_if_unusable()  # a forked child may share mapped memory with its parent
        if self._types.writes_directly and self._stream.is_idle(target):
            np.ndarray(array.shape, array.dtype, target.mapped())[...] = array
        else:
            self._upload_in_chunks(array, target)

    def download(self, source: Region, array: Array) -> None:
        """Fill the contiguous `array`, waiting for the work that it depends on."""
        self._stream.refuse_if_unusable()
        target, done = array.reshape(-1).view(np.uint8), 0
        while self._types.reads_directly and done < target.size:
            part = target[done : done + CHUNK_BYTES]  # between parts, other threads can run
            if not self._stream.read(source.part(done, part.size), part):
                break
            done += part.size
        if rest := target.size - done:
            self._download_in_chunks(source.part(done, rest), target[done:])

    def _upload_in_chunks(self, array: Array, target: Region) -> None:
        offset = 0
        with self._upload_lock:
            chunks, self._uploads = self._uploads, deque()
            for piece in _pieces(array):
                chunk, nbytes = self._chunk_with_room(chunks, piece.nbytes), piece.nbytes
                start, chunk.used = chunk.used, chunk.used + round_up(nbytes, _CACHE_LINE)
                np.ndarray(piece.shape, piece.dtype, chunk.memory, start)[...] = piece
                source = chunk.region.part(start, nbytes)
                chunk.ticket = self._stream.copy(source, target.part(offset, nbytes), False)
                offset += nbytes
                if nbytes > CHUNK_BYTES // 2:
                    self._stream.flush()
            self._uploads = chunks

    def _download_in_chunks(self, source: Region, target: Array) -> None:
        pending: deque[tuple[int, _Chunk, Array]] = deque()
        with self._download_lock:
            chunks, self._downloads = self._downloads, []
            for index, offset in enumerate(range(0, target.size, CHUNK_BYTES)):
                if len(pending) == _CHUNKS:
                    self._collect(*pending.popleft())
                if index == len(chunks) < _CHUNKS:
                    chunks.append(_Chunk(self._allocate(CHUNK_BYTES, self._types.readbacks)))
                chunk, part = chunks[index % _CHUNKS], target[offset:][:CHUNK_BYTES]
                staged = chunk.region.part(0, part.size)
                ticket = self._stream.copy(source.part(offset, part.size), staged, True)
                self._stream.flush()
                pending.append((ticket, chunk, part))
            for copy in pending:
                self._collect(*copy)
            self._downloads = chunks

    def _collect(self, ticket: int, chunk: _Chunk, part: Array) -> None:
        self._stream.wait(ticket)
        if not self._types.readbacks.flags & _COHERENT:
            chunk.region.part(0, part.size).invalidate()
        part[:] = chunk.memory[: part.size]

    def _chunk_with_room(self, chunks: deque[_Chunk], nbytes: int) -> _Chunk:
        if not chunks or chunks[-1].used + nbytes > CHUNK_BYTES:
            if len(chunks) < _CHUNKS:
                chunks.append(_Chunk(self._allocate(CHUNK_BYTES, self._types.uploads)))
            else:
                self._stream.wait(chunks[0].ticket)
                chunks[0].used = 0
                chunks.rotate(-1)
        return chunks[-1]


def _pieces(array: Array) -> Iterator[Array]:
    """Views of at most a chunk each, which together are `array` in row-major order."""
    if array.nbytes <= CHUNK_BYTES:
        if array.size:
            yield array
        return
    if array.flags.c_contiguous:
        array = array.reshape(-1)
    rows = CHUNK_BYTES // (array.nbytes // len(array))
    for start in range(0, len(array), max(rows, 1)):
        yield from _pieces(array[start : start + rows] if rows else array[start])


def two_to_a_byte(array: Array) -> Array:
    nibbles = array.ravel().view(np.uint8)
    pairs = nibbles[::2] & 0xF
    pairs[: array.size // 2] |= nibbles[1::2] << 4
    return pairs


def spread_out(array: Array) -> None:
    """Unpack in place the pairs with which the contiguous `array` starts."""
    nibbles = array.reshape(-1).view(np.uint8)
    pairs = nibbles[: (array.size + 1) // 2].copy()
    nibbles[::2], nibbles[1::2] = pairs & 0xF, pairs[: array.size // 2] >> 4
