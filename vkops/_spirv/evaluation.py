"""Follows constants through a function, to find which of its blocks can run."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from vkops._spirv.binary import Builtin, Opcode
from vkops._spirv.functions import Block, Function
from vkops._spirv.specialization import FOLDS

# A bool or a 32-bit integer; None if it is unknown; or a tuple of such, which may stop early.
Value: TypeAlias = Any
Memory: TypeAlias = dict[int, Value]

_BUILTINS = {Builtin.U_MIN: min, Builtin.U_MAX: max}
_COPIES = Opcode.BITCAST, Opcode.COPY_OBJECT


class Types(NamedTuple):
    plain: Mapping[int, int]  # bools and 32-bit integers, with their components; 0 for a scalar
    builtins: int | None  # the id of GLSL's functions


class Evaluation:
    """`call` takes a function and its arguments, and gives the id of a copy and its result."""

    def __init__(
        self,
        function: Function,
        arguments: Sequence[Value],
        constants: Mapping[int, Value],
        types: Types,
        call: Callable[[int, tuple[Value, ...]], tuple[int, Value]],
    ) -> None:
        self.edges: dict[int, Sequence[int]] = {}  # where each block that can run can go on to
        self.callees: dict[int, int] = {}  # by the id of each call
        self._pointers, self._types, self._call = function.pointers, types, call
        self._values = dict(zip(function.parameters, arguments, strict=True))
        self._constants = constants
        returned = []
        waiting = {function.blocks[0].label: dict(self._values)}
        for block in function.blocks:
            if (memory := waiting.pop(block.label, None)) is None:
                continue
            for variable in block.loop_writes:
                memory.pop(variable, None)
            self._run(block, memory)
            if block.end[0] == Opcode.RETURN_VALUE:
                returned.append(self._value(block.end[1][0]))
            self.edges[block.label] = targets = self._targets(block)
            for each in targets:
                waiting[each] = _shared(waiting[each], memory) if each in waiting else dict(memory)
        self.result = functools.reduce(_common, returned) if returned else None

    def _value(self, name: int) -> Value:
        found = self._values.get(name)
        return self._constants.get(name) if found is None else found

    def _targets(self, block: Block) -> Sequence[int]:
        """A loop keeps both ways, as SPIR-V demands its back edge."""
        opcode, operands = block.end
        if block.merge is None or block.merge[0] == Opcode.LOOP_MERGE:
            return block.targets
        if (value := self._value(operands[0])) is None:
            return block.targets
        if opcode == Opcode.BRANCH_CONDITIONAL:
            return [operands[1 if value else 2]]
        return [dict(zip(operands[2::2], operands[3::2], strict=True)).get(value, operands[1])]

    def _run(self, block: Block, memory: Memory) -> None:
        values, pointers, value = self._values, self._pointers, self._value
        for _, name, *pairs in () if block.loop_writes else block.phis:
            ways = zip(pairs[::2], pairs[1::2], strict=True)
            taken = [value(x) for x, source in ways if block.label in self.edges.get(source, ())]
            values[name] = functools.reduce(_common, taken)
        for opcode, operands in block.body:
            if opcode == Opcode.LOAD:
                if path := pointers.get(operands[2]):
                    values[operands[1]] = self._loaded(path, memory)
            elif opcode == Opcode.STORE:
                if path := pointers.get(operands[0]):
                    indices = [*map(value, path[1:])]
                    memory[path[0]] = _replaced(memory.get(path[0]), indices, value(operands[1]))
            elif opcode == Opcode.FUNCTION_CALL:
                paths = [*map(pointers.get, operands[3:])]
                given = zip(paths, operands[3:], strict=True)
                arguments = tuple([self._loaded(p, memory) if p else value(x) for p, x in given])
                self.callees[operands[1]], values[operands[1]] = self._call(operands[2], arguments)
                for path in filter(None, paths):
                    memory.pop(path[0], None)
            elif len(operands) > 2 and (result := self._computed(opcode, operands)) is not None:
                values[operands[1]] = result

    def _loaded(self, path: Sequence[int], memory: Memory) -> Value:
        whole = memory.get(path[0])
        return whole and _part(whole, map(self._value, path[1:])) if path[1:] else whole

    def _computed(self, opcode: int, operands: Sequence[int]) -> Value:
        value, count = self._value, self._types.plain.get(operands[0])
        if opcode == Opcode.COMPOSITE_EXTRACT:
            return _part(value(operands[2]), operands[3:])
        if opcode == Opcode.COMPOSITE_CONSTRUCT:  # a vector may be made of shorter ones
            is_flat = count is None or count == len(operands) - 2
            return _whole(map(value, operands[2:])) if is_flat else None
        if count is None:
            return None
        if opcode in _COPIES:
            return value(operands[2])
        if opcode == Opcode.VECTOR_SHUFFLE:
            return _whole(_part(value(operands[2]), [at]) for at in operands[4:])
        if opcode == Opcode.EXT_INST and operands[2] == self._types.builtins:
            fold, sources = _BUILTINS.get(operands[3]), operands[4:]  # type: ignore[call-overload]
        else:
            fold, sources = FOLDS.get(opcode), operands[2:]
        if fold is None:
            return None
        inputs = [*map(value, sources)]
        if not count:
            return _folded(opcode, fold, inputs)
        if not all(type(each) is tuple for each in inputs):
            return None
        return _whole(_folded(opcode, fold, each) for each in zip(*inputs, strict=False))


def _folded(opcode: int, fold: Callable[..., int], inputs: Sequence[Value]) -> Value:
    if None not in inputs:
        return fold(*inputs) % 2**32
    if opcode == Opcode.LOGICAL_AND and 0 in inputs:
        return 0
    if opcode == Opcode.LOGICAL_OR and 1 in inputs:
        return 1
    return fold(*inputs) if opcode == Opcode.SELECT and inputs[0] is not None else None


def _whole(parts: Any) -> Value:
    found = list(parts)
    while found and found[-1] is None:
        found.pop()
    return tuple(found) or None


def _part(value: Value, indices: Any) -> Value:
    for index in indices:
        if value is None or index is None or index >= len(value):
            return None
        value = value[index]
    return value


def _replaced(whole: Value, indices: Sequence[Value], part: Value) -> Value:
    if not indices:
        return part
    if (index := indices[0]) is None or index >= 2**8:
        return None
    parts = [*(whole or ()), *[None] * (index + 1 - len(whole or ()))]
    parts[index] = _replaced(parts[index], indices[1:], part)
    return _whole(parts)


def _common(a: Value, b: Value) -> Value:
    if a == b:
        return a
    return _whole(map(_common, a, b)) if type(a) is type(b) is tuple else None


def _shared(a: Memory, b: Memory) -> Memory:
    return {name: x if x is b[name] else _common(x, b[name]) for name, x in a.items() if name in b}
