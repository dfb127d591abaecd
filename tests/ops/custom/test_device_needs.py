"""Shaders that Vulkan allows only on some devices: with cooperative matrices or float controls."""

from dataclasses import replace

import pytest
from own_shaders import VALUES, run, shader

import vkops as vk
from vkops._capabilities import Fragment
from vkops.testing import assert_matches

pytestmark = pytest.mark.usefixtures("needs_glslang")

MATRICES = """#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint M = 8;
layout(constant_id = 2) const uint N = 8;
layout(constant_id = 3) const uint K = 8;
layout(binding = 0) writeonly buffer Y {{ {sums} y[]; }};
#define Matrix(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, use>
void main() {{
    Matrix({sums}, M, N, gl_MatrixUseAccumulator) sums = coopMatMulAdd(
        Matrix({a}, M, K, gl_MatrixUseA)(2), Matrix({b}, K, N, gl_MatrixUseB)(3),
        Matrix({sums}, M, N, gl_MatrixUseAccumulator)(1));
    coopMatStore(sums, y, 0, N, gl_CooperativeMatrixLayoutRowMajor);
}}"""


def multiplied(m, n, k, *, size=None, a="float16_t", b="float16_t", sums="float"):
    size = size or vk.default_device().limits.subgroup_size
    return vk.kernel(MATRICES.format(a=a, b=b, sums=sums))(
        outputs=vk.Spec((m, n), "float32" if sums == "float" else "int32"),
        groups=1,
        constants={"local_size_x": size, "M": m, "N": n, "K": k},
    )


def test_matrices_that_the_device_lists_run_in_full_subgroups(lavapipe):
    listed = (each for each in lavapipe._capabilities.fragments if each.accumulator == "float32")
    fragment = next(each for each in listed if each.a == "float16")
    assert (multiplied(fragment.m, fragment.n, fragment.k).numpy() == 6 * fragment.k + 1).all()
    newest = list(lavapipe._backend.pipelines._built)[-1]
    assert newest.full_subgroups


def test_multiples_need_flexible_matrices(lavapipe):
    fixed = Fragment(8, 8, 8, "float16", "float16", "float32")
    chip = replace(lavapipe._capabilities.chip, longest_fragment=1024)
    flexible = lavapipe._with(fragments=(fixed, replace(fixed, flexible=True)), chip=chip)
    with flexible:
        assert (multiplied(16, 16, 16).numpy() == 97).all()
        with pytest.raises(vk.KernelError, match=r"of 12x8.*multiples of 8x8x8"):
            multiplied(12, 8, 8)
    refusal = "of 16x16, which .* lack; .* use one of 8x8x8 of float16 into float32$"
    with flexible._without("cooperative_matrix2"), pytest.raises(vk.KernelError, match=refusal):
        multiplied(16, 16, 16)


def test_a_product_needs_one_entry_for_all_its_matrices(lavapipe):
    signed = Fragment(8, 8, 8, "int8", "int8", "int32")
    with lavapipe._with(fragments=(signed, Fragment(8, 8, 8, "uint8", "uint8", "uint32"))):
        with pytest.raises(vk.KernelError, match="8x8x8 product of uint8, int8, int32, int32"):
            multiplied(8, 8, 8, a="uint8_t", b="int8_t", sums="int")
        with pytest.raises(vk.KernelError, match=r"a float32 .* of 8x8, which"):
            multiplied(8, 8, 8, a="float", b="float")


def test_matrices_need_whole_subgroups(lavapipe):
    device = lavapipe._with(fragments=(Fragment(8, 8, 8, "float16", "float16", "float32"),))
    with device, pytest.raises(vk.KernelError, match="local_size_x is 12; make it a multiple"):
        multiplied(8, 8, 8, size=12)


def with_modes(*modes):
    lines = (
        'spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], '
        f"capabilities = [{mode + 5}], {mode}, {width});"
        for mode, width in modes
    )
    return shader(before="\n".join(["#extension GL_EXT_spirv_intrinsics : require", *lines]))


@pytest.mark.parametrize(
    ("modes", "lacking"),
    [
        ([(4459, 32)], "shaderDenormPreserveFloat32"),
        ([(4460, 16)], "shaderDenormFlushToZeroFloat16"),
        ([(4461, 64)], "shaderSignedZeroInfNanPreserveFloat64"),
        ([(4462, 32)], "shaderRoundingModeRTEFloat32"),
        ([(4463, 32)], "shaderRoundingModeRTZFloat32"),
        ([(4459, 16), (4460, 32)], "denormBehaviorIndependence32"),
        ([(4462, 16), (4463, 64)], "roundingModeIndependenceAll"),
    ],
)
def test_each_float_control_has_its_own_property(lavapipe, modes, lacking):
    device = lavapipe._with(extras=lavapipe._capabilities.extras - {lacking})
    with device, pytest.raises(vk.KernelError, match=f"the shader needs .*{lacking}"):
        run(with_modes(*modes))


def test_a_float_control_that_the_device_has(lavapipe):
    assert_matches(run(with_modes((4461, 32))), 2 * VALUES)
