"""The plug-in, in a user's project."""

import pytest
from cli_harness import python

import vkops as vk

USERS_TESTS = """
import numpy as np
import vkops as vk
from vkops.testing import assert_matches

def test_on_device(vk_device):
    x = vk.asarray(np.float32([1, 2]))
    assert x.device is vk_device
    assert_matches(x, np.float32([1, 2]))
    print("\\nran on", vk_device.name)

def test_without_device():
    assert vk.validate(vk.asarray, [1])
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["vkops.testing.plugin"]')
    (tmp_path / "test_theirs.py").write_text(USERS_TESTS)

    def run(*options, **variables):
        alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "PYTEST_ADDOPTS": None}
        return python("-m", "pytest", "-s", "-Werror", *options, cwd=tmp_path, **alone, **variables)

    return run


def devices_used(ran):
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return [line[7:] for line in ran.stdout.splitlines() if line.startswith("ran on ")]


def test_the_default_is_one_device(run):
    assert devices_used(run(VKOPS_DEVICE=len(vk.devices()) - 1)) == [vk.devices()[-1].name]


def test_chosen_devices_run_once_each_in_order(run):
    last, *others = (device.name for device in vk.devices()[::-1])
    ran = run("--vk-device", last, "--vk-device=0,all")
    assert devices_used(ran) == [last, *others[::-1]]


def test_an_unknown_device_is_a_usage_error(run):
    ran = run("--vk-device=absent")
    assert ran.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--vk-device: no device matches 'absent'" in ran.stderr


def test_no_driver_fails_only_the_tests_that_need_one(run, tmp_path):
    ran = run(VK_DRIVER_FILES=tmp_path / "absent.json")
    assert "1 passed, 1 error" in ran.stdout
    assert "vkops driver install" in ran.stdout
