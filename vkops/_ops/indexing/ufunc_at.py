"""Updates that count an index as often as it occurs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vkops._dtypes import INT32, UINT32, is_complex, is_float, is_inexact
from vkops._errors import DTypeError, QuantError
from vkops._kernels.layout.codes import Combine
from vkops._kernels.layout.gather import Places
from vkops._kernels.layout.scatter import Accumulation
from vkops._ops.creation.ranges import positions
from vkops._ops.decorators import op
from vkops._ops.engine import apply, is_dense
from vkops._ops.indexing.assignment import (
    check_scatter,
    converted,
    fitted,
    update_at,
    with_counted_masks,
    write,
)
from vkops._ops.indexing.subscripts import EVERYTHING, Index, parsed, read, select
from vkops._ops.indexing.take import taken
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.math.arithmetic import add, maximum, minimum
from vkops._ops.operands import device_of, host_array
from vkops._ops.sorting import order_of
from vkops._ops.updating import assigning, target, update
from vkops._ops.views import copy_on_write
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike


@op
def add_at(x: Tensor, index: Any, value: TensorLike) -> None:
    """Add `value` to `x[index]`, once for each time that an element is picked, as `np.add.at` does.

    Floats are added in a fixed order, so the result is the same on every device. It equals
    NumPy's where no element is picked over 1,024 times.

    Args:
        x: the tensor to change. It may not be quantized.
        index: any index that reads.
        value: broadcast to the shape of `x[index]`, and converted to `x`'s dtype.

    >>> counts = vk.zeros(3, "int32")
    >>> vk.add_at(counts, [0, 2, 2], 1)
    >>> counts.tolist()
    [1, 0, 2]
    """
    _combine_at(add, x, index, value)


def _combine_at(function: Callable[..., Tensor], x: Tensor, index: Any, value: TensorLike) -> None:
    """The `at` of `add`, `multiply`, `maximum` and `minimum`."""
    with assigning:
        x = target(x)
        if x.quant is not None:
            raise QuantError("the tensor is quantized; work on its real values, from vk.dequantize")
        where = parsed(x, index, name := f"{function.__name__}.at")
        values = converted(x, where, _of_kind(function, x, value))
        _combine(function, x, *with_counted_masks(x, where, values, name))


def _of_kind(function: Callable[..., Tensor], x: Tensor, value: Any) -> Any:
    own = value.dtype if isinstance(value, Tensor) else np.asarray(value).dtype
    if is_inexact(own) and not is_inexact(x.dtype):
        raise DTypeError(f"{own} cannot be combined into {x.dtype}; convert one with astype")
    if function in (maximum, minimum) and not is_float(x.dtype):  # wrapping would change the order
        if not isinstance(value, Tensor):
            return host_array(value, x.dtype)
        if not np.can_cast(own, x.dtype):
            raise DTypeError(f"{x.dtype} does not hold every {own}; convert one with astype")
    return value


def _combine(function: Callable[..., Tensor], x: Tensor, index: Index, value: Tensor) -> None:
    items, arrays = index
    if is_complex(x.dtype):
        if function is not add:
            raise DTypeError("of these, only add.at takes complex numbers")
        _combine(add, x.real, index, value.real)
        return _combine(add, x.imag, index, value.imag)
    if function is add and x.dtype in (INT32, UINT32):  # their sums are the same in any order
        return update_at(check_scatter, x, items, (value, *arrays), True)
    if index.is_masked:
        (mask,) = arrays
        index = Index(items, (positions(mask.size, device_of(mask)),))
        value = fitted(value, (old := read(x, index)).shape)
        return write(x, Index(items, arrays), function(old, value))
    selection = select(x.spec, items, [array.spec for array in arrays])
    shape = selection.spec.shape
    value = fitted(value, shape)
    if not x.size or not selection.spec.size:
        return None
    if selection.count == 1:
        return write(x, index, function(read(x, index), value))
    if not is_dense(x):  # the picks' places count in x itself
        _combine(function, copy := copy_on_write(x), index, value)
        return write(x, EVERYTHING, copy)
    places = apply(_check_places, arrays, x.spec, items)
    order = order_of(places)
    rows = broadcast_to(value, shape).reshape(-1, selection.count, selection.inner)
    operands = taken(rows, order, 1), taken(places, order)
    specs, how = tuple(array.spec for array in arrays), Combine[function.__name__.upper()]
    return update(_check_accumulation, x, operands, items, specs, how)


def _check_places(*arguments: Any) -> Places:
    *arrays, x, items = arguments
    return Places(select(x, items, arrays))


def _check_accumulation(
    x: Spec,
    rows: Spec,
    places: Spec,
    items: tuple[Any, ...],
    arrays: tuple[Spec, ...],
    how: Combine,
) -> Accumulation:
    return Accumulation(select(x, items, arrays), how)
