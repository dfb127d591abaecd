"""Names the work that is being traced, for profiles."""

import contextlib
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple

from vkops._ops.engine import op

_label: ContextVar[str | None] = ContextVar("label", default=None)
_OP_CODE = op(print).__code__  # every public op runs inside a frame of this code


class OpCall(NamedTuple):
    op: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]  # a new object for each call


@contextlib.contextmanager
def labelled(name: str) -> Iterator[None]:
    """Give this name to all ops inside, such as those that make up a model's layer."""
    token = _label.set(name)
    try:
        yield
    finally:
        _label.reset(token)


def current() -> str | None:
    """The innermost label, or else the name of the outermost public op that is running."""
    if label := _label.get():
        return label
    call = outermost_call()
    return None if call is None else call.op


def outermost_call() -> OpCall | None:
    """It is read from the call stack, so that eager ops need keep no record."""
    outermost = None
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is _OP_CODE:
            outermost = frame
        frame = frame.f_back
    if outermost is None:
        return None
    local = outermost.f_locals
    return OpCall(local["function"].__name__, local["args"], local["kwargs"])
