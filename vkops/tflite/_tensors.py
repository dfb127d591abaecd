"""Reads one tensor's type, quantization and data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vkops._arguments import Shape
from vkops._dtypes import DTYPES, NARROWED, QUANTIZED_DTYPES, Array, DType
from vkops._errors import ModelError
from vkops._quant import Quant
from vkops._spec import MAX_RANK, Spec
from vkops.tflite._file import File, checked_index, enum_names
from vkops.tflite._graph import Slot, check_size
from vkops.tflite._sparsity import densified

_STORED_DTYPES = {
    "INT4": np.dtype("int8"),
    **{name.upper(): np.dtype(name) for name in ("int64", "uint64", "float64", *map(str, DTYPES))},
}


def read_slot(file: File, tensor: Any, buffers: Sequence[Array], *, constant: bool) -> Slot:
    name = file.text(tensor.Name())
    kind = enum_names("TensorType").get(tensor.Type(), str(tensor.Type()))
    if kind not in _STORED_DTYPES:
        raise ModelError(f"vkops lacks its type, {kind}")
    stored = _STORED_DTYPES[kind]
    dtype = NARROWED[stored.kind] if stored.itemsize > 4 else stored
    shape = file.numbers(tensor.ShapeAsNumpy()).tolist()
    if len(shape) > MAX_RANK:
        raise ModelError(f"rank {len(shape)} is past the limit of {MAX_RANK}")
    spec = check_size(Spec(shape, dtype, _quant(file, tensor.Quantization(), dtype)))
    free_axes = np.flatnonzero(file.numbers(tensor.ShapeSignatureAsNumpy())[: spec.ndim] < 0)
    buffer = buffers[checked_index("buffer", tensor.Buffer(), len(buffers))]
    data = _data(file, tensor, kind, buffer, spec) if constant else None
    return Slot(name, spec, tuple(free_axes.tolist()), data)


def _quant(file: File, table: Any, dtype: DType) -> Quant | None:
    # No kernel reads the scale of a float or of an int32, not even a bias's.
    if table is None or dtype not in QUANTIZED_DTYPES:
        return None
    if table.DetailsType():
        raise ModelError("vkops lacks blockwise and custom quantization")
    scales = file.numbers(table.ScaleAsNumpy())
    if not np.any(scales.view(np.uint32)):
        return None
    zero_points = file.numbers(table.ZeroPointAsNumpy()).tolist() or [0]
    if scales.size == 1:
        return Quant(scales, zero_points[0])
    # A channel whose weights are all 0 may have a scale of 0. The least scale acts the same.
    scales = np.where(scales.view(np.uint32), scales, np.finfo(np.float32).smallest_subnormal)
    return Quant(scales, zero_points, table.QuantizedDimension())


def _data(file: File, tensor: Any, kind: str, buffer: Array, spec: Spec) -> Array:
    if tensor.IsVariable():
        raise ModelError("it is a variable, and vkops keeps no state between calls")
    if spec.size and not buffer.size:
        raise ModelError("it is read, but it has no data and no op writes it")
    file.spend(spec.nbytes)
    if tensor.Sparsity() is None:
        values = _values(buffer, kind, spec.shape)
    else:
        values = densified(file, tensor.Sparsity(), spec, lambda n: _values(buffer, kind, (n,)))
    if values.dtype == spec.dtype:
        return values
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        narrowed = values.astype(spec.dtype)
    if spec.dtype.kind != "f" and np.any(narrowed != values):
        raise ModelError(f"it holds {values[narrowed != values][0]}, which does not fit 32 bits")
    return narrowed


def _values(buffer: Array, kind: str, shape: Shape) -> Array:
    dtype, count = _STORED_DTYPES[kind], math.prod(shape)
    nbytes = (count + 1) // 2 if kind == "INT4" else count * dtype.itemsize
    if buffer.size != nbytes:
        raise ModelError(
            f"{kind} of shape {shape} takes {nbytes:,} bytes, but its buffer has {buffer.size:,}"
        )
    if kind == "INT4":  # two to a byte, the low half first
        buffer = np.stack([buffer << 4, buffer], axis=1).view(np.int8).ravel()[:count] >> 4
    return np.asarray((buffer != 0 if kind == "BOOL" else buffer.view(dtype)).reshape(shape))
