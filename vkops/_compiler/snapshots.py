"""The state of a compiled function's plain arguments, so that a trace serves only equal ones."""

import contextlib
import enum
import hashlib
import logging
import types
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from vkops._ops.engine import value_key
from vkops._quant import Quant
from vkops._tensor import Tensor

SCALARS = frozenset({type(None), bool, int, float, str, bytes, Quant})

# What these refer to is global, and stays as it was when traced.
_GLOBAL = (type, types.FunctionType, types.ModuleType, enum.Enum, logging.Logger)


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
