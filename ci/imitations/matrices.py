"""Cooperative matrices as GPUs have them. lavapipe takes any multiples of 8 by itself."""

from collections.abc import Sequence

from ci.imitations.editing import Words
from vkops._spirv.binary import Opcode
from vkops._spirv.editor import ModuleEditor

_CAPABILITIES = range(5116, 5119)  # of bfloat16
_DONT_UNROLL = 2


def keep_loops(module: ModuleEditor) -> None:
    """lavapipe spells each product out, and would take minutes over an unrolled block of them."""

    def change(opcode: int, operands: Sequence[int]) -> bool:
        module.emit(opcode, *operands[:2], _DONT_UNROLL)
        return True

    if any(opcode == Opcode.TYPE_COOPERATIVE_MATRIX for opcode, _ in module.declarations):
        module.rewrite(change, only=Opcode.LOOP_MERGE)


def widen_bfloat16(module: ModuleEditor) -> None:
    """lavapipe lacks it, so its matrices are loaded as integers and multiplied as float32."""
    # An encoding follows the width of a float that is not IEEE's.
    brain = {
        o[0] for opcode, o in module.declarations if opcode == Opcode.TYPE_FLOAT and len(o) > 2
    }
    if not brain:
        return
    module.declarations = [
        (Opcode.TYPE_INT, [o[0], 16, 0])
        if opcode == Opcode.TYPE_FLOAT and o[0] in brain
        else (opcode, o)
        for opcode, o in module.declarations
        if opcode != Opcode.CAPABILITY or o[0] not in _CAPABILITIES
    ]
    words, floats = Words(module), module.type(Opcode.TYPE_FLOAT, 32)
    shapes = {
        o[0]: o[2:]
        for opcode, o in module.declarations
        if opcode == Opcode.TYPE_COOPERATIVE_MATRIX and o[1] in brain
    }
    shape_of: dict[int, Sequence[int]] = {}

    def widened(value: int) -> int:
        wide, real = (
            module.type(Opcode.TYPE_COOPERATIVE_MATRIX, each, *shape_of[value])
            for each in (words.word, floats)
        )
        bits = module.value(Opcode.U_CONVERT, wide, value)
        bits = module.value(Opcode.MATRIX_TIMES_SCALAR, wide, bits, words.number(2**16))
        return module.value(Opcode.BITCAST, real, bits)

    def change(opcode: int, o: Sequence[int]) -> bool:
        if opcode == Opcode.LOAD and o[0] in shapes:
            shape_of[o[1]] = shapes[o[0]]
        if is_product := opcode == Opcode.COOPERATIVE_MUL_ADD and o[2] in shape_of:
            module.emit(opcode, *o[:2], widened(o[2]), widened(o[3]), *o[4:])
        return is_product

    module.rewrite(change)
