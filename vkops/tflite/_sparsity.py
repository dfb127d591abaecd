"""Expands a sparse constant.

Some axes are cut into blocks, which adds an axis for each. The values are the leaves of a tree
with one level per axis, in the file's traversal order. A level is dense, or lists its children
as the rows of a CSR matrix do.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from vkops._dtypes import Array
from vkops._errors import ModelError
from vkops._spec import Spec
from vkops.tflite._file import File, enum_names, schema


def densified(file: File, sparsity: Any, spec: Spec, values: Callable[[int], Array]) -> Array:
    """The whole tensor. `values(count)` gives the stored elements."""
    order = file.numbers(sparsity.TraversalOrderAsNumpy()).tolist()
    blocked = file.numbers(sparsity.BlockMapAsNumpy()).tolist()
    _require(len(set(blocked)) == len(blocked) and set(blocked) <= set(range(spec.ndim)), "blocks")
    _require(sorted(order) == list(range(spec.ndim + len(blocked))), "traversal order")
    _require(sparsity.DimMetadataLength() == len(order), "number of levels")
    levels = {axis: sparsity.DimMetadata(place) for place, axis in enumerate(order)}

    sizes = list(spec.shape)
    strides = [math.prod(spec.shape[axis + 1 :]) for axis in range(spec.ndim)]
    for axis in blocked:
        block = levels[len(sizes)].DenseSize()
        _require(block > 0 and not sizes[axis] % block, "block size")
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block

    offsets = np.zeros(1, np.int64)
    for axis, level in levels.items():
        offsets = _children(file, level, offsets, sizes[axis], strides[axis])
    stored = values(offsets.size)
    dense = np.zeros(spec.size, stored.dtype)
    dense[offsets] = stored
    return dense.reshape(spec.shape)


def _children(file: File, level: Any, offsets: Array, size: int, stride: int) -> Array:
    """The offsets in the dense tensor, one level further down."""
    if level.Format() == schema().DimensionType.DENSE:
        _require(level.DenseSize() == size, "dense size")
        file.spend(8 * (offsets.size + 1) * size)
        return np.asarray(offsets[:, None] + np.arange(size) * stride).ravel()
    segments = _integers(file, level.ArraySegmentsType(), level.ArraySegments())
    indices = _integers(file, level.ArrayIndicesType(), level.ArrayIndices())
    counts = np.diff(segments)
    _require(segments.size == offsets.size + 1 and not np.any(counts < 0), "segments")
    _require(segments[0] == 0 and segments[-1] == indices.size, "segments")
    _require(not np.any((indices < 0) | (indices >= size)), "indices")
    return np.asarray(np.repeat(offsets, counts) + indices * stride)


def _integers(file: File, kind: int, table: Any) -> Array:
    name = enum_names("SparseIndexVector").get(kind, "NONE")
    _require(table is not None and name != "NONE", "index type")
    vector = getattr(schema(), name)()
    vector.Init(table.Bytes, table.Pos)
    return file.numbers(vector.ValuesAsNumpy()).astype(np.int64)


def _require(holds: object, part: str) -> None:
    if not holds:
        raise ModelError(f"its sparse layout is corrupt or out of range, in the {part}")
