"""Indices as vectors: the rows of a table, or of the identity."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import axis_index, integer
from vkops._dtypes import FLOAT32, FOUR_BIT_DTYPES, as_dtype
from vkops._errors import QuantError, ShapeError
from vkops._kernels.common import ceil_div
from vkops._ops.creation.ranges import positions
from vkops._ops.decorators import op
from vkops._ops.indexing.take import (
    blame_for,
    check_index_dtype,
    check_range,
    host_indices,
    stored_rows,
    taken,
)
from vkops._ops.linalg.matmul import scales_of
from vkops._ops.manipulation.shape import expand_dims
from vkops._ops.operands import as_tensor, as_tensors, device_of
from vkops._ops.quantization.compressed import check_dequantize, in_blocks
from vkops._ops.quantization.conversions import dequantize
from vkops._quant import Quant
from vkops._tensor import Tensor, TensorLike


@op
def embedding(table: TensorLike, indices: TensorLike, *, dtype: DTypeLike | None = None) -> Tensor:
    """The real values of the rows of `table`, [rows, size], at `indices`.

    The table may be quantized, with a scale for each row or for each block of a row, so it can also
    be the weights of `linear`. Only the rows that are asked for are unpacked. The result has
    `dtype`: by default a plain table's own, and otherwise float32. Indices are as in `take`.

    >>> table = vk.asarray([[1, 2], [3, 4]], "int4", quant=vk.Quant([0.5, 2.0], axis=0))
    >>> vk.embedding(table, [1, 0]).tolist()
    [[6.0, 8.0], [0.5, 1.0]]
    """
    table = as_tensors(table, indices)[0] if isinstance(indices, Tensor) else as_tensor(table)
    if table.ndim != 2:
        raise ShapeError(f"the table must be [rows, size], not of shape {table.shape}")
    blame = blame_for(indices, "embedding")
    if not isinstance(indices, Tensor):
        check_range(indices := host_indices(indices), len(table))
    picks, quant = as_tensors(table, indices)[1], table.quant
    check_index_dtype(picks.spec)
    rows = stored_rows(table, picks, FOUR_BIT_DTYPES.get(table.dtype, table.dtype), blame)
    if quant is None:
        return rows if dtype is None else rows.astype(dtype)
    wanted = FLOAT32 if dtype is None else as_dtype(dtype)
    if quant.axis is None or (quant.axis == 1 and not quant.block_size):
        axis = None if quant.axis is None else -1
        return dequantize(rows.with_quant(Quant(quant.scale, quant.zero_point, axis)), wanted)
    if quant.axis == 0 and quant.block_size:
        raise QuantError(
            "blocks must run along the rows, which is axis 1; dequantize the table first"
        )
    if not rows.size:
        return dequantize(rows.with_quant(Quant(1)), wanted)
    block = quant.block_size or table.shape[1]
    parameters = _of_blocks(table, quant, picks.ravel(), ceil_div(table.shape[1], block))
    return in_blocks(check_dequantize, rows, picks.ndim, block, parameters, wanted)


def _of_blocks(table: Tensor, quant: Quant, picks: Tensor, blocks: int) -> list[Tensor]:
    """The scales and zero points of some rows, from the words that the products also read."""
    words = taken(scales_of(table, lines=len(table)), picks, 0)
    scales, zeros = words.view(FLOAT32)[:, :blocks, None, None], quant.zero_point
    if isinstance(zeros, int):
        return list(as_tensors(scales, np.int32(zeros)))
    stored = words.view(FOUR_BIT_DTYPES.get(table.dtype, table.dtype))
    first = blocks * words.dtype.itemsize // stored.dtype.itemsize
    return [scales, stored[:, first : first + blocks, None, None]]


@op
def one_hot(
    indices: TensorLike, depth: int, *, axis: int = -1, dtype: DTypeLike = "float32"
) -> Tensor:
    """For each index, `depth` zeros along a new `axis`, with a one at that place.

    An index that is negative or past the end gives only zeros.

    >>> vk.one_hot([2, 0, -1], 3, dtype="int8").tolist()
    [[0, 0, 1], [1, 0, 0], [0, 0, 0]]
    """
    wanted = as_tensor(indices if isinstance(indices, Tensor) else host_indices(indices))
    check_index_dtype(wanted.spec)
    axis = axis_index(axis, wanted.ndim + 1)
    classes = positions(integer("depth", depth, minimum=0), device_of(wanted))
    classes = classes.reshape(classes.size, *[1] * (wanted.ndim - axis))
    return (expand_dims(wanted, axis) == classes).astype(dtype)
