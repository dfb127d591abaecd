"""Ops that give the same bytes another shape, with no copy."""

from __future__ import annotations

import math
from collections.abc import Sequence

from vkops._arguments import ShapeLike, axis_indices, integers
from vkops._errors import ShapeError
from vkops._ops.core import as_tensor
from vkops._ops.engine import apply, op, takes_compressed
from vkops._ops.layout.channels import followed, reshaped
from vkops._plan import Alias
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def reshape(x: TensorLike, shape: ShapeLike, *, copy: bool | None = None) -> Tensor:
    """The same elements in another `shape`, with no copy. One size may be -1, for what is left.

    `copy` changes nothing, as shared memory cannot be told from a copy.

    >>> vk.reshape([1, 2, 3, 4], (2, -1)).tolist()
    [[1, 2], [3, 4]]
    """
    return apply(_check_reshape, (as_tensor(x),), shape)


@takes_compressed
def _check_reshape(x: Spec, shape: object) -> Alias:
    asked = integers("shape", shape)
    if asked.count(-1) > 1 or min(asked, default=0) < -1:
        raise ShapeError(f"shape {asked} may have one -1, and no other negative size")
    known = abs(math.prod(asked))
    sizes = tuple(x.size // known if size == -1 and known else size for size in asked)
    if -1 in sizes or math.prod(sizes) != x.size:
        raise ShapeError(f"shape {x.shape} has {x.size} elements, which do not make shape {asked}")
    return Alias(reshaped(x, sizes))


@op
def squeeze(x: TensorLike, axis: int | Sequence[int] | None = None) -> Tensor:
    """`x` without the axes of size 1 that `axis` names, or without all such axes. There is no copy.

    >>> vk.squeeze(np.zeros((1, 3, 1)), axis=0).shape
    (3, 1)
    """
    return apply(_check_squeeze, (as_tensor(x),), axis)


@takes_compressed
def _check_squeeze(x: Spec, axis: object) -> Alias:
    named = axis_indices(axis, x.ndim)
    for index in named:
        if axis is not None and x.shape[index] != 1:
            raise ShapeError(f"axis {index} of shape {x.shape} has size {x.shape[index]}, not 1")
    kept = [index for index, size in enumerate(x.shape) if size != 1 or index not in named]
    return Alias(followed(x, [x.shape[index] for index in kept], kept))


@op
def expand_dims(x: TensorLike, axis: int | Sequence[int]) -> Tensor:
    """`x` with new axes of size 1, at the positions `axis` of the result. There is no copy.

    >>> vk.expand_dims([1, 2, 3], (0, -1)).shape
    (1, 3, 1)
    """
    return apply(check_expand_dims, (as_tensor(x),), axis)


@takes_compressed
def check_expand_dims(x: Spec, axis: object) -> Alias:
    origins: list[int | None] = list(range(x.ndim))
    for index in sorted(axis_indices(axis, x.ndim + len(integers("axis", axis)))):
        origins.insert(index, None)
    shape = [1 if origin is None else x.shape[origin] for origin in origins]
    return Alias(followed(x, shape, origins))
