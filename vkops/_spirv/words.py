"""Adds arithmetic on 32-bit words to a shader, and stores of them to an address."""

from collections.abc import Callable, Sequence

from vkops._spirv.binary import Opcode, Storage
from vkops._spirv.editor import ALIGNED, ModuleEditor


class Words:
    """Emits arithmetic on 32-bit unsigned integers."""

    def __init__(self, module: ModuleEditor) -> None:
        self.module = module
        self.word, self.truth = module.type(Opcode.TYPE_INT, 32, 0), module.type(Opcode.TYPE_BOOL)

    def number(self, value: int) -> int:
        return self.module.constant(self.word, value)

    def of(self, opcode: int, *operands: int) -> int:
        return self.module.value(opcode, self.word, *operands)

    def if_below(self, value: int, limit: int, then: int, otherwise: int) -> int:
        is_below = self.module.value(Opcode.U_LESS_THAN, self.truth, value, limit)
        return self.of(Opcode.SELECT, is_below, then, otherwise)

    def vector(self, count: int) -> int:
        return self.module.type(Opcode.TYPE_VECTOR, self.word, count)

    def at_start(self, emit: Callable[[], None]) -> None:
        self._in_main(lambda opcode: opcode not in (Opcode.LABEL, Opcode.VARIABLE), emit, once=True)

    def at_exits(self, emit: Callable[[], None]) -> None:
        self._in_main(lambda opcode: opcode == Opcode.RETURN, emit, once=False)

    def _in_main(self, due: Callable[[int], bool], emit: Callable[[], None], *, once: bool) -> None:
        is_inside = False

        def change(opcode: int, operands: Sequence[int]) -> bool:
            nonlocal is_inside
            if opcode == Opcode.FUNCTION:
                is_inside = operands[1] == self.module.entry_point
            elif is_inside and due(opcode):
                emit()
                is_inside = not once
            return False

        self.module.rewrite(change)

    def store_at(self, start: int, index: int, value: int) -> None:
        """Into the words from the address `start` on."""
        module, (high, low) = self.module, map(self.number, divmod(start, 2**32))
        moved = self.of(Opcode.I_ADD, low, self.of(Opcode.I_MUL, index, self.number(4)))
        carry = self.if_below(moved, low, self.number(1), self.number(0))
        halves = moved, self.of(Opcode.I_ADD, high, carry)
        address = module.value(Opcode.COMPOSITE_CONSTRUCT, self.vector(2), *halves)
        pointer = module.type(Opcode.TYPE_POINTER, Storage.ADDRESSED, self.word)
        module.emit(Opcode.STORE, module.value(Opcode.BITCAST, pointer, address), value, ALIGNED, 4)
