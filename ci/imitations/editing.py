"""Edits of SPIR-V that several imitations need."""

from collections.abc import Callable, Sequence
from enum import IntEnum

from vkops._dtypes import Array
from vkops._spirv import words
from vkops._spirv.binary import Decoration, Opcode, Storage, decorated, text_of
from vkops._spirv.editor import ModuleEditor


class Given(IntEnum):
    """The built-in variables that tell an invocation where it is."""

    WORKGROUP_COUNT = 24
    WORKGROUP_SIZE = 25
    WORKGROUP = 26
    INVOCATION = 27
    SUBGROUP_COUNT = 38
    SUBGROUP = 40
    LANE = 41


class Words(words.Words):
    """Also with shared memory and built-in variables."""

    def shared_array(self, count: int) -> int:
        kind = self.module.type(Opcode.TYPE_ARRAY, self.word, self.number(count))
        return self.module.variable(kind, Storage.WORKGROUP)

    def shared_item(self, array: int, index: int) -> int:
        pointer = self.module.type(Opcode.TYPE_POINTER, Storage.WORKGROUP, self.word)
        return self.module.value(Opcode.ACCESS_CHAIN, pointer, array, index)

    def given(self, which: Given, axis: int = 0) -> int:
        """A built-in's value along an axis. It is declared if the module has no use for it yet."""
        module, is_vector = self.module, which <= Given.INVOCATION
        kind = self.vector(3) if is_vector else self.word
        value = _built_in(module, which)
        if which is not Given.WORKGROUP_SIZE:  # a constant
            value = module.value(Opcode.LOAD, kind, value or _declared(module, which, kind))
        return self.of(Opcode.COMPOSITE_EXTRACT, value, axis) if is_vector else value

    def replace_given(self, which: Given, compute: Callable[[], int]) -> None:
        """Give the shader what `compute` emits in place of a built-in, or of its x."""
        module = self.module
        if not (old := _built_in(module, which)):
            return
        kind = module.types[module.type_of[old]][2]
        new = module.variable(kind, Storage.PRIVATE)

        def redirect(opcode: int, operands: Sequence[int]) -> bool:
            if opcode not in (Opcode.LOAD, Opcode.ACCESS_CHAIN) or operands[2] != old:
                return False
            result = operands[0]
            if opcode == Opcode.ACCESS_CHAIN:
                result = module.type(Opcode.TYPE_POINTER, Storage.PRIVATE, self.word)
            module.emit(opcode, result, operands[1], new, *operands[3:])
            return True

        def set_new() -> None:
            value = compute()
            if kind != self.word:
                whole = module.value(Opcode.LOAD, kind, old)
                value = module.value(Opcode.COMPOSITE_INSERT, kind, value, whole, 0)
            module.emit(Opcode.STORE, new, value)

        module.rewrite(redirect)
        self.at_start(set_new)

    def store_on_host(self, array: Array, index: int, value: int) -> None:
        """Into an array of uint32. On lavapipe, a device's address is one in the process."""
        self.store_at(array.ctypes.data, index, value)


def _built_in(module: ModuleEditor, which: Given) -> int:
    found = decorated(module.declarations, Decoration.BUILT_IN)
    return next((target for target, each in found.items() if each == which), 0)


def _declared(module: ModuleEditor, which: Given, kind: int) -> int:
    variable = module.variable(kind, Storage.INPUT)
    module.type_of[variable] = module.type(Opcode.TYPE_POINTER, Storage.INPUT, kind)
    module.declare(Opcode.DECORATE, variable, Decoration.BUILT_IN, which)
    for place, (opcode, o) in enumerate(module.declarations):
        if opcode == Opcode.ENTRY_POINT and variable not in o[3 + len(text_of(o[2:])) // 4 :]:
            module.declarations[place] = opcode, [*o, variable]
    return variable
