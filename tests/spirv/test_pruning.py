"""The pruner keeps what can run under a pipeline's constants, and leaves a valid module."""

import functools
import subprocess
import tempfile
from array import array
from pathlib import Path

import pytest

import toolchain
import vkops as vk
from vkops._runtime.module_cache import module_for
from vkops._spirv import binary, patches
from vkops._spirv.size import inlined_words

# Each function holds an instruction that no other has, by which it can be found in a module.
SOURCE = """#version 450
layout(constant_id = 0) const bool FLAG = false;
layout(constant_id = 1) const uint CHOICE = 0;
layout(binding = 0) buffer Data { float data[]; };
float inner(float x) { precise float y = sin(x) * x + x; return y; }
float if_true(float x) { return cos(inner(x)); }
void if_false() { data[1] = tan(data[1]); }
float first_case(float x) { return asin(x); }
float fallen_into(float x) { return acos(x); }
float by_default(float x) { return atan(x); }
float in_a_loop(float x) { return sinh(x); }
float after_a_return(float x) { return cosh(x); }
float undecided(float x) { return tanh(x); }
void main() {
    float x = data[0];
    if (FLAG) x = if_true(x); else if_false();
    switch (CHOICE) {
        case 1: x = first_case(x);
        case 2: x = fallen_into(x); break;
        default: x = by_default(x);
    }
    for (int i = 0; i < data.length(); i++) {
        if (!(FLAG && CHOICE > 1)) continue;
        x = in_a_loop(x);
    }
    switch (int(x)) { case 7: data[2] = undecided(x); }
    data[0] = x;
    if (CHOICE == 2) return;
    data[3] = after_a_return(x);
}
"""
MARKS = ("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh")


def tool(name, *arguments, module):
    command = [toolchain.prefix() / "bin" / name, *arguments]
    ran = subprocess.run(command, input=module, capture_output=True)
    assert ran.returncode == 0, (ran.stdout + ran.stderr).decode()
    return ran.stdout


@functools.cache
def compiled(source):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shader.spv")
        tool("glslang", "-V", "--stdin", "-S", "comp", "-o", path, module=source.encode())
        return path.read_bytes()


def pruned(module, constants, freeze=False):
    """The names of the built-in functions that are left, in a module that is valid."""
    template = patches.Template(binary.parsed(array("I", module), "pruned"))
    result = template.specialized(constants, freeze=freeze)
    tool("spirv-val", "--target-env", "vulkan1.1", "-", module=result)
    return set(tool("spirv-dis", "-", module=result).decode().split()) & set(MARKS)


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize(
    ("constants", "left"),
    [
        ([0, 0], "Tan Atan Cosh"),
        ([1, 1], "Sin Cos Asin Acos Cosh"),
        ([0, 2], "Tan Acos"),
        ([2, 3], "Sin Cos Atan Sinh Cosh"),  # any bool but 0 is true
    ],
)
def test_only_what_can_run_is_left(constants, left, freeze):
    assert pruned(compiled(SOURCE), constants, freeze) == {*left.split(), "Tanh"}


ARGUMENTS = """#version 450
layout(constant_id = 0) const uint FIRST = 0;
layout(constant_id = 1) const uint SECOND = 0;
layout(binding = 0) buffer Data { float data[]; };
struct Choice { uvec2 fields; float x; };
float chosen(Choice choice) {
    if (choice.fields.x == 1u) return sin(choice.x);
    return choice.fields.y == 1u && choice.fields.x != 2u ? cos(choice.x) : tan(choice.x);
}
Choice decoded(uint code, float x) { return Choice(uvec2(code) >> uvec2(0, 4) & 15u, x); }
void raise(inout uint n) { n++; }
void main() {
    data[0] = chosen(decoded(FIRST, data[0])) + chosen(decoded(SECOND, data[1]));
    uint same = FIRST, either = 0u, raised = 0u, looped = 0u;
    uvec2 picked = uvec2(0);
    if (data[2] > 0) { same = FIRST; either = 1u; }
    raise(raised);
    picked[int(data[3])] = 1u;
    for (int i = 0; i < data.length(); i++) {
        if (looped == 1u) data[i] = asin(data[i]);
        looped = 1u;
    }
    if (either == 1u) data[4] = acos(data[4]);
    if (raised == 1u) data[5] = atan(data[5]);
    if (picked.y == 1u) data[6] = sinh(data[6]);
    if (same != FIRST) data[7] = cosh(data[7]);
}
"""


@pytest.mark.parametrize(
    ("constants", "left"),
    [([1, 1], "Sin"), ([1, 0x10], "Sin Cos"), ([0x12, 0], "Tan"), ([0x10, 0x12], "Cos Tan")],
)
def test_constants_are_followed_through_calls_until_they_may_change(constants, left):
    assert pruned(compiled(ARGUMENTS), constants) == {*left.split(), "Asin", "Acos", "Atan", "Sinh"}


def test_a_chain_holds_each_function_once(lavapipe):
    functions = vk.erf, vk.tanh, vk.log1p, vk.sin, vk.exp, vk.arctan

    def chain(x):
        return functools.reduce(lambda y, function: function(y), functions, x)

    def words(function):
        (step,) = vk.compile(function)._prepare([x], {}).trace.executable.steps
        return inlined_words(module_for(*step.recipe[:3]))

    x = vk.zeros(99, "float32")
    assert words(chain) < 1.5 * sum(map(words, functions))
