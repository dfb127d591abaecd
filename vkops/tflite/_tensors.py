"""Reads one tensor's type, quantization and data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from vkops._arguments import Shape
from vkops._dtypes import COMPLEX64, DTYPES, INT8, INT32, QUANTIZED_DTYPES, Array, DType, as_dtype
from vkops._errors import ModelError
from vkops._model.graph import Slot, check_size
from vkops._quant import Quant, per_tensor
from vkops._spec import MAX_RANK, Spec
from vkops.tflite._file import File, checked_index, enum_names, int32_field
from vkops.tflite._sparsity import densified

PACKED_BITS = {"INT4": 4, "INT2": 2}  # the types with several elements to a byte

_STORED_DTYPES: dict[str, DType] = {
    **dict.fromkeys(PACKED_BITS, np.dtype("int8")),
    **{name.upper(): np.dtype(name) for name in map(str, (*DTYPES, COMPLEX64))},
}
_BLOCKWISE = 2  # among the kinds of QuantizationDetails
_EXTERNAL_BUFFER_FIELD = 10  # newer than the package's accessors


@dataclass(frozen=True)
class Role:
    """What the graph does with a tensor, as far as that decides how it is read."""

    constant: bool
    requantized: bool  # QUANTIZE reads or writes it; no other kernel reads an int32's scale


def read_slot(
    file: File, tensors: Sequence[Any], index: int, buffers: Sequence[Array], role: Role
) -> Slot:
    """`tensors` are all those of its subgraph."""
    tensor = tensors[index]
    name = file.text(tensor.Name())
    kind = enum_names("TensorType").get(tensor.Type(), str(tensor.Type()))
    if kind == "RESOURCE" and not role.constant:  # a variable's handle
        return Slot(name, Spec((), INT32), kind, (), None)
    if kind not in _STORED_DTYPES:
        raise ModelError(f"vkops lacks its type, {kind}")
    dtype = _STORED_DTYPES[kind]
    shape = file.numbers(tensor.ShapeAsNumpy()).tolist()
    if len(shape) > MAX_RANK:
        raise ModelError(f"rank {len(shape)} is past the limit of {MAX_RANK}")
    scaled = dtype in QUANTIZED_DTYPES or (dtype == INT32 and role.requantized)
    if scaled and role.constant and _is_blockwise(table := tensor.Quantization()):
        dtype = as_dtype("int4") if kind in PACKED_BITS else dtype
        quant: Quant | None = _block_quant(file, table, tensors, buffers, shape)
    else:
        quant = read_quant(file, tensor.Quantization()) if scaled else None
    spec = check_size(Spec(shape, dtype, quant))
    free_axes = np.flatnonzero(file.numbers(tensor.ShapeSignatureAsNumpy())[: spec.ndim] < 0)
    buffer = buffers[checked_index("buffer", tensor.Buffer(), len(buffers))]
    data, is_variable = None, role.constant and tensor.IsVariable()
    if is_variable:
        data = _first_value(file, buffer, spec)
    elif role.constant:
        data = _data(file, tensor, kind, buffer, spec).astype(dtype, copy=False)
    return Slot(name, spec, kind, tuple(free_axes.tolist()), data, is_variable, resizable=True)


def read_quant(file: File, table: Any) -> Quant | None:
    if table is None:
        return None
    if table.DetailsType():
        raise ModelError(
            "vkops lacks multi-axis and custom quantization, and blocks but of weights"
        )
    scales = file.numbers(table.ScaleAsNumpy())
    if scales.size <= 1 and not np.any(scales.view(np.uint32)):
        return None
    zero_points = file.numbers(table.ZeroPointAsNumpy()).tolist() or [0]
    if scales.size == 1:
        return Quant(scales, zero_points[0])
    # A channel whose weights are all 0 may have a scale of 0. The least scale acts the same.
    scales = np.where(scales.view(np.uint32), scales, np.finfo(np.float32).smallest_subnormal)
    return Quant(scales, zero_points, table.QuantizedDimension())


def _is_blockwise(table: Any) -> bool:
    return table is not None and table.DetailsType() == _BLOCKWISE and table.Details() is not None


def _block_quant(
    file: File, table: Any, tensors: Sequence[Any], buffers: Sequence[Array], shape: Sequence[int]
) -> Quant:
    """Blocks run along the last axis. Their scales, and any zero points, are other tensors."""
    details = SimpleNamespace(_tab=table.Details())  # the package has no accessors for it
    scales, zero_points, size = (int32_field(details, place) for place in range(3))
    if not shape or size < 1 or shape[-1] % size:
        raise ModelError(f"blocks of {size} do not make up the last axis of shape {tuple(shape)}")
    blocks = (*shape[:-1], shape[-1] // size)

    def by_block(index: int) -> Array:
        tensor = tensors[checked_index("tensor", index, len(tensors))]
        kind = enum_names("TensorType").get(tensor.Type())
        if kind not in _STORED_DTYPES:
            raise ModelError(f"its blocks' scales or zero points are of type {kind}")
        buffer = buffers[checked_index("buffer", tensor.Buffer(), len(buffers))]
        file.spend(8 * buffer.size)
        return _values(buffer, kind, blocks)

    # Without zero points, some converters write -1, and others leave the field at 0.
    return Quant(
        by_block(scales), by_block(zero_points) if zero_points > 0 else 0, len(shape) - 1, size
    )


def _first_value(file: File, buffer: Array, spec: Spec) -> Array:
    """That of a variable. LiteRT heeds the zero point of int8 alone."""
    if buffer.size:
        raise ModelError("it is both a variable and a constant")
    file.spend(spec.nbytes)
    is_offset = spec.quant is not None and spec.dtype == INT8
    return np.full(spec.shape, per_tensor("it", spec.quant)[1] if is_offset else 0, spec.dtype)


def _data(file: File, tensor: Any, kind: str, buffer: Array, spec: Spec) -> Array:
    if int32_field(tensor, _EXTERNAL_BUFFER_FIELD):
        raise ModelError("its data is in an external file; convert the model again as one file")
    if spec.size and not buffer.size:
        raise ModelError("it is read, but it has no data and no op writes it")
    file.spend(spec.nbytes)
    if tensor.Sparsity() is None:
        return _values(buffer, kind, spec.shape)
    return densified(file, tensor.Sparsity(), spec, lambda count: _values(buffer, kind, (count,)))


def _values(buffer: Array, kind: str, shape: Shape) -> Array:
    dtype, count = _STORED_DTYPES[kind], math.prod(shape)
    bits = PACKED_BITS.get(kind, 8 * dtype.itemsize)
    nbytes = (count * bits + 7) // 8
    if buffer.size < nbytes:  # LiteRT ignores any padding after them
        raise ModelError(
            f"{kind} of shape {shape} takes {nbytes:,} bytes, but its buffer has {buffer.size:,}"
        )
    buffer = buffer[:nbytes]
    if kind in PACKED_BITS:  # the lowest bits first
        at_the_top = buffer[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        buffer = at_the_top.view(np.int8).ravel()[:count] >> 8 - bits
    return np.asarray((buffer != 0 if kind == "BOOL" else buffer.view(dtype)).reshape(shape))
