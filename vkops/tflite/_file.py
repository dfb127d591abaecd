"""A .tflite file's bytes and its ops' options, with guards on offsets that nothing has verified."""

import contextlib
import functools
import mmap
import os
import struct
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, cast

import numpy as np

from vkops._dtypes import Array
from vkops._errors import ArgumentError, ModelError, VkopsError
from vkops._model.mapped import map_of, mapped

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview

MAX_FILE_BYTES = 2**31 - 1
MAX_ENTRIES = 2**16  # of buffers or subgraphs, and of the tensors or ops of each

_HEADER_BYTES = 8
_TABLE_BYTES = 512  # about what a table takes once it is read
_OTHER_FORMATS = {
    b"PK\3\4": "a zip archive, such as a MediaPipe .task bundle; unzip it and load a .tflite",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x89HDF": "a Keras HDF5 file; convert it with LiteRT's converter",
    b"version ": "a Git LFS pointer; fetch the model with `git lfs pull`",
    b"<": "a web page; download the raw file",
}
# What the format has gained since the package's last release.
_NEWER_NAMES = {
    "TensorType": {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"},
    "BuiltinOperator": {209: "STABLEHLO_CASE"},
}
# What the FlatBuffers library raises for an offset or a length that leaves the file.
OUT_OF_RANGE = (struct.error, IndexError, OverflowError, TypeError, ValueError)

# The builtins whose table is not named after them.
_TABLES = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), "Pool2D"),
    **dict.fromkeys(("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"), "Reducer"),
    **dict.fromkeys(("REDUCE_ANY", "REDUCE_ALL"), "Reducer"),
    "CONV_3D_TRANSPOSE": "Conv3D",
    **dict.fromkeys(("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"), "Random"),
    "L2_NORMALIZATION": "L2Norm",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}
_QUANT_SPEC_FIELD = 5  # of FullyConnectedOptions; newer than the package's accessors
_MAX_ATTRIBUTE_DEPTH = 8


@functools.cache
def schema() -> Any:
    """The `tflite` package, which holds the accessors generated from the format's schema."""
    try:
        import tflite
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'reading a model needs the tflite package; run `pip install "vkops[tflite]"`',
            name="tflite",
        ) from error
    return tflite


@functools.cache
def enum_names(enum: str) -> dict[int, str]:
    """The names of one of the schema's enums, by value."""
    members = vars(getattr(schema(), enum))
    names = {value: name for name, value in members.items() if not name.startswith("_")}
    return _NEWER_NAMES.get(enum, {}) | names


def read_bytes(source: Source) -> bytes:
    """The whole file. One of another format is refused before the rest of it is read."""
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
        _check_start(data[:_HEADER_BYTES], len(data))
        return _kept(data)
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"a model is a path or bytes, not {type(source).__name__}")
    with open(source, "rb") as file:
        header = file.read(_HEADER_BYTES)
        _check_start(header, os.fstat(file.fileno()).st_size)
        return _kept(header + file.read())


def _kept(data: bytes) -> bytes:
    """A map serves as bytes do."""
    (stored,) = mapped([np.frombuffer(data, np.uint8)], _StrictMap)
    return cast(bytes, map_of(stored) or _StrictBytes(data))


def _check_start(header: bytes, size: int) -> None:
    if header[4:] != b"TFL3":
        known = (what for start, what in _OTHER_FORMATS.items() if header.startswith(start))
        short = f"only {len(header)} bytes long, so it is empty or truncated"
        other = "of another format, or corrupt: it lacks the identifier TFL3"
        what = next(known, short if len(header) < _HEADER_BYTES else other)
        raise ModelError(f"this is not a .tflite model: the file is {what}")
    if size > MAX_FILE_BYTES:
        raise ModelError(f"the file has {size:,} bytes, past the limit of {MAX_FILE_BYTES:,}")


@contextlib.contextmanager
def reading(part: str) -> Iterator[None]:
    """Turn whatever goes wrong inside into a ModelError that names this part of the file."""
    try:
        yield
    except VkopsError as error:
        raise ModelError(f"{part}: {error}") from None
    except OUT_OF_RANGE:
        raise ModelError(
            f"the file is truncated or corrupt: an offset or length in {part} is out of range"
        ) from None


class _Strict:
    """The library reads a string by slicing, which would hide that the file ends inside it."""

    def __getitem__(self, span: Any) -> Any:
        if isinstance(span, slice) and span.stop >= len(cast(bytes, self)):
            raise IndexError
        return cast(bytes, super()).__getitem__(span)


class _StrictBytes(_Strict, bytes):
    pass


class _StrictMap(_Strict, mmap.mmap):
    pass


class File:
    """Reads vectors and strings within a budget.

    Any number of tables may point at the same bytes, so a small file could otherwise take any
    amount of time and memory.
    """

    def __init__(self, data: bytes) -> None:
        self.data = data  # from `read_bytes`
        self._budget = self._left = 64 * len(data) + 2**26

    def spend(self, nbytes: int) -> None:
        self._left -= nbytes
        if self._left < 0:
            raise ModelError(
                f"the contents unfold to over {self._budget:,} bytes, the limit for a file of "
                f"{len(self.data):,}"
            )

    def numbers(self, vector: Array | int) -> Array:
        """The result of an `...AsNumpy` accessor, which is 0 for an absent vector."""
        array = vector if isinstance(vector, np.ndarray) else np.empty(0, np.int32)
        self.spend(64 * array.size)  # what they take as Python objects, with their copies
        return array

    def tables(self, what: str, count: int, entry: Callable[[int], Any]) -> list[Any]:
        """The tables of a vector that may itself be one of many."""
        found = entries(what, count, entry)
        self.spend(_TABLE_BYTES * count)
        return found

    def text(self, string: bytes | None) -> str:
        self.spend(4 * len(string or b""))
        return (string or b"").decode(errors="replace")


def entries(what: str, count: int, entry: Callable[[int], Any]) -> list[Any]:
    """The tables of a vector."""
    if count > MAX_ENTRIES:
        raise ModelError(f"there are {count:,} {what}, past the limit of {MAX_ENTRIES:,}")
    return [entry(index) for index in range(count)]


def custom_name(name: str) -> str:
    """How a custom op is listed, which no builtin's name can be mistaken for."""
    return f"custom op {name[:100]!r}"


def field_offset(table: Any, place: int) -> int:
    """Where a field is in its table, by its place in the schema; 0 if it is absent."""
    return int(table._tab.Offset(4 + 2 * place))


def int32_field(table: Any, place: int) -> int:
    """A field for which the package has no accessor, or a wrong one."""
    offset = field_offset(table, place)
    return offset and int(struct.unpack_from("<i", table._tab.Bytes, table._tab.Pos + offset)[0])


def checked_index(what: str, index: int, count: int) -> int:
    if not 0 <= index < count:
        raise ModelError(f"{what} index {index} is out of range: there are {count}")
    return index


def read_options(file: File, operator: Any, builtin: str) -> dict[str, Any]:
    """The fields by their names in the schema. As in LiteRT, another op's table is ignored."""
    own = _TABLES.get(builtin, builtin.replace("_", "")) + "Options"
    for union in ("BuiltinOptions", "BuiltinOptions2"):
        name = enum_names(union).get(getattr(operator, f"{union}Type")(), "NONE")
        if name.lower() == own.lower() and (table := getattr(operator, union)()) is not None:
            break
    else:
        return {}
    options = getattr(schema(), name)()
    options.Init(table.Bytes, table.Pos)
    scalars, vectors = _fields(name)
    fields = {field: getattr(options, field)() for field in scalars}
    fields |= {k: file.text(v) for k, v in fields.items() if v is None or isinstance(v, bytes)}
    fields |= {
        field: file.numbers(getattr(options, f"{field}AsNumpy")()).tolist() for field in vectors
    }
    if builtin == "FULLY_CONNECTED" and (offset := field_offset(options, _QUANT_SPEC_FIELD)):
        fields["QuantSpecLength"] = table.VectorLen(offset)
    if builtin == "STABLEHLO_COMPOSITE":
        fields["Attributes"] = _attributes(file, bytes(fields.pop("CompositeAttributes")))
    return fields


def read_branches(file: File, operator: Any) -> list[int]:
    """The subgraphs of STABLEHLO_CASE, whose table is newer than the package."""
    from flatbuffers.number_types import Int32Flags

    table = operator.BuiltinOptions2()
    offset = table and table.Offset(4)
    return list(file.numbers(offset and table.GetVectorAsNumpy(Int32Flags, offset)).tolist())


def read_custom_options(file: File, operator: Any) -> dict[str, Any]:
    return _attributes(file, file.numbers(operator.CustomOptionsAsNumpy()).tobytes())


def _attributes(file: File, data: bytes) -> dict[str, Any]:
    """Those of a FlexBuffers map, which is the convention. Other bytes come as `options`."""
    from flatbuffers import flexbuffers

    try:
        root = flexbuffers.GetRoot(data)
        found: dict[str, Any] | None = _flexible(file, root, 0) if root.IsMap else None
    except ModelError:
        raise
    except (*OUT_OF_RANGE, AssertionError, KeyError):
        found = None
    return found if found is not None else {"options": data} if data else {}


def _flexible(file: File, value: Any, depth: int) -> Any:
    """The library would follow offsets that lead back, or that all lead to the same place."""
    if depth > _MAX_ATTRIBUTE_DEPTH:
        raise ModelError(f"its attributes are nested over {_MAX_ATTRIBUTE_DEPTH} deep, the limit")
    file.spend(1024)
    if value.IsMap:
        pairs = zip(value.AsMap.Keys, value.AsMap.Values, strict=True)
        return {_flexible(file, key, depth): _flexible(file, x, depth + 1) for key, x in pairs}
    if value.IsVector:
        return [_flexible(file, item, depth + 1) for item in value.AsVector]
    found = value.Value
    file.spend(64 * len(found) if isinstance(found, str | bytes | list) else 0)
    return found


@functools.cache
def _fields(table: str) -> tuple[list[str], list[str]]:
    """The scalar and the vector fields of a table, going by the names of its accessors."""
    accessors = vars(getattr(schema(), table))
    vectors = [name.removesuffix("AsNumpy") for name in accessors if name.endswith("AsNumpy")]
    parts = {field + part for field in vectors for part in ("", "AsNumpy", "Length", "IsNone")}
    fields = (name for name in accessors if not name.startswith(("_", "GetRootAs", table)))
    return [name for name in fields if name not in ("Init", *parts)], vectors
