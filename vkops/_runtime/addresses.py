"""Lets any shader reach a buffer that is larger than one binding can cover.

Such a binding holds only the buffer's device address and its last byte's offset. They are read as
the shader starts, and indices are clamped, as lavapipe runs loads that no invocation reaches.
"""

from collections.abc import Sequence
from typing import NamedTuple

from vkops._runtime.editor import Editor
from vkops._runtime.opcodes import Builtin, Decoration, Op, Storage
from vkops._runtime.spirv import decorated

_CAPABILITY, _ADDRESSING_MODEL = 5347, 5348  # PhysicalStorageBuffer
_NARROW_CAPABILITIES = {8: 39, 16: 22}  # Int8 and Int16
_ALIGNED = 2  # a memory operand


class _Buffer(NamedTuple):
    """A block of one array."""

    pointer: int  # the type of its address
    stride: int
    copy: int  # the variable that holds its binding's contents


def use_addresses(module: Editor, bindings: int) -> None:
    """`bindings` has a bit for each binding to change."""
    module.require(_CAPABILITY, "SPV_KHR_physical_storage_buffer")
    for width, capability in _NARROW_CAPABILITIES.items():  # a cast to their address needs these
        if (Op.TYPE_INT, width, 0) in module.types.values():
            module.require(capability)
    module.declarations = [
        (opcode, [_ADDRESSING_MODEL, operands[1]] if opcode == Op.MEMORY_MODEL else operands)
        for opcode, operands in module.declarations
    ]
    module.rewrite(_Addresser(module, bindings).change)


class _Addresser:
    def __init__(self, module: Editor, bindings: int) -> None:
        self.module = module
        self.word = module.type(Op.TYPE_INT, 32, 0)
        self.words = module.type(Op.TYPE_VECTOR, self.word, 4)
        self.buffers = {
            variable: self.replaced(variable)
            for variable, binding in decorated(module.declarations, Decoration.BINDING).items()
            if bindings >> binding & 1
        }
        self.alignments: dict[int, int] = {}
        self.is_starting = False

    def replaced(self, variable: int) -> _Buffer:
        """Make a buffer's variable a block of four words."""
        module = self.module
        block = module.types[module.type_of[variable]][2]
        stride = decorated(module.declarations, Decoration.ARRAY_STRIDE)[module.types[block][1]]
        holder = module.fresh_id()
        module.declarations.append((Op.TYPE_STRUCT, [holder, self.words]))
        module.declare(Op.DECORATE, holder, Decoration.BLOCK)
        module.declare(Op.MEMBER_DECORATE, holder, 0, Decoration.OFFSET, 0)
        module.declare(Op.MEMBER_DECORATE, holder, 0, Decoration.NON_WRITABLE)
        module.declarations = [
            (opcode, o)
            for opcode, o in module.declarations
            if (opcode, *o[1:2]) != (Op.VARIABLE, variable)
            and (opcode, *o[:2]) != (Op.DECORATE, variable, Decoration.NON_READABLE)
        ]
        module.variable(holder, Storage.BUFFER, name=variable)
        pointer = module.type(Op.TYPE_POINTER, Storage.ADDRESSED, block)
        return _Buffer(pointer, stride, module.variable(self.words, Storage.PRIVATE))

    def change(self, opcode: int, operands: Sequence[int]) -> bool:
        if opcode == Op.FUNCTION:
            self.is_starting = operands[1] == self.module.entry_point
        elif self.is_starting and opcode not in (Op.LABEL, Op.VARIABLE):
            self.is_starting = False
            self.read_bindings()
        if opcode == Op.ACCESS_CHAIN and operands[2] in self.buffers:
            self.reach(*operands)
            return True
        if opcode in (Op.LOAD, Op.STORE):
            if alignment := self.alignments.get(operands[2 if opcode == Op.LOAD else 0]):
                self.module.emit(opcode, *operands, _ALIGNED, alignment)
            return bool(alignment)
        return False

    def read_bindings(self) -> None:
        module = self.module
        pointer, zero = (
            module.type(Op.TYPE_POINTER, Storage.BUFFER, self.words),
            module.constant(self.word, 0),
        )
        for variable, buffer in self.buffers.items():
            member = module.value(Op.ACCESS_CHAIN, pointer, variable, zero)
            module.emit(Op.STORE, buffer.copy, module.value(Op.LOAD, self.words, member))

    def reach(
        self, kind: int, name: int, variable: int, member: int, index: int, *rest: int
    ) -> None:
        module, word, buffer = self.module, self.word, self.buffers[variable]
        held = module.value(Op.LOAD, self.words, buffer.copy)
        halves = module.value(
            Op.VECTOR_SHUFFLE, module.type(Op.TYPE_VECTOR, word, 2), held, held, 0, 1
        )
        last_byte = module.value(Op.COMPOSITE_EXTRACT, word, held, 2)
        last = module.value(Op.U_DIV, word, last_byte, module.constant(word, buffer.stride))
        index = module.builtin(Builtin.U_MIN, word, index, last)
        element = module.types[kind][2]
        address = module.value(Op.BITCAST, buffer.pointer, halves)
        pointer = module.type(Op.TYPE_POINTER, Storage.ADDRESSED, element)
        module.value(Op.ACCESS_CHAIN, pointer, address, member, index, *rest, name=name)
        self.alignments[name] = module.scalar_of(element)[1] // 8 if rest else buffer.stride
