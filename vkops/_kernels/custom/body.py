"""Compiles the body of an elementwise kernel into shaders/custom/mapping.glsl."""

import re
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from vkops._dtypes import DType, kind_of
from vkops._errors import ArgumentError, KernelError
from vkops._kernels.custom import glslang, sources
from vkops._kernels.custom.glslang import File
from vkops._kernels.custom.needs import Needs
from vkops._runtime.opcodes import Decoration, Op, Storage
from vkops._runtime.spirv import Shader, decorated, parsed, split, text_of

_PREFIX = "vkops_m_"
_NAME = re.compile(r"(?!gl_|GL_|vk_|vkops_|.*__)[A-Za-z_]\w{0,99}", re.ASCII)
_GLSL_TYPES = {"bool": "bool", "signed": "int", "unsigned": "uint", "float": "float"}
_NAMES, _AROUND = "the names", "the text around"  # files' labels
_SHADER = """#version 450
#include "mapping"
#include <vkops.glsl>
#include "header"
void vkops_after_header() {}  // if the header is left open, the error is then here
void vkops_body(
#include "names"
uint vk_index) {{{
#include "body"
}}}"""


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
        """With `longs`, the twin that `with_vectors` picks for CPUs."""
        if longs not in self._built:
            words = array("I", self._spirv(longs))
            _refuse_resources(words)
            shader = parsed(words, self.name)
            shader = replace(
                shader,
                constant_ids={k.removeprefix(_PREFIX): v for k, v in shader.constant_ids.items()},
                push_words={k.removeprefix(_PREFIX): v for k, v in shader.push_words.items()},
            )
            self._built[longs] = Built(shader, Needs.of(shader.header, shader.declarations))
        return self._built[longs]

    def _spirv(self, longs: bool) -> bytes:
        names = [*self.inputs, *self.outputs]
        lines = [f"{_glsl_type(dtype)} {name}," for name, dtype in self.inputs.items()]
        lines += [f"inout {_glsl_type(dtype)} {name}," for name, dtype in self.outputs.items()]
        parts = {
            "mapping": File("vkops", sources.hidden("mapping.glsl", _PREFIX, self._macros(longs))),
            "header": File("the header", self.header),
            "names": File(_NAMES, "\n".join(lines)),
            "body": File("the body", f"{self.code}\n"),
        }
        try:
            return glslang.compiled(sources.gathered(File(_AROUND, _SHADER), parts=parts))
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
        return macros | {"LONGS": 1} if longs else macros


def _glsl_type(dtype: DType) -> str:
    return _GLSL_TYPES[kind_of(dtype) or ""] + "64_t" * (dtype.itemsize == 8)


def _refuse_resources(words: "array[int]") -> None:
    """Nothing would fill what a header declares, and invocations cannot count on each other."""
    declarations = split(words)[1]
    names = {o[0]: text_of(o[1:]) for op, o in declarations if op == Op.NAME}
    pointees = {o[0]: o[2] for op, o in declarations if op == Op.TYPE_POINTER}
    local = Storage.PRIVATE, Storage.INPUT
    found = [pointees[o[0]] for op, o in declarations if op == Op.VARIABLE and o[2] not in local]
    found += [each for each in decorated(declarations, Decoration.SPEC_ID) if each in names]
    if not all(names.get(each, "").startswith(_PREFIX) for each in found):
        raise KernelError(
            "the header declares a buffer, a uniform, shared memory or a specialization constant; "
            "pass values as inputs, or write a whole shader with vk.kernel"
        )
