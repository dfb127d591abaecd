"""Writes the function that checks whether the Python state which a trace read has changed."""

import weakref
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from vkops._keys import value_key
from vkops._state.places import MAPPINGS, MISSING, Access, Kind, Place, contents, identical
from vkops._state.snapshots import SCALARS, Snapshot, compares_by_value
from vkops._tensor import Tensor

# It takes the roots' values. It gives those of the wanted places, or the name of one that differs.
Guard = Callable[..., list[Any] | str]


def guard_of(
    places: Sequence[Place],
    roots: Sequence[Place],
    inputs: Collection[Place],
    wanted: Sequence[Place],
    void: Callable[[Any], object],
) -> Guard:
    """`inputs` may hold any tensor like their first. `void` is called when an object has died."""
    writer = _Writer(inputs, void)
    parameters = ", ".join(map(writer.variable, roots))
    for place in places:
        writer.check(place, is_given=place in roots)
    results = ", ".join(map(writer.variable, wanted))
    source = "\n    ".join([f"def guard({parameters}):", *writer.lines, f"return [{results}]"])
    exec(source, writer.constants)
    guard: Guard = writer.constants.pop("guard")
    return guard


class _Writer:
    def __init__(self, inputs: Collection[Place], void: Callable[[Any], object]) -> None:
        self.lines: list[str] = []
        self.constants: dict[str, Any] = {"MISSING": MISSING, "contents": contents}
        self._inputs, self._void = inputs, void
        self._variables: dict[Place, str] = {}

    def variable(self, place: Place) -> str:
        return self._variables.setdefault(place, f"v{len(self._variables)}")

    def check(self, place: Place, is_given: bool) -> None:
        own = self.variable(place)
        if place.holder is not None:
            holder, key = self.variable(place.holder), self._constant(place.key)
            self.lines.append(f"{own} = {place.access.value.format(holder=holder, key=key)}")
        elif not is_given:
            self.lines.append(f"{own} = {self._constant(place.value)}")
        is_fixed = place.access is Access.ROOT and not is_given
        if tests := self._differences(place, own, is_fixed):
            self.lines.append(f"if {' or '.join(tests)}: return {self._constant(place.name)}")

    def _differences(self, place: Place, own: str, is_fixed: bool) -> list[str]:
        """Expressions of which one is true if the value differs."""
        value, named = place.value, self._constant
        other_type = f"type({own}) is not {named(type(value))}"
        match place.kind:
            case Kind.SCALAR:
                key = named(value_key(value))
                return [f"{own} is not {named(value)} and {named(_scalar_key)}({own}) != {key}"]
            case Kind.TENSOR if place in self._inputs:
                parts = {
                    "_spec": value._spec,
                    "_layout": value._layout,
                    "_storage.owner": value.device,
                }
                return [other_type, *(f"{own}.{k} is not {named(v)}" for k, v in parts.items())]
            case Kind.AGAIN:
                return [] if is_fixed else [f"{own} is not {self.variable(place.state)}"]
            case Kind.CONTAINER:
                return [other_type, *self._items_differ(place.state, own)]
            case Kind.OPAQUE:
                changed = f"{named(Snapshot)}([{own}]).key != {named(place.state)}.key"
                is_value = compares_by_value(value) and isinstance(value, Hashable)
                is_frozen = is_value and not hasattr(value, "__dlpack__")
                return [f"{own} is not {named(value)} and {changed}" if is_frozen else changed]
            case Kind.RECORD:
                tests = [other_type]
            case _:
                tests = [] if is_fixed else [self._other(value, own)]
        # A new attribute can hide one of the class, or be what `hasattr` asked about.
        if place.state is not None:
            tests.append(f"len({own}.__dict__) != {len(place.state)}")
        return tests

    def _items_differ(self, items: Any, own: str) -> list[str]:
        """Each item that is no scalar is a place of its own."""
        is_mapping = isinstance(items, MAPPINGS)
        keys = self._constant(list(items)) if is_mapping else None
        tests = [f"list({own}) != {keys}" if is_mapping else f"len({own}) != {len(items)}"]
        values = list(items.values() if is_mapping else items)
        if scalars := {at: item for at, item in enumerate(values) if type(item) in SCALARS}:
            same = _Scalars(scalars, is_all=len(scalars) == len(values))
            tests.append(f"not {self._constant(same)}(list({own}{'.values()' * is_mapping}))")
        return tests

    def _other(self, value: Any, own: str) -> str:
        """Objects are held weakly: each may be, or lead to, one that its trace is to die with."""
        if type(value) is not Tensor and type(value).__weakrefoffset__:
            return f"{own} is not {self._constant(weakref.ref(value, self._void))}()"
        return f"{own} is not {self._constant(value)}"

    def _constant(self, value: Any) -> str:
        self.constants[name := f"c{len(self.constants)}"] = value
        return name


class _Scalars:
    def __init__(self, by_position: dict[int, Any], is_all: bool) -> None:
        self._positions = None if is_all else list(by_position)
        self._values = list(by_position.values())

    def __call__(self, items: list[Any]) -> bool:
        if self._positions is not None:
            items = [items[at] for at in self._positions]
        return identical(items, self._values) or value_key(items) == value_key(self._values)


def _scalar_key(value: Any) -> Hashable:
    return value_key(value) if not isinstance(value, tuple | list) else object()
