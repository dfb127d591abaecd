"""The whole state of an object whose parts cannot be watched one by one, as it is written in C."""

import contextlib
import copy
import enum
import functools
import logging
import types
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from vkops._keys import value_key
from vkops._quant import Quant
from vkops._state.places import flattened
from vkops._tensor import Tensor

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, Quant})

_GLOBAL = (type, types.FunctionType, types.ModuleType, enum.Enum, logging.Logger)


class Snapshot:
    """Everything that some values are made of, at any depth, but for the objects in `known`.

    Attributes:
        key: equal for values of equal types and bits, for as long as this snapshot lives.
        tensors: those that were found. `key` names them by their ids.
    """

    def __init__(self, values: Iterable[Any], known: Callable[[int], bool] = lambda _: False):
        self.tensors: list[Tensor] = []
        self._seen: dict[int, tuple[int, Any]] = {}  # each is kept, so that no id is used again
        self._pending, self._known = list(values), known
        parts = []
        while self._pending:
            parts.append(self._visit(self._pending.pop()))
        self.key = tuple(parts)

    @property
    def objects(self) -> list[Any]:
        return [each for _, each in self._seen.values()]

    def _visit(self, value: Any) -> Hashable:
        kind: Any = type(value)
        if kind in SCALARS or isinstance(value, np.generic | np.dtype):
            return value_key(value)
        if kind is tuple:
            return self._open(kind, value)
        if id(value) in self._seen:
            return "again", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        if kind is Tensor:
            self.tensors.append(value)
        if kind is Tensor or self._known(id(value)) or isinstance(value, _GLOBAL):
            return "id", id(value)
        if kind is list or kind is dict:
            return self._open(kind, flattened(value))
        if (array := exported(value)) is not None:
            return kind, np.shape(value), value_key(array)
        return self._object(kind, value)

    def _object(self, kind: Any, value: Any) -> Hashable:
        state = _pickled_state(value)
        if state is None:
            # There is no telling how far a generator has come.
            return object() if isinstance(value, Iterator) else ("id", id(value))
        return self._open(kind, [getattr(value, "__dict__", None), *state])

    def _open(self, kind: type, parts: Any) -> Hashable:
        self._pending += parts
        return kind, len(parts)


def exported(value: Any) -> np.ndarray[Any, Any] | None:
    """The numbers of any library's array, or of an image. One that is broadcast counts once."""
    if hasattr(type(value), "__dlpack__") or hasattr(type(value), "__array_interface__"):
        with contextlib.suppress(Exception):  # each library refuses in a way of its own
            array = np.asarray(value.detach() if hasattr(value, "detach") else value)
            once = tuple(slice(None if stride else 1) for stride in array.strides)
            return None if array.dtype.hasobject else array[*once, ...]
    return None


def _pickled_state(value: Any) -> list[Any] | None:
    """The parts that pickle would store, which include slots and a built-in type's contents."""
    with contextlib.suppress(Exception):  # likewise
        if isinstance(parts := value.__reduce_ex__(4), tuple):
            return [*parts[:3], *(list(items or ()) for items in parts[3:5])]
    return None


def restorer(value: Any) -> Callable[[], object]:
    """Gives `value` its present state again, if its type offers a way."""
    if isinstance(value, np.random.Generator):
        value = value.bit_generator
    if (array := exported(value)) is not None and array.flags.writeable:
        return functools.partial(np.copyto, array, array.copy())
    if isinstance(value, set | bytearray | deque):
        items, add = list(value), getattr(value, "update", None) or getattr(value, "extend")  # noqa: B009
        return lambda: (value.clear(), add(items))
    state = (_pickled_state(value) or [])[2:3]
    if hasattr(value, "__setstate__") and state not in ([], [None]):
        with contextlib.suppress(Exception):
            saved_state = copy.deepcopy(state[0])
            return lambda: value.__setstate__(saved_state)
    return lambda: None


def compares_by_value(value: Any) -> bool:
    kind: Any = type(value)
    return kind.__eq__ is not object.__eq__
