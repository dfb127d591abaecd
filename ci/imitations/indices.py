"""Checks every index into a buffer or a shared array, even where the value is then dropped.

lavapipe reads zeros past a buffer's end, where a GPU may fault.
"""

from collections.abc import Sequence

import numpy as np

from ci.imitations.editing import Words
from vkops._spirv.binary import Decoration, Opcode, Storage, decorated
from vkops._spirv.editor import ModuleEditor

_SHARED = 31  # its bit, beside one for each binding
_MOST_SHADERS = 4096
_strays = np.zeros(1 + _MOST_SHADERS, np.uint32)  # invocations that saw none write the first
_shaders: dict[str, int] = {}


def stray_indices() -> list[str]:
    """What finished dispatches have indexed past its end since the last call."""
    found = [
        f"{name} indexes past {'a shared array' if bit == _SHARED else f'binding {bit}'}"
        for name, number in _shaders.items()
        for bit in range(int(_strays[number]).bit_length())
        if _strays[number] >> bit & 1
    ]
    _strays[:] = 0
    return found


def check_indices(module: ModuleEditor) -> None:
    words = Words(module)
    checker, number = _Checker(words), _shaders.setdefault(module.name, len(_shaders) + 1)

    def report() -> None:
        seen, zero = words.of(Opcode.LOAD, checker.seen), words.number(0)
        words.store_on_host(_strays, words.if_below(zero, seen, words.number(number), zero), seen)

    words.allow_host_stores()
    module.rewrite(checker.change)
    words.at_start(lambda: module.emit(Opcode.STORE, checker.seen, words.number(0)))
    words.at_exits(report)


class _Checker:
    def __init__(self, words: Words) -> None:
        self.words, self.module = words, words.module
        declarations, types = self.module.declarations, self.module.types
        self.bindings = decorated(declarations, Decoration.BINDING)
        self.shared = {
            o[1]: types[types[o[0]][2]]
            for opcode, o in declarations
            if opcode == Opcode.VARIABLE and o[2] == Storage.WORKGROUP
        }
        self.matrices = {
            o[0]: o[1:] for op, o in declarations if op == Opcode.TYPE_COOPERATIVE_MATRIX
        }
        self.items: dict[int, tuple[int, int]] = {}  # of shared arrays: the variable and the index
        self.seen = self.module.variable(words.word, Storage.PRIVATE)

    def change(self, opcode: int, o: Sequence[int]) -> bool:
        if len(o) > 1 and o[0] in self.matrices:
            self.module.type_of[o[1]] = o[0]
        if opcode == Opcode.COOPERATIVE_LOAD:
            self.check_matrix(o[0], *o[2:5])
        elif opcode == Opcode.COOPERATIVE_STORE:
            self.check_matrix(self.module.type_of[o[1]], o[0], *o[2:4])
        elif opcode == Opcode.ACCESS_CHAIN and o[2] in self.bindings and len(o) > 4:
            self.check(o[4], self.words.of(Opcode.ARRAY_LENGTH, o[2], 0), self.bindings[o[2]])
        elif opcode == Opcode.ACCESS_CHAIN and self.shared.get(o[2], (0,))[0] == Opcode.TYPE_ARRAY:
            self.items[o[1]] = o[2], o[3]
            self.check(o[3], self.shared[o[2]][2], _SHARED)
        return False

    def check(self, index: int, length: int, bit: int) -> None:
        words = self.words
        stray = words.if_below(index, length, words.number(0), words.number(1 << bit))
        seen = words.of(Opcode.BITWISE_OR, words.of(Opcode.LOAD, self.seen), stray)
        self.module.emit(Opcode.STORE, self.seen, seen)

    def check_matrix(self, kind: int, pointer: int, by_columns: int, stride: int) -> None:
        """The item that holds its last element."""
        if pointer not in self.items:
            return
        words, (variable, first) = self.words, self.items[pointer]
        (_, item, length), (element, _, rows, columns, _) = (
            self.shared[variable],
            self.matrices[kind],
        )
        lines = words.if_below(words.number(0), by_columns, columns, rows)
        along = words.if_below(words.number(0), by_columns, rows, columns)
        last_line, last = (words.of(Opcode.I_SUB, each, words.number(1)) for each in (lines, along))
        start = words.of(Opcode.I_ADD, first, words.of(Opcode.I_MUL, last_line, stride))
        within = words.of(Opcode.U_DIV, last, words.number(self.bits(item) // self.bits(element)))
        self.check(words.of(Opcode.I_ADD, start, within), length, _SHARED)

    def bits(self, kind: int) -> int:
        opcode, first, *rest = self.module.types[kind]
        return self.bits(first) * rest[0] if opcode == Opcode.TYPE_VECTOR else first
