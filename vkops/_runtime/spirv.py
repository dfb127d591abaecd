"""Reads a shader's interface from its SPIR-V, so that Python can go by the shader's own names."""

import functools
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

_FOLDER = Path(__file__).parent.parent / "_spirv"
_HEADER_WORDS = 5


class Op(IntEnum):
    """The opcodes that we read or write."""

    NAME = 5
    MEMBER_NAME = 6
    EXTENSION = 10
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_POINTER = 32
    CONSTANT_TRUE = 41
    CONSTANT_FALSE = 42
    CONSTANT = 43
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72


class Decoration(IntEnum):
    SPEC_ID = 1
    NON_WRITABLE = 24
    BINDING = 33
    OFFSET = 35


_PUSH_CONSTANT_STORAGE = 9

Instruction = tuple[int, Sequence[int]]  # opcode, operands


@dataclass(frozen=True)
class Shader:
    """A SPIR-V module, split where its functions begin, and its interface."""

    header: bytes
    declarations: Sequence[Instruction]
    functions: bytes
    constant_ids: dict[str, int]
    constant_defaults: Sequence[int]  # by id
    push_words: dict[str, range]
    written: Sequence[bool]  # by binding

    def assemble(self, declarations: Sequence[Instruction]) -> bytes:
        """The module, with other declarations."""
        words = array("I")
        for opcode, operands in declarations:
            words.append((len(operands) + 1) << 16 | opcode)
            words.extend(operands)
        return self.header + words.tobytes() + self.functions


@functools.cache
def load_shader(name: str) -> Shader:
    words = array("I", (_FOLDER / f"{name}.spv").read_bytes())
    declarations = list(_declarations(words))
    end = _HEADER_WORDS + sum(len(operands) + 1 for _, operands in declarations)
    return Shader(
        words[:_HEADER_WORDS].tobytes(),
        declarations,
        words[end:].tobytes(),
        *_constants(declarations),
        _push_words(declarations),
        _written(declarations),
    )


def text_words(text: str) -> Sequence[int]:
    return array("I", text.encode().ljust(len(text) // 4 * 4 + 4, b"\0"))


def decorated(declarations: Sequence[Instruction], decoration: Decoration) -> dict[int, int]:
    """The value of `decoration` for each id that has it."""
    return {o[0]: o[-1] for o in _all(declarations, Op.DECORATE) if o[1] == decoration}


def _declarations(words: Sequence[int]) -> Iterator[Instruction]:
    start = _HEADER_WORDS
    while (opcode := words[start] & 0xFFFF) != Op.FUNCTION:
        end = start + (words[start] >> 16)
        yield opcode, words[start + 1 : end]
        start = end


def _all(declarations: Sequence[Instruction], opcode: Op) -> list[Sequence[int]]:
    return [operands for found, operands in declarations if found == opcode]


def _text(words: Sequence[int]) -> str:
    return array("I", words).tobytes().rstrip(b"\0").decode()


def _constants(declarations: Sequence[Instruction]) -> tuple[dict[str, int], list[int]]:
    ids = decorated(declarations, Decoration.SPEC_ID)
    values = {o[1]: o[2] for o in _all(declarations, Op.SPEC_CONSTANT)}
    values |= {o[1]: 1 for o in _all(declarations, Op.SPEC_CONSTANT_TRUE)}
    defaults = [0] * (max(ids.values(), default=-1) + 1)
    for target, constant_id in ids.items():
        defaults[constant_id] = values.get(target, 0)
    names = {_text(o[1:]): ids[o[0]] for o in _all(declarations, Op.NAME) if o[0] in ids}
    return names, defaults


def _push_words(declarations: Sequence[Instruction]) -> dict[str, range]:
    variables = [o for o in _all(declarations, Op.VARIABLE) if o[2] == _PUSH_CONSTANT_STORAGE]
    blocks = {o[2] for o in _all(declarations, Op.TYPE_POINTER) for v in variables if o[0] == v[0]}
    names = {o[1]: _text(o[2:]) for o in _all(declarations, Op.MEMBER_NAME) if o[0] in blocks}
    starts = {
        names[o[1]]: o[3] // 4
        for o in _all(declarations, Op.MEMBER_DECORATE)
        if o[0] in blocks and o[2] == Decoration.OFFSET
    }
    ends = sorted([*starts.values(), 32])
    return {name: range(start, ends[ends.index(start) + 1]) for name, start in starts.items()}


def _written(declarations: Sequence[Instruction]) -> list[bool]:
    bindings = decorated(declarations, Decoration.BINDING)
    pointees = {o[0]: o[2] for o in _all(declarations, Op.TYPE_POINTER)}
    members = _all(declarations, Op.MEMBER_DECORATE)
    read_only = {o[0] for o in members if o[2] == Decoration.NON_WRITABLE}
    written = [False] * (max(bindings.values()) + 1)
    for pointer, variable, *_ in _all(declarations, Op.VARIABLE):
        if variable in bindings and pointees[pointer] not in read_only:
            written[bindings[variable]] = True
    return written
