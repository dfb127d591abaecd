"""The SPIR-V format: the numbers that we use, and a shader's interface by its own names."""

import functools
import lzma
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

_FOLDER = Path(__file__).parent.parent / "_shaders"
HEADER_WORDS = 5
BOUND = 3  # the word of the header that is above every id

Instruction = tuple[int, Sequence[int]]  # opcode, operands
_ByOpcode = Mapping[int, Sequence[Sequence[int]]]


class Opcode:
    """Not an enum, whose members are slow to look up."""

    UNDEF = 1
    NAME = 5
    MEMBER_NAME = 6
    STRING = 7
    EXTENSION = 10
    EXT_INST_IMPORT = 11
    EXT_INST = 12
    MEMORY_MODEL = 14
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_VOID = 19
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_MATRIX = 24
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    TYPE_FUNCTION = 33
    CONSTANT_TRUE = 41
    CONSTANT_FALSE = 42
    CONSTANT = 43
    CONSTANT_COMPOSITE = 44
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_COMPOSITE = 51
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    FUNCTION_PARAMETER = 55
    FUNCTION_END = 56
    FUNCTION_CALL = 57
    VARIABLE = 59
    LOAD = 61
    STORE = 62
    ACCESS_CHAIN = 65
    ARRAY_LENGTH = 68
    DECORATE = 71
    MEMBER_DECORATE = 72
    GROUP_DECORATE = 74
    VECTOR_SHUFFLE = 79
    COMPOSITE_CONSTRUCT = 80
    COMPOSITE_EXTRACT = 81
    COMPOSITE_INSERT = 82
    COPY_OBJECT = 83
    CONVERT_F_TO_U = 109
    CONVERT_F_TO_S = 110
    CONVERT_S_TO_F = 111
    CONVERT_U_TO_F = 112
    U_CONVERT = 113
    F_CONVERT = 115
    BITCAST = 124
    S_NEGATE = 126
    I_ADD = 128
    F_ADD = 129
    I_SUB = 130
    F_SUB = 131
    I_MUL = 132
    F_MUL = 133
    U_DIV = 134
    S_DIV = 135
    F_DIV = 136
    U_MOD = 137
    S_MOD = 139
    VECTOR_TIMES_SCALAR = 142
    MATRIX_TIMES_SCALAR = 143
    LOGICAL_EQUAL = 164
    LOGICAL_NOT_EQUAL = 165
    LOGICAL_OR = 166
    LOGICAL_AND = 167
    LOGICAL_NOT = 168
    SELECT = 169
    I_EQUAL = 170
    I_NOT_EQUAL = 171
    U_GREATER_THAN = 172
    S_GREATER_THAN = 173
    U_GREATER_THAN_EQUAL = 174
    S_GREATER_THAN_EQUAL = 175
    U_LESS_THAN = 176
    S_LESS_THAN = 177
    U_LESS_THAN_EQUAL = 178
    S_LESS_THAN_EQUAL = 179
    F_LESS_THAN = 184
    F_GREATER_THAN = 186
    SHIFT_RIGHT_LOGICAL = 194
    SHIFT_RIGHT_ARITHMETIC = 195
    SHIFT_LEFT_LOGICAL = 196
    BITWISE_OR = 197
    BITWISE_XOR = 198
    BITWISE_AND = 199
    NOT = 200
    BIT_COUNT = 205
    CONTROL_BARRIER = 224
    ATOMIC_EXCHANGE = 229
    ATOMIC_OR = 241
    PHI = 245
    LOOP_MERGE = 246
    SELECTION_MERGE = 247
    LABEL = 248
    BRANCH = 249
    BRANCH_CONDITIONAL = 250
    SWITCH = 251
    RETURN = 253
    RETURN_VALUE = 254
    UNREACHABLE = 255
    EXECUTION_MODE_ID = 331
    DECORATE_ID = 332
    TYPE_COOPERATIVE_MATRIX = 4456
    COOPERATIVE_LOAD = 4457
    COOPERATIVE_STORE = 4458
    COOPERATIVE_MUL_ADD = 4459
    DECORATE_STRING = 5632
    MEMBER_DECORATE_STRING = 5633


class Builtin(IntEnum):
    """GLSL's own functions, which EXT_INST calls."""

    S_ABS = 5
    S_SIGN = 7
    SIN = 13
    COS = 14
    POW = 26
    EXP = 27
    LOG = 28
    EXP2 = 29
    LOG2 = 30
    SQRT = 31
    INVERSE_SQRT = 32
    U_MIN = 38
    U_MAX = 41
    S_MAX = 42
    FMA = 50
    PACK_HALF = 58
    UNPACK_HALF = 62
    FIND_U_MSB = 75


class Decoration(IntEnum):
    SPEC_ID = 1
    BLOCK = 2
    BUFFER_BLOCK = 3
    ROW_MAJOR = 4
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    BUILT_IN = 11
    NON_WRITABLE = 24
    NON_READABLE = 25
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35
    NO_CONTRACTION = 42


class Storage(IntEnum):
    """Where a variable lives."""

    OPAQUE = 0  # images and samplers
    INPUT = 1
    UNIFORM = 2
    WORKGROUP = 4
    PRIVATE = 6
    FUNCTION = 7
    PUSH_CONSTANT = 9
    BUFFER = 12
    ADDRESSED = 5349


TYPES = range(Opcode.TYPE_VOID, Opcode.TYPE_FUNCTION + 1)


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
    is_own: bool = False  # if so, its functions are in the form that glslang gives ours


@functools.cache
def load_shader(name: str) -> Shader:
    return parsed(read_words(name), name)


def read_words(name: str) -> "array[int]":
    return array("I", lzma.decompress(path_of(name).read_bytes()))


def shader_names() -> list[str]:
    paths = (path.relative_to(_FOLDER).as_posix() for path in _FOLDER.rglob("*.spv.xz"))
    return sorted(path.removesuffix(".spv.xz") for path in paths)


def path_of(name: str) -> Path:
    return _FOLDER / f"{name}.spv.xz"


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
        is_own=True,
    )


def encoded(listed: Iterable[Instruction]) -> "array[int]":
    words = array("I")
    for opcode, operands in listed:
        words.append((len(operands) + 1) << 16 | opcode)
        words.extend(operands)
    return words


# The operands of an instruction in a function that are numbers, and not ids.
LITERALS = {
    Opcode.EXT_INST: slice(3, 4),
    Opcode.FUNCTION: slice(2, 3),
    Opcode.VARIABLE: slice(2, 3),
    Opcode.LOAD: slice(3, 5),
    Opcode.STORE: slice(2, 4),
    Opcode.ARRAY_LENGTH: slice(3, 4),
    Opcode.VECTOR_SHUFFLE: slice(4, None),
    Opcode.COMPOSITE_EXTRACT: slice(3, None),
    Opcode.COMPOSITE_INSERT: slice(4, None),
    Opcode.LOOP_MERGE: slice(2, None),
    Opcode.SELECTION_MERGE: slice(1, None),
    Opcode.BRANCH_CONDITIONAL: slice(3, None),
    Opcode.SWITCH: slice(2, None, 2),
    **dict.fromkeys((342, *range(349, 365)), slice(3, 4)),  # a subgroup's kind of scan
    **dict.fromkeys(range(4450, 4453), slice(4, 5)),  # how a dot product's operands are packed
    **dict.fromkeys((*range(4453, 4456), Opcode.COOPERATIVE_MUL_ADD), slice(5, 6)),
    Opcode.COOPERATIVE_LOAD: slice(5, 7),
    Opcode.COOPERATIVE_STORE: slice(4, 6),
}


def id_places(opcode: int, operands: Sequence[int]) -> Sequence[int]:
    return _id_places(opcode, len(operands))


@functools.cache
def _id_places(opcode: int, count: int) -> Sequence[int]:
    places = list(range(count))
    del places[LITERALS.get(opcode, slice(0))]
    return places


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


def instructions(words: Sequence[int]) -> Iterator[Instruction]:
    for start in instruction_starts(words):
        yield words[start] & 0xFFFF, words[start + 1 : start + (words[start] >> 16)]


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
