"""Reductions that pass over NaN. Where `x` cannot hold one, each is the plain reduction."""

from __future__ import annotations

import math
from collections.abc import Callable

from numpy.typing import DTypeLike

import vkops as vk
from vkops._dtypes import FLOAT32, is_float
from vkops._ops.core import as_tensor
from vkops._ops.engine import op
from vkops._ops.reduce.reduction_checks import float_result, require_plain
from vkops._ops.reduce.reductions import Axes
from vkops._tensor import Tensor, TensorLike


@op
def nansum(
    x: TensorLike, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """`sum`, with 0 in place of each NaN.

    >>> vk.nansum([1, np.nan, 2]).item()
    3.0
    """
    x = as_tensor(x)
    require_plain(x.spec)
    numbers = vk.where(vk.isnan(x), 0, x) if is_float(x.dtype) else x
    return vk.sum(numbers, axis, dtype, keepdims=keepdims)


@op
def nanmean(
    x: TensorLike, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """`mean` of the elements that are not NaN; NaN where there are none.

    >>> vk.nanmean([1, np.nan, 2]).item()
    1.5
    """
    x = as_tensor(x)
    if not is_float(x.dtype):
        return vk.mean(x, axis, dtype, keepdims=keepdims)
    count = vk.sum(~vk.isnan(x), axis, keepdims=keepdims)
    return (nansum(x, axis, FLOAT32, keepdims=keepdims) / count).astype(
        float_result(x.dtype, dtype)
    )


@op
def nanmax(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """`max` of the elements that are not NaN; NaN where there are none.

    >>> vk.nanmax([1, np.nan, 2]).item()
    2.0
    """
    return _extreme(vk.max, -math.inf, as_tensor(x), axis, keepdims)


@op
def nanmin(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """`min` of the elements that are not NaN; NaN where there are none.

    >>> vk.nanmin([1, np.nan, 2]).item()
    1.0
    """
    return _extreme(vk.min, math.inf, as_tensor(x), axis, keepdims)


def _extreme(
    reduce: Callable[..., Tensor], loser: float, x: Tensor, axis: Axes, keepdims: bool
) -> Tensor:
    if not is_float(x.dtype):
        return reduce(x, axis, keepdims=keepdims)
    missing = vk.isnan(x)
    found = reduce(vk.where(missing, loser, x), axis, keepdims=keepdims)
    return vk.where(vk.all(missing, axis, keepdims=keepdims), math.nan, found)
