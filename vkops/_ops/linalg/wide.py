"""Products whose sums have 64 bits."""

import math
from collections.abc import Callable
from typing import Any

from vkops._arguments import broadcast_shapes
from vkops._dtypes import DType
from vkops._kernels.index_map import Axis, IndexMap
from vkops._kernels.products.wide import WideProduct
from vkops._ops.engine import apply
from vkops._spec import Spec
from vkops._tensor import Tensor


def wide_product(
    check: Callable[..., Any], a: Tensor, b: Tensor, dtype: DType, *attributes: Any
) -> Tensor:
    return apply(check, (a.astype(dtype, copy=False), b.astype(dtype, copy=False)), *attributes)


def check_matrices(a: Spec, b: Spec, shape: tuple[int, ...], b_by_rows: bool) -> WideProduct:
    """`a @ b`, whose shapes fit; or with `b_by_rows`, `a @ b.T`."""
    left, right = (IndexMap.dense(x.shape if x.ndim > 1 else (1, *x.shape)) for x in (a, b))
    if b.ndim > 1 and not b_by_rows:
        right = right.transposed([*range(b.ndim - 2), b.ndim - 1, b.ndim - 2])
    if b.ndim <= 2:  # the batches that share it are more rows
        left = IndexMap.dense((math.prod(left.shape[:-1]), left.shape[-1]))
    batch = broadcast_shapes(left.shape[:-2], right.shape[:-2])
    left, right = (each.broadcast((*batch, *each.shape[-2:])) for each in (left, right))
    return WideProduct(Spec(shape, a.dtype), left, right)


def check_windows(signal: Spec, taps: Spec) -> WideProduct:
    """The dot product of a vector of taps with each window of a longer vector."""
    count = signal.size - taps.size + 1
    windows = IndexMap((Axis(count, 1), Axis(taps.size, 1)))
    return WideProduct(Spec(count, signal.dtype), windows, IndexMap.dense((1, taps.size)))
