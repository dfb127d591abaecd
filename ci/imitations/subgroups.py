"""Subgroups of any size, made of shared memory and barriers. lavapipe's own have 8 invocations.

So a whole workgroup must reach each subgroup operation together, as it does in all our kernels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ci.imitations.editing import Given, Words
from vkops._spirv.binary import Opcode
from vkops._spirv.editor import ModuleEditor

_GROUP_OPERATIONS = range(333, 367)
_BALLOT, _BALLOT_BIT_COUNT, _SHUFFLE_XOR, _ADD = 339, 342, 346, 349
_REDUCE, _EXCLUSIVE_SCAN = 0, 2
_WORKGROUP, _SHARED_MEMORY = 2, 0x108  # a scope, and what a barrier orders
_LARGEST_WORKGROUP = 1024


@dataclass(frozen=True)
class WideSubgroups:
    size: int

    def __call__(self, module: ModuleEditor) -> None:
        words, size = Words(module), self.size
        module.rewrite(_Widener(words, size).change)
        for which, opcode in ((Given.SUBGROUP, Opcode.U_DIV), (Given.LANE, Opcode.U_MOD)):

            def derived(opcode: int = opcode) -> int:
                return words.of(opcode, words.given(Given.INVOCATION), words.number(size))

            words.replace_given(which, derived)


class _Widener:
    def __init__(self, words: Words, size: int) -> None:
        self.words, self.module, self.size = words, words.module, size
        self.exchange = 0

    def change(self, opcode: int, operands: Sequence[int]) -> bool:
        if opcode == Opcode.CONTROL_BARRIER:
            self.module.emit(opcode, self.words.number(_WORKGROUP), *operands[1:])
        elif opcode in _GROUP_OPERATIONS:
            kind, name, _, *sources = operands
            parts = self.imitated(opcode, sources)
            built = Opcode.COMPOSITE_CONSTRUCT if len(parts) > 1 else Opcode.COPY_OBJECT
            self.module.value(built, kind, *parts, name=name)
        return opcode == Opcode.CONTROL_BARRIER or opcode in _GROUP_OPERATIONS

    def imitated(self, opcode: int, sources: Sequence[int]) -> list[int]:
        """The components of the result."""
        words, local = self.words, self.words.given(Given.INVOCATION)
        lane = words.of(Opcode.U_MOD, local, words.number(self.size))
        if opcode == _SHUFFLE_XOR:
            theirs = self.fetched(
                self.parts(sources[0]), words.of(Opcode.BITWISE_XOR, local, sources[1])
            )
            size, junk = words.number(self.size), words.number(0x7FC0_DEAD)
            return [words.if_below(sources[1], size, each, junk) for each in theirs]
        if opcode == _BALLOT:
            return self.ballot(sources[0], local, lane)
        if opcode == _BALLOT_BIT_COUNT and sources[0] in (_REDUCE, _EXCLUSIVE_SCAN):
            end = lane if sources[0] == _EXCLUSIVE_SCAN else words.number(self.size)
            return [self.bits_below(self.parts(sources[1]), end)]
        if opcode == _ADD and sources[0] == _EXCLUSIVE_SCAN:
            return [self.sum_before(sources[1], local, lane)]
        raise NotImplementedError(f"{self.module.name}: imitate SPIR-V's operation {opcode} here")

    def parts(self, value: int) -> list[int]:
        opcode, _, count = self.module.types[self.module.type_of[value]]
        if opcode != Opcode.TYPE_VECTOR:
            return [value]
        return [self.words.of(Opcode.COMPOSITE_EXTRACT, value, each) for each in range(count)]

    def item(self, invocation: int, part: int) -> int:
        words = self.words
        self.exchange = self.exchange or words.shared_array(4 * _LARGEST_WORKGROUP)
        index = words.of(Opcode.I_ADD, invocation, words.number(part * _LARGEST_WORKGROUP))
        return words.shared_item(self.exchange, index)

    def barrier(self) -> None:
        operands = map(self.words.number, (_WORKGROUP, _WORKGROUP, _SHARED_MEMORY))
        self.module.emit(Opcode.CONTROL_BARRIER, *operands)

    def publish(self, parts: Sequence[int]) -> None:
        self.barrier()
        for part, value in enumerate(parts):
            self.module.emit(
                Opcode.STORE, self.item(self.words.given(Given.INVOCATION), part), value
            )
        self.barrier()

    def fetched(self, parts: Sequence[int], invocation: int) -> list[int]:
        self.publish(parts)
        return [
            self.words.of(Opcode.LOAD, self.item(invocation, each)) for each in range(len(parts))
        ]

    def ballot(self, vote: int, local: int, lane: int) -> list[int]:
        words, first = self.words, self.words.of(Opcode.I_SUB, local, lane)
        self.publish([words.number(0)] * 4)
        bit = words.of(Opcode.SELECT, vote, words.number(1), words.number(0))
        bit = words.of(
            Opcode.SHIFT_LEFT_LOGICAL, bit, words.of(Opcode.U_MOD, lane, words.number(32))
        )
        own = words.of(Opcode.I_ADD, first, words.of(Opcode.U_DIV, lane, words.number(32)))
        words.of(
            Opcode.ATOMIC_OR, self.item(own, 0), words.number(_WORKGROUP), words.number(0), bit
        )
        self.barrier()
        places = (words.of(Opcode.I_ADD, first, words.number(each)) for each in range(4))
        return [words.of(Opcode.LOAD, self.item(place, 0)) for place in places]

    def bits_below(self, parts: Sequence[int], end: int) -> int:
        words, total = self.words, self.words.number(0)
        bit = words.of(Opcode.U_MOD, end, words.number(32))
        some = words.of(
            Opcode.NOT, words.of(Opcode.SHIFT_LEFT_LOGICAL, words.number(2**32 - 1), bit)
        )
        for start, part in zip(range(0, 128, 32), parts, strict=True):
            kept = words.of(Opcode.BITWISE_AND, part, some)
            kept = words.if_below(end, words.number(start + 32), kept, part)
            kept = words.if_below(end, words.number(start), words.number(0), kept)
            total = words.of(Opcode.I_ADD, total, words.of(Opcode.BIT_COUNT, kept))
        return total

    def sum_before(self, value: int, local: int, lane: int) -> int:
        words, total = self.words, value
        for apart in (words.number(2**step) for step in range(self.size.bit_length() - 1)):
            other = words.if_below(lane, apart, local, words.of(Opcode.I_SUB, local, apart))
            (before,) = self.fetched([total], other)
            total = words.if_below(lane, apart, total, words.of(Opcode.I_ADD, total, before))
        return words.of(Opcode.I_SUB, total, value)
