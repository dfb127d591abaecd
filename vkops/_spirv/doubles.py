"""Gives a shader's scalar doubles IEEE's arithmetic: the device's own, or code in 32-bit integers.

To emulate them, each double becomes a uvec2 of its bits, and each operation on one becomes a call
of a function from shaders/double/emulation.comp, which is linked in.
"""

import functools
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vkops._errors import KernelError
from vkops._spirv.binary import (
    LITERALS,
    TYPES,
    Instruction,
    Opcode,
    Shader,
    encoded,
    instructions,
    read_words,
    split,
    text_of,
)
from vkops._spirv.editor import ModuleEditor

FLOAT64_CAPABILITY = 10
_DOUBLE = Opcode.TYPE_FLOAT, 64

_OPERATIONS = {
    127: "negate",
    Opcode.F_ADD: "add",
    Opcode.F_SUB: "subtract",
    Opcode.F_MUL: "multiply",
    Opcode.F_DIV: "divide",
    141: "mod",
    156: "isnan",
    157: "isinf",
    Opcode.SELECT: "select",
    180: "equal",
    183: "not_equal",
    Opcode.F_LESS_THAN: "less",
    Opcode.F_GREATER_THAN: "greater",
    188: "less_equal",
    190: "greater_equal",
}
# By their numbers in GLSL.std.450.
_BUILTINS = {
    **{1: "round", 2: "round", 3: "trunc", 4: "abs", 6: "sign", 8: "floor", 9: "ceil", 10: "fract"},
    **{31: "sqrt", 32: "inversesqrt", 37: "min", 40: "max", 43: "clamp", 46: "mix", 48: "step"},
    **{49: "smoothstep", 50: "fma", 53: "ldexp", 59: "copy", 65: "copy"},
}
# The names of the other type, at 32 bits and at 64.
_CONVERSIONS = {
    Opcode.F_CONVERT: {32: "float"},
    Opcode.CONVERT_S_TO_F: {32: "int", 64: "signed"},
    Opcode.CONVERT_F_TO_S: {32: "int", 64: "signed"},
    Opcode.CONVERT_U_TO_F: {32: "uint", 64: "unsigned"},
    Opcode.CONVERT_F_TO_U: {32: "uint", 64: "unsigned"},
}
# Where literals stand among the operands of the instructions that the linked functions have.
_LITERALS = LITERALS | {
    Opcode.TYPE_INT: slice(1, None),
    Opcode.TYPE_FLOAT: slice(1, None),
    Opcode.TYPE_VECTOR: slice(2, None),
    Opcode.TYPE_POINTER: slice(1, 2),
    Opcode.CONSTANT: slice(2, None),
}
_CONSTANTS = range(Opcode.CONSTANT_TRUE, Opcode.CONSTANT_COMPOSITE + 1)


def has_doubles(declarations: Sequence[Instruction]) -> bool:
    return any(op == Opcode.CAPABILITY and o[0] == FLOAT64_CAPABILITY for op, o in declarations)


def make_doubles_exact(module: ModuleEditor) -> None:
    """Keep the driver from fusing or regrouping their arithmetic. `fma` is for where it may."""
    arithmetic = Opcode.F_ADD, Opcode.F_SUB, Opcode.F_MUL, Opcode.F_DIV
    for opcode, operands in instructions(module.finished().functions):
        if opcode in arithmetic and module.scalar_of(operands[0]) == _DOUBLE:
            module.make_exact(operands[1])


@functools.lru_cache(64)
def emulated(shader: Shader) -> Shader:
    """`shader` without the Float64 capability."""
    module = ModuleEditor(shader)
    double = module.type(*_DOUBLE)
    if any(form[:2] == (Opcode.TYPE_VECTOR, double) for form in module.types.values()):
        raise _unsupported("a vector or a matrix of doubles")
    word = module.type(Opcode.TYPE_INT, 32, 0)
    pair = module.type(Opcode.TYPE_VECTOR, word, 2)
    named, linked = _link(module)
    module.rewrite(_Caller(module, double, pair, named).change)
    aliases = _retype(module, double, word, pair)
    functions = array("I")
    for opcode, operands in instructions(module.finished().functions + linked):
        places = (0, 3) if opcode == Opcode.FUNCTION else range(min(len(operands), 1))
        functions.append(len(operands) + 1 << 16 | opcode)
        functions.extend(
            aliases.get(each, each) if at in places else each for at, each in enumerate(operands)
        )
    return replace(module.finished(), functions=functions)


def _unsupported(what: str) -> KernelError:
    return KernelError(
        f"this device has no float64 of its own, and vkops does not emulate {what}; use scalar "
        "doubles, with GLSL's operators and common functions"
    )


def _mapped(opcode: int, operands: Sequence[int], names: Mapping[int, int]) -> list[int]:
    """The operands with other ids."""
    literals = _LITERALS.get(opcode, slice(0))
    mapped = [names.get(each, each) for each in operands]
    mapped[literals] = operands[literals]
    return mapped


def _link(module: ModuleEditor) -> tuple[dict[str, int], "array[int]"]:
    """Declare what the emulation's functions need. Returns their ids by name, and their code."""
    header, declarations, functions = split(read_words("double/emulation"))
    names = {each: module.fresh_id() for each in range(1, header[3])}
    for opcode, operands in declarations:
        if opcode == Opcode.EXT_INST_IMPORT:
            names[operands[0]] = module.builtins
        elif opcode in TYPES and opcode != Opcode.TYPE_STRUCT:  # the module's may be a buffer's
            names[operands[0]] = module.type(opcode, *_mapped(opcode, operands, names)[1:])
        elif opcode == Opcode.TYPE_STRUCT or opcode in _CONSTANTS:
            module.declarations.append((opcode, _mapped(opcode, operands, names)))
    named = {
        text_of(o[1:]).partition("(")[0]: names[o[0]] for op, o in declarations if op == Opcode.NAME
    }
    return named, encoded((op, _mapped(op, o, names)) for op, o in instructions(functions))


class _Caller:
    def __init__(self, module: ModuleEditor, double: int, pair: int, named: Mapping[str, int]):
        self.module, self.double, self.pair, self.named = module, double, pair, named

    def change(self, opcode: int, operands: Sequence[int]) -> bool:
        if opcode not in _OPERATIONS and opcode not in _CONVERSIONS and opcode != Opcode.EXT_INST:
            return False
        kind, name, *sources = operands
        builtin, sources = (sources[1], sources[2:]) if opcode == Opcode.EXT_INST else (0, sources)
        if self.double not in (kind, self.module.type_of.get(sources[0])):
            return False
        if opcode in _CONVERSIONS:
            self.convert(opcode, kind, name, sources[0])
        elif function := _BUILTINS.get(builtin) or _OPERATIONS.get(opcode):
            self.call(function, kind, *sources, name=name)
        else:
            raise _unsupported("one of the built-in functions that the kernel calls on a double")
        return True

    def call(self, function: str, kind: int, *sources: int, name: int = 0) -> int:
        callee = self.named[f"op_{function}"]
        return self.module.value(Opcode.FUNCTION_CALL, kind, callee, *sources, name=name)

    def convert(self, opcode: int, kind: int, name: int, source: int) -> None:
        module, widens = self.module, kind == self.double
        width = module.types[module.type_of[source] if widens else kind][1]
        if (other := _CONVERSIONS[opcode].get(width)) is None:
            raise _unsupported(f"conversions between a double and {width} bits")
        if widens:
            source = module.value(Opcode.BITCAST, self.pair, source) if width == 64 else source
            self.call(f"from_{other}", kind, source, name=name)
        elif width == 64:
            bits = self.call(f"to_{other}", self.pair, source)
            module.value(Opcode.BITCAST, kind, bits, name=name)
        else:
            self.call(f"to_{other}", kind, source, name=name)


def _retype(module: ModuleEditor, double: int, word: int, pair: int) -> dict[int, int]:
    """Declare doubles as pairs of words. Returns the type that stands for each one that is gone."""
    aliases, seen = {double: pair}, dict[tuple[int, ...], int]()
    first = [(Opcode.TYPE_INT, [word, 32, 0]), (Opcode.TYPE_VECTOR, [pair, word, 2])]
    declarations: list[Instruction] = []
    for opcode, operands in module.declarations:
        if opcode in TYPES:
            declarations += first
            first, (name, *parts) = [], _mapped(opcode, operands, aliases)
            if opcode == Opcode.TYPE_POINTER or opcode == Opcode.TYPE_FUNCTION:
                aliases[name] = seen.setdefault((opcode, *parts), name)  # each is declared once
            if aliases.get(name, name) == name and name not in (word, pair):
                declarations.append((opcode, [name, *parts]))
        elif opcode == Opcode.CONSTANT and operands[0] == double:
            halves = [[word, module.fresh_id(), bits] for bits in operands[2:]]
            declarations += [(opcode, each) for each in halves]
            both = [pair, operands[1], *(each[1] for each in halves)]
            declarations.append((Opcode.CONSTANT_COMPOSITE, both))
        elif opcode in (Opcode.VARIABLE, Opcode.UNDEF):
            declarations.append((opcode, [aliases.get(operands[0], operands[0]), *operands[1:]]))
        elif (opcode, *operands) != (Opcode.CAPABILITY, FLOAT64_CAPABILITY):
            declarations.append((opcode, operands))
    module.declarations = declarations
    return aliases
