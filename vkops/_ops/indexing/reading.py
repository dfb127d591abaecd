"""`x[index]`."""

from typing import Any

from vkops._kernels.layout.pick import Pick
from vkops._kernels.layout.remap import remap
from vkops._ops.engine import apply, op
from vkops._ops.indexing.index import Index, parsed
from vkops._ops.indexing.selecting import select
from vkops._ops.layout.picking import check_not_empty
from vkops._plan import Task
from vkops._spec import Spec
from vkops._tensor import Tensor


@op
def getitem(x: Tensor, index: Any) -> Tensor:
    return read(x, parsed(x, index))


def read(x: Tensor, index: Index) -> Tensor:
    items, arrays = index.unmasked() if index.arrays else index
    return apply(_check_read, (x, *arrays), items)


def _check_read(x: Spec, *arguments: Any) -> Task:
    *arrays, items = arguments
    selection = select(x, items, arrays)
    if not arrays:
        return remap(x, selection.spec, selection.index_map)
    check_not_empty(x, selection.spec)
    return Pick(selection)
