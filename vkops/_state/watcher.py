"""Finds the places that a function reads, by the names in its code, before that code runs."""

from __future__ import annotations

import contextvars
import functools
import io
import random
import types
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from typing import Any, TypeVar

import numpy as np

from vkops._state.code import Hook, Origin, is_unwatched, names_in
from vkops._state.places import (
    MAPPINGS,
    MISSING,
    Access,
    Change,
    Kind,
    Place,
    flattened,
    identical,
    items_of,
    name_of,
    take_back,
)
from vkops._state.snapshots import SCALARS, Snapshot, compares_by_value, exported, restorer
from vkops._tensor import Tensor

Result = TypeVar("Result")

_CONTAINERS = tuple, list, deque, *MAPPINGS
_MOST_PLACES = 10**5

# Python's own ways of holding a function or an object.
_PARTS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinMethodType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget", "fset"),
    **dict.fromkeys((staticmethod, classmethod), ("__func__",)),
}


class _Globals:
    """Has a module's variables as its attributes."""


class Watcher:
    """`found` hears of each place that holds a tensor, before any code can read it from there."""

    def __init__(
        self, roots: Iterable[tuple[str, Any]], found: Callable[[Place], None] | None = None
    ) -> None:
        self.places: list[Place] = []  # each after its holder
        self.by_id: dict[int, Place] = {}
        self._found, self._hook = found or _ignore, Hook(self._enter)
        self._names, self._assigned = {"__call__", "__wrapped__"}, set[str]()
        self._unopened: defaultdict[str, list[Place]] = defaultdict(list)
        self._functions: defaultdict[int, list[Place]] = defaultdict(list)  # by their code's id
        self._has_run: set[int] = set()
        self._is_reflective = False
        self._restorers: dict[Place, Callable[[], object]] = {}
        self._left: dict[Place, Change] = {}
        self._queue: deque[Place] = deque()
        self.roots = [self._add(Place(name, value)) for name, value in roots]
        if found is not None:  # else they can wait for the first code that is not ours
            self._walk()

    def call(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        try:
            return self._hook.call(function, *args, **kwargs)
        finally:
            self._hook._enter = self._found = _ignore  # which breaks their cycles

    @property
    def is_complete(self) -> bool:
        return not self._hook.was_replaced and len(self.places) < _MOST_PLACES

    def changes(self) -> list[Change]:
        """Those that the code which ran can have made."""
        return [
            each for each, is_own in self._differences() if is_own and each.holder not in self._left
        ]

    def leave(self, change: Change) -> None:
        """Of a container's items. Only `restore` then takes it back."""
        self._left[change.holder] = change

    def unrepeatable(self) -> list[str]:
        """The names of what has changed in a way that only the function, or another thread, can."""
        others = [change.name for change, is_own in self._differences() if not is_own]
        others += [place.name for place in self._left]
        return others + [place.name for place in self._restorers if _is_altered(place)]

    def undo(self) -> None:
        take_back(self.changes())

    def restore(self) -> None:
        """Undo what can be undone of the changes to arrays, sets and generators of numbers."""
        take_back(self._left.values())
        self._left = {}
        for place, restore in self._restorers.items():
            if _is_altered(place):
                restore()

    def _differences(self) -> Iterator[tuple[Change, bool]]:
        for place in self.places:
            holder, value = place.holder, place.value
            is_named = place.access in (Access.ENTRY, Access.MEMBER, Access.CELL)
            if holder and is_named and (now := place.now()) is not value:
                change = Change(holder, place.access, place.key, value, now)
                yield change, self._may_assign(holder, place.name.rpartition(".")[2])
            if place.kind is Kind.CONTAINER and isinstance(value, list | deque | dict):
                if not identical(flattened(place.state), flattened(value)):
                    yield Change(place, None, None, place.state, items_of(value)), True
            elif place.kind in (Kind.OBJECT, Kind.RECORD) and place.state is not None:
                for key in [*value.__dict__.keys() - place.state - place.opened]:
                    if self._may_assign(place, key):
                        yield Change(place, Access.ENTRY, key, MISSING, value.__dict__[key]), True

    def _may_assign(self, holder: Place, name: str) -> bool:
        if isinstance(holder.value, _Globals):
            return name in holder.assigned
        is_shared = isinstance(holder.value, type | types.ModuleType)
        return name in self._assigned or (holder.is_reflected and not is_shared)

    def _enter(self, frame: types.FrameType, origin: Origin) -> None:
        if origin is Origin.USER:
            self._walk()
            self._enter_users(frame)
        elif self.places:
            arguments = [self.by_id.get(id(each)) for each in frame.f_locals.values()]
            for place in filter(None, arguments):
                if place.kind in (Kind.OBJECT, Kind.RECORD) and _is_instance(place.value):
                    names = names_in(frame.f_code)
                    self._open(place, names.attributes)
                    if names.is_reflective or names.assigned:
                        self._reflect(place)
        if self.places:
            self._walk()

    def _enter_users(self, frame: types.FrameType) -> None:
        names = names_in(frame.f_code)
        self._assigned |= names.assigned
        self._has_run.add(id(frame.f_code))
        for function in self._functions.pop(id(frame.f_code), ()):
            self._open_function(function)
        for name in names.attributes - self._names:
            self._names.add(name)
            for place in self._unopened.pop(name, ()):
                self._open(place, [name])
        variables = self._globals(frame.f_globals)
        variables.assigned |= names.assigned
        for name in names.globals - variables.opened:
            self._child(variables, Access.ENTRY, name)
        if "globals" in names.globals:
            self._reflect(variables)
        if names.is_reflective and not self._is_reflective:
            self._is_reflective = True
            for place in list(self.places):
                if place.kind in (Kind.OBJECT, Kind.RECORD) and type(place.value) is not _Globals:
                    self._reflect(place)

    def _globals(self, variables: dict[str, Any]) -> Place:
        key = -id(variables)  # the dict itself may be some place's value too
        if key not in self.by_id:
            holder = _Globals()
            holder.__dict__ = variables
            self.places.append(place := Place("", holder))
            self.by_id[key] = place
        return self.by_id[key]

    def _child(self, holder: Place, access: Access, key: Any) -> None:
        name, value = name_of(holder, access, key), access.read(holder.value, key)
        self._add(Place(name, value, holder, access, key))
        if access in (Access.ENTRY, Access.MEMBER):
            holder.opened.add(key)

    def _add(self, place: Place) -> Place:
        self._queue.append(place)
        return place

    def _walk(self) -> None:
        while self._queue and len(self.places) < _MOST_PLACES:
            self.places.append(place := self._queue.popleft())
            place.kind = self._visit(place)

    def _visit(self, place: Place) -> Kind:
        value = place.value
        if type(value) in SCALARS or isinstance(value, np.generic):
            return Kind.SCALAR
        if type(value) is Tensor:
            self.by_id.setdefault(id(value), place)
            self._found(place)
            return Kind.TENSOR
        if type(value) is not tuple and self.by_id.setdefault(id(value), place) is not place:
            place.state = self.by_id[id(value)]
            return Kind.AGAIN
        if isinstance(value, _CONTAINERS):
            place.state = items_of(value)
            for key, item in (
                place.state.items() if isinstance(value, MAPPINGS) else enumerate(value)
            ):
                if type(item) not in SCALARS:
                    self._child(place, Access.ITEM, key)
            if getattr(value, "__dict__", None):
                self._child(place, Access.MEMBER, "__dict__")
            self._add_classes(type(value))
            return Kind.CONTAINER
        if _is_opaque(value):
            place.state, self._restorers[place] = Snapshot([value]), restorer(value)
            return Kind.OPAQUE
        self._visit_object(place)
        is_record = _is_instance(value) and compares_by_value(value)
        return Kind.RECORD if is_record and place.state is not None else Kind.OBJECT

    def _visit_object(self, place: Place) -> None:
        value, kind = place.value, type(place.value)
        for name in _PARTS.get(kind, ()):
            if not isinstance(getattr(value, name, None), types.ModuleType):
                self._child(place, Access.MEMBER, name)
        if isinstance(value, weakref.ref | contextvars.ContextVar):
            self._child(place, Access.REFERENT if callable(value) else Access.CONTEXT, None)
        if kind is types.FunctionType:
            if id(value.__code__) in self._has_run or is_unwatched(value.__module__):
                self._open_function(place)
            else:
                self._functions[id(value.__code__)].append(place)
        if not _has_attributes(value):
            self._open(place, {"__wrapped__"}.intersection(getattr(value, "__dict__", ())), True)
            return
        if _is_instance(value) or isinstance(value, type):
            place.state = (
                set(getattr(value, "__dict__", ())) if hasattr(value, "__dict__") else None
            )
        for name in _attributes(value):
            if name in self._names:
                self._open(place, [name])
            else:
                self._unopened[name].append(place)
        self._add_classes(value if isinstance(value, type) else kind)
        if self._is_reflective:
            self._reflect(place)

    def _add_classes(self, kind: type) -> None:
        for each in kind.__mro__:
            if id(each) not in self.by_id and _has_attributes(each):
                self._add(Place(each.__name__, each))

    def _open_function(self, place: Place) -> None:
        if not is_unwatched(place.value.__module__) or hasattr(place.value, "__wrapped__"):
            for number in range(len(place.value.__closure__ or ())):
                self._child(place, Access.CELL, number)
            for name in ("__defaults__", "__kwdefaults__"):
                if getattr(place.value, name):
                    self._child(place, Access.MEMBER, name)

    def _open(self, place: Place, names: Iterable[str], anyway: bool = False) -> None:
        value = place.value
        if anyway or _has_attributes(value):
            entries, slots = getattr(value, "__dict__", ()), _slots(type(value))
            for name in names:
                if name not in place.opened and (name in slots or name in entries):
                    self._child(place, Access.MEMBER if name in slots else Access.ENTRY, name)

    def _reflect(self, place: Place) -> None:
        """Open all of an instance, and the data of a module or a class; the rest leads too far."""
        value = place.value
        if place.is_reflected or not _has_attributes(value):
            return
        place.is_reflected, names = True, _attributes(value)
        if type(value) is _Globals or not _is_instance(value):
            names = [name for name in names if name[:2] != "__" and _is_data(value.__dict__[name])]
        self._open(place, names)


def _ignore(*arguments: Any) -> None:
    pass


def _is_altered(place: Place) -> bool:
    return bool(Snapshot([place.value]).key != place.state.key)


def _is_instance(value: Any) -> bool:
    return not isinstance(value, (type, types.ModuleType, types.FunctionType, Enum, *_PARTS))


def _is_data(value: Any) -> bool:
    kind = type(value)  # `isinstance` would ask a proxy for its class, and so run its code
    return kind in SCALARS or issubclass(kind, (Tensor, np.ndarray, *_CONTAINERS))


def _has_attributes(value: Any) -> bool:
    """Whether any of them can matter. NumPy's modules hold its generator of random numbers."""
    if isinstance(value, types.ModuleType):
        return not is_unwatched(value.__name__) or value.__name__ in ("numpy", "numpy.random")
    if type(value) is _Globals:
        return True
    if isinstance(value, type):
        return value.__module__ != "builtins" and not is_unwatched(value.__module__)
    is_own = is_unwatched(getattr(value if callable(value) else type(value), "__module__", ""))
    has_some = hasattr(value, "__dict__") or bool(_slots(type(value)))
    return has_some and not is_own and not isinstance(value, Enum | io.IOBase)


def _attributes(value: Any) -> list[str]:
    return [
        name
        for name in (*getattr(value, "__dict__", ()), *_slots(type(value)))
        if type(name) is str
    ]


def _slots(kind: type) -> list[str]:
    return [
        name
        for each in kind.__mro__
        if "__slots__" in vars(each)
        for name, member in vars(each).items()
        if type(member) is types.MemberDescriptorType
    ]


def _is_opaque(value: Any) -> bool:
    """Whether it keeps a state that is in none of its attributes."""
    kind = type(value)
    if isinstance(value, io.IOBase):
        return not value.closed and not value.writable()
    if isinstance(value, np.ndarray):
        return _may_change(value)
    if isinstance(value, random.Random | np.random.RandomState) or exported(value) is not None:
        return True
    is_plain = isinstance(value, (weakref.ref, contextvars.ContextVar, np.ufunc)) or kind is object
    has_attributes = hasattr(value, "__dict__") or bool(_slots(kind))
    is_ours = kind.__module__.partition(".")[0] == "vkops"
    return _is_instance(value) and not (is_plain or has_attributes or is_ours)


def _may_change(array: Any) -> bool:
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = array.base
    return isinstance(array, np.ndarray | bytearray)
