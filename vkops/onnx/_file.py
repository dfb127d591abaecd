"""An .onnx file's bytes, the files beside it that hold its weights, and its types and constants."""

import contextlib
import hashlib
import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import TypeAlias

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto

from vkops._dtypes import FOUR_BIT_DTYPES, ROWS, Array, DType, byte_count
from vkops._errors import ArgumentError, ModelError, VkopsError
from vkops._model.graph import Slot, check_size
from vkops._model.mapped import mapped_bytes, release
from vkops._spec import Spec

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | onnx.ModelProto

MAX_FILE_BYTES = 2**31 - 1  # protobuf's own limit
PACKAGE_ERRORS = (
    RuntimeError,
    ValueError,
    onnx.shape_inference.InferenceError,
    onnx.checker.ValidationError,
)

_OTHER_FORMATS = {
    b"PK\3\4": "a zip archive, such as a PyTorch checkpoint; export it with torch.onnx.export",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"version ": "a Git LFS pointer; fetch the model with `git lfs pull`",
    b"<": "a web page; download the raw file",
}

_TYPE_NAMES = {code: name for name, code in TensorProto.DataType.items()}
_CODES: dict[int, DType] = {onnx.helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in ROWS}


@dataclass
class File:
    """All that is read for a model, so a pickle of it needs no other file."""

    data: bytes | memoryview
    path: Path | None = None
    external: dict[tuple[str, int, int], bytes | memoryview] = field(default_factory=dict)
    _unread: dict[Path, int] = field(default_factory=dict)
    _digests: dict[Path, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        (self.data,) = mapped_bytes(self.data)

    @classmethod
    def of(cls, source: Source) -> "File":
        if isinstance(source, onnx.ModelProto):
            return cls(source.SerializeToString())
        if isinstance(source, bytes | bytearray | memoryview):
            _check_length(memoryview(source).nbytes)
            return cls(bytes(source))
        if not isinstance(source, str | os.PathLike):
            raise ArgumentError(f"a model is a path or bytes, not {type(source).__name__}")
        with open(source, "rb") as file:
            _check_length(os.fstat(file.fileno()).st_size)
            _refuse_other_formats(file.peek(8)[:8])
            return cls(file.read(), Path(source).absolute())

    def parsed(self) -> onnx.ModelProto:
        _refuse_other_formats(bytes(self.data[:8]))
        try:
            model: onnx.ModelProto = onnx.ModelProto.FromString(self.data)
        except DecodeError:
            raise ModelError(
                "the file is no ONNX model, or is cut short, damaged or nested too deeply"
            ) from None
        if not model.HasField("graph"):
            raise ModelError("the file is no ONNX model: it has no graph")
        release(self.data)
        return model

    def map_external(self) -> None:
        self.external = dict(zip(self.external, mapped_bytes(*self.external.values()), strict=True))

    def read(
        self, location: str, offset: int, length: int, checksum: str = ""
    ) -> bytes | memoryview:
        """External data. `checksum` is the SHA-1 of the whole file, or of this part."""
        if (key := (location, offset, length)) not in self.external:
            path = self._beside(location)
            size = path.stat().st_size
            if not 0 <= offset <= size - length:
                raise ModelError(
                    f"{location!r} has {size:,} bytes, but the model asks for {length:,} from "
                    f"{offset:,} on; it may be cut short"
                )
            self._unread[path] = self._unread.get(path, size) - length
            if self._unread[path] < 0:
                raise ModelError(f"the model's tensors overlap in {location!r}")
            with open(path, "rb") as file:
                file.seek(offset)
                data = file.read(length)
            if checksum and not self._has_digest(path, data, checksum.lower()):
                raise ModelError(f"{location!r} fails the model's checksum; fetch both files again")
            self.external[key] = data
        return self.external[key]

    def _has_digest(self, path: Path, part: bytes, checksum: str) -> bool:
        if path not in self._digests:
            with open(path, "rb") as file:
                self._digests[path] = hashlib.file_digest(file, "sha1").hexdigest()
        return checksum == self._digests[path] or checksum == hashlib.sha1(part).hexdigest()

    def _beside(self, location: str) -> Path:
        if self.path is None:
            raise ModelError(f"the model keeps weights in {location!r}, so load it by its path")
        path = Path(os.path.realpath(self.path.parent / location))
        # A download cache links both the model and its data into one other folder.
        folders = self.path.parent.resolve(), self.path.resolve().parent
        if PurePath(location).is_absolute() or not any(map(path.is_relative_to, folders)):
            raise ModelError(
                f"the model's weights must be within its folder, and {location!r} leads out of it"
            )
        if not os.path.isfile(path):
            raise ModelError(f"the model keeps weights in {location!r}; put that file beside it")
        return path


def _check_length(length: int) -> None:
    if length > MAX_FILE_BYTES:
        raise ModelError(
            f"the file has {length:,} bytes, past the format's limit of {MAX_FILE_BYTES:,}; save "
            "the model with external data"
        )


def _refuse_other_formats(start: bytes) -> None:
    if start[4:8] == b"TFL3":
        raise ModelError("the file is a .tflite model; load it with vk.tflite.load")
    for magic, what in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise ModelError(f"the file is no ONNX model; it is {what}")


@contextlib.contextmanager
def reading(what: str) -> Iterator[None]:
    """Protobuf checks a file's syntax alone, so a damaged field can hold anything."""
    try:
        yield
    except ModelError:
        raise
    except VkopsError as error:
        raise ModelError(f"{what}: {error}") from None
    except (ValueError, TypeError, LookupError, OverflowError) as error:
        raise ModelError(f"{what} is damaged: {error}") from None


class Slots(dict[int, Slot]):
    """Those of all a model's graphs. It also hands out the numbers of tensors."""

    def __init__(self) -> None:
        self.new = itertools.count().__next__

    def constant(self, data: Array, name: str = "", slot: int | None = None) -> int:
        slot = self.new() if slot is None else slot
        self[slot] = Slot(name, Spec(data.shape, data.dtype), str(data.dtype).upper(), (), data)
        return slot


def dtype_of(code: int) -> DType:
    if code not in _CODES:
        raise ModelError(
            f"the model has tensors of {_TYPE_NAMES.get(code, code)}, which vkops lacks"
        )
    return _CODES[code]


def type_of(shape: tuple[int, ...], dtype: DType) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(dtype), shape)


def declared(info: onnx.ValueInfoProto) -> Slot:
    """An input or an output. A symbolic size is stored as 1."""
    if (kind := info.type.WhichOneof("value")) != "tensor_type":
        what = "has no type" if kind is None else f"is of {kind.replace('_', ' ')}"
        raise ModelError(f"{info.name!r} {what}, but a model's inputs and outputs must be tensors")
    tensor = info.type.tensor_type
    sizes = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim]
    free = tuple(axis for axis, size in enumerate(sizes) if size < 0)
    with reading(f"tensor {info.name!r}"):
        spec = Spec([1 if size < 0 else size for size in sizes], dtype_of(tensor.elem_type))
        check_size(spec)
    any_rank, name = not tensor.HasField("shape"), _TYPE_NAMES[tensor.elem_type]
    return Slot(
        info.name, spec, name, free, None, any_rank=any_rank, symbolic=any_rank or bool(free)
    )


def array_of(tensor: TensorProto, file: File, raw: memoryview | None = None) -> Array:
    """`raw` is where the file has its raw data."""
    dtype = dtype_of(tensor.data_type)
    with reading(f"constant {tensor.name!r}"):
        check_size(Spec(tuple(tensor.dims), dtype))
        if tensor.data_location == TensorProto.EXTERNAL:
            array = _external(tensor, file)
        elif raw is not None and dtype not in FOUR_BIT_DTYPES and not tensor.HasField("segment"):
            array = np.frombuffer(raw, dtype).reshape(tuple(tensor.dims))
        else:
            array = onnx.numpy_helper.to_array(tensor)
    if dtype == np.bool_:
        return np.asarray(array.view(np.uint8) != 0)
    return array.astype(dtype, copy=False)


def _external(tensor: TensorProto, file: File) -> Array:
    fields = {entry.key: entry.value for entry in tensor.external_data}
    dtype, count = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type), math.prod(tensor.dims)
    length = byte_count(dtype, count)
    if int(fields.get("length", length)) != length:
        raise ValueError(f"it takes {length:,} bytes, not {fields['length']}")
    data = file.read(
        fields["location"], int(fields.get("offset", 0)), length, fields.get("checksum", "")
    )
    if length == count * dtype.itemsize:
        return np.frombuffer(data, dtype).reshape(tuple(tensor.dims))
    packed = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=bytes(data))
    return onnx.numpy_helper.to_array(packed)
