"""`add_at`."""

import sys
from typing import Any

import numpy as np

import vkops
from vkops._dtypes import INT32, UINT32, is_float
from vkops._errors import DTypeError, QuantError
from vkops._kernels.layout.accumulate import Accumulation
from vkops._kernels.layout.selection import Places
from vkops._ops import elementwise, layout
from vkops._ops.core import device_of
from vkops._ops.engine import apply, op
from vkops._ops.indexing.assigning import check_scatter, check_target, settled, write
from vkops._ops.indexing.index import Index, parsed
from vkops._ops.indexing.reading import read
from vkops._ops.indexing.selecting import select
from vkops._ops.indexing.values import converted, fitted
from vkops._ops.updating import assigning, target, update
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def add_at(x: Tensor, index: Any, value: TensorLike) -> None:
    """Add `value` to `x[index]`, once for each time that an element is picked, as `np.add.at` does.

    Like an assignment, it changes `x` alone. Floats are added in a fixed order, so the result is
    the same on every device; it equals NumPy's where no element is picked over 1,024 times.

    Args:
        x: the tensor to change. It may not be quantized.
        index: any index that reads. In a tensor, one out of range is passed over.
        value: broadcast to the shape of `x[index]`, and converted to `x`'s dtype.

    >>> counts = vk.zeros(3, "int32")
    >>> vk.add_at(counts, [0, 2, 2], 1)
    >>> counts.tolist()
    [1, 0, 2]
    """
    check_target(x, sys.getrefcount(x))
    if x.quant is not None:
        raise QuantError("the tensor is quantized; add to its real values, from vk.dequantize")
    with assigning:
        x = target(x)
        where = parsed(x, index)
        _add(x, *settled(x, where, converted(x, where, _of_kind(x, value))))


def _of_kind(x: Tensor, value: Any) -> Any:
    own = value.dtype if isinstance(value, Tensor) else np.asarray(value).dtype
    if is_float(own) and not is_float(x.dtype):
        raise DTypeError(f"{own} cannot be added to {x.dtype}; convert one with astype")
    return value


def _add(x: Tensor, index: Index, value: Tensor) -> None:
    items, arrays = index
    if x.dtype in (INT32, UINT32):  # their sums are the same in any order
        return update(check_scatter, x, (value, *arrays), items, True)
    if index.is_masked:
        (mask,) = arrays
        index = Index(items, (elementwise.arange(mask.size, device=device_of(mask)),))
        value = fitted(value, (old := read(x, index)).shape)
        return write(x, Index(items, arrays), old + value)
    selection = select(x.spec, items, [array.spec for array in arrays])
    shape = selection.spec.shape
    value = fitted(value, shape)
    if not x.size or not selection.spec.size:
        return None
    if selection.count == 1:
        return write(x, index, read(x, index) + value)
    places = apply(_check_places, arrays, x.spec, items)
    order = vkops.argsort(places)
    rows = layout.broadcast_to(value, shape).reshape(-1, selection.count, selection.inner)
    operands = layout.take(rows, order, 1), layout.take(places, order)
    return update(_check_accumulation, x, operands, items, tuple(array.spec for array in arrays))


def _check_places(*arguments: Any) -> Places:
    *arrays, x, items = arguments
    return Places(select(x, items, arrays))


def _check_accumulation(
    x: Spec, rows: Spec, places: Spec, items: tuple[Any, ...], arrays: tuple[Spec, ...]
) -> Accumulation:
    return Accumulation(select(x, items, arrays))
