"""Checks every index into a buffer or a shared array, even where the value is then dropped.

lavapipe reads zeros past a buffer's end, where a GPU may fault. The validation layer has such a
check too, but its code crashes lavapipe.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vkops._dtypes import Array
from vkops._spirv.binary import Decoration, Opcode, Storage, decorated
from vkops._spirv.editor import ModuleEditor
from vkops._spirv.words import Words

MOST_SHADERS = 4095
_SHARED = 31  # its bit, beside one for each binding


@dataclass(frozen=True, eq=False)
class IndexCheck:
    """An edit of shaders. They write to `strays`, a word for each, by its address on the device."""

    strays: Array  # invocations that saw none write the first word
    address: int
    _shaders: dict[str, int] = field(default_factory=dict)

    def __call__(self, module: ModuleEditor) -> None:
        words = Words(module)
        checker = _Checker(words)
        number = self._shaders.setdefault(module.name, min(len(self._shaders) + 1, MOST_SHADERS))

        def report() -> None:
            seen, zero = words.of(Opcode.LOAD, checker.seen), words.number(0)
            words.store_at(
                self.address, words.if_below(zero, seen, words.number(number), zero), seen
            )

        module.allow_addresses()
        module.rewrite(checker.change)
        words.at_start(lambda: module.emit(Opcode.STORE, checker.seen, words.number(0)))
        words.at_exits(report)

    def news(self) -> list[str]:
        """What finished dispatches have indexed past its end since the last call."""
        found = [
            f"{name} indexes past {'a shared array' if bit == _SHARED else f'binding {bit}'}"
            for name, number in self._shaders.items()
            for bit in range(int(self.strays[number]).bit_length())
            if self.strays[number] >> bit & 1
        ]
        self.strays[:] = 0
        return found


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
        self.numbers = {o[1]: o[2] for op, o in declarations if op == Opcode.CONSTANT}
        self.items: dict[int, tuple[int, int]] = {}  # of shared arrays: the variable and the index
        self.seen = self.module.variable(words.word, Storage.PRIVATE)

    def change(self, opcode: int, o: Sequence[int]) -> bool:
        if len(o) > 1 and o[0] in self.matrices:
            self.module.type_of[o[1]] = o[0]
        if opcode == Opcode.COOPERATIVE_LOAD:
            self.check_matrix(o[0], *o[2:5])
        elif opcode == Opcode.COOPERATIVE_STORE:
            self.check_matrix(self.module.type_of[o[1]], o[0], *o[2:4])
        elif opcode == Opcode.ACCESS_CHAIN and (o[2] in self.bindings or o[2] in self.shared):
            if self.shared.get(o[2], (0,))[0] == Opcode.TYPE_ARRAY:
                self.items[o[1]] = o[2], o[3]
            self.module.emit(opcode, *o[:3], *self.checked_path(o[2], o[3:]))
            return True
        return False

    def checked_path(self, variable: int, indices: Sequence[int]) -> list[int]:
        """The indices from a variable down to an element, with 0 for any that is out of range."""
        types, found = self.module.types, list(indices)
        kind, bit = types[self.module.type_of[variable]][2], self.bindings.get(variable, _SHARED)
        for place, index in enumerate(indices):
            form, *parts = types[kind]
            if form == Opcode.TYPE_RUNTIME_ARRAY:
                length = self.words.of(Opcode.ARRAY_LENGTH, variable, self.numbers[indices[0]])
                found[place] = self.check(index, length, bit)
            elif form == Opcode.TYPE_ARRAY:
                found[place] = self.check(index, parts[1], bit)
            kind = parts[self.numbers[index] if form == Opcode.TYPE_STRUCT else 0]
        return found

    def check(self, index: int, length: int, bit: int) -> int:
        words, zero = self.words, self.words.number(0)
        is_word = self.module.scalar_of(self.module.type_of.get(index, words.word))[1] == 32
        index = words.of(Opcode.BITCAST if is_word else Opcode.U_CONVERT, index)
        stray = words.if_below(index, length, zero, words.number(1 << bit))
        seen = words.of(Opcode.BITWISE_OR, words.of(Opcode.LOAD, self.seen), stray)
        self.module.emit(Opcode.STORE, self.seen, seen)
        return words.if_below(index, length, index, zero)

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
