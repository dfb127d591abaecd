"""The memory that a tensor shares with its views, and where in it each of them lies."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from vkops._dtypes import Array
from vkops._kernels.index_map import IndexMap, View
from vkops._spec import Spec, interning


class Version:
    """Stands for a storage's values from one write to the next."""

    literal: Array | None = None  # the value of a rank-0 tensor from the host, for fusion
    memory: object = None  # kept alive for the traces that share it

    @functools.cached_property
    def identity(self) -> Hashable:
        """Equal for constants that traces made in the same way."""
        return object()


class Storage:
    """Storages with equal values may hold the same memory. A write then gives one its own."""

    __slots__ = ("__weakref__", "is_new", "memory", "owner", "version", "watches")

    def __init__(self, owner: Any, memory: Any, version: Version | None = None) -> None:
        # native/eager.cpp fills the same slots.
        self.owner = owner  # a device, or a recorder while it has no values
        self.memory = memory  # a device's lease, or whatever a recorder keeps
        self.version = version
        self.watches: weakref.WeakSet[Watch] | None = None
        self.is_new = False  # whether an op has made it, and not yet returned it

    def current(self) -> Version:
        if self.version is None:
            self.version = Version()
        return self.version

    def outdate(self) -> None:
        """Forget all that was made of its values."""
        self.version = None
        if watches := self.watches:
            changing.add(self)
            for watch in list(watches):
                watch.has_fired = True
            self.watches = None

    def outdate_shapes(self) -> None:
        """Hear that one of its tensors has another shape now."""
        self.outdate()
        for watch in list(_shape_watches.pop(self, ())):
            watch.has_fired = True


class Watch:
    """Tells whether any of some storages has been written to."""

    has_fired = False

    def add(self, storage: Storage) -> None:
        if storage.watches is None:
            storage.watches = weakref.WeakSet()
        storage.watches.add(self)

    def add_shapes(self, storage: Storage) -> None:
        """Watch only the shapes of its tensors."""
        _shape_watches.setdefault(storage, weakref.WeakSet()).add(self)

    def __contains__(self, storage: Storage) -> bool:
        return storage.watches is not None and self in storage.watches


changing: weakref.WeakSet[Storage] = weakref.WeakSet()  # those that have fired a watch
_shape_watches = weakref.WeakKeyDictionary[Storage, weakref.WeakSet[Watch]]()


@dataclass(frozen=True, eq=False)
class Layout:
    """Where a view's elements are. Equal layouts are one object, so keys compare addresses.

    A tensor that is all of its storage, in order and writeable, has none unless its rank is 0:
    there, having none makes it a scalar.
    """

    index_map: IndexMap | None  # it counts bytes; None for the whole storage, in order
    storage_bytes: int = 0
    is_writeable: bool = True
    has_raw_bools: bool = False  # whether its bools are other bytes, so not only 0 and 1

    @staticmethod
    def of(*fields: Any) -> Layout:
        with interning:
            return _layouts.setdefault(fields, Layout(*fields))

    def is_aligned(self, spec: Spec) -> bool:
        return self._alignment % spec.dtype.itemsize == 0

    @functools.cached_property
    def _alignment(self) -> int:
        own = self.index_map
        return math.gcd(own.offset, *(axis.stride for axis in own.axes)) if own else 0

    def view(self, spec: Spec) -> View | None:
        """The map in elements, unless they are not aligned or it is the whole storage."""
        size, own = spec.dtype.itemsize, self.index_map
        if own is None or not self.is_aligned(spec):
            return None
        axes = tuple(axis._replace(stride=axis.stride // size) for axis in own.axes)
        source = Spec(self.storage_bytes // size, spec.dtype)
        return View(source, IndexMap(axes, own.offset // size), b"\0")


_layouts: weakref.WeakValueDictionary[Hashable, Layout] = weakref.WeakValueDictionary()

WHOLE = Layout.of(None, 0, True, False)
