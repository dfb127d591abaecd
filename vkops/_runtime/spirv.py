"""Reads a shader's interface from its SPIR-V, so that Python can go by the shader's own names."""

import functools
import itertools
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

_FOLDER = Path(__file__).parent.parent / "_spirv"
_HEADER_WORDS = 5


class Op:
    """The opcodes that we read or write. Not an enum, whose members are slow to look up."""

    UNDEF = 1
    NAME = 5
    MEMBER_NAME = 6
    EXTENSION = 10
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_VOID = 19
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_POINTER = 32
    CONSTANT_TRUE = 41
    CONSTANT_FALSE = 42
    CONSTANT = 43
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    FUNCTION_CALL = 57
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72
    SELECTION_MERGE = 247
    LABEL = 248
    BRANCH_CONDITIONAL = 250
    EXECUTION_MODE_ID = 331


class Decoration(IntEnum):
    SPEC_ID = 1
    NON_WRITABLE = 24
    BINDING = 33
    OFFSET = 35


_PUSH_CONSTANT_STORAGE = 9
_SPECIALIZED = range(Op.SPEC_CONSTANT_TRUE, Op.SPEC_CONSTANT_OP + 1)

Instruction = tuple[int, Sequence[int]]  # opcode, operands


@dataclass(frozen=True)
class Call:
    """A function call that runs only if some constants have certain values."""

    start: int  # in words, from the first function
    end: int
    result: Sequence[int]  # its type and id; empty if it returns nothing
    conditions: Sequence[tuple[int, bool]]


@dataclass(frozen=True)
class Shader:
    """A SPIR-V module, split where its functions begin, and its interface."""

    header: Sequence[int]
    declarations: Sequence[Instruction]
    functions: "array[int]"
    guarded_calls: Sequence[Call]
    constant_ids: dict[str, int]
    constant_defaults: Sequence[int]  # by id
    push_words: dict[str, range]
    written: Sequence[bool]  # by binding


@functools.cache
def load_shader(name: str) -> Shader:
    words = array("I", (_FOLDER / f"{name}.spv").read_bytes())
    instructions = _instructions(words, _HEADER_WORDS)
    declarations = list(itertools.takewhile(lambda each: each[0] != Op.FUNCTION, instructions))
    functions = words[_HEADER_WORDS + sum(len(operands) + 1 for _, operands in declarations) :]
    return Shader(
        words[:_HEADER_WORDS],
        declarations,
        functions,
        list(_guarded_calls(declarations, functions)),
        *_constants(declarations),
        _push_words(declarations),
        _written(declarations),
    )


def encoded(instructions: Iterable[Instruction]) -> "array[int]":
    words = array("I")
    for opcode, operands in instructions:
        words.append((len(operands) + 1) << 16 | opcode)
        words.extend(operands)
    return words


def text_words(text: str) -> Sequence[int]:
    return array("I", text.encode().ljust(len(text) // 4 * 4 + 4, b"\0"))


def decorated(declarations: Sequence[Instruction], decoration: Decoration) -> dict[int, int]:
    """The value of `decoration` for each id that has it."""
    return {o[0]: o[-1] for o in _all(declarations, Op.DECORATE) if o[1] == decoration}


def _instructions(words: Sequence[int], start: int = 0) -> Iterator[Instruction]:
    while start < len(words):
        end = start + (words[start] >> 16)
        yield words[start] & 0xFFFF, words[start + 1 : end]
        start = end


def _guarded_calls(declarations: Sequence[Instruction], functions: Sequence[int]) -> Iterator[Call]:
    """glslang lays an `if` out in order: its true blocks, its false blocks, its merge block."""
    constants = {o[1] for opcode, o in declarations if opcode in _SPECIALIZED}
    void = _all(declarations, Op.TYPE_VOID)[0][0]
    open_ifs: list[tuple[int, bool, int, int]] = []  # condition, branch, false label, merge label
    start, merge = 0, 0
    for opcode, operands in _instructions(functions):
        end = start + len(operands) + 1
        if opcode == Op.BRANCH_CONDITIONAL and merge and operands[0] in constants:
            open_ifs.append((operands[0], True, operands[2], merge))
        elif opcode == Op.LABEL and open_ifs and operands[0] in open_ifs[-1][2:]:
            condition, _, otherwise, last = open_ifs.pop()
            if operands[0] != last:
                open_ifs.append((condition, False, otherwise, last))
        elif opcode == Op.FUNCTION_CALL and open_ifs:
            result = operands[:2] if operands[0] != void else ()
            yield Call(start, end, result, [each[:2] for each in open_ifs])
        start, merge = end, operands[0] if opcode == Op.SELECTION_MERGE else 0


def _all(declarations: Sequence[Instruction], opcode: int) -> list[Sequence[int]]:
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
