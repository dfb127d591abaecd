"""Variables, attributes and items that a function can read, and changes to them."""

from __future__ import annotations

import functools
import operator
import types
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

MISSING: Any = type("Missing", (), {"__repr__": lambda _: "MISSING"})()
MAPPINGS = dict, types.MappingProxyType


class Access(Enum):
    """How a place is reached from its holder, as source text."""

    ROOT = ""
    ITEM = "{holder}[{key}]"
    ENTRY = "{holder}.__dict__.get({key}, MISSING)"
    MEMBER = "getattr({holder}, {key}, MISSING)"
    CELL = "contents({holder}.__closure__[{key}])"
    REFERENT = "{holder}()"
    CONTEXT = "{holder}.get(MISSING)"

    @functools.cached_property
    def read(self) -> Callable[[Any, Any], Any]:
        text = self.value.format(holder="holder", key="key")
        return eval(f"lambda holder, key: {text}", {"MISSING": MISSING, "contents": contents})  # type: ignore[no-any-return]


def contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


class Kind(Enum):
    """What must stay the same about a place's value."""

    SCALAR = auto()  # its type and bits
    TENSOR = auto()
    AGAIN = auto()  # that it is the value of an earlier place
    CONTAINER = auto()  # its type, and its length or keys
    RECORD = auto()  # its type, as it compares by its attributes
    OBJECT = auto()  # its identity
    OPAQUE = auto()  # its snapshot


@dataclass(eq=False)
class Place:
    name: str  # as the user would write it
    value: Any
    holder: Place | None = None
    access: Access = Access.ROOT
    key: Any = None
    kind: Kind = Kind.OBJECT
    # A container's items, an object's attribute names, a snapshot, or the earlier place.
    state: Any = None
    opened: set[str] = field(default_factory=set)  # its attributes so far
    is_reflected: bool = False  # whether code may reach attributes of it that it does not name
    assigned: set[str] = field(default_factory=set)  # beside the watcher's

    def now(self) -> Any:
        return self.access.read(self.holder.value, self.key) if self.holder else self.value


class Change(NamedTuple):
    """Of an attribute or a variable of `holder`; or, without an access, of all its items."""

    holder: Place
    access: Access | None
    key: Any
    old: Any
    new: Any

    @property
    def name(self) -> str:
        return (
            self.holder.name if self.access is None else name_of(self.holder, self.access, self.key)
        )


def writes(holder: Any, access: Access | None, key: Any, value: Any) -> list[Callable[[], object]]:
    """Calls that store `value`. For plain objects none runs Python, so none can be interrupted."""
    call = functools.partial
    if access is None:
        if not isinstance(holder, dict):
            return [holder.clear, call(holder.extend, value)]
        items: list[Callable[[], object]] = [
            call(holder.__setitem__, *item) for item in value.items()
        ]
        return items if list(holder) == list(value) else [holder.clear, *items]
    if access is Access.CELL:
        holder, key = holder.__closure__[key], "cell_contents"
    elif access is Access.ENTRY and not isinstance(holder, type):
        entries = holder.__dict__
        return [
            call(entries.pop, key, None)
            if value is MISSING
            else call(entries.__setitem__, key, value)
        ]
    base: Any = type if isinstance(holder, type) else object
    return [
        call(base.__delattr__, holder, key)
        if value is MISSING
        else call(base.__setattr__, holder, key, value)
    ]


def take_back(changes: Iterable[Change]) -> None:
    for holder, access, key, old, _ in changes:
        for write in writes(holder.value, access, key, old):
            write()


def name_of(holder: Place, access: Access, key: Any) -> str:
    if access is Access.CELL:
        return str(holder.value.__code__.co_freevars[key])
    if access is Access.ITEM:
        return f"{holder.name}[{key!r}]"
    return f"{holder.name}.{key}".lstrip(".") if key else f"{holder.name}()"


def items_of(container: Any) -> Any:
    return dict(container) if isinstance(container, MAPPINGS) else list(container)


def flattened(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, MAPPINGS) else list(container)


def identical(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))
