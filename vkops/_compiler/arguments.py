"""A compiled function's arguments and results: the tensors in them, and the state of the rest."""

from __future__ import annotations

import contextlib
import copy
import enum
import hashlib
import logging
import operator
import types
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vkops._arguments import is_array
from vkops._errors import ArgumentError
from vkops._ops.engine import value_key
from vkops._quant import Quant
from vkops._tensor import Tensor

Replace = Callable[[Any], Any]

_CONTAINERS = (tuple, list, dict)

SCALARS = frozenset({type(None), bool, int, float, str, bytes, Quant})

# What these refer to is global, and stays as it was when traced.
_GLOBAL = (type, types.FunctionType, types.ModuleType, enum.Enum, logging.Logger)


def is_data(value: object) -> bool:
    """Whether `value` is a tensor or an array, as opposed to a value that a trace depends on."""
    return is_array(value) and not isinstance(value, np.generic)


class Arguments:
    """A call's arguments, taken apart. What occurs twice in them counts once.

    Attributes:
        form: a key for their nesting and their scalars.
        data: the tensors and arrays.
        given: the data, lists, dicts and other objects, in an order that `form` decides.
    """

    def __init__(self, args: Sequence[Any], kwargs: Mapping[str, Any], is_method: bool) -> None:
        self.call = args, kwargs
        self.data: list[Any] = []
        self.given: list[Any] = []
        self._is_method = is_method
        self._places: dict[int, int] = {}
        self._objects: list[Any] = []
        self._receivers: list[Any] = []
        self._extras: list[Any] = []
        self.form = self._form(self.call)

    def snapshot(self) -> Snapshot:
        """The present state of all that `form` and `data` leave out. `self` goes by identity."""
        return Snapshot([*self._objects, *self._extras], self._receivers)

    def require_hashable(self) -> None:
        for value in self._objects:
            try:
                hash(value)
            except TypeError:
                raise ArgumentError(
                    f"a compiled function cannot tell one {type(value).__name__} from another; "
                    "pass tensors, arrays and hashable values, alone or in tuples, lists and dicts"
                ) from None

    def _form(self, tree: Any) -> Hashable:
        kind: Any = type(tree)
        if kind in SCALARS:
            return value_key(tree)
        if not isinstance(tree, tuple):
            if id(tree) in self._places:
                return "again", self._places[id(tree)]
            self._places[id(tree)] = len(self.given)
            self.given.append(tree)
        if kind is Tensor or (kind not in _CONTAINERS and is_data(tree)):
            self.data.append(tree)
            return Tensor
        if not isinstance(tree, _CONTAINERS):
            is_receiver = self._is_method and tree is self.call[0][0]
            (self._receivers if is_receiver else self._objects).append(tree)
            return object
        if kind not in _CONTAINERS:
            self._extras += _attributes(tree)
        return kind, *map(self._form, _parts(tree))


@dataclass(frozen=True)
class _Given:
    """Stands for an entry of `Arguments.given`."""

    place: int


@dataclass(frozen=True)
class Outcome:
    """What a function returned, and the new contents of the lists and dicts that it changed."""

    results: Any
    changes: dict[int, Any]  # by place in `Arguments.given`

    def repeat(self, given: Sequence[Any], replace: Replace) -> Any:
        """Make the changes to another call's arguments, and return that call's results."""

        def resolved(leaf: Any) -> Any:
            return given[leaf.place] if type(leaf) is _Given else replace(leaf)

        copies: dict[int, Any] = {}
        for place, contents in self.changes.items():
            _fill(given[place], _rebuilt(contents, copies, resolved))
        return _rebuilt(self.results, copies, resolved)


def call_on_copies(
    function: Callable[..., Any], arguments: Arguments, tensors: Sequence[Tensor], replace: Replace
) -> Outcome:
    """Call `function` with `tensors` for the data. `replace` maps the leaves of the outcome."""
    copies: dict[int, Any] = dict(zip(map(id, arguments.data), tensors, strict=True))
    args, kwargs = _rebuilt(arguments.call, copies, lambda leaf: leaf)
    given = [copies.get(id(each), each) for each in arguments.given]
    before = {
        place: (_parts(each), _attributes(each))
        for place, each in enumerate(given)
        if isinstance(each, list | dict)
    }
    results = function(*args, **kwargs)

    changed = {}
    for place, (parts, attributes) in before.items():
        container = given[place]
        if not identical(attributes, _attributes(container)):
            raise ArgumentError(
                f"a compiled function cannot set attributes of a {type(container).__name__} that "
                "it is given; set items, or return the new value"
            )
        if not identical(parts, _parts(container)):
            changed[place] = dict(container) if isinstance(container, dict) else list(container)
    copies = {id(each): _Given(place) for place, each in enumerate(given)}
    changes = {place: _rebuilt(contents, copies, replace) for place, contents in changed.items()}
    # Data that is only passed through is returned as tensors, even where the caller gave arrays.
    for place, each in enumerate(given):
        if place not in changes and (place in before or type(each) is Tensor):
            del copies[id(each)]
    return Outcome(_rebuilt(results, copies, replace), changes)


def identical(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def _parts(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _attributes(container: Any) -> list[Any]:
    """What an instance of a subclass holds beside its items."""
    own = getattr(container, "__dict__", {})
    return [*own, *own.values(), getattr(container, "default_factory", None)]


def _rebuilt(tree: Any, copies: dict[int, Any], replace: Replace) -> Any:
    """A copy with `replace(leaf)` for each leaf. `copies` has those made so far, by id."""
    if id(tree) in copies:
        return copies[id(tree)]
    if not isinstance(tree, _CONTAINERS):
        return replace(tree)
    if isinstance(tree, tuple):
        make = getattr(tree, "_make", type(tree))
        return make([_rebuilt(item, copies, replace) for item in tree])
    new = copies[id(tree)] = copy.copy(tree)
    for place, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
        new[place] = _rebuilt(item, copies, replace)
    return new


def _fill(container: Any, contents: Any) -> None:
    if isinstance(container, list):
        container[:] = contents
        return
    if list(container) != list(contents):
        container.clear()
    for name, item in contents.items():
        container[name] = item


class Snapshot:
    """Everything that some values are made of, at any depth.

    Attributes:
        key: equal for values of equal types and bits.
        objects: those that `key` names by their ids, so it is void once one of them dies.
        tensors: those that were found. `key` has only their specs.
    """

    def __init__(self, values: Iterable[Any], by_identity: Iterable[Any] = ()) -> None:
        self.objects: list[Any] = []
        self.tensors: list[Tensor] = []
        self._seen: dict[int, tuple[int, Any]] = {}  # each is kept, so that no id is used again
        self._pending = list(values)
        parts = [self._identity(value) for value in by_identity]
        while self._pending:
            parts.append(self._visit(self._pending.pop()))
        self.key = tuple(parts)

    def __contains__(self, value: object) -> bool:
        return id(value) in self._seen

    def _visit(self, value: Any) -> Hashable:
        kind: Any = type(value)
        if kind in SCALARS or isinstance(value, np.generic):
            return value_key(value)
        if isinstance(value, np.dtype):
            return kind, value
        if kind is tuple:
            return self._open(kind, value)
        if id(value) in self._seen:
            return "again", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        if kind is Tensor:
            self.tensors.append(value)
            return kind, value.spec
        if kind is list or kind is dict:
            return self._open(kind, value if kind is list else (*value, *value.values()))
        if kind is np.ndarray and not value.dtype.hasobject:
            return kind, value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        if isinstance(value, _GLOBAL) or kind.__module__.partition(".")[0] == "vkops":
            return self._identity(value)
        return self._object(kind, value)

    def _object(self, kind: Any, value: Any) -> Hashable:
        attributes, state = getattr(value, "__dict__", None), _pickled_state(value)
        if state is None and isinstance(value, Iterator):
            return object()  # there is no telling how far a generator has come
        has_identity = state is None or kind.__eq__ is object.__eq__
        parts = self._open(kind, [attributes, *(state or ())])
        return parts, self._identity(value) if has_identity else None

    def _open(self, kind: type, parts: Any) -> Hashable:
        self._pending += parts
        return kind, len(parts)

    def _identity(self, value: Any) -> Hashable:
        self.objects.append(value)
        return "id", id(value)


def _pickled_state(value: Any) -> list[Any] | None:
    """The parts that pickle would store, which include slots and a built-in type's contents."""
    with contextlib.suppress(Exception):  # each class refuses in a way of its own
        if isinstance(parts := value.__reduce_ex__(4), tuple):
            return [*parts[:3], *(list(items or ()) for items in parts[3:5])]
    return None
