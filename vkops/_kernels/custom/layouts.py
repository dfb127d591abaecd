"""Where a SPIR-V module's types keep their numbers in memory."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vkops._dtypes import DType
from vkops._errors import KernelError
from vkops._plan import round_up
from vkops._runtime.opcodes import TYPES, Decoration, Op
from vkops._runtime.spirv import Instruction, decorated

_SCALARS = (Op.TYPE_BOOL, Op.TYPE_INT, Op.TYPE_FLOAT)
_BOOL_BYTES = 4


class Part(NamedTuple):
    """A value in a block. A matrix, and each of its columns, gets its steps from outside."""

    kind: int
    offset: int = 0
    column_step: int = 0
    row_step: int = 0


class Layouts:
    def __init__(self, declarations: Sequence[Instruction], values: Mapping[int, int]) -> None:
        """`values` are those of the constants, which arrays take their lengths from."""
        self.types = {o[0]: (op, *o[1:]) for op, o in declarations if op in TYPES}
        self._values = values
        self._strides = decorated(declarations, Decoration.ARRAY_STRIDE)
        self._marks = {tuple(o[:3]): o[-1] for op, o in declarations if op == Op.MEMBER_DECORATE}
        self.dtypes = functools.cache(self._dtypes)
        self.extent = functools.cache(self._extent)
        self.shared = functools.cache(self._shared)

    def scalar(self, kind: int) -> DType:
        opcode, *operands = self.types[kind]
        if opcode == Op.TYPE_BOOL:
            return np.dtype(bool)
        letter = "f" if opcode == Op.TYPE_FLOAT else "ui"[operands[1]]
        return np.dtype(f"{letter}{operands[0] // 8}")

    def count(self, kind: int) -> int:
        """The items of a vector, a matrix or an array; 0 if its buffer sets its length."""
        opcode, _, *size = self.types[kind]
        if opcode != Op.TYPE_ARRAY:
            return size[0] if size else 0
        if size[0] not in self._values:
            raise KernelError("the length of an array must come from 32-bit integer constants")
        return self._values[size[0]]

    def members(self, block: Part) -> list[Part]:
        parts = []
        for index, kind in enumerate(self.types[block.kind][1:]):
            offset = block.offset + self._marks[block.kind, index, Decoration.OFFSET]
            step = self._marks.get((block.kind, index, Decoration.MATRIX_STRIDE), 0)
            by_rows = (block.kind, index, Decoration.ROW_MAJOR) in self._marks
            parts.append(Part(kind, offset, *((0, step) if by_rows else (step, 0))))
        return parts

    def is_read_only(self, block: int) -> bool:
        indices = range(len(self.types[block]) - 1)
        return all((block, index, Decoration.NON_WRITABLE) in self._marks for index in indices)

    def last_stride(self, block: int) -> int:
        """That of the array whose length the buffer sets, or 0 if the block has none."""
        last = self.types[block][-1]
        return self._strides[last] if self.types[last][0] == Op.TYPE_RUNTIME_ARRAY else 0

    def numbers(self, part: Part) -> Iterator[tuple[int, DType]]:
        """The offset and dtype of each, with a matrix column by column."""
        opcode = self.types[part.kind][0]
        if opcode in _SCALARS:
            yield part.offset, self.scalar(part.kind)
        elif opcode == Op.TYPE_STRUCT:
            for member in self.members(part):
                yield from self.numbers(member)
        else:
            for index in range(self.count(part.kind)):
                yield from self.numbers(self._item(part, index))

    def _item(self, part: Part, index: int) -> Part:
        opcode, inner, *_ = self.types[part.kind]
        if opcode in (Op.TYPE_VECTOR, Op.TYPE_MATRIX):
            (dtype,) = self.dtypes(inner)
            step = (
                part.row_step if opcode == Op.TYPE_VECTOR else part.column_step
            ) or dtype.itemsize
        else:
            step = max(self._strides[part.kind], 1)
        return part._replace(kind=inner, offset=part.offset + index * step)

    def _dtypes(self, kind: int) -> frozenset[DType]:
        opcode, *operands = self.types[kind]
        if opcode in _SCALARS:
            return frozenset({self.scalar(kind)})
        inner = operands if opcode == Op.TYPE_STRUCT else operands[:1]
        return frozenset().union(*map(self.dtypes, inner))

    def _extent(self, part: Part) -> int:
        """The offset at which it ends."""
        opcode = self.types[part.kind][0]
        if opcode in _SCALARS:
            return part.offset + self.scalar(part.kind).itemsize
        if opcode == Op.TYPE_STRUCT:
            return max(map(self.extent, self.members(part)), default=part.offset)
        count = self.count(part.kind)
        return self.extent(self._item(part, count - 1)) if count else part.offset

    def _shared(self, kind: int) -> tuple[int, int]:
        """Its size and alignment in shared memory, which Vulkan counts as std430 would."""
        opcode, *operands = self.types[kind]
        if opcode in _SCALARS:
            size = _BOOL_BYTES if opcode == Op.TYPE_BOOL else operands[0] // 8
            return size, size
        if opcode == Op.TYPE_STRUCT:
            size, alignment = self.packed(operands)
            return round_up(size, alignment), alignment
        (size, alignment), count = self.shared(operands[0]), self.count(kind)
        if opcode == Op.TYPE_VECTOR:
            return size * count, alignment * round_up(count, 2)
        return round_up(size, alignment) * count, alignment

    def packed(self, kinds: Sequence[int]) -> tuple[int, int]:
        """The same for several, one after another."""
        end, widest = 0, 1
        for size, alignment in map(self.shared, kinds):
            end, widest = round_up(end, alignment) + size, max(widest, alignment)
        return end, widest
