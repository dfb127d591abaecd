"""Gives a chain other inputs: renumbered ones, scalars, views or the steps of another chain."""

import enum
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from vkops._arguments import Shape
from vkops._kernels.dispatch import Input
from vkops._kernels.elementwise.chain import Chain
from vkops._kernels.elementwise.codes import Read, Slot
from vkops._kernels.elementwise.expression import (
    Index,
    Literal,
    Operand,
    Step,
    Supplied,
    Term,
    literal,
)
from vkops._kernels.index_map import SMALL, Axis, IndexMap, View, reshaped

_Supply = enum.Enum("_Supply", {"SUPPLY": Slot.SUPPLIED, "SIBLING": Slot.SIBLING})
# The kernel that runs the chain computes these inputs.
SUPPLY, SIBLING = _Supply.SUPPLY, _Supply.SIBLING


class Graft(NamedTuple):
    chain: Chain
    wiring: "Wiring"


# What each input becomes: the input with that number, or one of the others. None if it is unread.
Wiring: TypeAlias = tuple[int | Literal | Graft | _Supply | None, ...]


class _CannotGraftError(Exception):
    pass


def rewired(chain: Chain, wiring: Wiring) -> Chain | None:
    try:
        return Chain(chain.shape, _rewired(chain, wiring, chain.shape, math.prod(chain.shape), {}))
    except _CannotGraftError:
        return None


def through_view(chain: Chain, index: int, view: View) -> Chain | None:
    """`chain`, reading input `index` through `view`."""

    def viewed(term: Term) -> Term:
        if not isinstance(term, Operand) or term.buffer != Input(index):
            return term
        if term.shape is None or term.view or term.dtype.itemsize != view.itemsize:
            raise _CannotGraftError
        fill = literal(view.border_value(term.dtype))
        return _seen_through(replace(term, fill=fill.lane), view.index_map, term.shape)

    try:
        return Chain(chain.shape, _mapped(chain, viewed)) if view.is_affine else None
    except _CannotGraftError:
        return None


def is_quick_to_read(view: View, chain: Chain, index: int, lanes: int) -> bool:
    """Whether `chain`, which reads input `index` through `view`, beats copying the view first."""
    size, pairs = math.prod(chain.shape), zip(chain.operands, chain.reads(lanes), strict=True)
    reads = {read for operand, read in pairs if operand.buffer == Input(index)}
    if size <= SMALL or not reads & {Read.STEPPED, Read.GATHER}:
        return True
    if Read.GATHER in reads and view.itemsize == 1 == view.index_map.merged().inner.stride:
        return False  # a copy moves these bytes 16 at a time
    return view.is_in_order and view.index_map.size == size


def _rewired(
    chain: Chain, wiring: Wiring, seen: Shape, size: int, grafted: dict[tuple[int, Shape], Step]
) -> Step:
    """`chain`'s root, where its output has shape `seen` and broadcasts to `size` elements."""

    def connected(term: Term) -> Term:
        if isinstance(term, Index) and math.prod(seen) != size:
            raise _CannotGraftError
        if not isinstance(term, Operand):
            return term
        term = _reshaped(term, chain.shape, seen)
        if not isinstance(term.buffer, Input):
            return term
        source = wiring[term.buffer.index]
        if isinstance(source, int):
            return replace(term, buffer=Input(source))
        if term.shape is None or term.view:
            raise _CannotGraftError
        if isinstance(source, Graft) and source.chain.root.dtype == term.dtype:
            key = id(source.chain), term.shape
            return grafted.get(key) or grafted.setdefault(
                key, _rewired(*source, term.shape, size, {})
            )
        if isinstance(source, _Supply) and math.prod(term.shape) == size:
            return Supplied(term.dtype, Slot(source.value))
        if isinstance(source, Literal) and source.dtype == term.dtype:
            return source
        raise _CannotGraftError

    return _mapped(chain, connected)


def _mapped(chain: Chain, leaf: Callable[[Term], Term]) -> Step:
    new: dict[Term, Term] = {}
    for term in chain.terms:
        if isinstance(term, Step):
            new[term] = root = replace(term, sources=tuple(new[each] for each in term.sources))
        else:
            new[term] = leaf(term)
    return root


def _reshaped(operand: Operand, output: Shape, seen: Shape) -> Operand:
    """An operand of a chain, once the chain's output is reshaped."""
    if seen == output or operand.shape is None:
        return operand
    if not operand.view and math.prod(operand.shape) in (1, math.prod(output)):
        return replace(operand, shape=seen if math.prod(operand.shape) > 1 else ())
    own = operand.view or IndexMap.dense(operand.shape)
    padded = (Axis(1, 0),) * (len(output) - len(own.axes)) + own.axes
    axes = (a if a.size == size else Axis(size, 0) for a, size in zip(padded, output, strict=True))
    return _seen_through(operand, replace(own, axes=tuple(axes)), seen)


def _seen_through(operand: Operand, index_map: IndexMap, shape: Shape) -> Operand:
    """`operand` with a view of this shape, unless it reads in order from the start."""
    view = reshaped(index_map, shape)
    if view is None:
        raise _CannotGraftError
    return replace(operand, shape=shape, view=None if view.is_identity() else view)
