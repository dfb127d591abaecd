"""The variance and the standard deviation."""

from __future__ import annotations

from numpy.typing import DTypeLike

from vkops._arguments import real
from vkops._dtypes import FLOAT32, is_integer
from vkops._errors import ArgumentError
from vkops._ops.core import as_tensor
from vkops._ops.elementwise import astype, sqrt
from vkops._ops.engine import apply, op
from vkops._ops.reduce import reductions
from vkops._ops.reduce.reduction_checks import (
    check_row_variance,
    check_spread,
    float_result,
    is_along_rows,
    require_plain,
)
from vkops._ops.reduce.reductions import Axes
from vkops._tensor import Tensor, TensorLike


@op
def var(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The variance over `axis`, or over all axes, in the dtype of `mean` or in `dtype`.

    The squared distances from the mean are divided by their number less `ddof`, or less
    `correction`, which is its other name. A large mean costs no accuracy.

    >>> vk.var([1e7, 1e7 + 1, 1e7 + 2], ddof=1).item()
    1.0
    """
    return _variance(as_tensor(x), axis, dtype, ddof, correction, keepdims, root=False)


@op
def std(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The standard deviation: the square root of `var`, whose arguments it takes.

    >>> vk.std([[1, 5], [3, 5]], axis=0).tolist()
    [1.0, 0.0]
    """
    return _variance(as_tensor(x), axis, dtype, ddof, correction, keepdims, root=True)


def _variance(
    x: Tensor,
    axis: Axes,
    dtype: DTypeLike | None,
    ddof: float | Tensor,
    correction: float | None,
    keepdims: bool,
    *,
    root: bool,
) -> Tensor:
    require_plain(x.spec)
    result = float_result(x.dtype, dtype)
    if correction is not None and (isinstance(ddof, Tensor) or ddof != 0):
        raise ArgumentError("ddof and correction are the same thing; give one")
    lost = ddof if correction is None else correction
    if is_integer(x.dtype) and x.dtype.itemsize >= FLOAT32.itemsize and x.size:
        # float32 would round large integers. Their distances from the least are exact.
        x = astype(x - reductions.min(x, axis, keepdims=True), f"uint{8 * x.dtype.itemsize}")
    if not isinstance(lost, Tensor) and is_along_rows(x.spec, axis):
        return apply(check_row_variance, (x,), axis, keepdims, real("ddof", lost), result, root)
    variance = _in_several_ops(x, axis, lost, keepdims)
    return astype(sqrt(variance) if root else variance, result)


def _in_several_ops(x: Tensor, axis: Axes, lost: float | Tensor, keepdims: bool) -> Tensor:
    centre = reductions.mean(x, axis, FLOAT32, keepdims=True)
    spread = apply(check_spread, (x, centre), axis, keepdims)
    count = x.size // max(spread.size, 1)
    if isinstance(lost, Tensor):
        return spread / (count - astype(lost.reshape(()), FLOAT32)).clip(0)
    return spread / max(count - real("ddof", lost), 0.0)
