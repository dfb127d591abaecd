"""`compile`, and the functions that it returns."""

import functools
import operator
import sys
import threading
import types
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar, cast

from vkops._cache import BoundedCache
from vkops._compiler.arguments import Arguments, Copies, assigned_to_array, named_roots, rebuilt
from vkops._compiler.executable import DispatchInfo, MemoryInfo
from vkops._compiler.recording import Recording
from vkops._compiler.trace_cache import MOST_TRACES, Misses, TraceCache
from vkops._compiler.traces import Call
from vkops._errors import ArgumentError, NoValuesError
from vkops._ops.engine import alias, is_dense, mixed_devices
from vkops._ops.operands import as_tensors
from vkops._ops.updating import assigning
from vkops._ops.views import as_array, byte_map
from vkops._runtime.device import Device, default_device
from vkops._state.places import writes
from vkops._tensor import Tensor
from vkops._tracing import tracing

Result = TypeVar("Result")

_ONLY_TENSORS = frozenset({Tensor})
_MOST_TRIES = 3


@dataclass(slots=True)
class _Request:
    """A call's arguments, as its trace needs them."""

    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    tensors: Sequence[Tensor]
    given: Sequence[Any]
    form: Hashable = None
    objects: Sequence[Any] = ()
    uploads: Mapping[int, Tensor] | None = None  # by the id of each array
    recording: Recording | None = None  # if the function's Python has run for it


class Compiled(Generic[Result]):
    """What `vk.compile` returns. Call it as you would the function.

    `explain`, `profile` and `memory` take the arguments of a call, and tell what it costs.
    """

    def __init__(self, function: Callable[..., Result], *, is_pure: bool = False) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._is_pure = is_pure  # if so, it reads and writes no Python state that can change
        self._traces = TraceCache()
        self._misses = Misses(function)
        self._method_of: weakref.WeakSet[type] = weakref.WeakSet()
        # For tracing, and for calls with effects, which would else lose another thread's.
        self._lock = threading.RLock()
        self._takes_copies: BoundedCache[Hashable, bool] = BoundedCache(MOST_TRACES)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Result:
        if tracing():
            return self._inlined(args, kwargs)
        request = self._request(args, kwargs)
        call = None if self._traces.has_effects else self._found(request)
        if type(call) is Call and not call.trace.has_effects:
            result: Result = call.trace.run(call.inputs, call.known)
        else:
            with self._lock:
                try:
                    result = self._run(request)
                except BaseException:
                    _restore(request)
                    raise
        if request.recording is None:
            self._misses.count = 0
        if request.uploads:
            result = _as_tensors(result, request.uploads)
        return result

    def _run(self, request: _Request) -> Any:
        for tries_left in reversed(range(_MOST_TRIES)):
            trace, inputs, known = self._prepared(request)
            if trace.written and request.uploads:
                uploaded = {tensor._storage for tensor in request.uploads.values()}
                if any(inputs[number] in uploaded for number in trace.written):
                    raise assigned_to_array()
            with assigning:
                # Another thread may have written to a tensor that it both reads and writes.
                if not (trace.written and trace.constants.has_fired) or not tries_left:
                    return trace.run(inputs, known)
            _restore(request)
        raise AssertionError("the last try returns")

    def explain(self, /, *args: Any, **kwargs: Any) -> list[DispatchInfo]:
        """The dispatches that a call with these arguments makes. It does not run them.

        >>> fused = vk.compile(lambda x: vk.relu(x * 2 - 1))
        >>> len(fused.explain(np.ones(8)))
        1
        """
        return list(self._prepare(args, kwargs).trace.executable.dispatches)

    def profile(self, /, *args: Any, **kwargs: Any) -> list[DispatchInfo]:
        """Run the dispatches one at a time, and return them with their device time.

        Nothing is changed, even if the function assigns to a tensor or to an attribute.

        >>> slowest = max(vk.compile(vk.softmax).profile(np.ones(8)), key=lambda each: each.seconds)
        >>> slowest.op
        'softmax'
        """
        call = self._prepare(args, kwargs)
        executable = call.trace.executable
        times = executable.time(executable.sparing(call.inputs))
        timed = zip(executable.dispatches, times, strict=True)
        return [replace(dispatch, seconds=seconds) for dispatch, seconds in timed]

    def memory(self, /, *args: Any, **kwargs: Any) -> MemoryInfo:
        """The device memory that a call with these arguments needs for its temporaries."""
        return self._prepare(args, kwargs).trace.executable.memory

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
        tensors = _tensors_of(arguments)
        pairs = zip(tensors, arguments.data, strict=True)
        uploads = [(t._storage, t._storage.current()) for t, data in pairs if t is not data]
        copies = Copies(arguments, tensors)
        result = self._function(*copies.args, **copies.kwargs)
        if any(storage.version is not version for storage, version in uploads):
            raise assigned_to_array()
        originals = dict(zip(map(id, copies.given), arguments.given, strict=True))
        containers = {key: each for key, each in originals.items() if isinstance(each, list | dict)}
        for place, items in copies.changed():
            for write in writes(
                arguments.given[place], None, None, rebuilt(items, dict(originals), _itself)
            ):
                write()
        return cast(Result, rebuilt(result, containers, _itself)) if containers else result

    def _request(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> _Request:
        repeats = len(args) > 1 and len(set(map(id, args))) < len(args)
        if not kwargs and not repeats and _ONLY_TENSORS.issuperset(map(type, args)):
            return _Request(args, kwargs, args, args)
        arguments = self._arguments(args, kwargs)
        tensors = _tensors_of(arguments)
        uploads = {id(x): t for x, t in zip(arguments.data, tensors, strict=True) if x is not t}
        return _Request(
            args, kwargs, tensors, arguments.given, arguments.form, arguments.objects, uploads
        )

    def _found(self, request: _Request) -> Call | str | None:
        """A kept trace's call; or else what differs from the latest for such arguments, if any."""
        difference = None
        for trace in self._traces.of(_key(request)):
            call = trace.match(request.tensors, request.given, (self._function, *request.objects))
            if not isinstance(call, str):
                return call
            difference = difference or call
        return difference

    def _prepare(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        """A call that is not to be made."""
        request = self._request(args, kwargs)
        with self._lock:
            call = self._prepared(request)
            _restore(request)
        return call

    def _prepared(self, request: _Request) -> Call:
        """The first view of some shape and strides is read in place. Others are copied, so that
        they share one trace, unless the function writes to them or returns views of them.
        """
        found = self._found(request)
        if isinstance(found, Call):
            return found
        views = [x for x in request.tensors if not is_dense(x)]
        kind = request.form, *[(x._spec, byte_map(x).axes) for x in request.tensors]
        if views and self._takes_copies.get(kind):
            tensors = [x if is_dense(x) else as_array(alias(x)) for x in request.tensors]
            copied = replace(request, tensors=tensors)
            if not isinstance(call := self._found(copied), Call):
                call = self._traced(copied, call)
            request.recording = copied.recording
            copies = [x for x, own in zip(tensors, request.tensors, strict=True) if x is not own]
            if not _exposes(call, views + copies):
                return call
            _restore(request)
            self._takes_copies[kind] = False
        call = self._traced(request, found)
        if views and kind not in self._takes_copies:
            self._takes_copies.remember(kind, not _exposes(call, views))
        return call

    def _traced(self, request: _Request, difference: str | None) -> Call:
        key, tensors = _key(request), request.tensors
        if not isinstance(device := key[0], Device):
            raise device.no_values()
        history = self._traces.history(key)
        arguments = self._arguments(request.args, request.kwargs)
        roots = [] if self._is_pure else named_roots(self._function, arguments)
        request.recording = recording = Recording(
            device, history, roots, void := self._traces.voider()
        )
        try:
            call = recording.trace(self._function, arguments, tensors)
        except NoValuesError:
            if not recording.captures.has_guessed:
                raise
            history.keeps_constants = True
            return self._traced(request, difference)
        if call.trace.unrepeatable is None:
            self._traces.keep(key, call.trace, void)
        if not self._is_pure:
            self._misses.note(call.trace.unrepeatable or difference, arguments)
        return call


class _Method:
    """The function of a bound method, whose `explain`, `profile` and `memory` are bound too."""

    def __init__(self, compiled: Compiled[Any], instance: object) -> None:
        self._compiled, self._instance = compiled, instance
        self.__doc__, self.__wrapped__ = compiled.__doc__, compiled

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


def _key(request: _Request) -> tuple[Any, ...]:
    tensors = request.tensors
    device = tensors[0]._storage.owner if tensors else default_device()
    parts = [device, request.form]
    for tensor in tensors:
        if tensor._storage.owner is not device:
            raise mixed_devices(tensors)
        parts += tensor._spec, tensor._layout
    return tuple(parts)


def _tensors_of(arguments: Arguments) -> list[Tensor]:
    pairs = zip(as_tensors(*arguments.data), arguments.data, strict=True)
    return [tensor if tensor is data else as_array(tensor) for tensor, data in pairs]


def _as_tensors(results: Any, uploads: Mapping[int, Tensor]) -> Any:
    """An array that is only passed through comes back as a tensor."""
    if type(results) is tuple and any(id(each) in uploads for each in results):
        return tuple(uploads.get(id(each), each) for each in results)
    return uploads.get(id(results), results)


def _exposes(call: Call, tensors: Sequence[Tensor]) -> bool:
    storages = {tensor._storage for tensor in tensors}
    return any(call.trace.exposes(at) for at, each in enumerate(call.inputs) if each in storages)


def _restore(request: _Request) -> None:
    if request.recording is not None:
        request.recording.restore()


def _itself(value: Any) -> Any:
    return value


def compile(fn: Callable[..., Result]) -> Compiled[Result]:
    """A function with the same results as `fn`, bit for bit, that plans its ops only once.

    It traces `fn` once for each device, input specs and Python values, drops unused and repeated
    ops, fuses the others and shares memory between temporaries. Later calls replay the dispatches
    and the assignments. They run `fn`'s Python only if something that it read has changed. Also a
    decorator.

    >>> fused = vk.compile(lambda x, gain: vk.relu(x * gain - 1))
    >>> fused(np.float32([0, 2]), 3).tolist()
    [0.0, 5.0]
    """
    if not callable(fn):
        raise ArgumentError(f"compile needs a function, not {fn!r}")
    return Compiled(fn)
