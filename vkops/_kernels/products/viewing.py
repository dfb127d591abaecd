"""The geometry of a product that reads a view of x or w in place."""

import math
from dataclasses import replace

from vkops._dtypes import DType
from vkops._kernels.layout.codes import Border
from vkops._kernels.layout.composing import reshaped
from vkops._kernels.layout.index_map import IndexMap
from vkops._kernels.products.geometry import Matrices, Strides, Windows
from vkops._plan import VECTOR_BYTES

X, W = 0, 1
_BATCH_AXES = 2  # that there are push constants for
_FEW_READERS = 16  # rows or columns, which one tile covers
_BRIEF = 2**21  # multiplications, which take about as long as a dispatch does


def strided(geometry: Matrices, operand: int, view: IndexMap) -> Matrices | None:
    """There is one if the view's elements are adjacent along either axis of its matrices."""
    if len(geometry.axes) > _BATCH_AXES or view.border != Border.NONE:
        return None
    seen = reshaped(view, _shape(geometry, operand))
    if seen is None:
        return None
    *batches, lines, along = seen.axes
    turned = along.stride != 1 and along.size > 1
    if turned and lines.stride != 1 and lines.size > 1:
        return None
    dense = (_strides(IndexMap.dense(_shape(geometry, each))) for each in (X, W))
    strides = list(geometry.strides or dense)
    seen = replace(seen, axes=(*batches, along, lines)) if turned else seen
    strides[operand] = _strides(seen)
    return replace(
        geometry,
        strides=(strides[X], strides[W]),
        x_across=geometry.x_across ^ (turned and operand == X),
        w_across=geometry.w_across ^ (turned and operand == W),
    )


def loads_worse(dense: Matrices, viewed: Matrices, operand: int, dtype: DType) -> bool:
    """Whether narrower loads, repeated for each tile, would cost more than a copy of the view."""
    lines = (each.w_lines if operand == W else each.x_lines for each in (dense, viewed))
    before, after = (each.access(dtype, VECTOR_BYTES // dtype.itemsize) for each in lines)
    readers = dense.rows if operand == W else dense.columns
    work = dense.batches * dense.rows * dense.columns * dense.depth
    return after > before and readers > _FEW_READERS and work > _BRIEF


def padded(geometry: Windows, shape: tuple[int, ...], view: IndexMap) -> Windows | None:
    """There is one if the view only puts a border round each image of an x of this shape."""
    seen = reshaped(view, shape)
    if seen is None or seen.border != Border.CONSTANT or geometry.transposed:
        return None
    down, across = seen.axes[-2:] if geometry.channels_first else seen.axes[-3:-1]
    inside = replace(
        seen, axes=tuple(a._replace(size=a.extent, before=0, after=0) for a in seen.axes)
    )
    images = math.prod(shape) // (down.size * across.size)
    if not inside.is_identity() or inside.size != images * down.extent * across.extent:
        return None
    padding = geometry.padding[0] + down.before, geometry.padding[1] + across.before
    return replace(geometry, image=(down.extent, across.extent), padding=padding)


def _shape(geometry: Matrices, operand: int) -> tuple[int, ...]:
    """With an axis for each of the product's batch axes."""
    batches = [axis.size if (axis.x, axis.w)[operand] else 1 for axis in reversed(geometry.axes)]
    matrix = geometry.columns if operand == W else geometry.rows, geometry.depth
    return *batches, *(matrix[::-1] if operand == W and geometry.w_across else matrix)


def _strides(index_map: IndexMap) -> Strides:
    steps = [axis.stride if axis.size > 1 else 0 for axis in reversed(index_map.axes[:-1])]
    return Strides(index_map.offset, *steps, *[0] * (1 + _BATCH_AXES - len(steps)))
