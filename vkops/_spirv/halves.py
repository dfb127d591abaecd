"""Replaces GLSL's conversions to and from float16, where a device has better or cannot run them."""

from collections.abc import Sequence

from vkops._spirv.arithmetic import Mode, ask_for, float_bits
from vkops._spirv.binary import Builtin, Opcode
from vkops._spirv.editor import ModuleEditor

_FLOAT16_CAPABILITY = 9
_SIGN, _INFINITE, _SMALLEST_NORMAL = 0x8000, 0x7C00, 0x0400
_REBIAS = (127 - 15) << 23  # infinity and NaN take it twice, to keep an exponent of all ones


def use_exact_halves(module: ModuleEditor) -> None:
    """Turn packHalf2x16 and its inverse, which promise nothing, into conversions that do."""
    module.require(_FLOAT16_CAPABILITY)
    for mode in Mode:
        ask_for(module, mode, 16)
    halves = module.type(Opcode.TYPE_VECTOR, module.type(Opcode.TYPE_FLOAT, 16), 2)

    def change(opcode: int, operands: Sequence[int]) -> bool:
        is_builtin = operands[2] == module.builtins
        if not is_builtin or operands[3] not in (Builtin.PACK_HALF, Builtin.UNPACK_HALF):
            return False
        kind, name, _, builtin, source = operands
        if builtin == Builtin.PACK_HALF:
            rounded = module.make_exact(module.value(Opcode.F_CONVERT, halves, source))
            module.value(Opcode.BITCAST, kind, rounded, name=name)
        else:
            module.value(
                Opcode.F_CONVERT, kind, module.value(Opcode.BITCAST, halves, source), name=name
            )
        return True

    module.rewrite(change, only=Opcode.EXT_INST)


def unpack_halves_by_bits(module: ModuleEditor) -> None:
    """Turn unpackHalf2x16 into integer arithmetic, which is exact."""
    word = module.type(Opcode.TYPE_INT, 32, 0)
    words = module.type(Opcode.TYPE_VECTOR, word, 2)
    truths = module.like(words, module.type(Opcode.TYPE_BOOL))

    def with_constant(opcode: int, value: int, bits: int, kind: int = words) -> int:
        return module.value(opcode, kind, value, module.constant(words, bits))

    def change(opcode: int, operands: Sequence[int]) -> bool:
        if operands[2] != module.builtins or operands[3] != Builtin.UNPACK_HALF:
            return False
        floats, name, _, _, source = operands
        low = module.value(Opcode.BITCAST, word, source)
        high = module.value(Opcode.SHIFT_RIGHT_LOGICAL, word, low, module.constant(word, 16))
        halves = module.value(Opcode.COMPOSITE_CONSTRUCT, words, low, high)
        size = with_constant(Opcode.BITWISE_AND, halves, _SIGN - 1)
        shifted = with_constant(Opcode.SHIFT_LEFT_LOGICAL, size, 13)
        steps = module.value(Opcode.CONVERT_U_TO_F, floats, size)
        subnormal = module.value(
            Opcode.F_MUL, floats, steps, module.constant(floats, float_bits(2**-24))
        )
        result = with_constant(Opcode.I_ADD, shifted, 2 * _REBIAS)
        for limit, below in (
            (_INFINITE, with_constant(Opcode.I_ADD, shifted, _REBIAS)),
            (_SMALLEST_NORMAL, module.value(Opcode.BITCAST, words, subnormal)),
        ):
            is_below = with_constant(Opcode.U_LESS_THAN, size, limit, truths)
            result = module.value(Opcode.SELECT, words, is_below, below, result)
        sign = with_constant(
            Opcode.SHIFT_LEFT_LOGICAL, with_constant(Opcode.BITWISE_AND, halves, _SIGN), 16
        )
        module.value(
            Opcode.BITCAST, floats, module.value(Opcode.BITWISE_OR, words, result, sign), name=name
        )
        return True

    module.rewrite(change, only=Opcode.EXT_INST)
