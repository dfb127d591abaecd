"""Each of the plug-in's checks catches a faulty kernel that passes without it."""

import os
import re
import shlex
import shutil

import pytest
from cli_harness import ROOT, python
from conftest import missing

from ci.markdown import python_blocks
from vkops._downloads import cache_folder

pytestmark = pytest.mark.usefixtures("needs_glslang", "lavapipe", "swiftshader")

FAULTY = """
import numpy as np
import vkops as vk
from own_shaders import VALUES, run, shader
from vkops.testing import assert_matches

def test_sound(vk_device):
    assert_matches(run(shader()) + 1, VALUES * 2 + 1)

def test_stray_write(vk_device):
    assert_matches(run(shader("y[i] = x[min(i, 36)];")), VALUES)

def test_unwritten(vk_device):
    assert_matches(run(shader("if (i < 35) y[i] = x[i];"))[:35], VALUES[:35])

def test_read_past_the_end(vk_device):
    assert_matches(run(shader("if (i < 37) y[i] = x[i] + x[i + 1];"))[36], VALUES[36])

def test_read_far_away(vk_device):
    assert run(shader("if (i < 37) y[i] = x[i + 100000];")).shape == (37,)

def test_division(vk_device):
    whole = vk.elementwise("r = int(a / b);", inputs={"a": "f4", "b": "f4"}, outputs={"r": "i4"})
    assert_matches(whole(VALUES * 41, 41), np.arange(37))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["vkops.testing.plugin"]')
    shutil.copy(ROOT / "tests" / "ops" / "custom" / "own_shaders.py", tmp_path)

    def run(tests, *options, **variables):
        (tmp_path / "test_theirs.py").write_text(tests)
        variables |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "PYTEST_ADDOPTS": None}
        return python("-m", "pytest", "-Werror", *options, cwd=tmp_path, **variables)

    return run


@pytest.fixture
def layer(tmp_path):
    """The variables under which it is where `vkops validation install` puts it."""
    prefix = os.environ.get("VKOPS_TEST_VALIDATION_LAYER") or missing("the validation layer")
    cache = tmp_path / "cache" / "vkops"
    cache.mkdir(parents=True)
    (cache / "validation").symlink_to(prefix)
    (cache / "kernels").symlink_to(cache_folder() / "kernels")
    libraries = f"{prefix}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}"
    return {"XDG_CACHE_HOME": cache.parent, "LD_LIBRARY_PATH": libraries}


def failures(ran):
    assert ran.returncode in (0, 1), ran.stdout + ran.stderr
    return set(re.findall(r"^(?:FAILED|ERROR) \S+::test_(\w+)", ran.stdout, re.MULTILINE))


def test_without_checks_every_fault_passes(run):
    ran = run(FAULTY, "--vk-device=lavapipe")
    assert "6 passed" in ran.stdout, ran.stdout


def test_guards(run):
    ran = run(FAULTY, "--vk-device=lavapipe", "--vk-guards")
    assert failures(ran) == {"stray_write", "unwritten", "read_past_the_end"}
    assert "kernel wrote past the end of output 0, of shape (37,), at element 37" in ran.stdout
    assert (
        "left 2 elements of output 0, of shape (37,), unwritten, the first at (35,)" in ran.stdout
    )
    assert "is nan, expected 36.0" in ran.stdout


@pytest.mark.parametrize("name", ["lavapipe", "swiftshader"])
def test_validation(run, layer, name):
    ran = run(FAULTY, f"--vk-device={name}", "--vk-validation", **layer)
    assert failures(ran) == {"stray_write", "read_past_the_end", "read_far_away"}, ran.stdout
    assert "access out of bounds" in ran.stdout


def test_validation_runs_the_ops_that_share_memory(run, layer):
    tests = """if True:
        import vkops as vk

        def test_ops(vk_device):
            assert vk.cumsum(vk.asarray([1, 2, 3])).tolist() == [1, 3, 6]
            x = vk.ones((5, 37), "float32")
            assert (x.sum().item(), vk.softmax(x).argmax().item()) == (185, 0)
    """
    ran = run(tests, "--vk-device=lavapipe,swiftshader", "--vk-validation", **layer)
    assert "2 passed" in ran.stdout, ran.stdout + ran.stderr


def test_validation_without_the_layer_names_the_hint(run, tmp_path):
    ran = run(FAULTY, "--vk-validation", XDG_CACHE_HOME=tmp_path)
    assert ran.returncode == pytest.ExitCode.USAGE_ERROR
    assert "vkops validation install" in ran.stderr


def test_worst_arithmetic(run):
    assert failures(run(FAULTY, "--vk-device=lavapipe", "--vk-worst-arithmetic")) == {"division"}


@pytest.mark.slow
def test_the_ci_job_of_the_docs_passes_their_tests(run, layer):
    page = ROOT / "docs" / "kernels.md"
    commands = re.findall(r"- run: pytest (.*)", page.read_text(encoding="utf-8"))
    assert commands
    for command in commands:
        options = shlex.split(command.replace("=all", "=lavapipe,swiftshader"))
        tests = "\n".join(python_blocks(page))
        ran = run(tests, *options, **layer)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        assert "6 passed" in ran.stdout
