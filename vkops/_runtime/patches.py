"""Edits to a shader's SPIR-V declarations that depend on the driver."""

import operator
from collections.abc import Callable, Sequence

from vkops._runtime.spirv import Decoration, Instruction, Op, decorated, text_words

_PRESERVE_CAPABILITY, _PRESERVE_MODE = 4466, 4461  # SignedZeroInfNanPreserve

# The operations on specialization constants that `frozen` can evaluate, on unsigned values.
_FOLDS: dict[int, Callable[..., int]] = {
    128: operator.add,
    130: operator.sub,
    132: operator.mul,
    134: lambda a, b: b and a // b,
    137: lambda a, b: b and a % b,
    164: operator.eq,
    165: operator.ne,
    166: operator.or_,
    167: operator.and_,
    168: operator.not_,
    169: lambda condition, a, b: a if condition else b,
    170: operator.eq,
    171: operator.ne,
    172: operator.gt,
    174: operator.ge,
    176: operator.lt,
    178: operator.le,
    194: lambda a, b: a >> b % 32,
    196: lambda a, b: a << b % 32,
    197: operator.or_,
    198: operator.xor,
    199: operator.and_,
}
_TYPE_BOOL, _TYPE_INT = 20, 21


def preserving_nan(declarations: Sequence[Instruction]) -> list[Instruction]:
    """Ask for IEEE infinities, NaN and signed zeros. Plain GLSL lets `x - x` become 0."""
    opcodes = [opcode for opcode, _ in declarations]
    capabilities, mode = opcodes.count(Op.CAPABILITY), opcodes.index(Op.EXECUTION_MODE)
    entry_point = declarations[mode][1][0]
    return [
        *declarations[:capabilities],
        (Op.CAPABILITY, [_PRESERVE_CAPABILITY]),
        (Op.EXTENSION, text_words("SPV_KHR_float_controls")),
        *declarations[capabilities:mode],
        (Op.EXECUTION_MODE, [entry_point, _PRESERVE_MODE, 32]),
        *declarations[mode:],
    ]


def frozen(declarations: Sequence[Instruction], constants: Sequence[int]) -> list[Instruction]:
    """Turn specialization constants into plain ones.

    SwiftShader folds only plain constants. Otherwise it compiles, and keeps, every branch.
    """
    spec_ids = decorated(declarations, Decoration.SPEC_ID)
    bools = {operands[0] for opcode, operands in declarations if opcode == _TYPE_BOOL}
    words = {o[0] for opcode, o in declarations if opcode == _TYPE_INT and o[1] == 32}
    known: dict[int, int] = {}
    result: list[Instruction] = []
    for opcode, operands in declarations:
        if opcode == Op.DECORATE and operands[1] == Decoration.SPEC_ID:
            continue
        value = None
        if opcode in (Op.SPEC_CONSTANT, Op.SPEC_CONSTANT_TRUE, Op.SPEC_CONSTANT_FALSE):
            value = constants[spec_ids[operands[1]]]
        elif opcode in (Op.CONSTANT_TRUE, Op.CONSTANT_FALSE):
            value = opcode == Op.CONSTANT_TRUE
        elif opcode == Op.CONSTANT and operands[0] in words:
            value = operands[2]
        elif opcode == Op.SPEC_CONSTANT_OP and operands[0] in words | bools:
            fold, inputs = _FOLDS.get(operands[2]), operands[3:]
            if fold and all(source in known for source in inputs):
                value = fold(*map(known.get, inputs)) % 2**32
        if value is not None:
            known[operands[1]] = value
            if operands[0] in bools:
                opcode, operands = Op.CONSTANT_TRUE if value else Op.CONSTANT_FALSE, operands[:2]
            else:
                opcode, operands = Op.CONSTANT, [*operands[:2], value]
        result.append((opcode, operands))
    return result
