"""Works out a module's constants from those that specialize it."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence

from vkops._spirv.binary import (
    Decoration,
    Instruction,
    Opcode,
    decorated,
)

_LOCAL_SIZE, _LOCAL_SIZE_ID = 17, 38  # execution modes
_WORKGROUP_SIZE = 25  # a built-in
COMPOSITES = (Opcode.CONSTANT_COMPOSITE, Opcode.SPEC_CONSTANT_COMPOSITE)
_BOOLS = {Opcode.CONSTANT_TRUE: True, Opcode.CONSTANT_FALSE: False}
_SPECIALIZED = range(Opcode.SPEC_CONSTANT_TRUE, Opcode.SPEC_CONSTANT_OP + 1)


def _signed(fold: Callable[[int, int], int]) -> Callable[[int, int], int]:
    return lambda a, b: fold(a - (a >> 31 << 32), b - (b >> 31 << 32))


# The operations on specialization constants that we can evaluate, on unsigned values.
FOLDS: dict[int, Callable[..., int]] = {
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
        composites = {o[1]: o[2:] for opcode, o in declarations if opcode in COMPOSITES}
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
            elif opcode == Opcode.SPEC_CONSTANT_OP and operands[2] in FOLDS:
                self._derived.append((name, FOLDS[operands[2]], operands[3:]))
            elif opcode == Opcode.SPEC_CONSTANT_OP and operands[2] == Opcode.COMPOSITE_EXTRACT:
                parts = composites.get(operands[3], ())  # such as gl_WorkGroupSize
                self._derived.append((name, int, [parts[operands[4]] if parts else 0]))

    def values(self, constants: Sequence[int]) -> dict[int, int]:
        """The value of each that `FOLDS` can work out, by id."""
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
            return next(o[2:] for op, o in declarations if op in COMPOSITES and o[1] == target)
    modes = (o for opcode, o in declarations if opcode == Opcode.EXECUTION_MODE_ID)
    return next((o[2:] for o in modes if o[1] == _LOCAL_SIZE_ID), ())


def workgroup_size(declarations: Sequence[Instruction], values: Mapping[int, int]) -> list[int]:
    """Its x, y and z, given the constants' values by id."""
    if ids := workgroup_size_ids(declarations):
        return [values[each] for each in ids]
    modes = (o for opcode, o in declarations if opcode == Opcode.EXECUTION_MODE)
    return next(list(o[2:]) for o in modes if o[1] == _LOCAL_SIZE)
