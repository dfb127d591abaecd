"""The format's types and constants as dtypes, slots and arrays."""

import itertools
import math

import numpy as np
import onnx
from onnx import TensorProto

from vkops._dtypes import FLOAT32, ROWS, Array, DType, byte_count
from vkops._errors import ModelError
from vkops._model.graph import Slot, check_size
from vkops._spec import Spec
from vkops.onnx._file import File, reading

_TYPE_NAMES = {code: name for name, code in TensorProto.DataType.items()}
_CODES: dict[int, DType] = {onnx.helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in ROWS}


class Slots(dict[int, Slot]):
    """Those of all a model's graphs. It also hands out the numbers of tensors."""

    def __init__(self) -> None:
        self.new = itertools.count().__next__

    def constant(self, data: Array, name: str = "", slot: int | None = None) -> int:
        slot = self.new() if slot is None else slot
        self[slot] = Slot(name, Spec(data.shape, data.dtype), str(data.dtype).upper(), (), data)
        return slot


def dtype_of(code: int) -> DType:
    """That of a tensor inside a model, where float32 stands in for float64."""
    if code == TensorProto.DOUBLE:
        return FLOAT32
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
    if tensor.elem_type == TensorProto.DOUBLE:
        raise ModelError(
            f"{info.name!r} is float64, which vkops lacks; export the model in float32"
        )
    sizes = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim]
    free = tuple(axis for axis, size in enumerate(sizes) if size < 0)
    with reading(f"tensor {info.name!r}"):
        spec = Spec([1 if size < 0 else size for size in sizes], dtype_of(tensor.elem_type))
        check_size(spec)
    any_rank, name = not tensor.HasField("shape"), _TYPE_NAMES[tensor.elem_type]
    return Slot(
        info.name, spec, name, free, None, any_rank=any_rank, symbolic=any_rank or bool(free)
    )


def array_of(tensor: TensorProto, file: File) -> Array:
    dtype = dtype_of(tensor.data_type)
    with reading(f"constant {tensor.name!r}"):
        check_size(Spec(tuple(tensor.dims), dtype))
        if tensor.data_location == TensorProto.EXTERNAL:
            array = _external(tensor, file)
        else:
            array = onnx.numpy_helper.to_array(tensor)
    if dtype == np.bool_:
        return np.asarray(array.view(np.uint8) != 0)
    with np.errstate(all="ignore"):
        return array.astype(dtype, copy=False)


def _external(tensor: TensorProto, file: File) -> Array:
    fields = {entry.key: entry.value for entry in tensor.external_data}
    dtype, count = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type), math.prod(tensor.dims)
    length = byte_count(dtype, count) if dtype in ROWS else count * dtype.itemsize
    if int(fields.get("length", length)) != length:
        raise ValueError(f"it takes {length:,} bytes, not {fields['length']}")
    data = file.read(fields["location"], int(fields.get("offset", 0)), length)
    if length == count * dtype.itemsize:
        return np.frombuffer(data, dtype).reshape(tuple(tensor.dims))
    packed = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
    return onnx.numpy_helper.to_array(packed)
