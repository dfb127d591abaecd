"""An elementwise op as a tree of steps. Fusing ops grafts their trees together."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vkops._arguments import Shape
from vkops._dtypes import FLOAT64, INT32, UINT32, Array, DType, is_float, is_signed, is_wide
from vkops._kernels.dispatch import Buffer, Input, Table
from vkops._kernels.elementwise.codes import Domain, Op, Slot
from vkops._kernels.index_map import IndexMap
from vkops._spec import Spec

_ORDERING = (Op.COMPARE, Op.MAXIMUM, Op.MINIMUM)
_MOVING = (Op.CONVERT, Op.WHERE, Op.FIRST_OF_PAIR, Op.SECOND_OF_PAIR, Op.SWAP_PAIR)


@dataclass(frozen=True)
class Operand:
    """A buffer that broadcasts to the output; or, with no shape, a table to look values up in."""

    buffer: Buffer
    shape: Shape | None
    dtype: DType
    view: IndexMap | None = None  # with an axis for each of `shape`, unless the buffer is dense
    fill: int = 0  # the lane that the view's border holds


@dataclass(frozen=True)
class Literal:
    """One value, which travels as a push constant."""

    lane: int
    dtype: DType


@dataclass(frozen=True)
class Index:
    """Each element's row-major position in the output."""

    dtype: DType = INT32


@dataclass(frozen=True)
class Supplied:
    """What the kernel that runs the steps has computed for each element."""

    dtype: DType
    slot: Slot = Slot.SUPPLIED


@dataclass(frozen=True, eq=False)
class Step:
    """One op on up to three sources, each of which the domain converts from its own dtype."""

    op: int
    domain: Domain
    sources: tuple["Term", ...]
    dtype: DType
    parameters: tuple[int | float, ...] = ()
    saturates: bool = False
    clamps: bool = False  # to the first two parameters
    output: int = 0  # if its result is stored too, as this output of the task

    @property
    def is_double(self) -> bool:
        """Whether it needs float64 arithmetic. Choosing between values needs only their bits."""
        moves = self.domain == Domain.BITS and self.op in _MOVING
        return not moves and FLOAT64 in (self.dtype, *(source.dtype for source in self.sources))

    @property
    def is_wide(self) -> bool:
        """Whether it needs 64 bits: it has such a value, or orders uint32 with a signed dtype."""
        dtypes = [source.dtype for source in self.sources]
        mixed = self.op in _ORDERING and UINT32 in dtypes and any(map(is_signed, dtypes))
        return mixed or any(map(is_wide, (self.dtype, *dtypes)))


Term: TypeAlias = Operand | Literal | Index | Supplied | Step


def operands(*specs: Spec) -> tuple[Operand, ...]:
    """The op's own operands, in order."""
    return tuple(Operand(Input(index), spec.shape, spec.dtype) for index, spec in enumerate(specs))


def constant(values: Array) -> Operand | Literal:
    """Values from the planner that broadcast to the output."""
    if values.size > 1:
        return Operand(Table(values), values.shape, values.dtype)
    return literal(values)


def literal(values: Array) -> Literal:
    bits = values.view(f"u{values.itemsize}") if is_float(values.dtype) else values
    return Literal(int(bits.item()), values.dtype)


def looked_up(source: Term, entries: Array) -> Step:
    """`entries[bits]` for each element of an 8-bit or 16-bit source, its bits read as unsigned."""
    table = Operand(Table(np.ascontiguousarray(entries)), None, entries.dtype)
    return Step(Op.CONVERT, Domain.TABLE, (source, table), entries.dtype)
