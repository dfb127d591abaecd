import pickle
import subprocess

import numpy as np
import pytest
from own_shaders import HISTOGRAM, LIKE, VALUES, X, run, shader

import vkops as vk
from vkops.testing import assert_matches
from vkops.testing._guards import guarded

pytestmark = pytest.mark.usefixtures("needs_glslang")

IMAGE = np.random.default_rng(0).integers(0, 256, (61, 67), np.uint8)


def histogram(image, bins=256):
    return vk.kernel(HISTOGRAM, name="histogram")(
        image,
        outputs=vk.Spec(bins, "uint32"),
        groups=(3,),
        zeroed=True,
        constants={"BINS": bins},
        push={"size": image.size},
    )


def counts(image, bins=256):
    return np.bincount(image.ravel().astype(int) * bins // 256, minlength=bins)


@pytest.mark.parametrize("bins", [256, 7])
def test_histogram(device, bins):
    with guarded(device):
        assert_matches(histogram(IMAGE, bins), counts(IMAGE, bins))


def test_ordered_among_other_ops(driver):
    x, double = vk.asarray(VALUES), vk.kernel(shader())
    for _ in range(10):
        x = double(x + 1, outputs=LIKE, groups=1)
    assert_matches(x, VALUES * 1024 + 2046)


def test_compiled_validated_and_profiled(lavapipe):
    function = vk.compile(lambda image: histogram(255 - image) + 1)
    for image in (IMAGE, IMAGE[::-1] // 2):
        assert_matches(function(image), counts(255 - image) + 1)
    assert "histogram" in str(function.profile(IMAGE))
    double = vk.kernel(shader())
    assert vk.validate(double, LIKE, outputs=LIKE, groups=1).output == LIKE
    assert not vk.validate(double, LIKE, outputs=LIKE, groups=2**40)
    assert not vk.validate(double, LIKE, LIKE, outputs=LIKE, groups=1)


def test_several_outputs_and_no_input(driver):
    both = vk.kernel(
        shader(
            "if (i < y.length()) y[i] = i; if (i < z.length()) z[i] = -int(i);",
            buffers="layout(binding = 0) buffer Y { float y[]; };"
            "layout(binding = 1) buffer Z { int z[]; };",
        )
    )
    specs, expected = [LIKE, vk.Spec(5, "int32")], (VALUES, -np.arange(5))
    with guarded(driver):
        assert_matches(both(outputs=specs, groups=1), expected)
    for _ in range(2):
        assert_matches(both(outputs=specs, groups=1), expected)
    shifted = vk.compile(lambda x: [each + x for each in both(outputs=specs, groups=1)])
    assert_matches(shifted(np.int8(0)), expected)


def test_grid_of_three_axes(driver):
    body = """uvec3 at = gl_WorkGroupID, n = gl_NumWorkGroups;
        uint k = (at.z * n.y + at.y) * n.x + at.x; y[k] = x[k];"""
    x = VALUES[:30]
    assert_matches(run(shader(body, size="1"), x, outputs=vk.Spec(30, "f4"), groups=(2, 3, 5)), x)


def test_constants_take_their_types_from_the_shader(driver):
    before = """layout(constant_id = 900) const float F = 0;
        layout(constant_id = 1) const int I = 0;
        layout(constant_id = 2) const bool B = false; layout(local_size_x_id = 3) in;
        layout(push_constant) uniform P { float a; ivec3 v; mat2 m; uint u[2]; };"""
    body = """float all[] = {F, I, float(B), gl_WorkGroupSize.x, a, v.z, m[1][0], u[1]};
        y[i] = all[i];"""
    source = shader(body, before).replace("layout(local_size_x = 64) in;", "")
    constants = {"F": 2, "I": np.int8(-3), "B": True, "local_size_x": 8}
    for a in (0.5, -0.0, vk.asarray(7.0)):
        push = {"a": a, "v": (1, 2, -4), "m": np.array([[1, 2], [3, 4]]), "u": [5, 6]}
        found = run(source, outputs=vk.Spec(8, "float32"), constants=constants, push=push)
        assert_matches(found, np.float32([2, -3, 1, 8, float(a), -4, 3, 6]), bitwise=True)


def test_empty_tensors(lavapipe):
    assert run(shader(), VALUES[:0], outputs=vk.Spec(0, "float32"), groups=0).shape == (0,)
    assert_matches(run(shader(), VALUES[:0], groups=0, zeroed=True), VALUES * 0)


def test_files_with_includes(lavapipe, tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b" / "outer.glsl").write_text('#include "inner.glsl"')
    (tmp_path / "a b" / "inner.glsl").write_bytes(b"// caf\xe9\r\nconst float GAIN = 3;")
    path = tmp_path / "gain.comp"
    path.write_text(
        shader("if (i < 37) y[i] = GAIN * x[i];", '#include "a b/outer.glsl"'), "utf-16"
    )
    assert vk.kernel(path).name == "gain"
    assert_matches(run(path), VALUES * 3)
    (tmp_path / "a b" / "inner.glsl").write_text("const float GAIN = 4;")
    assert_matches(run(path), VALUES * 4)


@pytest.mark.parametrize("options", ["vulkan1.0", "vulkan1.1 -g", "vulkan1.1 -g0 -Os", "vulkan1.3"])
def test_spirv_from_glslang(driver, tmp_path, options):
    (tmp_path / "a.comp").write_text(shader())
    command = ["glslang", "--quiet", "-V", "--target-env", *options.split(), "a.comp"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert_matches(run(tmp_path / "comp.spv"), VALUES * 2)


def test_optional_features(lavapipe):
    before = """#extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_shader_atomic_float : require
        #extension GL_KHR_shader_subgroup_ballot : require"""
    buffers = "layout(binding = 0) readonly buffer X { int8_t x[]; };"
    buffers += "layout(binding = 1) buffer Y { float y; };"
    body = "if (i < x.length()) atomicAdd(y, float(x[i]) * subgroupBroadcastFirst(0.5));"
    source, x = shader(body, before, buffers=buffers), VALUES.astype(np.int8)
    assert run(source, x, outputs=vk.Spec((), "float32"), zeroed=True).item() == VALUES.sum() / 2
    with lavapipe._without("all"), pytest.raises(vk.KernelError, match="float_atomics and int8"):
        run(source, x, outputs=vk.Spec((), "float32"))


def test_pickle_needs_no_glslang_and_shares_plans(lavapipe, monkeypatch):
    double = vk.kernel(shader(), name="double")
    double(VALUES, outputs=LIKE, groups=1)
    monkeypatch.setattr("vkops._kernels.custom.glslang._cached", None)
    monkeypatch.setattr(type(lavapipe), "_prepare", None)
    copy = pickle.loads(pickle.dumps(double))
    assert repr(copy) == "<vkops kernel 'double'>"
    assert b"_ops" not in pickle.dumps(double)
    assert_matches(copy(VALUES, outputs=LIKE, groups=1), VALUES * 2)


def test_unused_input(lavapipe):
    source = shader("if (i < 37) y[i] = i;").replace(X, "")
    assert_matches(run(source), VALUES)
