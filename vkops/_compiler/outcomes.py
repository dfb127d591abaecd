"""What a traced function returned and stored, as a pattern for each call to fill in."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vkops._compiler.arguments import CONTAINERS, rebuilt
from vkops._spec import Spec
from vkops._state.places import Access, Place, writes
from vkops._state.snapshots import SCALARS, Snapshot, compares_by_value
from vkops._state.watcher import Watcher
from vkops._storage import Layout, Storage
from vkops._tensor import Tensor


@dataclass(frozen=True, eq=False)
class Leaf:
    """Stands for a tensor, on the storage of that number."""

    spec: Spec
    layout: Layout | None
    storage: int


@dataclass(frozen=True)
class _Known:
    """Stands for an argument, or for an object that the function found."""

    number: int


@dataclass(frozen=True, eq=False)
class _Holder:
    """An object that the function made, and patterns for what it holds, by their ids."""

    value: Any
    parts: dict[int, Any]
    tensors: list[Tensor]


class Effect(NamedTuple):
    holder: int  # the number of a known object
    access: Access | None
    key: Any
    value: Any


@dataclass(slots=True)
class _Resolver:
    """Gives a pattern's leaves their values in one call.

    A closure that calls itself would be a cycle, and hold device memory until Python collects it.
    """

    known: Sequence[Any]
    storages: Sequence[Storage]
    is_last: bool
    made: dict[int, Any]

    def __call__(self, leaf: Any) -> Any:
        made = self.made
        if type(leaf) is _Known:
            return self.known[leaf.number]
        if type(leaf) is Leaf:
            made[id(leaf)] = Tensor._of(leaf.spec, self.storages[leaf.storage], leaf.layout)
        elif type(leaf) is _Holder:
            parts = {key: rebuilt(part, made, self) for key, part in leaf.parts.items()}
            for tensor in leaf.tensors if self.is_last else ():
                tensor._storage, tensor._derived = parts[id(tensor)]._storage, None
            made[id(leaf)] = leaf.value if self.is_last else copy.deepcopy(leaf.value, parts)
        return made.get(id(leaf), leaf)


@dataclass(frozen=True)
class Outcome:
    results: Any
    effects: Sequence[Effect]

    def filled(
        self, known: Sequence[Any], storages: Sequence[Storage], is_last: bool
    ) -> tuple[Any, list[Callable[[], object]]]:
        """A call's results, and the calls that make its changes.

        If it `is_last`, the objects that the function made are used, and not copies of them.
        """
        made: dict[int, Any] = {}
        resolved = _Resolver(known, storages, is_last, made)
        changes = [
            write
            for holder, access, key, value in self.effects
            for write in writes(known[holder], access, key, rebuilt(value, made, resolved))
        ]
        return rebuilt(self.results, made, resolved), changes


class Marker:
    """Turns values into patterns. The known objects are `given`, and then those of `places`."""

    def __init__(
        self, given: Sequence[Any], watcher: Watcher | None, number: Callable[[Tensor], int]
    ) -> None:
        self._numbers: dict[Place, int] = {}
        self.holders: list[_Holder] = []
        self.has_new_objects = False  # which have an identity, so that a copy cannot stand for them
        self._watched = {} if watcher is None else watcher.by_id
        self._given, self._number = given, number
        self._patterns: dict[int, Any] = {id(each): _Known(at) for at, each in enumerate(given)}
        self._kept: list[Any] = []  # so that no id is used again

    @property
    def places(self) -> list[Place]:
        return list(self._numbers)

    def number_of(self, place: Place) -> int:
        return self._numbers.setdefault(place, len(self._given) + len(self._numbers))

    def pattern(self, value: Any) -> Any:
        self._kept.append(value)
        if id(value) not in self._patterns:
            self._patterns[id(value)] = self._made(value)
        return self._patterns[id(value)]

    def _made(self, value: Any) -> Any:
        if type(value) in SCALARS or isinstance(value, np.generic):
            return value
        if place := self._watched.get(id(value)):
            return _Known(self.number_of(place))
        if type(value) is Tensor:
            return Leaf(value._spec, value._layout, self._number(value))
        if isinstance(value, tuple):
            return getattr(value, "_make", type(value))([*map(self.pattern, value)])
        if isinstance(value, CONTAINERS):
            new: Any = copy.copy(value)
            self._patterns[id(value)] = new
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                new[key] = self.pattern(item)
            return new
        return self._object(value)

    def _object(self, value: Any) -> Any:
        def is_known(key: int) -> bool:
            return key in self._watched or type(self._patterns.get(key)) is _Known

        inside = Snapshot([value], is_known)
        is_record = compares_by_value(value)
        self.has_new_objects |= not is_record
        if not inside.tensors and not (is_record and type(value).__hash__ is None):
            return value
        parts = [*inside.tensors, *(each for each in inside.objects if is_known(id(each)))]
        made = [each for each in inside.tensors if id(each) not in self._watched]
        self.holders.append(holder := _Holder(value, {id(p): self.pattern(p) for p in parts}, made))
        return holder
