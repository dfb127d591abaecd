"""Asks a driver for IEEE arithmetic, of which Vulkan promises little unasked."""

from collections.abc import Sequence
from enum import IntEnum

from vkops._runtime.editor import Editor
from vkops._runtime.opcodes import Builtin, Op

_CAPABILITY_OF_MODE = 5  # each mode's capability is this far above it
_FLOAT16_CAPABILITY = 9
_OWN_CHOICES = range(4459, 4464)  # the modes below, and those that conflict with them


class Mode(IntEnum):
    KEEP_SUBNORMALS = 4459
    KEEP_NAN = 4461  # and infinities and signed zeros; plain GLSL lets `x - x` become 0
    ROUND_TO_EVEN = 4462  # Adreno otherwise truncates an integer that it converts


def ask_for(module: Editor, mode: Mode, width: int) -> None:
    module.require(mode + _CAPABILITY_OF_MODE, "SPV_KHR_float_controls")
    module.declare(Op.EXECUTION_MODE, module.entry_point, mode, width)


def has_own_modes(module: Editor) -> bool:
    return any(op == Op.EXECUTION_MODE and o[1] in _OWN_CHOICES for op, o in module.declarations)


def is_asked_for(module: Editor, mode: Mode, width: int) -> bool:
    modes = (tuple(o[1:]) for opcode, o in module.declarations if opcode == Op.EXECUTION_MODE)
    return (mode, width) in modes


def use_exact_halves(module: Editor) -> None:
    """Turn packHalf2x16 and its inverse, which promise nothing, into conversions that do."""
    module.require(_FLOAT16_CAPABILITY)
    for mode in Mode:
        ask_for(module, mode, 16)
    halves = module.type(Op.TYPE_VECTOR, module.type(Op.TYPE_FLOAT, 16), 2)

    def change(opcode: int, operands: Sequence[int]) -> bool:
        is_builtin = operands[2] == module.builtins
        if not is_builtin or operands[3] not in (Builtin.PACK_HALF, Builtin.UNPACK_HALF):
            return False
        kind, name, _, builtin, source = operands
        if builtin == Builtin.PACK_HALF:
            rounded = module.make_exact(module.value(Op.F_CONVERT, halves, source))
            module.value(Op.BITCAST, kind, rounded, name=name)
        else:
            module.value(Op.F_CONVERT, kind, module.value(Op.BITCAST, halves, source), name=name)
        return True

    module.rewrite(change, only=Op.EXT_INST)
