"""The traces that a compiled function keeps, and the warning for when they never serve."""

import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from vkops._cache import BoundedCache
from vkops._compiler.arguments import Arguments, by_name
from vkops._compiler.recording import History
from vkops._compiler.traces import Trace
from vkops._errors import warn_of_speed
from vkops._state.snapshots import compares_by_value
from vkops._tensor import Tensor

MOST_TRACES = 64
_MANY_VALUES, _MANY_SHAPES = 6, 32  # traces in a row; a network has many layers, of many shapes


class TraceCache:
    """By the key of a call's arguments. A key has several if the state that they read differs."""

    def __init__(self) -> None:
        self.has_effects = False  # whether any has had them
        self._traces: dict[Hashable, tuple[Trace, ...]] = {}  # the newest first
        self._kept: dict[object, tuple[Hashable, Trace]] = {}  # by their tokens, the oldest first
        self._histories: BoundedCache[Hashable, History] = BoundedCache(MOST_TRACES)

    def __len__(self) -> int:
        return len(self._kept)

    def of(self, key: Hashable) -> tuple[Trace, ...]:
        return self._traces.get(key, ())

    def history(self, key: Hashable) -> History:
        return self._histories.get(key) or self._histories.remember(key, History())

    def voider(self) -> Callable[[Any], object]:
        """A callback for weak references, which drops the trace that is kept with it."""
        return functools.partial(_drop, weakref.ref(self), object())

    def keep(self, key: Hashable, trace: Trace, voider: Any) -> None:
        history = self.history(key)
        for token, (other_key, other) in list(self._kept.items()):
            # One that took for a constant what has since changed only holds memory.
            is_outgrown = other_key == key and not history.varying.isdisjoint(other.fixed)
            if other.constants.has_fired or is_outgrown or len(self) >= MOST_TRACES:
                self.drop(token)
        self.has_effects |= trace.has_effects
        self._kept[voider.args[1]] = key, trace
        self._traces[key] = trace, *self.of(key)

    def clear(self) -> None:
        self._traces, self._kept = {}, {}

    def drop(self, token: object) -> None:
        if kept := self._kept.pop(token, None):
            key, trace = kept
            self._traces[key] = tuple(each for each in self.of(key) if each is not trace)
            if not self._traces[key]:
                del self._traces[key]


def _drop(cache: weakref.ref[TraceCache], token: object, dead: object) -> None:
    if (living := cache()) is not None:
        living.drop(token)


class _Keys(NamedTuple):
    """What of one argument can call for another trace."""

    shapes: Hashable  # of its tensors, and its objects' identities
    form: Hashable  # its nesting and its scalars
    layouts: Hashable  # of its views


class Misses:
    """Counts the calls in a row that were traced."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.count = 0
        self._function = function
        self._of_values = 0  # likewise, those with the shapes of the call before
        self._latest: dict[str, _Keys] = {}
        self._has_warned = False

    def note(self, cause: str | None, arguments: Arguments) -> None:
        """`cause` names the state that has changed, if the arguments are those of a trace."""
        if self._has_warned:
            return
        now = {name: _keys(value) for name, value in by_name(self._function, arguments).items()}
        before, self._latest = self._latest, now
        shapes = [name for name in now if now[name].shapes != before.get(name, now[name]).shapes]
        values = [name for name in now if now[name] != before.get(name, now[name])]
        self._of_values = 1 if shapes or not self.count else self._of_values + 1
        self.count += 1
        if self._of_values >= _MANY_VALUES and (cause or values):
            if cause or now[values[0]].form != before[values[0]].form:
                self._warn(cause or values[0], "pass it as an array, or keep it in a tensor")
            else:
                self._warn(
                    f"the view {values[0]}", "assign to it outside, and return no view of it"
                )
        elif self.count >= _MANY_SHAPES and shapes:
            self._warn(shapes[0], "keep to a few shapes and objects")

    def _warn(self, what: str, cure: str) -> None:
        self._has_warned = True
        name = getattr(self._function, "__qualname__", "a function")
        message = f"vk.compile traces {name} anew at every call, as {what} keeps changing; {cure}"
        warn_of_speed(message)


def _keys(value: Any) -> _Keys:
    parts = Arguments([value], {}, is_method=False)
    shapes = tuple(getattr(each, "shape", None) for each in parts.data)
    objects = [id(each) for each in parts.objects if not compares_by_value(each)]
    layouts = tuple(each._layout for each in parts.data if type(each) is Tensor)
    return _Keys((shapes, *objects), parts.form, layouts)
