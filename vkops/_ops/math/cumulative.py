"""Running sums and products, and the differences that undo them."""

from __future__ import annotations

from typing import Literal, Unpack

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import axis_index, flag, integer
from vkops._dtypes import BOOL, FLOAT64
from vkops._errors import ArgumentError
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import literal
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.scan import Scan
from vkops._kernels.task import Task
from vkops._ops.decorators import Output, op
from vkops._ops.engine import apply
from vkops._ops.manipulation.joining import concatenate
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.operands import as_tensor, as_tensors, device_of
from vkops._ops.quantization.checks import require_plain
from vkops._ops.reductions import accumulating, double_product, is_double_product
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def cumulative_sum(
    x: TensorLike,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """The running sum along `axis`, which only a vector can leave out.

    The result has the dtype of `sum`, or `dtype`. With `include_initial` it starts with a 0, and
    is one longer.

    >>> vk.cumulative_sum([1, 2, 3], include_initial=True).tolist()
    [0, 1, 3, 6]
    """
    return _cumulative("sum", as_tensor(x), axis, dtype, include_initial)


@op
def cumulative_prod(
    x: TensorLike,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """The running product along `axis`, which only a vector can leave out.

    The result has the dtype of `prod`, or `dtype`. With `include_initial` it starts with a 1, and
    is one longer.

    >>> vk.cumulative_prod([2, 3, 4]).tolist()
    [2, 6, 24]
    """
    return _cumulative("prod", as_tensor(x), axis, dtype, include_initial)


@op
def cumsum(
    x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None, **output: Unpack[Output]
) -> Tensor:
    """The running sum along `axis`, or of the flattened elements, in `sum`'s dtype or `dtype`.

    >>> vk.cumsum([[1, 2], [3, 4]], axis=0).tolist()
    [[1, 2], [4, 6]]
    """
    x = as_tensor(x)
    return _cumulative("sum", x.ravel() if axis is None else x, axis, dtype)


@op
def cumprod(
    x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None, **output: Unpack[Output]
) -> Tensor:
    """The running product along `axis`, or of the flattened elements, in `prod`'s dtype or `dtype`.

    >>> vk.cumprod([[1, 2], [3, 4]]).tolist()
    [1, 2, 6, 24]
    """
    x = as_tensor(x)
    return _cumulative("prod", x.ravel() if axis is None else x, axis, dtype)


def _cumulative(
    which: Literal["sum", "prod"],
    x: Tensor,
    axis: int | None,
    dtype: DTypeLike | None,
    include_initial: bool = False,
) -> Tensor:
    if axis is None and x.ndim > 1:
        raise ArgumentError(f"shape {x.shape} has several axes; name one, or use cum{which}")
    initial = flag("include_initial", include_initial)
    x = x if x.ndim else x.ravel()
    axis = 0 if axis is None else axis
    if which == "prod" and is_double_product(x, dtype):
        return double_product(
            x, dtype, lambda x, which: apply(_check_scan, (x,), which, axis, FLOAT64, initial)
        )
    return apply(_check_scan, (x,), which, axis, dtype, initial)


def _check_scan(x: Spec, which: str, axis: object, dtype: DTypeLike | None, initial: bool) -> Task:
    index = axis_index(axis, x.ndim)
    require_plain(x)
    folding, result = accumulating(which, x.dtype, dtype)
    shape = [size + (initial and each == index) for each, size in enumerate(x.shape)]
    if not x.size:
        start = literal(np.array(which == "prod"))
        return Elementwise(Spec(shape, result), plain_step(Op.CONVERT, [start], result))
    return Scan(Spec(shape, result), index, x.shape[index], x.dtype, folding, initial)


@op
def diff(
    x: TensorLike,
    n: int = 1,
    axis: int = -1,
    prepend: TensorLike | None = None,
    append: TensorLike | None = None,
) -> Tensor:
    """Each element less the one before it along `axis`, `n` times over; for bools, if they differ.

    `prepend` and `append` are first joined to `x`. One number stands for a whole slice.

    >>> vk.diff([1, 4, 9, 16], prepend=0).tolist()
    [1, 3, 5, 7]
    """
    x = as_tensor(x, device_of(prepend, append))
    require_plain(x.spec)
    index, times = axis_index(axis, x.ndim), integer("n", n, minimum=0)
    parts = [part for part in (prepend, x, append) if part is not None]
    if times and len(parts) > 1:
        edge = (*x.shape[:index], 1, *x.shape[index + 1 :])
        slabs = [each if each.ndim else broadcast_to(each, edge) for each in as_tensors(*parts)]
        x = concatenate(slabs, index)
    leading = (slice(None),) * index
    for _ in range(min(times, x.shape[index])):
        later, earlier = x[*leading, 1:], x[*leading, :-1]
        x = later != earlier if x.dtype == BOOL else later - earlier
    return x
