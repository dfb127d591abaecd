"""The runtime reads shaders' interfaces, and its edits leave valid SPIR-V."""

import subprocess
import sys
from pathlib import Path

import pytest

from vkops._runtime import spirv
from vkops._runtime.patches import patched

ROOT = Path(__file__).parents[2]
SHADERS = sorted(
    path.relative_to(spirv._FOLDER).as_posix()[:-4] for path in spirv._FOLDER.rglob("*.spv")
)


@pytest.fixture(scope="module")
def spirv_val():
    prefix = subprocess.check_output([sys.executable, ROOT / "toolchain.py", "prefix"], text=True)
    return Path(prefix.strip(), "bin", "spirv-val")


def test_interface_by_name():
    shader = spirv.load_shader("elementwise/single")
    assert shader.written == [True, False, False, False]
    assert shader.push_words == {"count": range(1), "first": range(1, 2), "words": range(2, 32)}
    assert shader.constant_defaults[shader.constant_ids["QUADS"]] == 1


def test_calls_that_constants_rule_out_are_dropped():
    shader = spirv.load_shader("elementwise/chain")
    module = patched(shader, shader.constant_defaults, preserve_nan=False, freeze=False)
    assert len(module) < (spirv._FOLDER / "elementwise" / "chain.spv").stat().st_size


@pytest.mark.parametrize("name", SHADERS)
def test_edits_leave_valid_modules(spirv_val, name):
    shader = spirv.load_shader(name)
    module = patched(shader, shader.constant_defaults, preserve_nan=True, freeze=False)
    result = subprocess.run(
        [spirv_val, "--target-env", "vulkan1.3", "-"], input=module, capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()
