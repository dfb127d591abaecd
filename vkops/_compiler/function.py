"""`compile`, and the functions that it returns."""

import functools
import operator
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from vkops._cache import BoundedCache
from vkops._compiler.arguments import Arguments, Snapshot, call_on_copies, identical
from vkops._compiler.captures import assigned_to_array
from vkops._compiler.executable import DispatchInfo, MemoryInfo
from vkops._compiler.traces import Trace, trace
from vkops._errors import ArgumentError
from vkops._ops.engine import mixed_devices
from vkops._ops.operands import as_tensors
from vkops._runtime.device import Device, default_device
from vkops._tensor import Tensor
from vkops._tracing import tracing

Result = TypeVar("Result")

_MOST_TRACES = 64
_ONLY_TENSORS = frozenset({Tensor})
_NO_OBJECTS = Snapshot(())


class _Kept:
    """A trace, for as long as the objects live that it was made for."""

    def __init__(self, made: Trace, snapshot: Snapshot) -> None:
        # In a list, so that the callbacks can let go of it without referring to `self`.
        self._held = held = [(made, snapshot.tensors)]
        self._objects = [
            weakref.ref(each, lambda _: held.clear()) if type(each).__weakrefoffset__ else each
            for each in snapshot.objects
        ]

    def trace_for(self, snapshot: Snapshot) -> Trace | None:
        """The trace, unless a constant changed, or an object died or holds other tensors."""
        for made, tensors in self._held:
            is_same = not tensors or identical(tensors, snapshot.tensors)
            if is_same and not made.constants.has_fired:
                return made
        return None


class Compiled(Generic[Result]):
    """What `vk.compile` returns. Call it as you would the function.

    `explain`, `profile` and `memory` take the arguments of a call, and tell what it costs.
    """

    def __init__(self, function: Callable[..., Result]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._traces: BoundedCache[Hashable, _Kept] = BoundedCache(_MOST_TRACES)
        self._method_of: weakref.WeakSet[type] = weakref.WeakSet()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Result:
        if tracing():
            return self._inlined(args, kwargs)
        found, tensors, given = self._prepare(args, kwargs)
        result: Result = found.call(tensors, given)
        return result

    def explain(self, /, *args: Any, **kwargs: Any) -> list[DispatchInfo]:
        """The dispatches that a call with these arguments makes. It does not run them.

        >>> fused = vk.compile(lambda x: vk.relu(x * 2 - 1))
        >>> len(fused.explain(np.ones(8)))
        1
        """
        return list(self._prepare(args, kwargs)[0].executable.dispatches)

    def profile(self, /, *args: Any, **kwargs: Any) -> list[DispatchInfo]:
        """Run the dispatches one at a time, and return them with their device time.

        No tensor is changed, even if the function assigns to it.

        >>> slowest = max(vk.compile(vk.softmax).profile(np.ones(8)), key=lambda each: each.seconds)
        >>> slowest.op
        'softmax'
        """
        found, tensors, _ = self._prepare(args, kwargs)
        times = found.executable.time(found.executable.sparing(tensors))
        timed = zip(found.executable.dispatches, times, strict=True)
        return [replace(dispatch, seconds=seconds) for dispatch, seconds in timed]

    def memory(self, /, *args: Any, **kwargs: Any) -> MemoryInfo:
        """The device memory that a call with these arguments needs for its temporaries."""
        return self._prepare(args, kwargs)[0].executable.memory

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        self._method_of.add(owner or type(instance))
        return self if instance is None else types.MethodType(_Method(self, instance), instance)

    def __repr__(self) -> str:
        return f"vk.compile({self._function!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # As a decorator we took the function's name, so tell pickle where the function is now.
        name = getattr(self._function, "__qualname__", "")
        try:
            if operator.attrgetter(name)(sys.modules[self._function.__module__]) is self:
                self._function.__qualname__ += ".__wrapped__"
        except (AttributeError, KeyError):
            pass
        return compile, (self._function,)

    def _arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
        is_method = bool(args and self._method_of) and isinstance(args[0], (*self._method_of,))
        return Arguments(args, kwargs, is_method)

    def _inlined(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Result:
        arguments = self._arguments(args, kwargs)
        if _ONLY_TENSORS.issuperset(map(type, arguments.data)):
            return self._function(*args, **kwargs)
        tensors = as_tensors(*arguments.data)
        pairs = zip(tensors, arguments.data, strict=True)
        uploads = [(tensor, tensor._storage) for tensor, data in pairs if tensor is not data]
        outcome = call_on_copies(self._function, arguments, tensors, _itself)
        if any(tensor._storage is not storage for tensor, storage in uploads):
            raise assigned_to_array()
        result: Result = outcome.repeat(arguments.given, _itself)
        return result

    def _prepare(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Trace, Sequence[Tensor], Sequence[Any]]:
        """The trace, the tensors that it runs on, and what its outcome may refer to."""
        tensors = given = args
        form, snapshot = None, _NO_OBJECTS
        repeats = len(args) > 1 and len(set(map(id, args))) < len(args)
        if kwargs or repeats or not _ONLY_TENSORS.issuperset(map(type, args)):
            arguments = self._arguments(args, kwargs)
            arguments.require_hashable()
            form, snapshot = arguments.form, arguments.snapshot()
            tensors, given = as_tensors(*arguments.data), arguments.given
        device = tensors[0]._owner if tensors else default_device()
        parts = [device, form, snapshot.key]
        for tensor in tensors:
            if tensor._owner is not device:
                raise mixed_devices(tensors)
            parts.append(tensor._spec)
        key = tuple(parts)
        kept = self._traces.get(key)
        found = None if kept is None else kept.trace_for(snapshot)
        if found is not None and not found.variables:
            return found, tensors, given
        if found is None or (variables := found.living_variables()) is None:
            if not isinstance(device, Device):
                raise device.no_values()
            arguments = self._arguments(args, kwargs)
            found, variables = trace(self._function, arguments, tensors, device)
            if found.repeatable:
                self._traces.remember(key, _Kept(found, snapshot))
        return found, [*tensors, *variables], given


class _Method:
    """The function of a bound method, whose `explain`, `profile` and `memory` are bound too."""

    def __init__(self, compiled: Compiled[Any], instance: object) -> None:
        self._compiled, self._instance = compiled, instance
        self.__doc__ = compiled.__doc__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._compiled, name)
        is_bound = name in ("explain", "profile", "memory")
        return functools.partial(self._with_instance, found) if is_bound else found

    def __eq__(self, other: object) -> bool:
        return self._compiled is getattr(other, "_compiled", other)

    def __hash__(self) -> int:
        return hash(self._compiled)

    def _with_instance(self, inspect: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        is_given = bool(args) and args[0] is self._instance
        return inspect(*(args if is_given else (self._instance, *args)), **kwargs)


def _itself(value: Any) -> Any:
    return value


def compile(fn: Callable[..., Result]) -> Compiled[Result]:
    """A function with the same results as `fn`, bit for bit, that plans its ops only once.

    It traces `fn` once for each device, input specs and Python values, drops unused and repeated
    ops, fuses the others and shares memory between temporaries. Later calls replay the dispatches
    and do not run `fn`'s Python. Assignments reach the caller's tensors. Also a decorator.

    >>> fused = vk.compile(lambda x, gain: vk.relu(x * gain - 1))
    >>> fused(np.float32([0, 2]), 3).tolist()
    [0.0, 5.0]
    """
    if not callable(fn):
        raise ArgumentError(f"compile needs a function, not {fn!r}")
    return Compiled(fn)
