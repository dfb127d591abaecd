"""`x[index]`."""

from __future__ import annotations

from typing import Any

from vkops._dtypes import is_integer
from vkops._ops.decorators import array_op
from vkops._ops.indexing.assignment import write
from vkops._ops.indexing.subscripts import (
    ARRAYS,
    Index,
    Picker,
    as_integer,
    is_one_element,
    parsed,
    read,
)
from vkops._ops.operands import (
    has_values,
)
from vkops._ops.updating import become, target
from vkops._tensor import Tensor
from vkops._tracing import tracing


@array_op
def getitem(x: Tensor, index: Any) -> Tensor:
    where = parsed(x, index, "getitem")
    if where.arrays and _are_scalars(index):
        return _at_scalars(x, index, where)
    return read(x, where)


def _are_scalars(index: Any) -> bool:
    """Whether each array in it is a scalar tensor, which NumPy would take as an integer."""
    items = index if isinstance(index, tuple) else (index,)
    arrays = [item for item in items if isinstance(item, ARRAYS)]
    return all(type(a) is Tensor and a._is_scalar and is_integer(a.dtype) for a in arrays)


def _at_scalars(x: Tensor, index: Any, where: Index) -> Tensor:
    """A view needs the scalars' values. While tracing, a copy that is kept in step stands in."""
    if is_one_element(x, where.items):
        return read(x, where)
    if all(map(has_values, where.arrays)):
        items = index if isinstance(index, tuple) else (index,)
        return read(x, Index(tuple(map(as_integer, items))))
    copy = read(x, where)
    if context := tracing():
        items = tuple(Picker(1) if type(each) is Picker else each for each in where.items)
        where = Index(items, where.arrays)  # the copy has checked them
        context.follow(
            copy,
            x,
            pull=lambda copy: become(copy, read(x, where)),
            push=lambda copy: write(target(x), where, copy),
        )
    return copy
