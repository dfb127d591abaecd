"""Finds out which ops a benchmark case calls, so that a peer can do the same work."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import vkops as vk
from vkops._dtypes import Array
from vkops._ops.validation import Validator
from vkops.testing._values import Quantized, on_device

_NO_WORK = {"asarray", "default_rng"}
_ASSIGNING = {"setitem", "add_at"}  # they change their first argument


@dataclass(frozen=True)
class Value:
    """A tensor of a series. The inputs are numbered first, then each step's result."""

    index: int
    spec: vk.Spec


@dataclass(frozen=True)
class Step:
    """One call of an op, with a Value in place of each tensor."""

    op: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    result: vk.Spec

    def operands(self) -> list[Value]:
        return [each for each in _leaves([self.args, self.kwargs]) if isinstance(each, Value)]


@dataclass(frozen=True)
class Series:
    """The last step gives the result."""

    inputs: Sequence[Array]  # stored integers, where quantized
    steps: Sequence[Step]


class _Listener(Validator):
    """Notes the calls of public ops that give one tensor or assign to one, and top_k's values."""

    def __init__(self) -> None:
        self.calls: list[tuple[str, Any, Any, Any]] = []

    def call_op(
        self, name: str, op: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        result = super().call_op(name, op, args, kwargs)
        given = args[0] if name in _ASSIGNING else result[0] if name == "top_k" else result
        if name not in _NO_WORK:
            self.calls.append((name, args, kwargs, given))
        return result


def series_of(function: Callable[..., Any], values: Sequence[Any]) -> Series | None:
    """The ops that `function(*values)` calls, or None if they do not make up its result."""
    listener = _Listener()
    with listener.active():
        operands = on_device(tuple(values), None)
        listener.calls.clear()
        result = function(*operands)
    calls = listener.calls
    if not calls or any(type(each) is not vk.Tensor for *_, each in calls):
        return None
    if result is not calls[-1][-1]:
        return None
    if calls[1:] and calls[-1][0] == "copy":  # of a view, which the peers copy unasked
        calls.pop()
    calls = [
        (op, args, kwargs, copy.copy(x) if op in _ASSIGNING else x) for op, args, kwargs, x in calls
    ]
    stored = (each.stored if isinstance(each, Quantized) else each for each in values)
    return _numbered(calls, dict(zip(map(id, operands), stored, strict=True)))


def _numbered(
    calls: Sequence[tuple[str, Any, Any, vk.Tensor]], arrays: Mapping[int, Array]
) -> Series:
    results = {id(result): result for *_, result in calls}
    inputs = {
        id(each): each
        for each in _leaves(calls)
        if isinstance(each, vk.Tensor) and id(each) not in results
    }
    tensors = (inputs | results).values()
    values = {id(each): Value(index, each.spec) for index, each in enumerate(tensors)}

    def numbered(arguments: Any) -> Any:
        return mapped(arguments, lambda each: values.get(id(each), each))

    steps = [
        Step(op, numbered(args), numbered(kwargs), result.spec)
        for op, args, kwargs, result in calls
    ]
    return Series([arrays[key] for key in inputs], steps)


def mapped(value: Any, change: Any) -> Any:
    """`value` with `change` applied to all that its tuples, lists and dicts hold."""
    if isinstance(value, dict):
        return {name: mapped(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(mapped(item, change) for item in value)
    return change(value)


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    mapped(value, found.append)
    return found
