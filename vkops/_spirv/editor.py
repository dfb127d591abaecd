"""Rewrites the instructions of a SPIR-V module, declaring what the new ones need."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace

from vkops._spirv.binary import (
    BOUND,
    TYPES,
    Decoration,
    Instruction,
    Opcode,
    Shader,
    encoded,
    instruction_starts,
    text_of,
    text_words,
)

ALIGNED = 2  # a memory operand, which loads and stores at an address must have

_ADDRESSES, _ADDRESSING_MODEL = 5347, 5348  # PhysicalStorageBuffer
_VERSION = 1  # a word of the header
_LISTS_ALL_VARIABLES = 0x10400  # from this version on, an entry point does
_VALUES = {Opcode.UNDEF, Opcode.VARIABLE, *range(Opcode.CONSTANT_TRUE, Opcode.SPEC_CONSTANT_OP + 1)}
_BUILTINS = "GLSL.std.450"
# The first sections of a module, in order. Execution modes follow them.
_SECTIONS = (
    Opcode.CAPABILITY,
    Opcode.EXTENSION,
    Opcode.EXT_INST_IMPORT,
    Opcode.MEMORY_MODEL,
    Opcode.ENTRY_POINT,
)

# Given an instruction, it emits others in its place and returns True, or returns False to keep it.
Rewrite = Callable[[int, Sequence[int]], bool]


class ModuleEditor:
    def __init__(self, shader: Shader) -> None:
        self.name, self._shader = shader.name, shader
        self._header = array("I", shader.header)
        self.declarations = list(shader.declarations)
        self._functions = shader.functions
        self._emitted: list[Instruction] = []
        self.types = {o[0]: (op, *o[1:]) for op, o in self.declarations if op in TYPES}
        self._declared = {form: name for name, form in self.types.items()}
        self.type_of = {o[1]: o[0] for op, o in self.declarations if op in _VALUES}
        self.entry_point = next(o[1] for op, o in self.declarations if op == Opcode.ENTRY_POINT)
        imported = {
            text_of(o[1:]): o[0] for op, o in self.declarations if op == Opcode.EXT_INST_IMPORT
        }
        self.builtins = imported.get(_BUILTINS) or self.fresh_id()
        if _BUILTINS not in imported:
            self.declare(Opcode.EXT_INST_IMPORT, self.builtins, *text_words(_BUILTINS))

    def finished(self) -> Shader:
        """The edited module, with the interface of the original."""
        return replace(
            self._shader,
            header=self._header,
            declarations=self.declarations,
            functions=self._functions,
        )

    def fresh_id(self) -> int:
        self._header[BOUND] += 1
        return self._header[BOUND] - 1

    def type(self, opcode: int, *operands: int) -> int:
        form = opcode, *operands
        if form not in self._declared:
            name = self._declared[form] = self.fresh_id()
            self.types[name] = form
            self.declarations.append((opcode, [name, *operands]))
        return self._declared[form]

    def like(self, shape: int, scalar: int) -> int:
        """The type with as many components as the type `shape`, each a `scalar`."""
        opcode, *operands = self.types[shape]
        return self.type(opcode, scalar, operands[1]) if opcode == Opcode.TYPE_VECTOR else scalar

    def scalar_of(self, kind: int) -> tuple[int, ...]:
        """The declaration of a type's components."""
        form = self.types.get(kind, (0,))
        return self.types[form[1]] if form[0] == Opcode.TYPE_VECTOR else form

    def constant(self, kind: int, bits: int) -> int:
        """A constant of a 32-bit scalar or vector type, with these bits in every component."""
        form = Opcode.CONSTANT, kind, bits
        if form not in self._declared:
            opcode, *operands = self.types[kind]
            vector = opcode == Opcode.TYPE_VECTOR
            parts = [self.constant(operands[0], bits)] * operands[1] if vector else [bits]
            name = self._declared[form] = self.fresh_id()
            self.declarations.append(
                (Opcode.CONSTANT_COMPOSITE if vector else Opcode.CONSTANT, [kind, name, *parts])
            )
        return self._declared[form]

    def variable(self, kind: int, storage: int, name: int = 0) -> int:
        """Declare a global variable. With `name`, it replaces one that the caller has removed."""
        if not name:
            name = self.fresh_id()
            listed = [name] * (self._header[_VERSION] >= _LISTS_ALL_VARIABLES)
            self.declarations = [
                (op, [*o, *listed] if op == Opcode.ENTRY_POINT else o)
                for op, o in self.declarations
            ]
        pointer = self.type(Opcode.TYPE_POINTER, storage, kind)
        self.declarations.append((Opcode.VARIABLE, [pointer, name, storage]))
        return name

    def require(self, capability: int, extension: str = "") -> None:
        wanted = [(Opcode.CAPABILITY, [capability])]
        wanted += [(Opcode.EXTENSION, list(text_words(extension)))] * bool(extension)
        for opcode, operands in wanted:
            if not any(op == opcode and list(o) == operands for op, o in self.declarations):
                self.declare(opcode, *operands)

    def allow_addresses(self) -> None:
        self.require(_ADDRESSES, "SPV_KHR_physical_storage_buffer")
        self.declarations = [
            (op, [_ADDRESSING_MODEL, o[1]] if op == Opcode.MEMORY_MODEL else o)
            for op, o in self.declarations
        ]

    def declare(self, opcode: int, *operands: int) -> None:
        """Add a capability, an extension, an import, a mode or a decoration to its section."""
        if opcode in (Opcode.DECORATE, Opcode.MEMBER_DECORATE):  # every buffer has some
            place = next(
                at for at, (op, _) in enumerate(self.declarations) if op == Opcode.DECORATE
            )
        else:
            earlier = _SECTIONS[: _SECTIONS.index(opcode)] if opcode in _SECTIONS else _SECTIONS
            place = sum(op in earlier for op, _ in self.declarations)
        self.declarations.insert(place, (opcode, operands))

    def rewrite(self, change: Rewrite, only: int | None = None) -> None:
        """Offer `change` each instruction, or those with one opcode; `type_of` follows the same."""
        words, rewritten, copied = self._functions, array("I"), 0
        starts = instruction_starts(words)
        for start in starts if only is None else [s for s in starts if words[s] & 0xFFFF == only]:
            end = start + (words[start] >> 16)
            operands = words[start + 1 : end]
            if len(operands) > 1 and operands[0] in self.types:
                self.type_of[operands[1]] = operands[0]
            is_replaced = change(words[start] & 0xFFFF, operands)
            if is_replaced or self._emitted:
                rewritten += words[copied:start] + encoded(self._emitted)
                copied, self._emitted = end if is_replaced else start, []
        self._functions = rewritten + words[copied:]

    def emit(self, opcode: int, *operands: int) -> None:
        self._emitted.append((opcode, operands))

    def value(self, opcode: int, kind: int, *operands: int, name: int = 0) -> int:
        """Emit an instruction that has a result, and return that. `name` is its id, if given."""
        name = name or self.fresh_id()
        self.type_of[name] = kind
        self.emit(opcode, kind, name, *operands)
        return name

    def builtin(self, builtin: int, kind: int, *sources: int) -> int:
        return self.value(Opcode.EXT_INST, kind, self.builtins, builtin, *sources)

    def make_exact(self, name: int) -> int:
        """Keep the driver from merging this result with others, as `precise` does."""
        self.declare(Opcode.DECORATE, name, Decoration.NO_CONTRACTION)
        return name
