"""Windows as the columns of a matrix. So convolutions are products, which have float64 kernels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import vkops as vk
from vkops._errors import ShapeError
from vkops._ops.nn.windows import WindowAxis, window_cells
from vkops._tensor import Tensor


def by_tap_and_position(path: WindowAxis, axis: int, rank: int) -> Tensor:
    """The cells of one of `rank` axes, shaped to broadcast to [*window, *positions]."""
    if path.positions < 1:
        raise ShapeError(f"a window of {path.span} is larger than its padded axis")
    shape = [1] * 2 * rank
    shape[axis], shape[rank + axis] = path.taps, path.positions
    return window_cells(path).T.reshape(shape)


def _cells(paths: Sequence[WindowAxis]) -> list[Tensor]:
    return [by_tap_and_position(path, axis, len(paths)) for axis, path in enumerate(paths)]


def folded(columns: Tensor, paths: Sequence[WindowAxis]) -> Tensor:
    """Add up [batch, channels * taps, positions] into images."""
    taps, places = [each.taps for each in paths], [each.positions for each in paths]
    planes = len(columns), columns.shape[1] // math.prod(taps)
    sizes = (each.before + each.extent + max(each.after, 0) for each in paths)
    padded = vk.zeros((*planes, *sizes), columns.dtype)
    vk.add_at(padded, (..., *_cells(paths)), columns.reshape(*planes, *taps, *places))
    return padded[(..., *(slice(each.before, each.before + each.extent) for each in paths))]


def convolved(x: Tensor, w: Tensor, paths: Sequence[WindowAxis], groups: int) -> Tensor:
    if groups < 1 or len(w) % groups or x.shape[1] != groups * w.shape[1]:
        raise ShapeError(f"shapes {x.shape} and {w.shape} do not make {groups} groups")
    places, depth = [each.positions for each in paths], math.prod(w.shape[1:])
    padded = vk.pad(x, [(0, 0), (0, 0), *((each.before, each.after) for each in paths)])
    columns = padded[(..., *_cells(paths))].reshape(len(x), groups, depth, math.prod(places))
    return (w.reshape(groups, len(w) // groups, depth) @ columns).reshape(len(x), len(w), *places)


def spread(x: Tensor, w: Tensor, crops: Sequence[WindowAxis], groups: int) -> Tensor:
    """The transpose of `convolved`. The paths' padding is what to crop from the result."""
    if groups < 1 or len(w) % groups or x.shape[1] != len(w):
        raise ShapeError(f"shapes {x.shape} and {w.shape} do not make {groups} groups")
    depth, rows, places = len(w) // groups, math.prod(w.shape[1:]), math.prod(x.shape[2:])
    columns = w.reshape(groups, depth, rows).mT @ x.reshape(len(x), groups, depth, places)
    paths = [
        replace(p, extent=(p.extent - 1) * p.stride + p.span - p.before - p.after) for p in crops
    ]
    return folded(columns.reshape(len(x), groups * rows, places), paths)
