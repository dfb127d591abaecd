"""Keeps a model's bytes out of the host's memory, in a temporary file that has no name.

They are needed again only for a pickle or another device. A map of the model's own file would
crash the process once that file was overwritten.
"""

import mmap
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from vkops._dtypes import Array
from vkops._system import release_pages

LEAST_BYTES = 2**20  # less stays in memory
_ALIGNMENT = 64


def mapped(arrays: Sequence[Array], kind: type[mmap.mmap] = mmap.mmap) -> Sequence[Array]:
    """Read-only arrays of the same values, in one map of this `kind`."""
    if sum(each.nbytes for each in arrays) < LEAST_BYTES:
        return arrays
    try:
        with tempfile.TemporaryFile() as file:
            starts = []
            for each in arrays:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                starts.append(file.tell())
                file.write(each.ravel().view(np.uint8).data)
            file.flush()
            whole = kind(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError:  # there is no room for it
        return arrays
    return [np.ndarray(x.shape, x.dtype, whole, at) for x, at in zip(arrays, starts, strict=True)]


def mapped_bytes(*parts: bytes | memoryview) -> list[memoryview]:
    return [each.data for each in mapped([np.frombuffer(part, np.uint8) for part in parts])]


def map_of(data: Any) -> mmap.mmap | None:
    while isinstance(data, np.ndarray | memoryview):
        data = data.obj if isinstance(data, memoryview) else data.base
    return data if isinstance(data, mmap.mmap) else None


def release(data: Any) -> None:
    """Give back the memory that reading its map has taken."""
    if whole := map_of(data):
        release_pages(whole)
