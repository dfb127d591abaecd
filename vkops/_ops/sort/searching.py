"""Finding values in a sorted vector."""

from __future__ import annotations

from typing import Literal

from vkops._arguments import choice
from vkops._dtypes import INT32, UINT64, is_float, is_integer, is_signed, promote
from vkops._errors import ShapeError
from vkops._kernels.sort.search import Search
from vkops._ops.elementwise import astype, clip, dequantize
from vkops._ops.elementwise.operands import operand_pair
from vkops._ops.engine import apply, op
from vkops._ops.layout import take
from vkops._plan import Task
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def searchsorted(
    x: TensorLike,
    values: TensorLike,
    side: Literal["left", "right"] = "left",
    sorter: TensorLike | None = None,
) -> Tensor:
    """The int32 index at which each of `values` would go into the sorted vector `x`.

    It goes before equal elements, or after them if `side` is "right". If `x` is not sorted,
    `sorter` gives the indices that would sort it.

    >>> vk.searchsorted([1, 3, 3, 7], [0, 3, 9], side="right").tolist()
    [0, 3, 4]
    """
    x, values = comparable(x, values)
    if sorter is not None:
        ordered = take(x, sorter)
        if ordered.shape != x.shape:
            raise ShapeError(f"sorter has shape {ordered.shape}, and x has {x.shape}")
        x = ordered
    return apply(_check_searchsorted, (x, values), side)


def _check_searchsorted(x: Spec, values: Spec, side: object) -> Task:
    if x.ndim != 1:
        raise ShapeError(f"x must be a vector, not of shape {x.shape}")
    right = choice("side", side, ("left", "right")) == "right"
    return Search(Spec(values.shape, INT32), x, right)


def comparable(a: TensorLike, b: TensorLike) -> tuple[Tensor, Tensor]:
    """Both in one dtype, where an element of `a` compares with one of `b` as it did."""
    a, b = (real_values(x) if isinstance(x, Tensor) else x for x in (a, b))
    a, b = operand_pair(a, b, widens=True)
    common = promote(a.dtype, b.dtype)
    if is_float(common) and is_integer(a.dtype) and is_integer(b.dtype):
        return _as_uint64(a), _as_uint64(b)
    return astype(a, common), astype(b, common)


def _as_uint64(x: Tensor) -> Tensor:
    """No dtype holds both uint64 and signed values, but those that only one side has can merge."""
    if is_signed(x.dtype):
        return astype(clip(x, -1), UINT64) + 1
    return clip(x, None, 2**63) + 1


def real_values(x: Tensor) -> Tensor:
    return x if x.quant is None else dequantize(x)
