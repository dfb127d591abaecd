"""Makes views: tensors on another's storage, which take no memory and no dispatch."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from vkops._dtypes import BOOL
from vkops._kernels.index_map import Axis, IndexMap
from vkops._keys import value_key
from vkops._ops.engine import alias, gathered, refuse_compressed, storage_bytes
from vkops._spec import Spec, check_limits
from vkops._storage import WHOLE, Layout
from vkops._tensor import Tensor

_MOST_LAYOUTS = 4096


class Viewed(NamedTuple):
    """What a view's check gives. Without a map, the elements must be copied to have that spec."""

    spec: Spec
    index_map: IndexMap | None  # in bytes
    is_writeable: bool = True


class _Found(NamedTuple):
    spec: Spec
    layout: Layout | None
    is_copy: bool


_found: dict[Hashable, _Found] = {}  # with no lock, which a forked child could wait on for ever


def view_of(check: Callable[..., Viewed], x: Tensor, *attributes: Any) -> Tensor:
    """The view that `check(spec, index_map, *attributes)` describes. It is pure, as for `apply`."""
    key = check, x._spec, x._layout, value_key(attributes)
    if (found := _found.get(key)) is None:
        if len(_found) >= _MOST_LAYOUTS:
            _found.clear()
        found = _found[key] = _find(check, x, attributes)
    spec, layout, is_copy = found
    return Tensor._of(spec, (alias(x) if is_copy else x)._storage, layout)


def _find(check: Callable[..., Viewed], x: Tensor, attributes: tuple[Any, ...]) -> _Found:
    refuse_compressed(check, [x._spec])
    spec, index_map, is_writeable = check(x._spec, byte_map(x), *attributes)
    refuse_compressed(check, [spec])
    if index_map is None:
        return _Found(check_limits(spec), None if spec.ndim else WHOLE, is_copy=True)
    before, nbytes = x._layout or WHOLE, storage_bytes(x)
    is_writeable &= before.is_writeable
    has_raw_bools = spec.dtype == BOOL and (x.dtype != BOOL or before.has_raw_bools)
    if spec.nbytes == nbytes and not index_map.offset and is_in_order(spec, index_map):
        layout = Layout.of(None, 0, is_writeable, has_raw_bools)
    else:
        layout = Layout.of(_normalized(index_map), nbytes, is_writeable, has_raw_bools)
    has_none = layout is WHOLE and spec.ndim
    return _Found(check_limits(spec), None if has_none else layout, is_copy=x._is_scalar)


def _normalized(index_map: IndexMap) -> IndexMap:
    """Without the strides and the offset that lead nowhere, which may be of any size."""
    size = index_map.size
    axes = (axis if size and axis.size > 1 else Axis(axis.size, 0) for axis in index_map.axes)
    return IndexMap(tuple(axes), index_map.offset if size else 0)


def byte_map(x: Tensor) -> IndexMap:
    """Where each element starts in the storage."""
    return (x._layout and x._layout.index_map) or row_major(x._spec)


def row_major(spec: Spec, offset: int = 0) -> IndexMap:
    return IndexMap(IndexMap.dense((*spec.shape, spec.dtype.itemsize)).axes[:-1], offset)


def is_in_order(spec: Spec, index_map: IndexMap) -> bool:
    """Whether the elements are one run of bytes, row by row."""
    pairs = zip(index_map.axes, row_major(spec).axes, strict=True)
    return not spec.size or all(own.size == 1 or own == usual for own, usual in pairs)


def is_contiguous(x: Tensor) -> bool:
    return x._layout is None or is_in_order(x._spec, byte_map(x))


def as_array(x: Tensor) -> Tensor:
    """`x`, unless it is a scalar: then a tensor of rank 0 that can be written to."""
    return Tensor._of(x._spec, alias(x)._storage, WHOLE) if x._is_scalar else x


def copy_on_write(x: Tensor) -> Tensor:
    """An independent tensor, which is a scalar if `x` is one. Only a view is copied at once."""
    copy = alias(x)
    copy._storage.is_new = False
    return copy if x._is_scalar or x.ndim else Tensor._of(x._spec, copy._storage, WHOLE)


def read_only(x: Tensor) -> Tensor:
    return view_of(_check_read_only, x)


def _check_read_only(x: Spec, index_map: IndexMap) -> Viewed:
    return Viewed(x, index_map, is_writeable=False)


def in_one_run(x: Tensor) -> tuple[Tensor, int]:
    """A tensor whose storage has x's bytes in a row, and where they start."""
    if x._layout is None or (is_contiguous(x) and not x._layout.has_raw_bools):
        return x, byte_map(x).offset
    return gathered(x), 0
