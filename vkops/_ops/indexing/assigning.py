"""`x[index] = value`."""

import sys
from typing import Any

from vkops._errors import ArgumentError
from vkops._kernels.layout.scatter import Scatter
from vkops._lost_assignments import warn_if_lost
from vkops._ops import elementwise, layout
from vkops._ops.core import checker
from vkops._ops.engine import op, refuse_compressed
from vkops._ops.indexing.index import Index, parsed
from vkops._ops.indexing.selecting import select
from vkops._ops.indexing.values import converted, fitted, spread
from vkops._ops.updating import assigning, become, target, update
from vkops._ops.waiting import has_values
from vkops._spec import Spec
from vkops._tensor import Tensor

_WHOLE = slice(None)
_TEMPORARY = op(lambda x: (x, sys.getrefcount(x)))(object())[1]  # references, as an op counts them


@op
def setitem(x: Tensor, index: Any, value: Any) -> None:
    refuse_compressed(check_scatter, [x._spec])
    with assigning:
        x = target(x)
        where = parsed(x, index)
        write(x, *settled(x, where, converted(x, where, value)))


def check_target(x: object, references: int) -> None:
    """For an op that assigns to `x`, and has counted its references before making any."""
    if not isinstance(x, Tensor):
        raise ArgumentError(f"x must be a tensor, not {type(x).__name__}; make one with vk.asarray")
    if references <= _TEMPORARY and checker.get() is None:
        warn_if_lost(x, 3)


def write(x: Tensor, index: Index, value: Tensor) -> None:
    """Assign a value that has been `converted` and `settled`."""
    if _is_whole(x, index):
        become(x, layout.broadcast_to(fitted(value, x.shape), x.shape))
    elif index.is_masked and index.arrays[0].size == x.size and _is_plain_number(x, index, value):
        become(x, elementwise.where(index.arrays[0].reshape(x.shape), value, x))
    else:
        update(check_scatter, x, (value, *index.arrays), index.items, False)


def settled(x: Tensor, index: Index, value: Tensor) -> tuple[Index, Tensor]:
    """A lone mask stays if each of its picks gets the same value, as nothing need count them."""
    if not index.is_masked:
        return index, value
    if len(index.arrays) > 1:
        return index.unmasked(), value
    if not value.ndim:
        return index, value
    mask = index.arrays[0]
    after = _axes_from_picks(x.spec, index.items, mask.spec)
    if value.ndim < after or value.shape[-after] == 1:
        return index, value
    if has_values(mask):
        return index.unmasked(), value
    return index.unmasked(value.shape[-after]), value


def _axes_from_picks(x: Spec, items: tuple[Any, ...], mask: Spec) -> int:
    selection = select(x, items, [mask])
    return selection.spec.ndim - selection.pick_axes.start


def _is_whole(x: Tensor, index: Index) -> bool:
    return len(index.items) <= 1 and all(
        item is ... or (type(item) is slice and item == _WHOLE and x.ndim) for item in index.items
    )


def _is_plain_number(x: Tensor, index: Index, value: Tensor) -> bool:
    return not value.ndim and x.quant is None and len(index.items) == 1


def check_scatter(x: Spec, value: Spec, *arguments: Any) -> Scatter:
    *arrays, items, adds = arguments
    selection = select(x, items, arrays)
    return Scatter(selection, spread(value, selection.spec.shape), adds)
