"""Reads a file's labels and normalization.

They are in a FlatBuffer of its own, whose schema the `tflite` package lacks, and it names files
in a zip archive that follows the model.
"""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from vkops._errors import ModelError
from vkops._model.model import Normalization
from vkops.tflite._file import reading
from vkops.tflite._reader import Reader

MAX_LABEL_BYTES = 2**24

# The places of fields in their tables.
_SUBGRAPHS, _INPUTS, _OUTPUTS, _PROCESS_UNITS, _FILES = 3, 2, 3, 4, 6
_UNIT_KIND, _UNIT_OPTIONS, _MEAN, _STD, _FILE_NAME, _FILE_KIND = 0, 1, 0, 1, 0, 2
_NORMALIZATION = 1
_LABEL_KINDS = (2, 3)  # of an axis, and of values


def read_labels(reader: Reader) -> list[str] | None:
    """Those of the first output that has any. Further lists are translations."""
    with reading("the model's metadata"):
        for tensor in _tensors(reader, _OUTPUTS):
            for file in tensor.tables(_FILES):
                if file.byte(_FILE_KIND) in _LABEL_KINDS:
                    name = reader.file.text(file.vector(_FILE_NAME, "u1").tobytes())
                    return _lines(reader.file.data, name)
    return None


def read_normalization(reader: Reader) -> Normalization | None:
    """That of the first input that has one."""
    with reading("the model's metadata"):
        for tensor in _tensors(reader, _INPUTS):
            for unit in tensor.tables(_PROCESS_UNITS):
                if unit.byte(_UNIT_KIND) == _NORMALIZATION:
                    options = unit.table(_UNIT_OPTIONS)
                    mean, std = (options.vector(field, "<f4") for field in (_MEAN, _STD))
                    if not (
                        mean.size and std.size and std.all() and np.isfinite([*mean, *std]).all()
                    ):
                        raise ModelError("its normalization is empty, not finite, or divides by 0")
                    return Normalization(tuple(mean.tolist()), tuple(std.tolist()))
    return None


def _tensors(reader: Reader, end: int) -> Iterator["_Table"]:
    model = reader.model
    for entry in reader.file.tables("metadata", model.MetadataLength(), model.Metadata):
        if entry.Name() == b"TFLITE_METADATA":
            data = reader.buffers[entry.Buffer()].tobytes()
            for subgraph in _Table(reader, data, 0).tables(_SUBGRAPHS)[:1]:
                yield from subgraph.tables(end)
            return


def _lines(data: bytes, name: str) -> list[str] | None:
    """None if the archive was left off, as tools that rewrite a model do."""
    if not zipfile.is_zipfile(stream := io.BytesIO(data)):
        return None
    try:
        with zipfile.ZipFile(stream) as archive, archive.open(name) as file:
            text = file.read(MAX_LABEL_BYTES + 1)
    except (KeyError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise ModelError(f"its labels, {name[:100]!r}, are missing or damaged") from None
    if len(text) > MAX_LABEL_BYTES:
        raise ModelError(f"its labels are past the limit of {MAX_LABEL_BYTES:,} bytes")
    return re.split(r"\r\n?|\n", text.decode("utf-8-sig", "replace").rstrip("\r\n"))


class _Table:
    """The one that the offset at `pointer` leads to. Fields go by their places in the schema."""

    def __init__(self, reader: Reader, data: bytes, pointer: int) -> None:
        from flatbuffers.table import Table

        self._reader = reader
        self._own = Table(data, pointer + struct.unpack_from("<I", data, pointer)[0])

    def _offset(self, field: int) -> int:
        return int(self._own.Offset(4 + 2 * field))

    def byte(self, field: int) -> int:
        offset = self._offset(field)
        return offset and int(self._own.Bytes[self._own.Pos + offset])

    def table(self, field: int) -> "_Table":
        return _Table(self._reader, self._own.Bytes, self._own.Pos + self._offset(field))

    def tables(self, field: int) -> list[Any]:
        if not (offset := self._offset(field)):
            return []
        own, start = self._own, self._own.Vector(offset)
        return self._reader.file.tables(
            "tables",
            own.VectorLen(offset),
            lambda i: _Table(self._reader, own.Bytes, start + 4 * i),
        )

    def vector(self, field: int, dtype: str) -> Any:
        own, offset = self._own, self._offset(field)
        found = offset and np.frombuffer(
            own.Bytes, dtype, own.VectorLen(offset), own.Vector(offset)
        )
        return self._reader.file.numbers(found)
