"""NumPy's older ways to pick and to assign by a mask."""

from __future__ import annotations

from typing import Unpack

from vkops._dtypes import BOOL
from vkops._errors import ShapeError
from vkops._ops.creation.ranges import positions
from vkops._ops.decorators import Output, op
from vkops._ops.indexing.assignment import converted
from vkops._ops.indexing.subscripts import EVERYTHING
from vkops._ops.indexing.take import taken
from vkops._ops.logic import where
from vkops._ops.operands import as_tensor, as_tensors, device_of
from vkops._ops.sorting import true_places
from vkops._ops.updating import target
from vkops._tensor import Tensor, TensorLike


@op
def compress(
    condition: TensorLike, x: TensorLike, axis: int | None = None, **output: Unpack[Output]
) -> Tensor:
    """The slices along `axis`, or the elements, where the vector `condition` holds. It waits.

    >>> vk.compress([False, True], [[1, 2], [3, 4]], 0).tolist()
    [[3, 4]]
    """
    x, condition = as_tensors(x, condition)
    if condition.ndim != 1:
        raise ShapeError(f"condition must be a vector, not of shape {condition.shape}")
    return taken(x, true_places(condition, hint="use vk.where"), axis, "compress")


@op
def extract(condition: TensorLike, x: TensorLike) -> Tensor:
    """The elements where `condition` holds, with both flattened. It waits.

    >>> vk.extract([[0, 1], [1, 0]], [[1, 2], [3, 4]]).tolist()
    [2, 3]
    """
    x, condition = as_tensors(x, condition)
    return compress(condition.ravel(), x)


@op
def putmask(x: Tensor, mask: TensorLike, values: TensorLike) -> None:
    """Assign to `x` wherever `mask` holds. `values` is repeated, flat, to the size of `x`.

    >>> x = vk.zeros(3, "int32")
    >>> vk.putmask(x, [True, False, True], [7, 8])
    >>> x.tolist()
    [7, 0, 7]
    """
    target(x)
    chosen, new = as_tensor(mask, device_of(x)).astype(BOOL), converted(x, EVERYTHING, values)
    if chosen.size != x.size:
        raise ShapeError(f"mask has {chosen.size} elements, and x has {x.size}")
    if new.size:
        new = taken(new, positions(x.size, device_of(x)) % new.size)
        x[...] = where(chosen.reshape(x.shape), new.reshape(x.shape), x)
