"""Finds out which ops a benchmark case calls, so that a peer can do the same work."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

import vkops as vk
from vkops._bench.case import Workload
from vkops._dtypes import Array
from vkops.testing._values import on_device

_OP_WRAPPER = vk.add.__code__  # every public op is entered through this one function


@dataclass(frozen=True)
class Value:
    """A tensor of a program. The inputs are numbered first, then each step's result."""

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
class Program:
    """The last step gives the result."""

    inputs: Sequence[Array]  # stored integers, where quantized
    steps: Sequence[Step]


def program_of(workload: Workload, device: vk.Device) -> Program | None:
    """The ops that the workload calls, or None if they do not make up its result."""
    operands = on_device(tuple(workload.operands), device)
    function = workload.function
    if not inspect.isfunction(function):  # a compiled function hides its ops after the first call
        function = getattr(function, "__wrapped__", function)
    calls: list[tuple[str, Any, Any, Any]] = []
    depth = 0

    def watch(frame: FrameType, event: str, returned: Any) -> None:
        nonlocal depth
        if frame.f_code is _OP_WRAPPER and event in ("call", "return"):
            depth += 1 if event == "call" else -1
            if not depth:
                local = frame.f_locals
                calls.append((local["function"].__name__, local["args"], local["kwargs"], returned))

    with device:
        sys.setprofile(watch)
        try:
            result = function(*operands)
        finally:
            sys.setprofile(None)
    if not calls or calls[-1][-1] is not result or not isinstance(result, vk.Tensor):
        return None
    return _numbered(calls)


def _numbered(calls: Sequence[tuple[str, Any, Any, vk.Tensor]]) -> Program:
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
    return Program([each.numpy() for each in inputs.values()], steps)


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
