"""Reads what a user's shader binds and takes, whichever tool compiled it."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vkops._dtypes import DType
from vkops._errors import ArgumentError, KernelError, LimitError
from vkops._kernels.custom.layouts import Layouts, Part
from vkops._kernels.custom.matrices import Matrices
from vkops._kernels.custom.needs import Needs
from vkops._kernels.custom.values import Key
from vkops._native import MAX_BINDINGS, PUSH_WORDS
from vkops._plan import VECTOR_BYTES
from vkops._runtime.folding import Folder, workgroup_size, workgroup_size_ids
from vkops._runtime.opcodes import Decoration, Op, Storage
from vkops._runtime.spirv import (
    Instruction,
    Shader,
    decorated,
    split,
    text_of,
    text_words,
    without_names,
)

PUSH_BYTES = 4 * PUSH_WORDS
_COMPUTE = 5  # an execution model
_SPECIALIZABLE = (Op.SPEC_CONSTANT_TRUE, Op.SPEC_CONSTANT_FALSE, Op.SPEC_CONSTANT)


class Binding(NamedTuple):
    """All the blocks that are declared at one binding."""

    name: str
    blocks: tuple[int, ...]
    writable: bool
    dtypes: frozenset[DType]
    granule: int  # bytes to round its tensor up to, so that an array's length is the tensor's


class Constant(NamedTuple):
    spec_id: int
    dtype: DType


class Specialized(NamedTuple):
    """A shader with its constants built in, and all that depends on them."""

    shader: Shader
    workgroup: Sequence[int]
    shared_bytes: int
    matrices: Matrices
    least_bytes: Mapping[int, int]  # by binding
    push: Mapping[Key, Sequence[tuple[int, DType]]]  # the offset and dtype of each number


class Interface:
    def __init__(self, words: "array[int]", name: str) -> None:
        self.name = name
        self._header, everything, self._functions = split(words)
        self._names = {o[0]: text_of(o[1:]) for op, o in everything if op == Op.NAME}
        self._members = {
            (o[0], o[1]): text_of(o[2:]) for op, o in everything if op == Op.MEMBER_NAME
        }
        self._declarations = _with_main(without_names(everything))
        self._spec_ids = decorated(self._declarations, Decoration.SPEC_ID)
        self._layouts = Layouts(self._declarations, {})
        self._variables = {
            o[1]: (o[2], self._layouts.types[o[0]][2])
            for opcode, o in self._declarations
            if opcode == Op.VARIABLE
        }
        self._refuse_other_resources()
        self.needs = Needs.of(self._header, self._declarations)
        self.bindings = self._bindings()
        self.constants = self._constants()

    def specialized(self, given: Mapping[Key, np.generic]) -> Specialized:
        """Kompute passes only 32-bit constants with small ids, so they become plain ones here."""
        by_id = {self.constants[key].spec_id: value for key, value in given.items()}
        declarations = [
            _plain(o, by_id[self._spec_ids[o[1]]])
            if opcode in _SPECIALIZABLE and o[1] in self._spec_ids
            else (opcode, o)
            for opcode, o in self._declarations
            if opcode != Op.DECORATE or o[1] != Decoration.SPEC_ID
        ]
        values = Folder(declarations).values(())
        layouts, workgroup = Layouts(declarations, values), workgroup_size(declarations, values)
        arrays = (form for form in layouts.types.values() if form[0] == Op.TYPE_ARRAY)
        for size in (*workgroup, *(values.get(length, 1) for *_, length in arrays)):
            if not 0 < size < 2**31:
                raise ArgumentError(
                    f"these constants give an array or the workgroup a size of "
                    f"{size - (size >> 31 << 32)}; it must be at least 1"
                )
        written = [False] * (max(self.bindings, default=-1) + 1)
        for number, binding in self.bindings.items():
            written[number] = binding.writable
        push_words = {"words": range(PUSH_WORDS)}
        return Specialized(
            Shader(
                self.name, self._header, declarations, self._functions, {}, (), push_words, written
            ),
            workgroup,
            layouts.packed(self._kinds_in(Storage.WORKGROUP))[0],
            Matrices.of(declarations, self._functions, values),
            {
                number: max(layouts.extent(Part(block)) for block in binding.blocks)
                for number, binding in self.bindings.items()
            },
            self._push(layouts),
        )

    def _kinds_in(self, wanted: Storage) -> list[int]:
        return [kind for storage, kind in self._variables.values() if storage == wanted]

    def _name(self, variable: int) -> str:
        """GLSL's blocks often have no name of their own, but their members do."""
        kind = self._variables[variable][1]
        name = self._names.get(variable) or self._members.get((kind, 0))
        return f" ({name!r})" if name else ""

    def _refuse_other_resources(self) -> None:
        sets = decorated(self._declarations, Decoration.DESCRIPTOR_SET)
        older_buffers = decorated(self._declarations, Decoration.BUFFER_BLOCK)
        for variable, (storage, kind) in self._variables.items():
            if storage == Storage.OPAQUE:
                problem = "an image or a sampler; use a `buffer` block"
            elif storage not in (Storage.UNIFORM, Storage.BUFFER):
                continue
            elif self._layouts.types[kind][0] != Op.TYPE_STRUCT:
                problem = "an array of blocks; give each block a binding of its own"
            elif storage == Storage.UNIFORM and kind not in older_buffers:
                problem = "a uniform block; make it a `readonly buffer`, or push constants"
            elif sets.get(variable):
                problem = f"in descriptor set {sets[variable]}; move it to set 0"
            else:
                continue
            raise KernelError(
                f"vkops cannot bind a resource{self._name(variable)} that is {problem}"
            )

    def _bindings(self) -> dict[int, Binding]:
        layouts, variables = self._layouts, defaultdict[int, list[int]](list)
        for variable, number in decorated(self._declarations, Decoration.BINDING).items():
            variables[number].append(variable)
        if max(variables, default=0) >= MAX_BINDINGS:
            raise LimitError(
                f"binding {max(variables)} is past the limit of {MAX_BINDINGS - 1}; number the "
                "inputs from 0, and the outputs after them"
            )
        read_only = decorated(self._declarations, Decoration.NON_WRITABLE)
        bindings = {}
        for number, aliases in variables.items():
            blocks = {each: self._variables[each][1] for each in aliases}
            strides = [each for each in map(layouts.last_stride, blocks.values()) if each]
            bindings[number] = Binding(
                f"binding {number}{self._name(aliases[0])}",
                tuple(blocks.values()),
                any(v not in read_only and not layouts.is_read_only(b) for v, b in blocks.items()),
                frozenset().union(*map(layouts.dtypes, blocks.values())),
                max((s if VECTOR_BYTES % s == 0 else 1 for s in strides), default=VECTOR_BYTES),
            )
        return bindings

    def _constants(self) -> dict[Key, Constant]:
        """Several may share an id, as local_size_x_id and a constant of the user's do."""
        kinds = {o[1]: o[0] for op, o in self._declarations if op in _SPECIALIZABLE}
        axes = dict(zip(workgroup_size_ids(self._declarations), "xyz", strict=False))
        found: dict[int, tuple[Key, int]] = {}
        for target in sorted(self._spec_ids, key=lambda each: bool(self._names.get(each))):
            spec_id = self._spec_ids[target]
            nameless = f"local_size_{axes[target]}" if target in axes else spec_id
            found[spec_id] = self._names.get(target) or nameless, kinds[target]
        return {
            key: Constant(spec_id, self._layouts.scalar(kind))
            for spec_id, (key, kind) in sorted(found.items())
        }

    def _push(self, layouts: Layouts) -> dict[Key, list[tuple[int, DType]]]:
        push: dict[Key, list[tuple[int, DType]]] = {}
        for block in self._kinds_in(Storage.PUSH_CONSTANT):
            if (size := layouts.extent(Part(block))) > PUSH_BYTES:
                raise LimitError(
                    f"{size:,} bytes of push constants are past the limit of {PUSH_BYTES}; move "
                    "some to a `readonly buffer`"
                )
            for index, member in enumerate(layouts.members(Part(block))):
                push[self._members.get((block, index)) or index] = list(layouts.numbers(member))
        return push


def _with_main(declarations: list[Instruction]) -> list[Instruction]:
    """Kompute looks for an entry point named main."""
    entries = {at: o for at, (op, o) in enumerate(declarations) if op == Op.ENTRY_POINT}
    if [entry[0] for entry in entries.values()] != [_COMPUTE]:
        names = ", ".join(repr(text_of(entry[2:])) for entry in entries.values())
        has = f"has the entry points {names}" if len(entries) > 1 else "is no compute shader"
        raise KernelError(f"the SPIR-V {has}; compile one compute shader alone")
    ((at, entry),) = entries.items()
    last = next(place for place in range(2, len(entry)) if not entry[place] >> 24)  # of its name
    declarations[at] = Op.ENTRY_POINT, [*entry[:2], *text_words("main"), *entry[last + 1 :]]
    return declarations


def _plain(constant: Sequence[int], value: np.generic) -> Instruction:
    if isinstance(value, np.bool_):
        return Op.CONSTANT_TRUE if value else Op.CONSTANT_FALSE, constant[:2]
    is_narrow = value.itemsize < 4 and value.dtype.kind == "i"  # SPIR-V extends its sign
    data = (value.astype(np.int32) if is_narrow else value).tobytes().ljust(4, b"\0")
    return Op.CONSTANT, [*constant[:2], *array("I", data)]
