"""Ops that repeat a tensor, once or more."""

from __future__ import annotations

from vkops._arguments import ShapeLike, integers
from vkops._errors import ShapeError
from vkops._kernels.layout.index_map import Axis, IndexMap
from vkops._kernels.layout.remap import Remap, remap
from vkops._ops.core import as_tensor
from vkops._ops.engine import apply, op
from vkops._ops.layout.channels import resized
from vkops._plan import Task
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def copy(x: TensorLike) -> Tensor:
    """The same tensor in memory of its own."""
    return apply(_check_copy, (as_tensor(x),))


def _check_copy(x: Spec) -> Task:
    return Remap(x, x, (IndexMap.dense(x.shape),))


@op
def broadcast_to(x: TensorLike, shape: ShapeLike) -> Tensor:
    """`x` repeated along new leading axes and axes of size 1, until it has `shape`.

    Unlike NumPy's, the result takes memory. Elementwise ops broadcast without it.

    >>> vk.broadcast_to([1, 2], (2, 2)).tolist()
    [[1, 2], [1, 2]]
    """
    return apply(_check_broadcast_to, (as_tensor(x),), shape)


def _check_broadcast_to(x: Spec, shape: object) -> Task:
    sizes = integers("shape", shape)
    axes = _with_rank(x, len(sizes))
    if len(axes) > len(sizes) or any(
        axis.size not in (1, size) for axis, size in zip(axes, sizes, strict=True)
    ):
        raise ShapeError(f"shape {x.shape} does not broadcast to {sizes}")
    return remap(x, resized(x, sizes), IndexMap.dense(x.shape).broadcast(sizes))


@op
def tile(x: TensorLike, reps: ShapeLike) -> Tensor:
    """`x` repeated `reps[i]` times along axis `i`. The two are lined up at their last axes.

    >>> vk.tile([1, 2], (2, 2)).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    return apply(_check_tile, (as_tensor(x),), reps)


def _check_tile(x: Spec, reps: object) -> Task:
    counts = integers("reps", reps, minimum=0)
    axes = _with_rank(x, len(counts))
    pairs = list(zip((1,) * (len(axes) - len(counts)) + counts, axes, strict=True))
    output = resized(x, [count * axis.size for count, axis in pairs])
    repeated = (part for count, axis in pairs for part in (Axis(count, 0), axis))
    return remap(x, output, IndexMap(tuple(repeated)))


def _with_rank(x: Spec, rank: int) -> tuple[Axis, ...]:
    """The axes of `x`, after as many of size 1 as bring them up to `rank`."""
    return (Axis(1, 0),) * (rank - x.ndim) + IndexMap.dense(x.shape).axes
