"""One function of a module, read as blocks that can be copied under new ids."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vkops._spirv.binary import Instruction, Opcode, Storage, id_places, instructions

_MERGES = Opcode.SELECTION_MERGE, Opcode.LOOP_MERGE
_ENDS = range(Opcode.BRANCH, Opcode.UNREACHABLE + 1)
_ACCESSES = Opcode.LOAD, Opcode.STORE, Opcode.ACCESS_CHAIN  # other uses lose track of a variable


@dataclass
class Code:
    """Instructions as words, with the places of the ids that are the function's own."""

    words: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    calls: list[tuple[int, int]] = field(default_factory=list)  # the callee's place, the call's id

    def append(self, opcode: int, operands: Sequence[int], shared: Collection[int]) -> None:
        start = len(self.words) + 1
        self.words += len(operands) + 1 << 16 | opcode, *operands
        self.places += [
            start + at for at in id_places(opcode, operands) if operands[at] not in shared
        ]
        if opcode == Opcode.FUNCTION_CALL:
            self.calls.append((start + 2, operands[1]))

    def renamed(self, names: Mapping[int, int]) -> list[int]:
        words = self.words.copy()
        for place in self.places:
            words[place] = names[words[place]]
        return words


@dataclass
class Block:
    label: int
    body: list[Instruction] = field(default_factory=list)  # but for the phis and the variables
    phis: list[Sequence[int]] = field(default_factory=list)
    merge: Instruction | None = None
    end: Instruction = (Opcode.UNREACHABLE, ())
    loop_writes: Collection[int] = ()  # the variables that change in the loop that it heads
    code: Code | None = None  # that of the body, once it is needed

    @property
    def targets(self) -> Sequence[int]:
        opcode, operands = self.end
        if opcode == Opcode.SWITCH:
            return operands[1::2]
        return {Opcode.BRANCH: operands, Opcode.BRANCH_CONDITIONAL: operands[1:3]}.get(opcode, ())


class Function:
    """As glslang writes one: values pass between blocks in variables, and loops lie in one run."""

    def __init__(self, words: Sequence[int], types: Mapping[int, Sequence[int]]) -> None:
        self.head: list[Instruction] = []
        self.variables: list[Sequence[int]] = []
        self.blocks: list[Block] = []
        for opcode, operands in instructions(words):
            if opcode == Opcode.LABEL:
                self.blocks.append(block := Block(operands[0]))
            elif not self.blocks:
                self.head.append((opcode, operands))
            elif opcode == Opcode.VARIABLE:
                self.variables.append(operands)
            elif opcode == Opcode.PHI:
                block.phis.append(operands)
            elif opcode in _MERGES:
                block.merge = opcode, operands
            elif opcode in _ENDS:
                block.end = opcode, operands
            else:
                block.body.append((opcode, operands))
        own = [*(operands for _, operands in self.head[1:]), *self.variables]
        self.parameters = [operands[1] for _, operands in self.head[1:]]
        # For each pointer into a variable of its own, that variable and the ids of the indices.
        self.pointers: dict[int, tuple[int, ...]] = {
            name: (name,)
            for kind, name, *_ in own
            if tuple(types[kind][:2]) == (Opcode.TYPE_POINTER, Storage.FUNCTION)
        }
        self._follow_pointers()

    def _follow_pointers(self) -> None:
        pointers, lost = self.pointers, set[int]()
        writes: list[set[int]] = []
        for block in self.blocks:
            writes.append(written := set())
            for opcode, operands in block.body:
                if opcode == Opcode.ACCESS_CHAIN and operands[2] in pointers:
                    pointers[operands[1]] = *pointers[operands[2]], *operands[3:]
                elif opcode == Opcode.STORE and operands[0] in pointers:
                    written.add(pointers[operands[0]][0])
                elif opcode not in _ACCESSES and not pointers.keys().isdisjoint(operands):
                    given = (operands[at] for at in id_places(opcode, operands))
                    roots = [pointers[each][0] for each in given if each in pointers]
                    (written if opcode == Opcode.FUNCTION_CALL else lost).update(roots)
        self.pointers = {name: path for name, path in pointers.items() if path[0] not in lost}
        for first, last in self._loops():
            self.blocks[first].loop_writes = set(itertools.chain(*writes[first : last + 1]))

    def _loops(self) -> Iterator[tuple[int, int]]:
        places = {block.label: at for at, block in enumerate(self.blocks)}
        for at, block in enumerate(self.blocks):
            yield from ((places[each], at) for each in block.targets if places[each] <= at)
