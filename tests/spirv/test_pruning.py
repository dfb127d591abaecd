"""The pruner keeps exactly the functions that can run, however a module's blocks are ordered."""

import functools
import subprocess
from array import array

import numpy as np
import pytest

import toolchain
import vkops as vk
from vkops._spirv import binary, patches
from vkops.testing import assert_matches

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
    if (false) x = 0;  // gives spirv-opt a reason to lay the blocks out anew
    data[0] = x;
    if (CHOICE == 2) return;
    data[3] = after_a_return(x);
}
"""
MARKS = ("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh")
# These keep the calls, and put blocks in orders that glslang never does.
REORDERING = ("--merge-return", "--eliminate-dead-branches", "--merge-blocks", "--ssa-rewrite")


def tool(name, *arguments, module):
    command = [toolchain.prefix() / "bin" / name, *arguments]
    ran = subprocess.run(command, input=module, capture_output=True)
    assert ran.returncode == 0, (ran.stdout + ran.stderr).decode()
    return ran.stdout


def optimized(module, *passes):
    return tool("spirv-opt", *passes, "-", "-o", "-", module=module)


def pruned(module, constants, freeze=False):
    """The names of the built-in functions that are left, in a module that is valid."""
    template = patches.Template(binary.parsed(array("I", module), "pruned"))
    result = template.specialized(constants, freeze=freeze)
    tool("spirv-val", "--target-env", "vulkan1.1", "-", module=result)
    return set(tool("spirv-dis", "-", module=result).decode().split()) & set(MARKS)


@pytest.fixture(scope="module", params=["glslang", "spirv-opt", "debug information"])
def module(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("shader") / "shader.spv"
    options = ["-gV"] * (request.param == "debug information")
    tool("glslang", "-V", *options, "--stdin", "-S", "comp", "-o", path, module=SOURCE.encode())
    plain = path.read_bytes()
    return optimized(plain, *REORDERING) if request.param == "spirv-opt" else plain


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
def test_only_what_can_run_is_left(module, constants, left, freeze):
    assert pruned(module, constants, freeze) == {*left.split(), "Tanh"}


def test_a_wide_switch_and_a_group_of_decorations():
    text = """
        OpCapability Shader
        OpCapability Int64
        %glsl = OpExtInstImport "GLSL.std.450"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %wide SpecId 0
        OpDecorate %group RelaxedPrecision
        %group = OpDecorationGroup
        OpGroupDecorate %group %Cos_value
        %void = OpTypeVoid
        %float = OpTypeFloat 32
        %long = OpTypeInt 64 0
        %procedure = OpTypeFunction %void
        %one = OpConstant %float 1
        %wide = OpSpecConstant %long 0
        %main = OpFunction %void None %procedure
        %entry = OpLabel
        OpSelectionMerge %end None
        OpSwitch %wide %end 4294967296 %case
        %case = OpLabel
        %call = OpFunctionCall %void %Sin
        OpBranch %end
        %end = OpLabel
        OpReturn
        OpFunctionEnd
    """
    for name in ("Sin", "Cos", "Tan"):
        text += f"""
            %{name} = OpFunction %void None %procedure
            %{name}_entry = OpLabel
            %{name}_value = OpExtInst %float %glsl {name} %one
            OpReturn
            OpFunctionEnd
        """
    module = tool("spirv-as", "--target-env", "vulkan1.1", "-", "-o", "-", module=text.encode())
    assert pruned(module, [0]) == {"Sin", "Cos"}


def test_kernels_give_the_same_results_after_spirv_opt(driver, monkeypatch):
    @functools.cache
    def load_optimized(name):
        module = binary.read_words(name).tobytes()
        return binary.parsed(array("I", optimized(module, *REORDERING)), name)

    monkeypatch.setattr("vkops._runtime.programs.load_shader", load_optimized)
    a = np.arange(-17, 18, dtype=np.int32).reshape(5, 7)
    x = vk.asarray(a, device=driver._without())
    assert_matches((x // 3).sum(0), (a // 3).sum(0))
    assert load_optimized.cache_info().currsize >= 2
