"""The tasks of a user's kernels: a whole shader, or an elementwise body."""

import functools
import math
import re
from array import array
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from vkops._arguments import broadcast_shapes
from vkops._capabilities import Capabilities
from vkops._dtypes import FLOAT64, UINT32, DType, is_wide, kind_of, promote
from vkops._errors import ArgumentError, DTypeError, KernelError, LimitError, QuantError, ShapeError
from vkops._kernels.common import ceil_div, type_code, with_vectors
from vkops._kernels.custom.glslang import File, compiled, damage_reported, gathered, hidden
from vkops._kernels.custom.interface import (
    PUSH_BYTES,
    Binding,
    Interface,
    Specialized,
    check_names,
    converted,
)
from vkops._kernels.custom.needs import Needs, check_buffers, check_grid, check_workgroup
from vkops._kernels.dispatch import Buffer, Dispatch, Input, Output, Span, round_up
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Operand, Step, literal, operands
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task
from vkops._spec import Spec
from vkops._spirv.binary import (
    Decoration,
    Opcode,
    Shader,
    Storage,
    decorated,
    parsed,
    split,
    text_of,
)
from vkops._spirv.editor import ModuleEditor

_PREFIX = "vkops_m_"
_NAME = re.compile(r"(?!gl_|GL_|vk_|vkops_|.*__)[A-Za-z_]\w{0,99}", re.ASCII)
_GLSL_TYPES = {"bool": "bool", "signed": "int", "unsigned": "uint", "float": "float"}
_FUNCTION_HEAD = Opcode.FUNCTION_PARAMETER, Opcode.LABEL, Opcode.VARIABLE
_NAMES, _AROUND = "the names", "the text around"  # files' labels
# GLSL has these functions only for floats.
_OF_DOUBLES = {
    **{"exp": "exponential", "log": "logarithm", "log2": "binary_log"},
    **{"sin": "sine", "cos": "cosine", "tan": "tangent", "asin": "arc_sine", "acos": "arc_cosine"},
    **{"sinh": "hyperbolic_sine", "cosh": "hyperbolic_cosine", "tanh": "hyperbolic_tangent"},
    **{"asinh": "area_sine", "acosh": "area_cosine", "atanh": "area_tangent"},
}
_OVERLOADS = "".join(
    f"double {name}(double x) {{ return {_PREFIX}{own}(x); }}\n"
    for name, own in _OF_DOUBLES.items()
) + (
    f"double pow(double x, double y) {{ return {_PREFIX}power(x, y); }}\n"
    f"double atan(double y, double x) {{ return {_PREFIX}arc_tangent(y, x); }}\n"
    "double atan(double x) { return atan(x, 1.0lf); }\n"
    "double exp2(double x) { return pow(2.0lf, x); }\n"
)
_SHADER = """#version 450
#include "mapping"
#include "overloads"
#include <vkops.glsl>
#include "header"
void vkops_after_header() {}  // if the header is left open, the error is then here
void vkops_body(
#include "names"
uint vk_index) {{{
#include "body"
}}}"""


@dataclass(frozen=True, eq=False)
class Whole(Task):
    interface: Interface
    specialized: Specialized
    inputs: Sequence[Spec]
    grid: tuple[int, int, int]
    push: Sequence[int]
    zeroed: bool
    kept: bool  # whether the outputs start as copies of the operands that follow the inputs
    output: Spec
    more_outputs: tuple[Spec, ...]

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        shader, workgroup, shared_bytes, matrices, *_ = self.specialized
        self.interface.needs.check(device)
        check_buffers(len(shader.written), device)
        check_workgroup(workgroup, shared_bytes + matrices.reserved_bytes(device), device)
        matrices.check(workgroup, device)
        subgroup_size = matrices.subgroup_size(workgroup, device)
        check_grid(self.grid, device)
        outputs = {Output(index): spec for index, spec in enumerate(self.outputs)}
        specs: dict[Buffer, Spec] = {Input(index): spec for index, spec in enumerate(self.inputs)}
        spans = [
            _span(buffer, spec, self.interface.bindings.get(number), device)
            for number, (buffer, spec) in enumerate([*specs.items(), *outputs.items()])
        ]
        first = [
            _zeros(output, spec) if self.zeroed else _copy(Input(number), output, spec)
            for number, (output, spec) in enumerate(outputs.items(), len(self.inputs))
            if spec.size and (self.zeroed or self.kept)
        ]
        dispatches = [dispatch for task in first for dispatch in task.dispatches(device)]
        if count := math.prod(self.grid):
            own = Dispatch(
                shader.name,
                spans,
                count,
                push={"words": self.push},
                subgroup_size=subgroup_size,
                module=shader,
                grid=self.grid,
            )
            dispatches.append(own)
        return dispatches


def checked_call(
    interface: Interface,
    inputs: Sequence[Spec],
    outputs: Sequence[Spec],
    grid: tuple[int, int, int],
    constants: Mapping[Hashable, Any],
    push: Mapping[Hashable, Any],
    zeroed: bool,
    kept: bool = False,
) -> Whole:
    _check_roles(interface.bindings, len(inputs), len(outputs))
    if max(grid) >= 2**32:
        raise LimitError(f"groups of {grid} are past what any device runs; let invocations loop")
    check_names("constants", constants, interface.constants)
    values = [
        converted(f"the constant {key!r}", constants[key], [constant.dtype])[0].tobytes()
        for key, constant in interface.constants.items()
    ]
    specialized = _specialized(interface, *values)
    runs = all(grid) and any(spec.size for spec in outputs)
    for number, binding in interface.bindings.items():
        least_bytes = specialized.least_bytes[number] * runs
        _check_tensor(binding, [*inputs, *outputs][number], least_bytes)
    if not (runs or zeroed or kept) and any(spec.size for spec in outputs):
        raise ArgumentError(f"groups of {grid} would write nothing; pass zeroed=True to get zeros")
    words = _push_words(specialized, push)
    return Whole(
        interface, specialized, inputs, grid, words, zeroed, kept, outputs[0], tuple(outputs[1:])
    )


@functools.lru_cache(256)
def _specialized(interface: Interface, *values: bytes) -> Specialized:
    """By the values' bits, so that equal constants share a shader, and so its pipelines."""
    pairs = zip(interface.constants.items(), values, strict=True)
    given = {key: np.frombuffer(bits, constant.dtype)[0] for (key, constant), bits in pairs}
    with damage_reported():
        return interface.specialized(given)


def _check_roles(bindings: Mapping[int, Binding], inputs: int, outputs: int) -> None:
    """An input's binding may be absent, as an optimizer removes one that is not used."""
    if (count := max(bindings, default=-1) + 1) != inputs + outputs:
        raise ArgumentError(
            f"the shader has {count} buffer{'s' * (count != 1)}, but the call has {inputs} in and "
            f"{outputs} out; inputs bind in order from 0, and outputs after them"
        )
    for number in range(count):
        binding = bindings.get(number)
        if number < inputs and binding and binding.writable:
            raise KernelError(
                f"{binding.name} is an input, but the shader may write it; declare it `readonly`"
            )
        if number >= inputs and not (binding and binding.writable):
            raise KernelError(
                f"binding {number} is an output, but the shader cannot write it; inputs bind in "
                "order from 0, and outputs after them"
            )


def _check_tensor(binding: Binding, spec: Spec, least_bytes: int) -> None:
    """Integers may stand for any bits, as packed words do. Floats stand only for themselves."""
    if all(dtype.kind == "f" for dtype in binding.dtypes) and spec.dtype not in binding.dtypes:
        held = " and ".join(sorted(map(str, binding.dtypes)))
        raise DTypeError(
            f"{binding.name} holds {held}, but its tensor is {spec.dtype}; convert the tensor, or "
            "declare the buffer as uint and unpack it"
        )
    if is_wide(spec.dtype) and not binding.writable and not any(map(is_wide, binding.dtypes)):
        raise DTypeError(
            f"{binding.name} holds no 64-bit numbers, but its tensor is {spec.dtype}; convert it "
            "with astype, or pass its words with view('uint32')"
        )
    if round_up(spec.nbytes, binding.granule) < least_bytes:
        raise ShapeError(
            f"{binding.name} takes at least {least_bytes:,} bytes, but its tensor of shape "
            f"{spec.shape} has {spec.nbytes:,}"
        )


def _push_words(specialized: Specialized, given: Mapping[Hashable, Any]) -> Sequence[int]:
    check_names("push", given, specialized.push)
    block = bytearray(PUSH_BYTES)
    for key, places in specialized.push.items():
        offsets, dtypes = zip(*places, strict=True)
        numbers = converted(f"the push constant {key!r}", given[key], dtypes)
        for offset, number in zip(offsets, numbers, strict=True):
            block[offset : offset + number.itemsize] = number.tobytes()
    return array("I", block).tolist()


def _span(buffer: Buffer, spec: Spec, binding: Binding | None, device: Capabilities) -> Span:
    nbytes = round_up(spec.nbytes, binding.granule) if binding else 0
    if binding and nbytes > device.limits.max_buffer_range:
        raise LimitError(
            f"{binding.name} has {nbytes:,} bytes, and this device binds at most "
            f"{device.limits.max_buffer_range:,}; work in pieces"
        )
    return Span(buffer, 0, nbytes)


def _copy(source: Input, target: Buffer, spec: Spec) -> Elementwise:
    values = Operand(source, spec.shape, spec.dtype)
    return Elementwise(spec, Step(Op.CONVERT, Domain.BITS, (values,), spec.dtype), target)


def _zeros(target: Output, spec: Spec) -> Task:
    zero = Step(Op.CONVERT, Domain.BITS, (literal(np.zeros((), UINT32)),), UINT32)
    return Elementwise(Spec(ceil_div(spec.nbytes, UINT32.itemsize), UINT32), zero, target)


class Built(NamedTuple):
    shader: Shader
    needs: Needs


@dataclass(frozen=True, eq=False)
class Body:
    name: str
    code: str
    header: str
    inputs: Mapping[str, DType]
    outputs: Mapping[str, DType]
    _built: dict[bool, Built] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in (*self.inputs, *self.outputs):
            if not (isinstance(name, str) and _NAME.fullmatch(name)):
                raise ArgumentError(
                    f"{name!r} cannot be a name in GLSL; use letters, digits and single "
                    "underscores, and start with no digit, gl_ or vk_"
                )
            if name in self.inputs and name in self.outputs:
                raise ArgumentError(f"{name!r} is both an input and an output; rename one")
        self.built(longs=False)
        if unset := self.outputs.keys() - re.findall(r"\w+", f"{self.code} {self.header}"):
            raise KernelError(f"the body never sets the output {min(unset)!r}")

    def built(self, *, longs: bool) -> Built:
        """With `longs`, the version that `with_vectors` picks for CPUs."""
        if longs not in self._built:
            words = array("I", self._spirv(longs))
            _refuse_resources(words)
            shader = _with_fresh_variables(parsed(words, self.name), words)
            shader = replace(
                shader,
                constant_ids={k.removeprefix(_PREFIX): v for k, v in shader.constant_ids.items()},
                push_words={k.removeprefix(_PREFIX): v for k, v in shader.push_words.items()},
            )
            needs = Needs.of(shader.header, shader.declarations)
            emulated = {"float64"} if self._has_doubles else set()
            self._built[longs] = Built(shader, needs._replace(features=needs.features - emulated))
        return self._built[longs]

    @property
    def _has_doubles(self) -> bool:
        return FLOAT64 in (*self.inputs.values(), *self.outputs.values())

    def _spirv(self, longs: bool) -> bytes:
        names = [*self.inputs, *self.outputs]
        lines = [f"{_glsl_type(dtype)} {name}," for name, dtype in self.inputs.items()]
        lines += [f"inout {_glsl_type(dtype)} {name}," for name, dtype in self.outputs.items()]
        parts = {
            "mapping": File("vkops", hidden("mapping.glsl", _PREFIX, self._macros(longs))),
            "overloads": File("vkops", _OVERLOADS * self._has_doubles),
            "header": File("the header", self.header),
            "names": File(_NAMES, "\n".join(lines)),
            "body": File("the body", f"{self.code}\n"),
        }
        try:
            return compiled(gathered(File(_AROUND, _SHADER), parts=parts))
        except KernelError as error:
            if found := re.match(rf"{_NAMES}, line (\d+)", str(error)):
                name = names[min(int(found[1]), len(names)) - 1]
                raise ArgumentError(
                    f"{name!r} has a meaning in GLSL or in the header; choose another name"
                ) from None
            if str(error).startswith(_AROUND):
                raise KernelError(
                    "the body or the header ends too soon; look for a missing `;` or an unmatched "
                    "bracket"
                ) from None
            raise

    def _macros(self, longs: bool) -> dict[str, object]:
        def each(dtypes: Mapping[str, DType]) -> str:
            return " ".join(f"f({n}, {_glsl_type(d)})" for n, d in enumerate(dtypes.values()))

        macros: dict[str, object] = {
            "OUTPUTS": len(self.outputs),
            "EACH_OPERAND(f)": " ".join(f"f({n})" for n in range(len(self.inputs))),
            "EACH_INPUT(f)": each(self.inputs),
            "EACH_OUTPUT(f)": each(self.outputs),
        }
        if any(dtype.itemsize == 8 for dtype in (*self.inputs.values(), *self.outputs.values())):
            macros["HIGH_WORDS"] = 1
        if self._has_doubles:
            macros["DOUBLES"] = 1
        return macros | {"LONGS": 1} if longs else macros


def _glsl_type(dtype: DType) -> str:
    if dtype == FLOAT64:
        return "double"
    return _GLSL_TYPES[kind_of(dtype) or ""] + "64_t" * (dtype.itemsize == 8)


def _with_fresh_variables(shader: Shader, words: "array[int]") -> Shader:
    """An invocation has several elements, so the body puts the header's variables back."""
    names = {o[0]: text_of(o[1:]) for op, o in split(words)[1] if op == Opcode.NAME}
    theirs = [
        o[:2]
        for op, o in shader.declarations
        if op == Opcode.VARIABLE
        and o[2] == Storage.PRIVATE
        and not names[o[1]].startswith("vkops_")
    ]
    if not theirs:
        return shader
    module, saved, in_body = ModuleEditor(shader), list[tuple[int, int]](), False

    def change(opcode: int, operands: Sequence[int]) -> bool:
        nonlocal in_body
        if opcode == Opcode.FUNCTION:
            in_body = names.get(operands[1], "").startswith("vkops_body(")
        elif in_body and opcode not in _FUNCTION_HEAD and not saved:
            saved.extend(
                (x, module.value(Opcode.LOAD, module.types[kind][2], x)) for kind, x in theirs
            )
        for variable, value in saved if in_body and opcode == Opcode.RETURN else ():
            module.emit(Opcode.STORE, variable, value)
        return False

    module.rewrite(change)
    return module.finished()


def _refuse_resources(words: "array[int]") -> None:
    """Nothing would fill what a header declares, and invocations cannot count on each other."""
    declarations = split(words)[1]
    names = {o[0]: text_of(o[1:]) for op, o in declarations if op == Opcode.NAME}
    pointees = {o[0]: o[2] for op, o in declarations if op == Opcode.TYPE_POINTER}
    local = Storage.PRIVATE, Storage.INPUT
    found = [
        pointees[o[0]] for op, o in declarations if op == Opcode.VARIABLE and o[2] not in local
    ]
    found += [each for each in decorated(declarations, Decoration.SPEC_ID) if each in names]
    if not all(names.get(each, "").startswith(_PREFIX) for each in found):
        raise KernelError(
            "the header declares a buffer, a uniform, shared memory or a specialization constant; "
            "pass values as inputs, or write a whole shader with vk.kernel"
        )


@dataclass(frozen=True, eq=False)
class Mapped(Task):
    body: Body
    inputs: Sequence[Spec]
    output: Spec
    more_outputs: tuple[Spec, ...]

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        check_buffers(len(self.inputs) + len(self.outputs), device)
        shader, needed = self.body.built(longs=bool(with_vectors("", device)))
        needed.check(device)
        reading = Step(Op.CONVERT, Domain.BITS, operands(*self.inputs), self.output.dtype)
        engine = Elementwise(min(self.outputs, key=lambda spec: spec.dtype.itemsize), reading)
        constants = {f"OUTPUT_{n}": type_code(spec.dtype) for n, spec in enumerate(self.outputs)}
        constants["RAGGED"] = self.output.size % engine.lanes(device) > 0
        push = {"chain_words": engine.chain.words}
        run = Dispatch(shader.name, (), 0, constants, push, module=shader)
        targets: dict[Buffer, DType] = {
            Output(n): spec.dtype for n, spec in enumerate(self.outputs)
        }
        return engine.over_spans(run, targets, device)


def is_read_as(dtype: DType, declared: DType) -> bool:
    """Whether the kernel widens it as it reads."""
    return promote(dtype, declared) == declared


def checked_mapping(body: Body, *inputs: Spec) -> Mapped:
    for (name, declared), spec in zip(body.inputs.items(), inputs, strict=True):
        if spec.quant is not None:
            raise QuantError(
                f"{name} is quantized; dequantize it, or pass its integers by with_quant(None)"
            )
        if not is_read_as(spec.dtype, declared):
            raise DTypeError(
                f"{name} is declared {declared}, which does not hold {spec.dtype}; convert it "
                "with astype"
            )
    shape = broadcast_shapes(*(spec.shape for spec in inputs))
    first, *others = (Spec(shape, dtype) for dtype in body.outputs.values())
    return Mapped(body, inputs, first, tuple(others))
