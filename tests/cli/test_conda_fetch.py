"""Fetching from conda-forge, with a stand-in for rattler that crashes at every Python shutdown."""

import pytest
from cli_harness import ROOT, assert_fails_in_one_line, python

RATTLER = """
import atexit, os, pathlib, types

class VirtualPackage:
    detect = list

async def solve(channels, packages, virtual_packages):
    atexit.register(os.abort)
    if "OFFLINE" in os.environ:
        raise Exception("could not\\nconnect")
    names = [types.SimpleNamespace(normalized=package.split()[0]) for package in packages]
    return [types.SimpleNamespace(name=name, version="26.9") for name in names]

async def install(records, folder, show_progress):
    pathlib.Path(folder).mkdir(parents=True)
"""


@pytest.fixture
def first_fetch(tmp_path):
    (tmp_path / "rattler.py").write_text(RATTLER)
    places = {"PYTHONPATH": f"{tmp_path}:{ROOT}", "XDG_CACHE_HOME": tmp_path}
    return lambda *argv, **variables: python(*argv, VKOPS_TOOLCHAIN=None, **places, **variables)


def test_the_toolchain_is_fetched_without_a_crash(first_fetch, tmp_path):
    ran = first_fetch(ROOT / "toolchain.py", "prefix")
    (marker,) = tmp_path.glob("vkops/build/toolchain-*/complete")
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, f"{marker.parent}\n", "")


def test_a_failed_fetch_of_the_toolchain_names_the_cause(first_fetch, tmp_path):
    ran = first_fetch(ROOT / "toolchain.py", "prefix", OFFLINE=1)
    assert ran.returncode == 1
    assert "could not connect" in ran.stderr
    assert not list(tmp_path.glob("**/complete"))


def test_the_driver_is_fetched_without_a_crash(first_fetch):
    ran = first_fetch("-m", "vkops", "driver", "install")
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.startswith("Installed lavapipe 26.9 in ")


@pytest.mark.parametrize("command", ["glslang", "validation"])
def test_the_tools_for_kernels_are_fetched(first_fetch, tmp_path, command):
    ran = first_fetch("-m", "vkops", command, "install")
    assert ran.stdout.endswith(f" 26.9 in {tmp_path / 'vkops' / command}\n"), ran.stderr


def test_a_failed_fetch_of_the_driver_names_the_cause(first_fetch):
    ran = first_fetch("-m", "vkops", "driver", "install", OFFLINE=1)
    assert ran.returncode == 1
    assert_fails_in_one_line(ran, "could not connect", "mesa-vulkan-drivers")
