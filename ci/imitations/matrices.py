"""Cooperative matrices as GPUs have them. lavapipe takes any multiples of 8 by itself."""

from collections.abc import Sequence

from ci.imitations.editing import Words
from vkops._runtime.editor import Editor
from vkops._runtime.opcodes import Op

_CAPABILITIES = range(5116, 5119)  # of bfloat16
_DONT_UNROLL = 2


def keep_loops(module: Editor) -> None:
    """lavapipe spells each product out, and would take minutes over an unrolled block of them."""

    def change(opcode: int, operands: Sequence[int]) -> bool:
        module.emit(opcode, *operands[:2], _DONT_UNROLL)
        return True

    if any(opcode == Op.TYPE_COOPERATIVE_MATRIX for opcode, _ in module.declarations):
        module.rewrite(change, only=Op.LOOP_MERGE)


def widen_bfloat16(module: Editor) -> None:
    """lavapipe lacks it, so its matrices are loaded as integers and multiplied as float32."""
    # An encoding follows the width of a float that is not IEEE's.
    brain = {o[0] for opcode, o in module.declarations if opcode == Op.TYPE_FLOAT and len(o) > 2}
    if not brain:
        return
    module.declarations = [
        (Op.TYPE_INT, [o[0], 16, 0]) if opcode == Op.TYPE_FLOAT and o[0] in brain else (opcode, o)
        for opcode, o in module.declarations
        if opcode != Op.CAPABILITY or o[0] not in _CAPABILITIES
    ]
    words, floats = Words(module), module.type(Op.TYPE_FLOAT, 32)
    shapes = {
        o[0]: o[2:]
        for opcode, o in module.declarations
        if opcode == Op.TYPE_COOPERATIVE_MATRIX and o[1] in brain
    }
    shape_of: dict[int, Sequence[int]] = {}

    def widened(value: int) -> int:
        wide, real = (
            module.type(Op.TYPE_COOPERATIVE_MATRIX, each, *shape_of[value])
            for each in (words.word, floats)
        )
        bits = module.value(Op.U_CONVERT, wide, value)
        bits = module.value(Op.MATRIX_TIMES_SCALAR, wide, bits, words.number(2**16))
        return module.value(Op.BITCAST, real, bits)

    def change(opcode: int, o: Sequence[int]) -> bool:
        if opcode == Op.LOAD and o[0] in shapes:
            shape_of[o[1]] = shapes[o[0]]
        if is_product := opcode == Op.COOPERATIVE_MUL_ADD and o[2] in shape_of:
            module.emit(opcode, *o[:2], widened(o[2]), widened(o[3]), *o[4:])
        return is_product

    module.rewrite(change)
