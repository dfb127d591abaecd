"""A compiled function's arguments: the tensors in them, and a key for the rest."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from vkops._arguments import is_array
from vkops._errors import ArgumentError
from vkops._keys import value_key
from vkops._state.places import flattened, identical
from vkops._state.snapshots import SCALARS, compares_by_value
from vkops._tensor import Tensor

Replace = Callable[[Any], Any]

CONTAINERS = (tuple, list, dict)


def is_data(value: object) -> bool:
    """Whether `value` is a tensor or an array, as opposed to a value that a trace depends on."""
    return is_array(value) and not isinstance(value, np.generic)


class Arguments:
    """A call's arguments, taken apart. What occurs twice in them counts once.

    Attributes:
        form: a key for their nesting and their scalars.
        data: the tensors and arrays.
        given: the data, lists and dicts, in an order that `form` decides.
        objects: all else, which a trace's guard checks.
    """

    def __init__(self, args: Sequence[Any], kwargs: Mapping[str, Any], is_method: bool) -> None:
        self.call = args, kwargs
        self.data: list[Any] = []
        self.given: list[Any] = []
        self.objects: list[Any] = []
        self._receiver = args[0] if is_method else self
        self._places: dict[int, int] = {}
        self.form = (*map(self._form, (*args, *kwargs.values())), *kwargs, len(args))

    def _form(self, tree: Any) -> Hashable:
        kind: Any = type(tree)
        if kind in SCALARS:
            return value_key(tree)
        is_leaf = kind is Tensor or not isinstance(tree, CONTAINERS)
        if tree is self._receiver or (is_leaf and kind is not Tensor and not is_data(tree)):
            self.objects.append(tree)
            # One that compares by value may be made anew for each call, and still share a trace.
            is_record = compares_by_value(tree) and tree is not self._receiver
            return kind if is_record else ("id", id(tree))
        if not isinstance(tree, tuple):
            if id(tree) in self._places:
                return "again", self._places[id(tree)]
            self._places[id(tree)] = len(self.given)
            self.given.append(tree)
        if is_leaf:
            self.data.append(tree)
            return Tensor
        if kind not in CONTAINERS:
            self.objects += _attributes(tree)
        return kind, *map(self._form, flattened(tree))


class Copies:
    """The arguments with `tensors` for their data, and with lists and dicts of their own."""

    def __init__(self, arguments: Arguments, tensors: Sequence[Tensor]) -> None:
        made: dict[int, Any] = dict(zip(map(id, arguments.data), tensors, strict=True))
        made |= {id(each): each for each in arguments.objects}
        self.args, self.kwargs = rebuilt(arguments.call, made, lambda leaf: leaf)
        self.given = [made[id(each)] for each in arguments.given]
        self._before = {
            place: (flattened(each), _attributes(each))
            for place, each in enumerate(self.given)
            if isinstance(each, list | dict)
        }

    def changed(self) -> Iterator[tuple[int, Any]]:
        """The place in `given`, and the new items, of each list or dict that has changed."""
        for place, (parts, attributes) in self._before.items():
            container = self.given[place]
            if not identical(attributes, _attributes(container)):
                raise ArgumentError(
                    f"a compiled function cannot set attributes of a {type(container).__name__} "
                    "that it is given; set items, or return the new value"
                )
            if not identical(parts, flattened(container)):
                yield place, dict(container) if isinstance(container, dict) else list(container)


def _attributes(container: Any) -> list[Any]:
    """What an instance of a subclass holds beside its items."""
    own = getattr(container, "__dict__", {})
    return [*own, *own.values(), getattr(container, "default_factory", None)]


def rebuilt(tree: Any, copies: dict[int, Any], replace: Replace) -> Any:
    """A copy with `replace(leaf)` for each leaf. `copies` has those made so far, by id."""
    if id(tree) in copies:
        return copies[id(tree)]
    if not isinstance(tree, CONTAINERS):
        return replace(tree)
    if isinstance(tree, tuple):
        make = getattr(tree, "_make", type(tree))
        return make([rebuilt(item, copies, replace) for item in tree])
    new = copies[id(tree)] = copy.copy(tree)
    for place, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
        new[place] = rebuilt(item, copies, replace)
    return new


def assigned_to_array() -> ArgumentError:
    return ArgumentError(
        "a compiled function cannot assign to an array that it is given, as with += or out=; pass "
        "a tensor, or make a new one, as in `x = x + y`"
    )


def by_name(function: Callable[..., Any], arguments: Arguments) -> dict[str, Any]:
    """The arguments by their parameters' names, or else by their places."""
    args, kwargs = arguments.call
    try:
        return dict(inspect.signature(function).bind(*args, **kwargs).arguments)
    except (TypeError, ValueError):
        return {f"argument {place}": each for place, each in enumerate(args)} | dict(kwargs)


def named_roots(function: Callable[..., Any], arguments: Arguments) -> list[tuple[str, Any]]:
    """All that the function starts from, beside its data."""
    names = {id(value): name for name, value in by_name(function, arguments).items()}
    objects = [(names.get(id(each), "an argument"), each) for each in arguments.objects]
    return [(getattr(function, "__name__", "the function"), function), *objects]
