"""An elementwise op as a tree of steps. Fusing ops grafts their trees together."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vkops._arguments import Shape
from vkops._dtypes import INT32, Array, DType
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._plan import Buffer, Input, Table
from vkops._spec import Spec


@dataclass(frozen=True)
class Operand:
    """A buffer that broadcasts to the output; or, with no shape, a table to look values up in."""

    buffer: Buffer
    shape: Shape | None
    dtype: DType


@dataclass(frozen=True)
class Literal:
    """One value, which travels as a push constant."""

    lane: int
    dtype: DType


@dataclass(frozen=True)
class Index:
    """Each element's row-major position in the output."""

    dtype: DType = INT32


@dataclass(frozen=True, eq=False)
class Step:
    """One op on up to three sources, each of which the domain converts from its own dtype."""

    op: Op
    domain: Domain
    sources: tuple["Source", ...]
    dtype: DType
    parameters: tuple[int | float, ...] = ()
    saturates: bool = False
    clamps: bool = False  # to the first two parameters


Source: TypeAlias = Operand | Literal | Index | Step


def operands(*specs: Spec) -> tuple[Operand, ...]:
    """The op's own operands, in order."""
    return tuple(Operand(Input(index), spec.shape, spec.dtype) for index, spec in enumerate(specs))


def constant(values: Array) -> Operand | Literal:
    """Values from the planner that broadcast to the output."""
    if values.size > 1:
        return Operand(Table(values), values.shape, values.dtype)
    bits = values.view(f"u{values.itemsize}") if values.dtype.kind == "f" else values
    return Literal(int(bits.item()), values.dtype)


def looked_up(source: Source, entries: Array) -> Step:
    """`entries[bits]` for each element of an 8-bit or 16-bit source, its bits read as unsigned."""
    table = Operand(Table(np.ascontiguousarray(entries)), None, entries.dtype)
    return Step(Op.CONVERT, Domain.TABLE, (source, table), entries.dtype)
