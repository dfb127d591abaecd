"""Reads a shader's interface from its SPIR-V, so that Python can go by the shader's own names."""

import functools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vkops._spirv.opcodes import Decoration, Opcode, Storage

_FOLDER = Path(__file__).parent.parent / "_shaders"
HEADER_WORDS = 5

Instruction = tuple[int, Sequence[int]]  # opcode, operands
_ByOpcode = Mapping[int, Sequence[Sequence[int]]]


@dataclass(frozen=True, eq=False)
class Shader:
    """A SPIR-V module, split where its functions begin, and its interface."""

    name: str
    header: Sequence[int]
    declarations: Sequence[Instruction]  # but for the names, which no driver needs
    functions: "array[int]"
    constant_ids: dict[str, int]
    constant_defaults: Sequence[int]  # by id
    push_words: dict[str, range]
    written: Sequence[bool]  # by binding


@functools.cache
def load_shader(name: str) -> Shader:
    return parsed(array("I", (_FOLDER / f"{name}.spv").read_bytes()), name)


def split(words: "array[int]") -> tuple[Sequence[int], list[Instruction], "array[int]"]:
    """A module's header, declarations and functions."""
    declarations: list[Instruction] = []
    start = HEADER_WORDS
    while (opcode := words[start] & 0xFFFF) != Opcode.FUNCTION:
        end = start + (words[start] >> 16)
        declarations.append((opcode, words[start + 1 : end]))
        start = end
    return words[:HEADER_WORDS], declarations, words[start:]


def without_names(declarations: Iterable[Instruction]) -> list[Instruction]:
    return [each for each in declarations if each[0] not in (Opcode.NAME, Opcode.MEMBER_NAME)]


def parsed(words: "array[int]", name: str) -> Shader:
    """One of our own shaders, whose constants are all of 32 bits."""
    header, everything, functions = split(words)
    declarations = without_names(everything)
    found: defaultdict[int, list[Sequence[int]]] = defaultdict(list)
    for opcode, operands in everything:
        found[opcode].append(operands)
    return Shader(
        name,
        header,
        declarations,
        functions,
        *_constants(found, decorated(declarations, Decoration.SPEC_ID)),
        _push_words(found),
        _written(found, decorated(declarations, Decoration.BINDING)),
    )


def encoded(listed: Iterable[Instruction]) -> "array[int]":
    words = array("I")
    for opcode, operands in listed:
        words.append((len(operands) + 1) << 16 | opcode)
        words.extend(operands)
    return words


def text_words(text: str) -> Sequence[int]:
    return array("I", text.encode().ljust(len(text) // 4 * 4 + 4, b"\0"))


def decorated(declarations: Sequence[Instruction], decoration: Decoration) -> dict[int, int]:
    """The value of `decoration` for each id that has it."""
    return {o[0]: o[-1] for op, o in declarations if op == Opcode.DECORATE and o[1] == decoration}


def instruction_starts(words: Sequence[int]) -> list[int]:
    starts, start, count = [], 0, len(words)
    while start < count:
        starts.append(start)
        start += words[start] >> 16
    return starts


def text_of(words: Sequence[int]) -> str:
    """The string that `words` start with."""
    return array("I", words).tobytes().partition(b"\0")[0].decode(errors="replace")


def _constants(found: _ByOpcode, ids: Mapping[int, int]) -> tuple[dict[str, int], list[int]]:
    values = {o[1]: o[2] for o in found[Opcode.SPEC_CONSTANT]}
    values |= {o[1]: 1 for o in found[Opcode.SPEC_CONSTANT_TRUE]}
    defaults = [0] * (max(ids.values(), default=-1) + 1)
    for target, constant_id in ids.items():
        defaults[constant_id] = values.get(target, 0)
    names = {text_of(o[1:]): ids[o[0]] for o in found[Opcode.NAME] if o[0] in ids}
    return names, defaults


def _push_words(found: _ByOpcode) -> dict[str, range]:
    variables = [o for o in found[Opcode.VARIABLE] if o[2] == Storage.PUSH_CONSTANT]
    blocks = {o[2] for o in found[Opcode.TYPE_POINTER] for v in variables if o[0] == v[0]}
    names = {o[1]: text_of(o[2:]) for o in found[Opcode.MEMBER_NAME] if o[0] in blocks}
    starts = {
        names[o[1]]: o[3] // 4
        for o in found[Opcode.MEMBER_DECORATE]
        if o[0] in blocks and o[2] == Decoration.OFFSET
    }
    ends = sorted([*starts.values(), 32])
    return {name: range(start, ends[ends.index(start) + 1]) for name, start in starts.items()}


def _written(found: _ByOpcode, bindings: Mapping[int, int]) -> list[bool]:
    pointees = {o[0]: o[2] for o in found[Opcode.TYPE_POINTER]}
    members = found[Opcode.MEMBER_DECORATE]
    read_only = {o[0] for o in members if o[2] == Decoration.NON_WRITABLE}
    written = [False] * (max(bindings.values(), default=-1) + 1)
    for pointer, variable, *_ in found[Opcode.VARIABLE]:
        if variable in bindings and pointees[pointer] not in read_only:
            written[bindings[variable]] = True
    return written
