"""Gives a shader the worst arithmetic that Vulkan allows and GPUs use, for tests on a CPU."""

import struct
from collections.abc import Sequence

from vkops._runtime.editor import Editor
from vkops._runtime.float_controls import Mode, is_asked_for
from vkops._runtime.opcodes import Builtin, Op

_JUNK = 0x5EAD_BEEF
_MAGNITUDE, _SMALLEST_NORMAL = 0x7FFF_FFFF, 0x0080_0000
_FLUSHING = (Op.F_ADD, Op.F_SUB, Op.F_MUL, Op.VECTOR_TIMES_SCALAR)
_SHIFTS = (Op.SHIFT_RIGHT_LOGICAL, Op.SHIFT_RIGHT_ARITHMETIC, Op.SHIFT_LEFT_LOGICAL)
_APPROXIMATED = range(Builtin.EXP, Builtin.INVERSE_SQRT + 1)  # exponentials, logarithms and roots
_COARSE = 1.5 * 2**12  # adding this rounds to a multiple of 2^-11, the error that a sine may have


def _bits(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")


def use_worst_arithmetic(module: Editor) -> None:
    module.rewrite(_Spoiler(module).change)


class _Spoiler:
    def __init__(self, module: Editor) -> None:
        self.module = module
        self.rounds = is_asked_for(module, Mode.ROUND_TO_EVEN, 32)
        self.word, self.truth = module.type(Op.TYPE_INT, 32, 0), module.type(Op.TYPE_BOOL)

    def change(self, opcode: int, operands: Sequence[int]) -> bool:
        if len(operands) < 3 or not self.is_32_bits(operands[0]):
            return False
        kind, name, *sources = operands
        spoiled = self.spoiled(opcode, kind, sources)
        if spoiled:
            self.module.value(Op.COPY_OBJECT, kind, spoiled, name=name)
        return bool(spoiled)

    def spoiled(self, opcode: int, kind: int, sources: Sequence[int]) -> int:
        """The instruction's result at its worst, or 0 to leave it."""
        module = self.module
        if opcode in _FLUSHING:
            return self.flushed(module.make_exact(module.value(opcode, kind, *sources)))
        if opcode == Op.F_DIV:
            inverse = module.value(opcode, kind, module.constant(kind, _bits(1)), sources[1])
            inverse = self.flushed(module.make_exact(inverse))
            return self.spoiled(Op.F_MUL, kind, (sources[0], inverse))
        if opcode == Op.EXT_INST:
            is_builtin = sources[0] == module.builtins
            return is_builtin and self.spoiled_builtin(kind, sources[1], sources[2:])
        if not self.is_32_bits(module.type_of.get(sources[-1], 0)):
            return 0
        if opcode in _SHIFTS:
            defined = self.compared(Op.U_LESS_THAN, sources[1], 32)
            return self.junk_unless(defined, module.value(opcode, kind, *sources))
        if opcode in (Op.CONVERT_F_TO_S, Op.CONVERT_F_TO_U):
            low, high = (-(2**31) - 256, 2**31) if opcode == Op.CONVERT_F_TO_S else (-1, 2**32)
            result = module.value(opcode, kind, *sources)
            result = self.junk_unless(
                self.compared(Op.F_LESS_THAN, sources[0], _bits(high)), result
            )
            return self.junk_unless(
                self.compared(Op.F_GREATER_THAN, sources[0], _bits(low)), result
            )
        if opcode in (Op.CONVERT_S_TO_F, Op.CONVERT_U_TO_F) and not self.rounds:
            return module.value(
                opcode, kind, self.truncated(sources[0], opcode == Op.CONVERT_S_TO_F)
            )
        return 0

    def spoiled_builtin(self, kind: int, builtin: int, sources: Sequence[int]) -> int:
        if builtin == Builtin.FMA:  # it need not be fused
            product = self.spoiled(Op.F_MUL, kind, sources[:2])
            return self.spoiled(Op.F_ADD, kind, (product, sources[2]))
        if builtin == Builtin.UNPACK_HALF:
            return self.flushed(self.module.builtin(builtin, kind, *sources), _bits(2**-14))
        if builtin == Builtin.PACK_HALF:
            return self.module.builtin(builtin, kind, self.masked(sources[0], ~0x1FFF))
        if builtin == Builtin.POW:  # undefined for a negative base, and NaN on GPUs
            logarithm = self.spoiled_builtin(kind, Builtin.LOG2, sources[:1])
            scaled = self.spoiled(Op.F_MUL, kind, (logarithm, sources[1]))
            return self.spoiled_builtin(kind, Builtin.EXP2, [scaled])
        if builtin in (Builtin.SIN, Builtin.COS):
            coarse = self.module.constant(kind, _bits(_COARSE))
            raised = self.module.builtin(builtin, kind, *sources), coarse
            return self.spoiled(Op.F_SUB, kind, (self.spoiled(Op.F_ADD, kind, raised), coarse))
        if builtin in _APPROXIMATED:  # a last place off, beside this driver's own error
            return self.flushed(self.masked(self.module.builtin(builtin, kind, *sources), ~1))
        return 0

    def is_32_bits(self, kind: int) -> bool:
        return self.module.scalar_of(kind)[:2] in ((Op.TYPE_INT, 32), (Op.TYPE_FLOAT, 32))

    def with_constant(self, opcode: int, value: int, bits: int, result: int = 0) -> int:
        kind = self.module.type_of[value]
        constant = self.module.constant(kind, bits % 2**32)
        return self.module.value(opcode, result or kind, value, constant)

    def compared(self, opcode: int, value: int, bits: int) -> int:
        truths = self.module.like(self.module.type_of[value], self.truth)
        return self.with_constant(opcode, value, bits, truths)

    def words_of(self, value: int) -> int:
        words = self.module.like(self.module.type_of[value], self.word)
        return self.module.value(Op.BITCAST, words, value)

    def masked(self, value: int, mask: int) -> int:
        bits = self.with_constant(Op.BITWISE_AND, self.words_of(value), mask)
        return self.module.value(Op.BITCAST, self.module.type_of[value], bits)

    def flushed(self, value: int, least: int = _SMALLEST_NORMAL) -> int:
        size = self.with_constant(Op.BITWISE_AND, self.words_of(value), _MAGNITUDE)
        tiny, zero = self.compared(Op.U_LESS_THAN, size, least), self.masked(value, ~_MAGNITUDE)
        return self.module.value(Op.SELECT, self.module.type_of[value], tiny, zero, value)

    def junk_unless(self, defined: int, value: int) -> int:
        kind = self.module.type_of[value]
        return self.module.value(Op.SELECT, kind, defined, value, self.module.constant(kind, _JUNK))

    def truncated(self, value: int, signed: bool) -> int:
        """The integer with only the 24 leading bits of its magnitude, which convert exactly."""
        module, kind = self.module, self.module.type_of[value]
        size = module.builtin(Builtin.S_ABS, kind, value) if signed else value
        spare = self.with_constant(Op.I_SUB, module.builtin(Builtin.FIND_U_MSB, kind, size), 23)
        spare = module.builtin(Builtin.S_MAX, kind, spare, module.constant(kind, 0))
        kept = module.value(Op.SHIFT_RIGHT_LOGICAL, kind, size, spare)
        kept = module.value(Op.SHIFT_LEFT_LOGICAL, kind, kept, spare)
        if not signed:
            return kept
        return module.value(Op.I_MUL, kind, kept, module.builtin(Builtin.S_SIGN, kind, value))
