"""Edits a shader's SPIR-V for one pipeline: to keep IEEE values, and to compile quickly."""

import operator
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence

from vkops._runtime.spirv import Decoration, Instruction, Op, Shader, decorated, encoded, text_words

_PRESERVE_CAPABILITY, _PRESERVE_MODE = 4466, 4461  # SignedZeroInfNanPreserve
_EXECUTION_MODES = (Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID)

# The operations on specialization constants that we can evaluate, on unsigned values.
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


def patched(shader: Shader, constants: Sequence[int], *, preserve_nan: bool, freeze: bool) -> bytes:
    values = _evaluate(shader.declarations, constants)
    declarations = _preserving_nan(shader.declarations) if preserve_nan else shader.declarations
    head = encoded(_frozen(declarations, values) if freeze else declarations)
    return (array("I", shader.header) + head + _pruned(shader, values)).tobytes()


def _preserving_nan(declarations: Sequence[Instruction]) -> list[Instruction]:
    """Ask for IEEE infinities, NaN and signed zeros. Plain GLSL lets `x - x` become 0."""
    opcodes = [opcode for opcode, _ in declarations]
    capabilities = opcodes.count(Op.CAPABILITY)
    mode = next(at for at, opcode in enumerate(opcodes) if opcode in _EXECUTION_MODES)
    entry_point = declarations[mode][1][0]
    return [
        *declarations[:capabilities],
        (Op.CAPABILITY, [_PRESERVE_CAPABILITY]),
        (Op.EXTENSION, text_words("SPV_KHR_float_controls")),
        *declarations[capabilities:mode],
        (Op.EXECUTION_MODE, [entry_point, _PRESERVE_MODE, 32]),
        *declarations[mode:],
    ]


def _evaluate(declarations: Sequence[Instruction], constants: Sequence[int]) -> dict[int, int]:
    """The value of every bool and 32-bit integer constant that `_FOLDS` can work out, by id."""
    spec_ids = decorated(declarations, Decoration.SPEC_ID)
    types, values = set(), {}
    for opcode, operands in declarations:
        if opcode == Op.TYPE_BOOL or (opcode == Op.TYPE_INT and operands[1] == 32):
            types.add(operands[0])
        elif not Op.CONSTANT_TRUE <= opcode <= Op.SPEC_CONSTANT_OP or operands[0] not in types:
            continue
        elif operands[1] in spec_ids:
            values[operands[1]] = constants[spec_ids[operands[1]]]
        elif opcode <= Op.CONSTANT:
            values[operands[1]] = (
                operands[2] if opcode == Op.CONSTANT else opcode == Op.CONSTANT_TRUE
            )
        elif opcode == Op.SPEC_CONSTANT_OP and operands[2] in _FOLDS:
            inputs = [values.get(source) for source in operands[3:]]
            if None not in inputs:
                values[operands[1]] = _FOLDS[operands[2]](*inputs) % 2**32
    return values


def _frozen(
    declarations: Sequence[Instruction], values: Mapping[int, int]
) -> Iterator[Instruction]:
    """Make specialization constants plain ones, the only kind that SwiftShader folds."""
    bools = {operands[0] for opcode, operands in declarations if opcode == Op.TYPE_BOOL}
    for opcode, operands in declarations:
        if opcode == Op.DECORATE and operands[1] == Decoration.SPEC_ID and operands[0] in values:
            continue
        if not Op.SPEC_CONSTANT_TRUE <= opcode <= Op.SPEC_CONSTANT_OP or operands[1] not in values:
            yield opcode, operands
        elif operands[0] in bools:
            yield Op.CONSTANT_TRUE if values[operands[1]] else Op.CONSTANT_FALSE, operands[:2]
        else:
            yield Op.CONSTANT, [*operands[:2], values[operands[1]]]


def _pruned(shader: Shader, values: Mapping[int, int]) -> "array[int]":
    """Drop the calls that the constants rule out. Mesa would inline them all before it looked."""
    words, copied = array("I"), 0
    for call in shader.guarded_calls:
        if any(
            bool(values.get(condition, wanted)) != wanted for condition, wanted in call.conditions
        ):
            words += shader.functions[copied : call.start]
            words += encoded([(Op.UNDEF, call.result)] if call.result else [])
            copied = call.end
    return words + shader.functions[copied:]
