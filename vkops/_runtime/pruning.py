"""Drops the calls that a pipeline's constants rule out, and the functions that are left unused.

Mesa would inline them all before it looked at the constants. Blocks and branches stay as they are,
so the module keeps the structure that SPIR-V demands.
"""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vkops._dtypes import Array
from vkops._runtime.opcodes import TYPES, Op
from vkops._runtime.spirv import Instruction, encoded, instruction_starts

_FIRST_EXTENSION = 4096  # opcodes from here on belong to extensions
_ANNOTATIONS = {Op.DECORATE, Op.DECORATE_ID, Op.DECORATE_STRING, Op.MEMBER_DECORATE_STRING}
_BRANCHES = {Op.BRANCH, Op.BRANCH_CONDITIONAL, Op.SWITCH}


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
        self._voids = {operands[0] for opcode, operands in declarations if opcode == Op.TYPE_VOID}
        self._read: dict[int, _Function] = {}
        words, starts = np.asarray(functions), np.array(instruction_starts(functions))
        opcodes = words[starts] & 0xFFFF
        begins, ends = starts[opcodes == Op.FUNCTION], starts[opcodes == Op.FUNCTION_END] + 1
        names = words[begins + 2]
        self._spans = dict(zip(names.tolist(), np.stack([begins, ends], 1).tolist(), strict=True))

        # A decoration goes with the function that defines its target; a group's must all stay.
        targets = [o[0] for opcode, o in declarations if opcode in _ANNOTATIONS]
        grouped = [each for op, o in declarations if op == Op.GROUP_DECORATE for each in o]
        defining = _definitions(words, starts, _types(declarations), targets + grouped)
        owners = names[np.searchsorted(begins, defining, "right") - 1]
        self._owners = dict(zip(words[defining + 2].tolist(), owners.tolist(), strict=True))

        used = [o[1] for opcode, o in declarations if opcode == Op.ENTRY_POINT]
        used += [each for opcode, o in declarations if opcode == Op.EXT_INST for each in o[4:]]
        used += [self._owners[each] for each in grouped if each in self._owners]
        for end, begin in zip(ends.tolist(), [*begins[1:].tolist(), len(words)], strict=True):
            used += functions[end:begin]  # debug information may stand between functions
        self._roots = self._spans.keys() & used

    def pruned(self, values: Mapping[int, int]) -> tuple[list[Instruction], "array[int]"]:
        """The declarations and functions that are left, given the constants' values by id."""
        live, ruled_out = self._reach(values)
        cuts = [_Cut(*span) for name, span in self._spans.items() if name not in live]
        for call in ruled_out:
            undefined = [] if call.kind in self._voids else [(Op.UNDEF, (call.kind, call.result))]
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
        if opcode == Op.LABEL:
            label = words[start + 1]
            blocks[label] = _Block([], (Op.RETURN, ()))
        elif opcode == Op.FUNCTION_CALL:
            blocks[label].calls.append(_Call(start, end, *words[start + 1 : start + 4]))
        elif opcode in _BRANCHES:
            blocks[label] = _Block(blocks[label].calls, (opcode, words[start + 1 : end]))
        elif opcode == Op.EXT_INST:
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
    if opcode == Op.BRANCH:
        yield operands[0]
    elif value is None:
        yield from operands[1:3] if opcode == Op.BRANCH_CONDITIONAL else operands[1:]
    elif opcode == Op.BRANCH_CONDITIONAL:
        yield operands[1 if value else 2]
    else:
        yield dict(zip(operands[2::2], operands[3::2], strict=True)).get(value, operands[1])
