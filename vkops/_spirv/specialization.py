"""Works out a module's constants from those that specialize it, and drops the calls they rule out.

Mesa would inline every call before it looked at the constants. Blocks and branches stay as they
are, so the module keeps the structure that SPIR-V demands.
"""

import operator
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vkops._dtypes import Array
from vkops._spirv.binary import (
    TYPES,
    Decoration,
    Instruction,
    Opcode,
    decorated,
    encoded,
    instruction_starts,
)

_LOCAL_SIZE, _LOCAL_SIZE_ID = 17, 38  # execution modes
_WORKGROUP_SIZE = 25  # a built-in
_COMPOSITES = (Opcode.CONSTANT_COMPOSITE, Opcode.SPEC_CONSTANT_COMPOSITE)
_BOOLS = {Opcode.CONSTANT_TRUE: True, Opcode.CONSTANT_FALSE: False}
_SPECIALIZED = range(Opcode.SPEC_CONSTANT_TRUE, Opcode.SPEC_CONSTANT_OP + 1)

_FIRST_EXTENSION = 4096  # opcodes from here on belong to extensions
_ANNOTATIONS = {
    Opcode.DECORATE,
    Opcode.DECORATE_ID,
    Opcode.DECORATE_STRING,
    Opcode.MEMBER_DECORATE_STRING,
}
_BRANCHES = {Opcode.BRANCH, Opcode.BRANCH_CONDITIONAL, Opcode.SWITCH}


def _signed(fold: Callable[[int, int], int]) -> Callable[[int, int], int]:
    return lambda a, b: fold(a - (a >> 31 << 32), b - (b >> 31 << 32))


# The operations on specialization constants that we can evaluate, on unsigned values.
_FOLDS: dict[int, Callable[..., int]] = {
    Opcode.I_ADD: operator.add,
    Opcode.I_SUB: operator.sub,
    Opcode.I_MUL: operator.mul,
    Opcode.U_DIV: lambda a, b: b and a // b,
    Opcode.U_MOD: lambda a, b: b and a % b,
    Opcode.S_NEGATE: operator.neg,
    Opcode.S_DIV: _signed(lambda a, b: b and int(a / b)),
    Opcode.S_MOD: _signed(lambda a, b: b and a % b),
    Opcode.LOGICAL_EQUAL: operator.eq,
    Opcode.LOGICAL_NOT_EQUAL: operator.ne,
    Opcode.LOGICAL_OR: operator.or_,
    Opcode.LOGICAL_AND: operator.and_,
    Opcode.LOGICAL_NOT: operator.not_,
    Opcode.SELECT: lambda condition, a, b: a if condition else b,
    Opcode.I_EQUAL: operator.eq,
    Opcode.I_NOT_EQUAL: operator.ne,
    Opcode.U_GREATER_THAN: operator.gt,
    Opcode.U_GREATER_THAN_EQUAL: operator.ge,
    Opcode.U_LESS_THAN: operator.lt,
    Opcode.U_LESS_THAN_EQUAL: operator.le,
    Opcode.S_GREATER_THAN: _signed(operator.gt),
    Opcode.S_GREATER_THAN_EQUAL: _signed(operator.ge),
    Opcode.S_LESS_THAN: _signed(operator.lt),
    Opcode.S_LESS_THAN_EQUAL: _signed(operator.le),
    Opcode.SHIFT_RIGHT_ARITHMETIC: _signed(lambda a, b: a >> b % 32),
    Opcode.SHIFT_RIGHT_LOGICAL: lambda a, b: a >> b % 32,
    Opcode.SHIFT_LEFT_LOGICAL: lambda a, b: a << b % 32,
    Opcode.BITWISE_OR: operator.or_,
    Opcode.BITWISE_XOR: operator.xor,
    Opcode.BITWISE_AND: operator.and_,
    Opcode.NOT: operator.invert,
}


class ConstantFolder:
    """For the bool and 32-bit integer constants of one module."""

    def __init__(self, declarations: Sequence[Instruction]) -> None:
        self._bools = {o[0] for opcode, o in declarations if opcode == Opcode.TYPE_BOOL}
        types = self._bools | {
            o[0] for op, o in declarations if op == Opcode.TYPE_INT and o[1] == 32
        }
        spec_ids = decorated(declarations, Decoration.SPEC_ID)
        composites = {o[1]: o[2:] for opcode, o in declarations if opcode in _COMPOSITES}
        self._plain: dict[int, int] = {}
        self._given: list[tuple[int, int, bool]] = []  # its id, its place, whether it is a bool
        self._derived: list[tuple[int, Callable[..., int], Sequence[int]]] = []
        for opcode, operands in declarations:
            if (
                not Opcode.CONSTANT_TRUE <= opcode <= Opcode.SPEC_CONSTANT_OP
                or operands[0] not in types
            ):
                continue
            kind, name = operands[:2]
            if name in spec_ids:
                self._given.append((name, spec_ids[name], kind in self._bools))
            elif opcode == Opcode.CONSTANT or opcode in _BOOLS:
                self._plain[name] = operands[2] if opcode == Opcode.CONSTANT else _BOOLS[opcode]
            elif opcode == Opcode.SPEC_CONSTANT_OP and operands[2] in _FOLDS:
                self._derived.append((name, _FOLDS[operands[2]], operands[3:]))
            elif opcode == Opcode.SPEC_CONSTANT_OP and operands[2] == Opcode.COMPOSITE_EXTRACT:
                parts = composites.get(operands[3], ())  # such as gl_WorkGroupSize
                self._derived.append((name, int, [parts[operands[4]] if parts else 0]))

    def values(self, constants: Sequence[int]) -> dict[int, int]:
        """The value of each that `_FOLDS` can work out, by id."""
        values = dict(self._plain)
        for name, place, is_bool in self._given:
            values[name] = constants[place] != 0 if is_bool else constants[place]
        for name, fold, sources in self._derived:
            inputs = list(map(values.get, sources))
            if None not in inputs:
                values[name] = fold(*inputs) % 2**32
        return values

    def frozen(
        self, declarations: Sequence[Instruction], values: Mapping[int, int]
    ) -> Iterator[Instruction]:
        """Make specialization constants plain ones, the only kind that SwiftShader folds."""
        for opcode, operands in declarations:
            is_spec_id = opcode == Opcode.DECORATE and operands[1] == Decoration.SPEC_ID
            if is_spec_id and operands[0] in values:
                continue
            if opcode not in _SPECIALIZED or operands[1] not in values:
                yield opcode, operands
            elif operands[0] in self._bools:
                yield (
                    Opcode.CONSTANT_TRUE if values[operands[1]] else Opcode.CONSTANT_FALSE,
                    operands[:2],
                )
            else:
                yield Opcode.CONSTANT, [*operands[:2], values[operands[1]]]


def workgroup_size_ids(declarations: Sequence[Instruction]) -> Sequence[int]:
    """The constants that give a workgroup's three sizes, unless plain numbers do."""
    for target, builtin in decorated(declarations, Decoration.BUILT_IN).items():
        if builtin == _WORKGROUP_SIZE:  # it overrides any mode
            return next(o[2:] for op, o in declarations if op in _COMPOSITES and o[1] == target)
    modes = (o for opcode, o in declarations if opcode == Opcode.EXECUTION_MODE_ID)
    return next((o[2:] for o in modes if o[1] == _LOCAL_SIZE_ID), ())


def workgroup_size(declarations: Sequence[Instruction], values: Mapping[int, int]) -> list[int]:
    """Its x, y and z, given the constants' values by id."""
    if ids := workgroup_size_ids(declarations):
        return [values[each] for each in ids]
    modes = (o for opcode, o in declarations if opcode == Opcode.EXECUTION_MODE)
    return next(list(o[2:]) for o in modes if o[1] == _LOCAL_SIZE)


class _Call(NamedTuple):
    start: int  # in words, from the first function
    end: int
    kind: int  # the result's type
    result: int
    callee: int


class _Block(NamedTuple):
    calls: list[_Call]
    branch: Instruction


class _Function(NamedTuple):
    blocks: dict[int, _Block]  # by label; the first is the entry, and the others have any order
    # Extensions take functions as operands. A literal that looks like one only keeps more.
    mentioned: set[int]


class _Cut(NamedTuple):
    start: int
    end: int
    replacement: Sequence[Instruction] = ()


class Pruner:
    """One module's functions. Each is read only once some pipeline's calls reach it."""

    def __init__(self, declarations: Sequence[Instruction], functions: "array[int]") -> None:
        self._declarations, self._words = declarations, functions
        self._voids = {
            operands[0] for opcode, operands in declarations if opcode == Opcode.TYPE_VOID
        }
        self._read: dict[int, _Function] = {}
        words, starts = np.asarray(functions), np.array(instruction_starts(functions))
        opcodes = words[starts] & 0xFFFF
        begins, ends = (
            starts[opcodes == Opcode.FUNCTION],
            starts[opcodes == Opcode.FUNCTION_END] + 1,
        )
        names = words[begins + 2]
        self._spans = dict(zip(names.tolist(), np.stack([begins, ends], 1).tolist(), strict=True))

        # A decoration goes with the function that defines its target; a group's must all stay.
        targets = [o[0] for opcode, o in declarations if opcode in _ANNOTATIONS]
        grouped = [each for op, o in declarations if op == Opcode.GROUP_DECORATE for each in o]
        defining = _definitions(words, starts, _types(declarations), targets + grouped)
        owners = names[np.searchsorted(begins, defining, "right") - 1]
        self._owners = dict(zip(words[defining + 2].tolist(), owners.tolist(), strict=True))

        used = [o[1] for opcode, o in declarations if opcode == Opcode.ENTRY_POINT]
        used += [each for opcode, o in declarations if opcode == Opcode.EXT_INST for each in o[4:]]
        used += [self._owners[each] for each in grouped if each in self._owners]
        for end, begin in zip(ends.tolist(), [*begins[1:].tolist(), len(words)], strict=True):
            used += functions[end:begin]  # debug information may stand between functions
        self._roots = self._spans.keys() & used

    def pruned(self, values: Mapping[int, int]) -> tuple[list[Instruction], "array[int]"]:
        """The declarations and functions that are left, given the constants' values by id."""
        live, ruled_out = self._reach(values)
        cuts = [_Cut(*span) for name, span in self._spans.items() if name not in live]
        for call in ruled_out:
            undefined = (
                [] if call.kind in self._voids else [(Opcode.UNDEF, (call.kind, call.result))]
            )
            cuts.append(_Cut(call.start, call.end, undefined))
        functions, copied = array("I"), 0
        for cut in sorted(cuts):
            functions += self._words[copied : cut.start]
            functions += encoded(cut.replacement)
            copied = cut.end
        gone = {name for name, owner in self._owners.items() if owner not in live}
        gone.update(call.result for call in ruled_out)
        kept = [
            (op, o) for op, o in self._declarations if not (op in _ANNOTATIONS and o[0] in gone)
        ]
        return kept, functions + self._words[copied:]

    def _reach(self, values: Mapping[int, int]) -> tuple[set[int], list[_Call]]:
        """The functions that can run, and those of their calls that cannot."""
        live, waiting, ruled_out = set(), list(self._roots), []
        while waiting:
            name = waiting.pop()
            if name in live:
                continue
            live.add(name)
            blocks, mentioned = self._function(name)
            waiting += self._spans.keys() & mentioned
            reached = _reached(blocks, values)
            for label, block in blocks.items():
                if label in reached:
                    waiting += [call.callee for call in block.calls]
                else:
                    ruled_out += block.calls
        return live, ruled_out

    def _function(self, name: int) -> _Function:
        if name not in self._read:
            self._read[name] = _read(self._words, *self._spans[name])
        return self._read[name]


def _definitions(words: Array, starts: Array, types: list[int], results: list[int]) -> Array:
    """Where these results are defined. Only an instruction with a result starts with a type."""
    starts = starts[words[starts] >> 16 > 2]
    return starts[np.isin(words[starts + 1], types) & np.isin(words[starts + 2], results)]


def _types(declarations: Sequence[Instruction]) -> list[int]:
    """An extension's declaration starts with a type too: its own id, or its value's type."""
    return [
        operands[0]
        for opcode, operands in declarations
        if opcode in TYPES or (opcode >= _FIRST_EXTENSION and opcode not in _ANNOTATIONS)
    ]


def _read(words: "array[int]", start: int, stop: int) -> _Function:
    blocks: dict[int, _Block] = {}
    label, mentioned = 0, set[int]()
    while start < stop:
        opcode, end = words[start] & 0xFFFF, start + (words[start] >> 16)
        if opcode == Opcode.LABEL:
            label = words[start + 1]
            blocks[label] = _Block([], (Opcode.RETURN, ()))
        elif opcode == Opcode.FUNCTION_CALL:
            blocks[label].calls.append(_Call(start, end, *words[start + 1 : start + 4]))
        elif opcode in _BRANCHES:
            blocks[label] = _Block(blocks[label].calls, (opcode, words[start + 1 : end]))
        elif opcode == Opcode.EXT_INST:
            mentioned.update(words[start + 5 : end])
        elif opcode >= _FIRST_EXTENSION:
            mentioned.update(words[start + 1 : end])
        start = end
    return _Function(blocks, mentioned)


def _reached(blocks: Mapping[int, _Block], values: Mapping[int, int]) -> set[int]:
    reached, waiting = set(), list(blocks)[:1]
    while waiting:
        label = waiting.pop()
        if label in blocks and label not in reached:
            reached.add(label)
            waiting += _targets(*blocks[label].branch, values)
    return reached


def _targets(opcode: int, operands: Sequence[int], values: Mapping[int, int]) -> Iterator[int]:
    """Where a branch can lead. An undecided switch also gives its literals, of whatever width."""
    value = values.get(operands[0]) if operands else None
    if opcode == Opcode.BRANCH:
        yield operands[0]
    elif value is None:
        yield from operands[1:3] if opcode == Opcode.BRANCH_CONDITIONAL else operands[1:]
    elif opcode == Opcode.BRANCH_CONDITIONAL:
        yield operands[1 if value else 2]
    else:
        yield dict(zip(operands[2::2], operands[3::2], strict=True)).get(value, operands[1])
