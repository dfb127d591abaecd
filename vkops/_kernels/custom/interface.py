"""Where a SPIR-V module's types keep their numbers in memory."""

import functools
import itertools
import numbers
from array import array
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from vkops._dtypes import DType
from vkops._errors import ArgumentError, DTypeError, KernelError, LimitError
from vkops._kernels.custom.needs import Matrices, Needs
from vkops._kernels.dispatch import VECTOR_BYTES, round_up
from vkops._native import MAX_BINDINGS, PUSH_WORDS
from vkops._spirv.binary import (
    TYPES,
    Decoration,
    Instruction,
    Opcode,
    Shader,
    Storage,
    decorated,
    split,
    text_of,
    text_words,
    without_names,
)
from vkops._spirv.specialization import ConstantFolder, workgroup_size, workgroup_size_ids

_SCALARS = (Opcode.TYPE_BOOL, Opcode.TYPE_INT, Opcode.TYPE_FLOAT)
_BOOL_BYTES = 4

PUSH_BYTES = 4 * PUSH_WORDS
_COMPUTE = 5  # an execution model
_SPECIALIZABLE = (Opcode.SPEC_CONSTANT_TRUE, Opcode.SPEC_CONSTANT_FALSE, Opcode.SPEC_CONSTANT)

Key: TypeAlias = str | int  # a number where the SPIR-V has no name
_MOST_DEPTH = 16


class Part(NamedTuple):
    """A value in a block. A matrix, and each of its columns, gets its steps from outside."""

    kind: int
    offset: int = 0
    column_step: int = 0
    row_step: int = 0


class Layouts:
    def __init__(self, declarations: Sequence[Instruction], values: Mapping[int, int]) -> None:
        """`values` are those of the constants, which arrays take their lengths from."""
        self.types = {o[0]: (op, *o[1:]) for op, o in declarations if op in TYPES}
        self._values = values
        self._strides = decorated(declarations, Decoration.ARRAY_STRIDE)
        self._marks = {
            tuple(o[:3]): o[-1] for op, o in declarations if op == Opcode.MEMBER_DECORATE
        }
        self.dtypes = functools.cache(self._dtypes)
        self.extent = functools.cache(self._extent)
        self.shared = functools.cache(self._shared)

    def scalar(self, kind: int) -> DType:
        opcode, *operands = self.types[kind]
        if opcode == Opcode.TYPE_BOOL:
            return np.dtype(bool)
        letter = "f" if opcode == Opcode.TYPE_FLOAT else "ui"[operands[1]]
        return np.dtype(f"{letter}{operands[0] // 8}")

    def count(self, kind: int) -> int:
        """The items of a vector, a matrix or an array; 0 if its buffer sets its length."""
        opcode, _, *size = self.types[kind]
        if opcode != Opcode.TYPE_ARRAY:
            return size[0] if size else 0
        if size[0] not in self._values:
            raise KernelError("the length of an array must come from 32-bit integer constants")
        return self._values[size[0]]

    def members(self, block: Part) -> list[Part]:
        parts = []
        for index, kind in enumerate(self.types[block.kind][1:]):
            offset = block.offset + self._marks[block.kind, index, Decoration.OFFSET]
            step = self._marks.get((block.kind, index, Decoration.MATRIX_STRIDE), 0)
            by_rows = (block.kind, index, Decoration.ROW_MAJOR) in self._marks
            parts.append(Part(kind, offset, *((0, step) if by_rows else (step, 0))))
        return parts

    def is_read_only(self, block: int) -> bool:
        indices = range(len(self.types[block]) - 1)
        return all((block, index, Decoration.NON_WRITABLE) in self._marks for index in indices)

    def last_stride(self, block: int) -> int:
        """That of the array whose length the buffer sets, or 0 if the block has none."""
        last = self.types[block][-1]
        return self._strides[last] if self.types[last][0] == Opcode.TYPE_RUNTIME_ARRAY else 0

    def numbers(self, part: Part) -> Iterator[tuple[int, DType]]:
        """The offset and dtype of each, with a matrix column by column."""
        opcode = self.types[part.kind][0]
        if opcode in _SCALARS:
            yield part.offset, self.scalar(part.kind)
        elif opcode == Opcode.TYPE_STRUCT:
            for member in self.members(part):
                yield from self.numbers(member)
        else:
            for index in range(self.count(part.kind)):
                yield from self.numbers(self._item(part, index))

    def _item(self, part: Part, index: int) -> Part:
        opcode, inner, *_ = self.types[part.kind]
        if opcode in (Opcode.TYPE_VECTOR, Opcode.TYPE_MATRIX):
            (dtype,) = self.dtypes(inner)
            step = (
                part.row_step if opcode == Opcode.TYPE_VECTOR else part.column_step
            ) or dtype.itemsize
        else:
            step = max(self._strides[part.kind], 1)
        return part._replace(kind=inner, offset=part.offset + index * step)

    def _dtypes(self, kind: int) -> frozenset[DType]:
        opcode, *operands = self.types[kind]
        if opcode in _SCALARS:
            return frozenset({self.scalar(kind)})
        inner = operands if opcode == Opcode.TYPE_STRUCT else operands[:1]
        return frozenset().union(*map(self.dtypes, inner))

    def _extent(self, part: Part) -> int:
        """The offset at which it ends."""
        opcode = self.types[part.kind][0]
        if opcode in _SCALARS:
            return part.offset + self.scalar(part.kind).itemsize
        if opcode == Opcode.TYPE_STRUCT:
            return max(map(self.extent, self.members(part)), default=part.offset)
        count = self.count(part.kind)
        return self.extent(self._item(part, count - 1)) if count else part.offset

    def _shared(self, kind: int) -> tuple[int, int]:
        """Its size and alignment in shared memory, which Vulkan counts as std430 would."""
        opcode, *operands = self.types[kind]
        if opcode in _SCALARS:
            size = _BOOL_BYTES if opcode == Opcode.TYPE_BOOL else operands[0] // 8
            return size, size
        if opcode == Opcode.TYPE_STRUCT:
            size, alignment = self.packed(operands)
            return round_up(size, alignment), alignment
        (size, alignment), count = self.shared(operands[0]), self.count(kind)
        if opcode == Opcode.TYPE_VECTOR:
            return size * count, alignment * round_up(count, 2)
        return round_up(size, alignment) * count, alignment

    def packed(self, kinds: Sequence[int]) -> tuple[int, int]:
        """The same for several, one after another."""
        end, widest = 0, 1
        for size, alignment in map(self.shared, kinds):
            end, widest = round_up(end, alignment) + size, max(widest, alignment)
        return end, widest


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
        self._names = {o[0]: text_of(o[1:]) for op, o in everything if op == Opcode.NAME}
        self._members = {
            (o[0], o[1]): text_of(o[2:]) for op, o in everything if op == Opcode.MEMBER_NAME
        }
        self._declarations = _with_main(without_names(everything))
        self._spec_ids = decorated(self._declarations, Decoration.SPEC_ID)
        self._layouts = Layouts(self._declarations, {})
        self._variables = {
            o[1]: (o[2], self._layouts.types[o[0]][2])
            for opcode, o in self._declarations
            if opcode == Opcode.VARIABLE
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
            if opcode != Opcode.DECORATE or o[1] != Decoration.SPEC_ID
        ]
        values = ConstantFolder(declarations).values(())
        layouts, workgroup = Layouts(declarations, values), workgroup_size(declarations, values)
        arrays = (form for form in layouts.types.values() if form[0] == Opcode.TYPE_ARRAY)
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
            elif self._layouts.types[kind][0] != Opcode.TYPE_STRUCT:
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
    entries = {at: o for at, (op, o) in enumerate(declarations) if op == Opcode.ENTRY_POINT}
    if [entry[0] for entry in entries.values()] != [_COMPUTE]:
        names = ", ".join(repr(text_of(entry[2:])) for entry in entries.values())
        has = f"has the entry points {names}" if len(entries) > 1 else "is no compute shader"
        raise KernelError(f"the SPIR-V {has}; compile one compute shader alone")
    ((at, entry),) = entries.items()
    last = next(place for place in range(2, len(entry)) if not entry[place] >> 24)  # of its name
    declarations[at] = Opcode.ENTRY_POINT, [*entry[:2], *text_words("main"), *entry[last + 1 :]]
    return declarations


def _plain(constant: Sequence[int], value: np.generic) -> Instruction:
    if isinstance(value, np.bool_):
        return Opcode.CONSTANT_TRUE if value else Opcode.CONSTANT_FALSE, constant[:2]
    is_narrow = value.itemsize < 4 and value.dtype.kind == "i"  # SPIR-V extends its sign
    data = (value.astype(np.int32) if is_narrow else value).tobytes().ljust(4, b"\0")
    return Opcode.CONSTANT, [*constant[:2], *array("I", data)]


def check_names(argument: str, given: Mapping[Hashable, Any], wanted: Collection[Key]) -> None:
    if unknown := [name for name in given if name not in wanted]:
        has = ", ".join(map(repr, wanted)) or "none"
        raise ArgumentError(f"{argument} names {unknown[0]!r}, but the shader has {has}")
    if missing := [name for name in wanted if name not in given]:
        raise ArgumentError(f"{argument} lacks a value for {', '.join(map(repr, missing))}")


def converted(what: str, value: Any, dtypes: Sequence[DType]) -> list[np.generic]:
    """One number of each dtype, from a number or from sequences that hold as many."""
    items = list(itertools.islice(_flattened(value, 0), len(dtypes) + 1))
    if len(items) != len(dtypes):
        wanted = "one number" if len(dtypes) == 1 else f"{len(dtypes)} numbers"
        given = "more" if len(items) > len(dtypes) else len(items)
        raise ArgumentError(f"{what} takes {wanted}, not {given}")
    return [_number(what, item, dtype) for item, dtype in zip(items, dtypes, strict=True)]


def _flattened(value: Any, depth: int) -> Iterator[Any]:
    if hasattr(value, "tolist"):  # arrays, tensors and NumPy's scalars
        value = value.tolist()
    if isinstance(value, list | tuple | range) and depth < _MOST_DEPTH:
        for item in value:
            yield from _flattened(item, depth + 1)
    else:
        yield value


def _number(what: str, value: Any, dtype: DType) -> np.generic:
    kinds: Any = {"b": bool, "f": numbers.Real}.get(dtype.kind, numbers.Integral)
    if not isinstance(value, kinds):
        raise DTypeError(f"{what} is {dtype} in the shader, so it cannot be {value!r}")
    try:
        with np.errstate(over="raise", under="ignore"):
            number: np.generic = dtype.type(value)
    except (OverflowError, FloatingPointError):
        raise DTypeError(f"{what} is {dtype} in the shader, which {value} does not fit") from None
    return number
