"""Each mistake in a whole shader, or in its call, that can be seen before it runs."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from own_shaders import LIKE, VALUES, X, Y, run, shader

import vkops as vk
from vkops._kernels.custom import glslang
from vkops.testing import assert_matches

pytestmark = pytest.mark.usefixtures("needs_glslang")

CONSTANTS = shader(
    "tile[i] = gain; y[i] = tile[offset.x];",
    """layout(constant_id = 0) const uint SIZE = 1; shared float tile[SIZE];
    layout(push_constant) uniform Push { float gain; ivec2 offset; };""",
)
PUSH = {"gain": 1, "offset": (0, 0)}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"constants": {}}, vk.ArgumentError, "constants lacks a value for 'SIZE'"),
        ({"constants": {"SIZE": 1, "size": 1}}, vk.ArgumentError, "'size', but .* has 'SIZE'"),
        ({"constants": {"SIZE": 1.0}}, vk.DTypeError, "'SIZE' is uint32 .* cannot be 1.0"),
        ({"constants": {"SIZE": "1; }"}}, vk.DTypeError, "cannot be '1; }'"),
        ({"constants": {"SIZE": -1}}, vk.DTypeError, "-1 does not fit"),
        ({"constants": {"SIZE": 0}}, vk.ArgumentError, "a size of 0"),
        ({"constants": {"SIZE": 2**20}}, vk.LimitError, "4,194,304 bytes of shared memory"),
        ({"constants": [1]}, vk.ArgumentError, "constants must be a dict"),
        ({"push": {"gain": 1}}, vk.ArgumentError, "push lacks a value for 'offset'"),
        ({"push": PUSH | {"offset": 0}}, vk.ArgumentError, "takes 2 numbers, not 1"),
        ({"push": PUSH | {"gain": 1e39}}, vk.DTypeError, "does not fit"),
        ({"push": PUSH | {"gain": None}}, vk.DTypeError, "cannot be None"),
        ({"groups": (1, 2**30)}, vk.LimitError, "groups of .* are past this device's"),
        ({"groups": (1, 1, 1, 1)}, vk.ArgumentError, "one to three sizes"),
        ({"groups": 1.5}, vk.VkopsError, "groups"),
        ({"groups": -1}, vk.VkopsError, "groups"),
        ({"groups": 0}, vk.ArgumentError, "would write nothing"),
        ({"outputs": [LIKE, LIKE]}, vk.ArgumentError, "has 2 buffers, but .* 1 in and 2 out"),
        ({"outputs": VALUES}, vk.ArgumentError, "outputs must be a vk.Spec"),
        ({"outputs": []}, vk.ArgumentError, "outputs must be a vk.Spec"),
        ({"x": np.int32([1])}, vk.DTypeError, r"\('x'\) holds float32, but its tensor is int32"),
        ({"zeroed": "yes"}, vk.VkopsError, "zeroed"),
        ({"device": 0}, vk.ArgumentError, "device must be"),
    ],
)
def test_wrong_call(lavapipe, options, error, message):
    with pytest.raises(error, match=f"^kernel: .*{message}"):
        run(CONSTANTS, **{"constants": {"SIZE": 64}, "push": PUSH, **options})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (shader("y[i] = z;"), r"line 7: 'z' : undeclared identifier\n    y\[i\] = z;"),
        (shader("y[i] = z;", "#include <vkops.glsl>"), "the shader, line 7: 'z'"),
        (shader(before='#include "none.glsl"'), "line 2: .*none.glsl"),
        ("#version 450\nvoid other() {}", "no `void main"),
        ("", "#version 450"),
        ("blur.comp", "pass a pathlib.Path"),
        (Path("none.comp"), "cannot read 'none.comp'"),
        (3, "source must be GLSL text"),
        (shader().encode(), "not SPIR-V"),
        (b"", "not SPIR-V"),
        (shader(buffers=X.replace("readonly", "") + Y), "may write it; declare it `readonly`"),
        (shader("", buffers=X + Y.replace("writeonly", "readonly")), "cannot write it"),
        (shader(buffers=X + Y.replace("= 1", "= 1, set = 1")), "move it to set 0"),
        (shader(buffers=X + Y.replace("= 1", "= 999")), "binding 999 is past the limit"),
        (shader(before="layout(binding = 2) uniform U { float u; };"), "uniform block"),
        (shader(before="layout(binding = 2) uniform sampler2D s;"), "an image or a sampler"),
        (shader(before="layout(push_constant) uniform P { float p[33]; };"), "132 bytes of push"),
        (shader(buffers=X.replace("[]", "[99]") + Y), "takes at least 396 bytes"),
        (shader(size="64, local_size_y = 64"), r"workgroup of \(64, 64, 1\) is past"),
    ],
    ids=lambda value: "" if len(str(value)) > 60 else None,
)
def test_wrong_shader(lavapipe, source, message):
    with pytest.raises(vk.VkopsError, match=message):
        run(source)


def test_more_buffers_than_the_device_binds(lavapipe):
    extra = "".join(f"layout(binding = {n}) buffer B{n} {{ float b{n}; }};" for n in (2, 3, 4))
    with lavapipe._without("all"), pytest.raises(vk.LimitError, match="5 inputs and outputs"):
        run(shader(buffers=X + Y + extra), outputs=[LIKE] * 4)


def test_spirv_cut_anywhere_is_refused():
    whole = vk.kernel(shader()).spirv
    for size in range(len(whole)):
        with pytest.raises(vk.KernelError):
            vk.Kernel(whole[:size], "cut")


def test_spirv_with_a_wrong_operand_is_refused():
    words = np.frombuffer(vk.kernel(shader()).spirv, np.uint32).copy()
    words[np.flatnonzero(words == (5 << 16 | 133))[0] + 3] = 1  # of the multiplication
    with pytest.raises(vk.KernelError, match="spirv-val says"):
        vk.kernel(words.tobytes())


def test_shader_of_another_stage(tmp_path):
    (tmp_path / "a.frag").write_text("#version 450\nvoid main() {}")
    subprocess.run(["glslang", "--quiet", "-V", "a.frag"], cwd=tmp_path, check=True)
    with pytest.raises(vk.KernelError, match="is no compute shader"):
        vk.kernel(tmp_path / "frag.spv")


def test_cache_stands_in_for_glslang_unless_damaged(lavapipe, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    vk.kernel(shader())
    monkeypatch.setenv("PATH", str(tmp_path))
    assert_matches(run(shader()), VALUES * 2)
    (entry,) = (tmp_path / "vkops" / "kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:-4])
    with pytest.raises(vk.KernelError, match=r"needs glslang.*`vkops glslang install`"):
        vk.kernel(shader())


def test_cache_that_cannot_be_written(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setattr(glslang, "cache_folder", lambda: tmp_path / "file")
    assert vk.kernel(shader()).spirv


def test_the_installed_glslang_is_found(monkeypatch, tmp_path):
    (tmp_path / "vkops").mkdir()
    (tmp_path / "vkops" / "glslang").symlink_to(Path(shutil.which("glslang")).parents[1])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert vk.kernel(shader()).spirv
