"""Sets a shader's float arithmetic: IEEE's, or for tests the worst that Vulkan allows."""

import struct
from collections.abc import Sequence
from enum import IntEnum

from vkops._spirv.binary import Builtin, Decoration, Opcode
from vkops._spirv.editor import ModuleEditor

_CAPABILITY_OF_MODE = 5  # each mode's capability is this far above it
_OWN_CHOICES = range(4459, 4464)  # the modes below, and those that conflict with them

_JUNK = 0x5EAD_BEEF
_MAGNITUDE, _SMALLEST_NORMAL = 0x7FFF_FFFF, 0x0080_0000
_FLUSHING = (Opcode.F_ADD, Opcode.F_SUB, Opcode.F_MUL, Opcode.VECTOR_TIMES_SCALAR)
_SHIFTS = (Opcode.SHIFT_RIGHT_LOGICAL, Opcode.SHIFT_RIGHT_ARITHMETIC, Opcode.SHIFT_LEFT_LOGICAL)
_APPROXIMATED = range(Builtin.EXP, Builtin.INVERSE_SQRT + 1)  # exponentials, logarithms and roots
_COARSE = 1.5 * 2**12  # adding this rounds to a multiple of 2^-11, the error that a sine may have


class Mode(IntEnum):
    KEEP_SUBNORMALS = 4459
    KEEP_NAN = 4461  # and infinities and signed zeros; plain GLSL lets `x - x` become 0
    ROUND_TO_EVEN = 4462  # Adreno otherwise truncates an integer that it converts


def ask_for(module: ModuleEditor, mode: Mode, width: int) -> None:
    module.require(mode + _CAPABILITY_OF_MODE, "SPV_KHR_float_controls")
    module.declare(Opcode.EXECUTION_MODE, module.entry_point, mode, width)


def has_own_modes(module: ModuleEditor) -> bool:
    return any(
        op == Opcode.EXECUTION_MODE and o[1] in _OWN_CHOICES for op, o in module.declarations
    )


def is_asked_for(module: ModuleEditor, mode: Mode, width: int) -> bool:
    modes = (tuple(o[1:]) for opcode, o in module.declarations if opcode == Opcode.EXECUTION_MODE)
    return (mode, width) in modes


def use_plain_products(module: ModuleEditor) -> None:
    """For Metal, where a `precise` product becomes a slow `fma(a, b, 0)`, which loses -0.

    The sums that take them stay precise, and so do not fuse with them.
    """
    products = set()

    def note(opcode: int, operands: Sequence[int]) -> bool:
        if opcode in (Opcode.F_MUL, Opcode.VECTOR_TIMES_SCALAR):
            products.add(operands[1])
        return False

    module.rewrite(note)
    module.declarations = [
        (opcode, o)
        for opcode, o in module.declarations
        if not (
            opcode == Opcode.DECORATE and o[0] in products and o[1] == Decoration.NO_CONTRACTION
        )
    ]


def float_bits(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")


def use_worst_arithmetic(module: ModuleEditor) -> None:
    module.rewrite(_Spoiler(module).change)


class _Spoiler:
    def __init__(self, module: ModuleEditor) -> None:
        self.module = module
        self.rounds = is_asked_for(module, Mode.ROUND_TO_EVEN, 32)
        self.word, self.truth = module.type(Opcode.TYPE_INT, 32, 0), module.type(Opcode.TYPE_BOOL)

    def change(self, opcode: int, operands: Sequence[int]) -> bool:
        if len(operands) < 3 or not self.is_32_bits(operands[0]):
            return False
        kind, name, *sources = operands
        spoiled = self.spoiled(opcode, kind, sources)
        if spoiled:
            self.module.value(Opcode.COPY_OBJECT, kind, spoiled, name=name)
        return bool(spoiled)

    def spoiled(self, opcode: int, kind: int, sources: Sequence[int]) -> int:
        """The instruction's result at its worst, or 0 to leave it."""
        module = self.module
        if opcode in _FLUSHING:
            return self.flushed(module.make_exact(module.value(opcode, kind, *sources)))
        if opcode == Opcode.F_DIV:
            inverse = module.value(opcode, kind, module.constant(kind, float_bits(1)), sources[1])
            inverse = self.flushed(module.make_exact(inverse))
            return self.spoiled(Opcode.F_MUL, kind, (sources[0], inverse))
        if opcode == Opcode.EXT_INST:
            is_builtin = sources[0] == module.builtins
            return is_builtin and self.spoiled_builtin(kind, sources[1], sources[2:])
        if not self.is_32_bits(module.type_of.get(sources[-1], 0)):
            return 0
        if opcode in _SHIFTS:
            defined = self.compared(Opcode.U_LESS_THAN, sources[1], 32)
            return self.junk_unless(defined, module.value(opcode, kind, *sources))
        if opcode in (Opcode.CONVERT_F_TO_S, Opcode.CONVERT_F_TO_U):
            low, high = (-(2**31) - 256, 2**31) if opcode == Opcode.CONVERT_F_TO_S else (-1, 2**32)
            result = module.value(opcode, kind, *sources)
            result = self.junk_unless(
                self.compared(Opcode.F_LESS_THAN, sources[0], float_bits(high)), result
            )
            return self.junk_unless(
                self.compared(Opcode.F_GREATER_THAN, sources[0], float_bits(low)), result
            )
        if opcode in (Opcode.CONVERT_S_TO_F, Opcode.CONVERT_U_TO_F) and not self.rounds:
            return module.value(
                opcode, kind, self.truncated(sources[0], opcode == Opcode.CONVERT_S_TO_F)
            )
        return 0

    def spoiled_builtin(self, kind: int, builtin: int, sources: Sequence[int]) -> int:
        if builtin == Builtin.FMA:  # it need not be fused
            product = self.spoiled(Opcode.F_MUL, kind, sources[:2])
            return self.spoiled(Opcode.F_ADD, kind, (product, sources[2]))
        if builtin == Builtin.UNPACK_HALF:
            return self.flushed(self.module.builtin(builtin, kind, *sources), float_bits(2**-14))
        if builtin == Builtin.PACK_HALF:
            return self.module.builtin(builtin, kind, self.masked(sources[0], ~0x1FFF))
        if builtin == Builtin.POW:  # undefined for a negative base, and NaN on GPUs
            logarithm = self.spoiled_builtin(kind, Builtin.LOG2, sources[:1])
            scaled = self.spoiled(Opcode.F_MUL, kind, (logarithm, sources[1]))
            return self.spoiled_builtin(kind, Builtin.EXP2, [scaled])
        if builtin in (Builtin.SIN, Builtin.COS):
            coarse = self.module.constant(kind, float_bits(_COARSE))
            raised = self.module.builtin(builtin, kind, *sources), coarse
            return self.spoiled(
                Opcode.F_SUB, kind, (self.spoiled(Opcode.F_ADD, kind, raised), coarse)
            )
        if builtin in _APPROXIMATED:  # a last place off, beside this driver's own error
            return self.flushed(self.masked(self.module.builtin(builtin, kind, *sources), ~1))
        return 0

    def is_32_bits(self, kind: int) -> bool:
        return self.module.scalar_of(kind)[:2] in ((Opcode.TYPE_INT, 32), (Opcode.TYPE_FLOAT, 32))

    def with_constant(self, opcode: int, value: int, bits: int, result: int = 0) -> int:
        kind = self.module.type_of[value]
        constant = self.module.constant(kind, bits % 2**32)
        return self.module.value(opcode, result or kind, value, constant)

    def compared(self, opcode: int, value: int, bits: int) -> int:
        truths = self.module.like(self.module.type_of[value], self.truth)
        return self.with_constant(opcode, value, bits, truths)

    def words_of(self, value: int) -> int:
        words = self.module.like(self.module.type_of[value], self.word)
        return self.module.value(Opcode.BITCAST, words, value)

    def masked(self, value: int, mask: int) -> int:
        bits = self.with_constant(Opcode.BITWISE_AND, self.words_of(value), mask)
        return self.module.value(Opcode.BITCAST, self.module.type_of[value], bits)

    def flushed(self, value: int, least: int = _SMALLEST_NORMAL) -> int:
        size = self.with_constant(Opcode.BITWISE_AND, self.words_of(value), _MAGNITUDE)
        tiny, zero = self.compared(Opcode.U_LESS_THAN, size, least), self.masked(value, ~_MAGNITUDE)
        return self.module.value(Opcode.SELECT, self.module.type_of[value], tiny, zero, value)

    def junk_unless(self, defined: int, value: int) -> int:
        kind = self.module.type_of[value]
        return self.module.value(
            Opcode.SELECT, kind, defined, value, self.module.constant(kind, _JUNK)
        )

    def truncated(self, value: int, signed: bool) -> int:
        """The integer with only the 24 leading bits of its magnitude, which convert exactly."""
        module, kind = self.module, self.module.type_of[value]
        size = module.builtin(Builtin.S_ABS, kind, value) if signed else value
        spare = self.with_constant(Opcode.I_SUB, module.builtin(Builtin.FIND_U_MSB, kind, size), 23)
        spare = module.builtin(Builtin.S_MAX, kind, spare, module.constant(kind, 0))
        kept = module.value(Opcode.SHIFT_RIGHT_LOGICAL, kind, size, spare)
        kept = module.value(Opcode.SHIFT_LEFT_LOGICAL, kind, kept, spare)
        if not signed:
            return kept
        return module.value(Opcode.I_MUL, kind, kept, module.builtin(Builtin.S_SIGN, kind, value))
