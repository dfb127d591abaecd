"""`mgrid`, `ogrid`, `r_` and `c_`, which take their arguments in square brackets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vkops._dtypes import promote
from vkops._errors import ArgumentError
from vkops._ops.arranging.grids import meshgrid
from vkops._ops.arranging.stacking import atleast_1d
from vkops._ops.elementwise import arange, linspace
from vkops._ops.elementwise.operands import operand_group
from vkops._ops.layout import concatenate, stack
from vkops._tensor import Tensor


@dataclass(frozen=True)
class _Brackets:
    function: Callable[[Any], Any]

    def __getitem__(self, key: Any) -> Any:
        return self.function(key)


def _line(span: object) -> Tensor:
    """The numbers of a slice. An imaginary step is how many there are, with both ends."""
    if not isinstance(span, slice) or span.stop is None:
        raise ArgumentError(f"write a range as start:stop:step, with its stop, not as {span!r}")
    start = 0 if span.start is None else span.start
    if isinstance(span.step, complex):
        return linspace(start, span.stop, int(abs(span.step)))
    return arange(start, span.stop, 1 if span.step is None else span.step)


def _grid(spans: tuple[object, ...], sparse: bool) -> tuple[Tensor, ...]:
    lines = [_line(span) for span in spans]
    dtype = promote(*(line.dtype for line in lines))
    return meshgrid(*(line.astype(dtype) for line in lines), indexing="ij", sparse=sparse)


def _parts(key: Any) -> list[Tensor]:
    items = key if isinstance(key, tuple) else (key,)
    if any(isinstance(item, str) for item in items):
        raise ArgumentError("r_ and c_ take no text; use concatenate with axis=")
    parts = operand_group(*(_line(item) if isinstance(item, slice) else item for item in items))
    return [atleast_1d(part) for part in parts]


mgrid = _Brackets(lambda key: stack(_grid(key, False)) if isinstance(key, tuple) else _line(key))
ogrid = _Brackets(lambda key: _grid(key, True) if isinstance(key, tuple) else _line(key))
r_ = _Brackets(lambda key: concatenate(_parts(key)))
c_ = _Brackets(lambda key: concatenate([x[:, None] if x.ndim < 2 else x for x in _parts(key)], -1))
