"""Tells which Python code a call runs, and which names that code uses."""

import dis
import functools
import gc
import os
import sys
from collections.abc import Callable
from enum import Enum, auto
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")

_STANDARD_FOLDER = os.path.dirname(os.__file__)
# What these keep is their own business, and no input of the function that calls them.
_UNWATCHED = frozenset(
    {"vkops", "numpy", "ml_dtypes", "lazy_loader", "platformdirs", "logging", "threading"}
)
_REFLECTIVE = frozenset(
    {"getattr", "setattr", "delattr", "vars", "globals", "attrgetter", "methodcaller"}
    | {"__dict__", "__getattribute__", "__setattr__", "__reduce_ex__"}
)


class Origin(Enum):
    USER = auto()
    STANDARD = auto()  # Python's own library, of which only the work on its arguments counts
    UNWATCHED = auto()


class Names(NamedTuple):
    globals: frozenset[str]
    attributes: frozenset[str]
    assigned: frozenset[str]  # of both kinds, and in closures
    is_reflective: bool  # whether it can reach attributes that it does not name


@functools.lru_cache(4096)
def names_in(code: CodeType) -> Names:
    named = [
        (each.opname, each.argval)
        for each in dis.get_instructions(code)
        if each.opcode in dis.hasname or each.opname.endswith("_DEREF")
    ]
    variables = {name for action, name in named if action.endswith(("_GLOBAL", "_NAME"))}
    attributes = {name for action, name in named if action.endswith(("_ATTR", "_METHOD", "_FROM"))}
    assigned = {name for action, name in named if action.startswith(("STORE", "DELETE"))}
    texts = {each for each in code.co_consts if type(each) is str and each.isidentifier()}
    is_reflective = not _REFLECTIVE.isdisjoint(variables | attributes)
    return Names(
        frozenset(variables),
        frozenset({*attributes, *texts, code.co_name}),
        frozenset(assigned),
        is_reflective,
    )


def is_unwatched(module: object) -> bool:
    return str(module).partition(".")[0] in _UNWATCHED


def origin_of(frame: FrameType) -> Origin:
    module, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
    if is_unwatched(module):
        return Origin.UNWATCHED
    is_named_so = module.partition(".")[0] in sys.stdlib_module_names
    return (
        Origin.STANDARD if is_named_so and file.startswith((_STANDARD_FOLDER, "<")) else Origin.USER
    )


class Hook:
    """Shows `enter` the frames of this thread before they run: a user's code only the first time.

    A debugger or a coverage tool that has the same hook goes on working.
    """

    def __init__(self, enter: Callable[[FrameType, Origin], None]) -> None:
        self.was_replaced = False  # as by `breakpoint()`; some frames were then missed
        self._enter = enter
        self._previous: Any = None
        self._done: dict[int, CodeType] = {}  # kept, so that no id is used again

    def call(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        self._previous, collects = sys.gettrace(), gc.isenabled()
        gc.disable()  # or finalizers and its callbacks would count as the function's own code
        sys.settrace(self)
        try:
            return function(*args, **kwargs)
        finally:
            self.was_replaced = sys.gettrace() is not self
            if not self.was_replaced:
                sys.settrace(self._previous)
            if collects:
                gc.enable()

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        if id(frame.f_code) not in self._done:
            origin = origin_of(frame)
            if origin is Origin.USER and _is_importing(frame):
                origin = Origin.STANDARD
            if origin is not Origin.STANDARD:
                self._done[id(frame.f_code)] = frame.f_code
            if origin is not Origin.UNWATCHED:
                self._enter(frame, origin)
        if self._previous is None:
            return None
        local = self._previous(frame, event, argument)
        sys.settrace(self)  # a tracer that is written in C takes the hook back
        return local


def _is_importing(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_code is not Hook.call.__code__:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False
