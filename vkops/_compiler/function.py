"""`compile`, and the functions that it returns."""

import functools
import operator
import sys
import types
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from vkops._cache import BoundedCache
from vkops._compiler.executable import DispatchInfo, Executable, MemoryInfo
from vkops._compiler.fusion import fused
from vkops._compiler.graph import Argument, Node, Tracer
from vkops._compiler.trees import mapped, structure
from vkops._errors import ArgumentError
from vkops._ops.core import as_tensor, as_tensors, checker, device_of
from vkops._ops.engine import mixed_devices
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device
from vkops._runtime.discovery import default_device
from vkops._tensor import Tensor

Result = TypeVar("Result")

_MOST_TRACES = 64
_ONLY_TENSORS = frozenset({Tensor})
_tracing: ContextVar[bool] = ContextVar("tracing", default=False)


@dataclass(frozen=True)
class _Trace:
    device: Device
    executable: Executable
    results: Any  # as the function returned them, each traced tensor holding its result's number

    def call(self, arguments: list[Lease]) -> Any:
        leases, slots = self.executable.run(arguments), self.executable.result_slots
        if type(self.results) is Tensor and slots:
            return Tensor(self.results._spec, self.device, leases[slots[0]])

        def filled(result: Any) -> Any:
            if type(result) is not Tensor or isinstance(result._owner, Device):
                return result
            return Tensor(result._spec, self.device, leases[slots[result._data]])

        return mapped(self.results, filled)


class Compiled(Generic[Result]):
    """What `vk.compile` returns. Call it as you would the function."""

    def __init__(self, function: Callable[..., Result]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._traces: BoundedCache[Hashable, _Trace] = BoundedCache(_MOST_TRACES)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Result:
        if _tracing.get() or checker.get() is not None:
            return self._inlined(args, kwargs)
        trace, leases = self._prepare(args, kwargs)
        result: Result = trace.call(leases)
        return result

    def explain(self, /, *args: Any, **kwargs: Any) -> list[DispatchInfo]:
        """The dispatches that a call with these arguments makes. It does not run them."""
        return list(self._prepare(args, kwargs)[0].executable.dispatches)

    def profile(self, /, *args: Any, **kwargs: Any) -> list[DispatchInfo]:
        """Run the dispatches one at a time, and return them with their device time."""
        trace, leases = self._prepare(args, kwargs)
        timed = zip(trace.executable.dispatches, trace.executable.time(leases), strict=True)
        return [replace(dispatch, seconds=seconds) for dispatch, seconds in timed]

    def memory(self, /, *args: Any, **kwargs: Any) -> MemoryInfo:
        """The device memory that a call with these arguments needs for its temporaries."""
        return self._prepare(args, kwargs)[0].executable.memory

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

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

    def _inlined(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Result:
        device = device_of(*args)
        args, kwargs = mapped((args, kwargs), lambda data: as_tensor(data, device))
        return self._function(*args, **kwargs)

    def _prepare(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[_Trace, list[Lease]]:
        tensors: Sequence[Tensor] = args
        form = None
        if kwargs or not _ONLY_TENSORS.issuperset(map(type, args)):
            data: list[Any] = []
            form = structure((args, kwargs), data)
            tensors = as_tensors(*data)
        device = tensors[0]._owner if tensors else default_device()
        parts, leases = [device, form], []
        for tensor in tensors:
            if tensor._owner is not device:
                raise mixed_devices(tensors)
            parts.append(tensor._spec)
            leases.append(tensor._data)
        key = tuple(parts)
        trace = self._traces.get(key)
        if trace is None:
            if not isinstance(device, Device):
                raise ArgumentError("a tensor from tracing has no values to run a function on")
            trace = self._traces.remember(key, self._trace(device, (args, kwargs), tensors))
        return trace, leases

    def _trace(self, device: Device, call: Any, tensors: Sequence[Tensor]) -> _Trace:
        tracer = Tracer(device)
        arguments = [Argument(tensor.nbytes) for tensor in tensors]
        stand_ins = (Tensor(t._spec, tracer, a) for t, a in zip(tensors, arguments, strict=True))
        args, kwargs = mapped(call, lambda _: next(stand_ins))
        nodes: list[Node] = []

        def numbered(result: Any) -> Any:
            if type(result) is not Tensor or isinstance(result._owner, Device):
                return result
            nodes.append(tracer.node_of(result))
            return Tensor(result._spec, tracer, len(nodes) - 1)

        token = _tracing.set(True)
        try:
            with device:
                results = mapped(self._function(*args, **kwargs), numbered)
            tasks = fused(tracer.needed_for(nodes), set(nodes), device._capabilities)
        finally:
            _tracing.reset(token)
            tracer.finish()
        return _Trace(device, Executable(device, arguments, tasks, nodes), results)


def compile(fn: Callable[..., Result]) -> Compiled[Result]:
    """A function with the same results as `fn`, bit for bit, that plans its ops only once.

    It traces `fn` once for each device, input specs and Python values, drops unused ops, fuses
    elementwise chains and shares memory between temporaries. Later calls replay the dispatches
    and do not run `fn`'s Python. Also a decorator.
    """
    if not callable(fn):
        raise ArgumentError(f"compile needs a function, not {fn!r}")
    return Compiled(fn)
