"""Other libraries, each doing a benchmark case's work in its own way."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from benchmarks.series import Series
from vkops._bench.case import Timing
from vkops._dtypes import Array


class MissingError(Exception):
    """The peer is not installed, or has no device."""


class UnsupportedError(Exception):
    """The peer has no op for this work, or the benchmarks do not know how to ask for it."""


class Peer(Protocol):
    version: str

    def time(self, series: Series, budget: float) -> tuple[Timing, Array]:
        """The time of the series with its inputs in place, and its result."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise UnsupportedError(what)


def counterpart(
    ops: object, op: str, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Callable[..., Any]:
    """The attribute of `ops` named after a vkops op, provided that it takes these arguments."""
    require(hasattr(ops, op), op)
    function: Callable[..., Any] = getattr(ops, op)
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        raise UnsupportedError(f"{op} with {', '.join(kwargs) or 'these arguments'}") from None
    return function
