"""The runtime reads shaders' interfaces, and its edits leave valid SPIR-V."""

import subprocess
import sys
from pathlib import Path

import pytest

from vkops._spirv import binary
from vkops._spirv.arithmetic import Mode
from vkops._spirv.patches import Edits, edited

ROOT = Path(__file__).parents[2]
SHADERS = binary.shader_names()


@pytest.fixture(scope="module")
def spirv_val():
    prefix = subprocess.check_output([sys.executable, ROOT / "toolchain.py", "prefix"], text=True)
    return Path(prefix.strip(), "bin", "spirv-val")


def test_interface_by_name():
    shader = binary.load_shader("elementwise/single")
    assert shader.written == [True, False, False, False]
    assert shader.push_words == {"count": range(1), "first": range(1, 2), "words": range(2, 32)}
    assert shader.constant_defaults[shader.constant_ids["QUADS"]] == 1


@pytest.mark.parametrize("name", SHADERS)
def test_edits_leave_valid_modules(spirv_val, name):
    shader = binary.load_shader(name)
    template = edited(shader, Edits((Mode.KEEP_NAN,), True, worst_case=True, addressed=0b1111))
    module = template.specialized(shader.constant_defaults, freeze=False)
    result = subprocess.run(
        [spirv_val, "--target-env", "vulkan1.3", "-"], input=module, capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()
