"""Opens the files that `vkops run` is given, and reads those that hold an array."""

import contextlib
import io
import os
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from vkops._dtypes import Array
from vkops._errors import ArgumentError

ARRAY_SUFFIXES = (".npy", ".npz")
MAX_INPUT_BYTES = 2**31

_ARRAY_STARTS = (np.lib.format.MAGIC_PREFIX, b"PK\3\4")
_DAMAGE = (
    *(ValueError, OverflowError, SyntaxError, TypeError, tokenize.TokenError, MemoryError),
    *(EOFError, RuntimeError, zipfile.BadZipFile, zlib.error),
)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file to seek in. A pipe can be read only once, so its bytes are kept."""
    with path.open("rb") as source:
        file = source if source.seekable() else io.BytesIO(source.read(MAX_INPUT_BYTES + 1))
        _check_size(path, file.seek(0, os.SEEK_END))
        file.seek(0)
        yield file


def read_array(path: Path, file: BinaryIO) -> Array | None:
    """The file's one array, in memory of its own; None if the file is no .npy or .npz."""
    start = file.read(8)
    file.seek(0)
    if not start.startswith(_ARRAY_STARTS):
        if path.suffix.lower() in ARRAY_SUFFIXES:
            raise ArgumentError(f"{path} is not one NumPy array; write it with np.save")
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # about headers from Python 2
            loaded = np.load(file)
            return loaded if isinstance(loaded, np.ndarray) else _only_array(path, loaded)
    except ArgumentError:
        raise
    except _DAMAGE as error:
        raise ArgumentError(f"{path} is truncated, corrupt or not numbers: {error}") from None


def _only_array(path: Path, archive: np.lib.npyio.NpzFile) -> Array:
    members = archive.zip.infolist() if archive.zip else []
    if len(members) != 1 or not members[0].filename.endswith(".npy"):
        raise ArgumentError(
            f"{path} holds {archive.files[:5]}, not one array; write each with np.save"
        )
    _check_size(path, members[0].file_size)
    return np.asarray(archive[archive.files[0]])


def _check_size(path: Path, nbytes: int) -> None:
    if nbytes > MAX_INPUT_BYTES:
        raise ArgumentError(f"{path} is past the limit of {MAX_INPUT_BYTES:,} bytes; split it")
