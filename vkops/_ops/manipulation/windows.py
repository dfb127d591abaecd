"""A tensor as windows, or as lines."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from vkops._arguments import Axes, ShapeLike, axis_index, integers
from vkops._errors import ArgumentError, ShapeError
from vkops._kernels.index_map import Axis, IndexMap
from vkops._ops.decorators import array_op
from vkops._ops.manipulation.joining import check_sections, stack
from vkops._ops.manipulation.shape import moveaxis
from vkops._ops.operands import as_tensor, device_of
from vkops._ops.quantization.checks import resized
from vkops._ops.views import Viewed, copy_on_write, view_of
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@array_op
def sliding_window_view(x: TensorLike, window_shape: ShapeLike, axis: Axes = None) -> Tensor:
    """A read-only view of each window of `x`, which has a size for each of `axis`, or of all axes.

    The axes within a window come last.

    >>> vk.sliding_window_view([1, 2, 3], 2).tolist()
    [[1, 2], [2, 3]]
    """
    return view_of(_check_windows, as_tensor(x), window_shape, axis)


def _check_windows(x: Spec, index_map: IndexMap, window_shape: object, axis: object) -> Viewed:
    sizes = integers("window_shape", window_shape, minimum=0)
    along = range(x.ndim) if axis is None else integers("axis", axis)
    if len(sizes) != len(along):
        raise ShapeError(f"window_shape {sizes} needs a size for each of {len(along)} axes")
    axes = list(index_map.axes)
    for index, size in zip((axis_index(each, x.ndim) for each in along), sizes, strict=True):
        if size > axes[index].size:
            raise ShapeError(f"a window of shape {sizes} does not fit in shape {x.shape}")
        axes.append(Axis(size, axes[index].stride))
        axes[index] = Axis(axes[index].size - size + 1, axes[index].stride)
    windows = IndexMap(tuple(axes), index_map.offset)
    if x.quant is not None and x.quant.axis is not None:
        raise ArgumentError("windows would mix the channels' scales; dequantize first")
    return Viewed(resized(x, windows.shape), windows, is_writeable=False)


def apply_along_axis(
    func1d: Callable[..., TensorLike], axis: int, arr: TensorLike, *more: Any, **options: Any
) -> Tensor:
    """`func1d(line, *more, **options)` for each line along `axis`, which its results replace.

    It is a loop in Python, so an op that takes an `axis` itself is far quicker.

    >>> vk.apply_along_axis(lambda line: line[0] - line[1], 1, [[5, 1], [7, 2]]).tolist()
    [4, 5]
    """
    x = as_tensor(arr)
    lines = moveaxis(x, axis := axis_index(axis, x.ndim), -1)
    if 0 in (outer := lines.shape[:-1]):
        raise ShapeError(f"shape {x.shape} has no line along axis {axis} to call it on")
    check_sections(int(np.prod(outer)))
    first, *others = (
        as_tensor(func1d(lines[place], *more, **options), device_of(x))
        for place in np.ndindex(outer)
    )
    results = stack([first, *(each.astype(first.dtype, copy=False) for each in others)])
    results, inner = results.reshape(outer + first.shape), range(first.ndim)
    results = moveaxis(results, [len(outer) + n for n in inner], [axis + n for n in inner])
    return copy_on_write(results)
