"""NumPy's reductions. Their names hide the built-in ones, so the checks have their own module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from numpy.typing import DTypeLike

from vkops._dtypes import is_long
from vkops._ops.core import as_tensor
from vkops._ops.engine import apply, op
from vkops._ops.reduce.reduction_checks import (
    check_extreme,
    check_extreme_at,
    check_mean,
    check_prod,
    check_sum,
    check_truth,
)
from vkops._quant import Quant
from vkops._tensor import Tensor, TensorLike

Axes: TypeAlias = int | Sequence[int] | None


@op
def sum(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out_quant: Quant | None = None,
) -> Tensor:
    """The sum of the elements. Floats are summed in float32, as a tree, and integers wrap.

    Args:
        x: the tensor.
        axis: the axis or axes to sum over; all of them by default.
        dtype: the result's. By default floats keep theirs, and integers have at least 32 bits.
        keepdims: keep those axes, with size 1, so that the result broadcasts against `x`.
        out_quant: the result's quantization, which a quantized `x` needs.

    >>> vk.sum([[1, 2], [3, 4]], axis=1, keepdims=True).tolist()
    [[3], [7]]
    """
    return apply(check_sum, (as_tensor(x),), axis, dtype, keepdims, out_quant)


@op
def prod(
    x: TensorLike, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Tensor:
    """The product over `axis`, or over all axes, in the dtype of `sum` or in `dtype`.

    Integers wrap. Of floats, only the whole product can overflow or vanish.

    >>> vk.prod([[1, 2], [3, 4]], axis=0).tolist()
    [3, 8]
    """
    return apply(check_prod, (as_tensor(x),), axis, dtype, keepdims)


@op
def mean(
    x: TensorLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out_quant: Quant | None = None,
) -> Tensor:
    """The mean over `axis`, or over all axes. The mean of nothing is NaN.

    Integers give float32 unless `dtype` names another float, and those of up to 32 bits are summed
    exactly. A quantized mean has x's quantization unless `out_quant` is given. `keepdims` is as in
    `sum`.

    >>> vk.mean([[1, 2], [3, 4]], axis=1).tolist()
    [1.5, 3.5]
    """
    return apply(check_mean, (as_tensor(x),), axis, dtype, keepdims, out_quant)


@op
def max(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest element, or NaN if there is one. `axis` and `keepdims` are as in `sum`.

    >>> vk.max([[1, 4], [3, 2]], axis=1).tolist()
    [4, 3]
    """
    return apply(check_extreme, (as_tensor(x),), axis, keepdims, "max")


@op
def min(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The smallest element, or NaN if there is one. `axis` and `keepdims` are as in `sum`.

    >>> vk.min([[1, 4], [3, 2]], axis=1).tolist()
    [1, 2]
    """
    return apply(check_extreme, (as_tensor(x),), axis, keepdims, "min")


@op
def any(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether some element has a real value other than 0. `axis` and `keepdims` are as in `sum`.

    >>> vk.any([[0, 0], [0, 2]], axis=1).tolist()
    [False, True]
    """
    return apply(check_truth, (as_tensor(x),), axis, keepdims, "any")


@op
def all(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether every element has a real value other than 0. `axis` and `keepdims` are as in `sum`.

    >>> vk.all([[1, 2], [0, 2]], axis=1).tolist()
    [True, False]
    """
    return apply(check_truth, (as_tensor(x),), axis, keepdims, "all")


@op
def argmax(x: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The int32 index of the first largest element, or of the first NaN.

    It counts along `axis`, or else through the flattened tensor. `keepdims` is as in `sum`.

    >>> vk.argmax([[1, 4, 4], [3, 2, 0]], axis=1).tolist()
    [1, 0]
    """
    return _extreme_at(as_tensor(x), axis, keepdims, "max")


@op
def argmin(x: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The int32 index of the first smallest element, or of the first NaN.

    It counts along `axis`, or else through the flattened tensor. `keepdims` is as in `sum`.

    >>> vk.argmin([[1, 4, 4], [3, 2, 0]], axis=1).tolist()
    [0, 2]
    """
    return _extreme_at(as_tensor(x), axis, keepdims, "min")


def _extreme_at(x: Tensor, axis: int | None, keepdims: bool, which: str) -> Tensor:
    if is_long(x.dtype):  # a state has no room for both 64 bits and a place
        x, which = x == apply(check_extreme, (x,), axis, True, which), "max"
    return apply(check_extreme_at, (x,), axis, keepdims, which)
