"""Gives each call its own copy of a function, without the blocks that its constants rule out.

Mesa inlines every call before it folds a constant, and its disk cache does not spare it that. A
chain of 20 steps would hold 20 copies of every op, and take seconds and hundreds of megabytes.
"""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from vkops._spirv.binary import (
    BOUND,
    TYPES,
    Instruction,
    Opcode,
    Shader,
    instruction_starts,
    text_of,
)
from vkops._spirv.evaluation import Evaluation, Types, Value
from vkops._spirv.functions import Block, Code, Function
from vkops._spirv.specialization import COMPOSITES

_VALUES = {Opcode.UNDEF, Opcode.VARIABLE, *range(Opcode.CONSTANT_TRUE, Opcode.SPEC_CONSTANT_OP + 1)}
_FIRST_EXTENSION = 4096  # opcodes from here on belong to extensions


class Pruner:
    """One module's functions. Each is read only once some pipeline's calls reach it."""

    def __init__(self, shader: Shader) -> None:
        self.shader, declared = shader, shader.declarations
        words, starts = np.asarray(shader.functions), np.array(instruction_starts(shader.functions))
        opcodes = words[starts] & 0xFFFF
        begins, ends = starts[opcodes == Opcode.FUNCTION], starts[opcodes == Opcode.FUNCTION_END]
        spans = np.stack([begins, ends], 1).tolist()
        self._spans = dict(zip(words[begins + 2].tolist(), spans, strict=True))
        self._read: dict[int, Function] = {}
        self._forms = {
            o[0]: (op, *o[1:]) for op, o in declared if op in TYPES or op >= _FIRST_EXTENSION
        }
        imports = {text_of(o[1:]): o[0] for op, o in declared if op == Opcode.EXT_INST_IMPORT}
        self.types = Types(_plain_types(self._forms), imports.get("GLSL.std.450"))
        self.shared = {*self._forms, *self._spans, *imports.values()}
        self.shared.update(o[1] for op, o in declared if op in _VALUES)
        self.shared.update(o[0] for op, o in declared if op == Opcode.STRING)
        self.entry_point = next(o[1] for op, o in declared if op == Opcode.ENTRY_POINT)
        self.composites = [o for op, o in declared if op in COMPOSITES]
        self.decorations: defaultdict[int, list[Sequence[int]]] = defaultdict(list)
        self.declarations: list[Instruction] = []  # but for decorations within the functions
        for opcode, operands in declared:
            is_inner = operands[0] not in self.shared or operands[0] in self._spans
            if opcode == Opcode.DECORATE and is_inner:
                self.decorations[operands[0]].append(operands[1:])
            else:
                self.declarations.append((opcode, operands))

    def function(self, name: int) -> Function:
        if name not in self._read:
            start, end = self._spans[name]
            self._read[name] = Function(self.shader.functions[start:end].tolist(), self._forms)
        return self._read[name]

    def pruned(self, values: Mapping[int, int]) -> "Pruned":
        """The module, given the constants' values by id."""
        return Pruned(self, values)


def _plain_types(forms: Mapping[int, Sequence[int]]) -> dict[int, int]:
    plain: dict[int, int] = {}
    for name, (opcode, *operands) in forms.items():
        if opcode == Opcode.TYPE_BOOL or (opcode == Opcode.TYPE_INT and operands[0] == 32):
            plain[name] = 0
        elif opcode == Opcode.TYPE_VECTOR and operands[0] in plain:
            plain[name] = operands[1]
    return plain


class Pruned:
    def __init__(self, module: Pruner, values: Mapping[int, int]) -> None:
        self._module, self._constants = module, dict[int, Value](values)
        for _, name, *parts in module.composites:
            if any(part in self._constants for part in parts):
                self._constants[name] = tuple(map(self._constants.get, parts))
        self._fresh = itertools.count(module.shader.header[BOUND]).__next__
        self._copies: dict[tuple[int, tuple[Value, ...]], tuple[int, Value]] = {}
        self._decorations: list[Instruction] = []
        self.functions = array("I")
        self._copy(module.entry_point, ())
        self.header = array("I", module.shader.header)
        self.header[BOUND] = self._fresh()
        kept = module.declarations
        first = next(at for at, (opcode, _) in enumerate(kept) if opcode in TYPES)
        self.declarations = kept[:first] + self._decorations + kept[first:]

    def _copy(self, original: int, arguments: tuple[Value, ...]) -> tuple[int, Value]:
        """The id of a function's copy for these arguments, and what it returns."""
        if (known := self._copies.get((original, arguments))) is not None:
            return known
        module, function = self._module, self._module.function(original)
        found = Evaluation(function, arguments, self._constants, module.types, self._copy)
        names = defaultdict[int, int](self._fresh)
        name = names[original] = original if original == module.entry_point else self._fresh()
        words = self._blocks(function, found, names)
        used = [(Opcode.VARIABLE, each) for each in function.variables if each[1] in names]
        head = self._words(
            [*function.head, (Opcode.LABEL, [function.blocks[0].label]), *used], names
        )
        head[2] = name
        self.functions.extend([*head, *words[2:], 1 << 16 | Opcode.FUNCTION_END])
        for old in names.keys() & module.decorations.keys():
            self._decorations += [
                (Opcode.DECORATE, [names[old], *x]) for x in module.decorations[old]
            ]
        self._copies[original, arguments] = name, found.result
        return name, found.result

    def _blocks(self, function: Function, found: Evaluation, names: Mapping[int, int]) -> list[int]:
        words: list[int] = []
        stubs: dict[int, Instruction] = {}  # blocks that cannot run, but that a construct names
        for block in function.blocks:
            if block.label in found.edges:
                words += 2 << 16 | Opcode.LABEL, names[block.label]
                words += self._words(list(_phis(block, found)), names) if block.phis else ()
                words += self._body(block, found, names)
                words += self._words(_ending(block, found.edges[block.label], stubs), names)
            elif block.label in stubs:
                words += self._words([(Opcode.LABEL, [block.label]), stubs[block.label]], names)
        return words

    def _body(self, block: Block, found: Evaluation, names: Mapping[int, int]) -> list[int]:
        if block.code is None:
            block.code = self._code(block.body)
        words = block.code.renamed(names)
        for place, call in block.code.calls:
            words[place] = found.callees[call]
        return words

    def _code(self, listed: Sequence[Instruction]) -> Code:
        code = Code()
        for opcode, operands in listed:
            code.append(opcode, operands, self._module.shared)
        return code

    def _words(self, listed: Sequence[Instruction], names: Mapping[int, int]) -> list[int]:
        return self._code(listed).renamed(names)


def _phis(block: Block, found: Evaluation) -> Iterator[Instruction]:
    for kind, name, *pairs in block.phis:
        ways = zip(pairs[::2], pairs[1::2], strict=True)
        taken = (way for way in ways if block.label in found.edges.get(way[1], ()))
        yield Opcode.PHI, [kind, name, *itertools.chain(*taken)]


def _ending(
    block: Block, targets: Sequence[int], stubs: dict[int, Instruction]
) -> list[Instruction]:
    if block.merge is None:
        return [block.end]
    (opcode, operands), (kind, labels) = block.end, block.merge
    if opcode == Opcode.BRANCH_CONDITIONAL and len(targets) == 1:
        return [(Opcode.BRANCH, targets)]
    stubs[labels[0]] = Opcode.UNREACHABLE, ()
    if kind == Opcode.LOOP_MERGE:
        stubs[labels[1]] = Opcode.BRANCH, [block.label]
    elif len(targets) == 1:  # the switch stays, as a case may break out of it
        return [block.merge, (opcode, [operands[0], *targets])]
    return [block.merge, block.end]
