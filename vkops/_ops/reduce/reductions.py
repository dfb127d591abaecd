"""NumPy's reductions. Their names hide the built-in ones, so the checks have their own module."""

from collections.abc import Sequence
from typing import TypeAlias

from numpy.typing import DTypeLike

from vkops._ops.core import as_tensor
from vkops._ops.engine import apply, op
from vkops._ops.reduce.reduction_checks import (
    check_extreme,
    check_extreme_at,
    check_mean,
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
    """The sum over `axis`, or over all axes.

    Floats accumulate in float32, as a tree. Integers give int32, or uint32 if unsigned, and wrap.
    A quantized sum needs `out_quant`.
    """
    return apply(check_sum, (as_tensor(x),), axis, dtype, keepdims, out_quant)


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

    Integers are summed exactly, and give float32. A quantized mean has x's quantization unless
    `out_quant` is given.
    """
    return apply(check_mean, (as_tensor(x),), axis, dtype, keepdims, out_quant)


@op
def max(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest element over `axis`, or over all axes; NaN if there is one."""
    return apply(check_extreme, (as_tensor(x),), axis, keepdims, "max")


@op
def min(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The smallest element over `axis`, or over all axes; NaN if there is one."""
    return apply(check_extreme, (as_tensor(x),), axis, keepdims, "min")


@op
def any(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether some element over `axis`, or over all axes, has a real value other than 0."""
    return apply(check_truth, (as_tensor(x),), axis, keepdims, "any")


@op
def all(x: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether every element over `axis`, or over all axes, has a real value other than 0."""
    return apply(check_truth, (as_tensor(x),), axis, keepdims, "all")


@op
def argmax(x: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The int32 index of the first largest element, or first NaN, along `axis` or in flat order."""
    return apply(check_extreme_at, (as_tensor(x),), axis, keepdims, "max")


@op
def argmin(x: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The int32 index of the first least element, or first NaN, along `axis` or in flat order."""
    return apply(check_extreme_at, (as_tensor(x),), axis, keepdims, "min")
