"""What other systems need, as far as Linux can show it. `make platforms` runs on two of them."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from isolation import call

import vkops as vk
from vkops import _downloads, _system
from vkops._capabilities import Driver, Trait
from vkops._runtime import drivers
from vkops._runtime.device import _traits_of
from vkops.testing._cases import family_cases

cases = pytest.mark.parametrize
NO_DRIVERS = {"VK_ADD_DRIVER_FILES": None, "VK_DRIVER_FILES": os.devnull}


def add_one():
    assert (vk.ones(3) + 1).tolist() == [2, 2, 2]
    assert "llvmpipe" in vk.default_device().name


def test_a_portability_driver_is_found(lavapipe, tmp_path):
    manifest = drivers.installed_manifests()[0]
    driver = json.loads(manifest.read_text())["ICD"]
    library = str(manifest.parent / driver["library_path"])
    driver |= {"library_path": library, "is_portability_driver": True}
    (marked := tmp_path / "é 1.json").write_text(
        json.dumps({"file_format_version": "1.0.1", "ICD": driver})
    )
    call(add_one, env=NO_DRIVERS | {"VK_DRIVER_FILES": marked})


def add_one_as_administrator():
    _system.is_elevated = lambda: True
    add_one()


def test_an_administrators_process_needs_no_loader(lavapipe):
    """Its loader ignores our variable, as here it does for another reason."""
    call(add_one_as_administrator, env=NO_DRIVERS)


def add_one_with_a_loader_in(folder):
    drivers.SYSTEM = drivers.SYSTEM._replace(loader="libown.so", loader_folders=("/none", folder))
    add_one()


def test_a_loader_is_found_in_homebrews_folder(lavapipe, tmp_path):
    (tmp_path / "libown.so").symlink_to(drivers.installed_loader())
    env = NO_DRIVERS | {"VK_DRIVER_FILES": drivers.installed_manifests()[0]}
    call(add_one_with_a_loader_in, env=env, folder=str(tmp_path))


@cases(("name", "cure"), [("win32", "your GPU's maker"), ("darwin", "brew install molten-vk")])
def test_no_device_names_that_systems_cure(monkeypatch, tmp_path, name, cure):
    monkeypatch.setattr(drivers, "SYSTEM", _system.SYSTEMS[name])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(vk.NoDeviceError, match=f"{cure}.*vkops driver install"):
        drivers.adapters()


def test_only_a_mac_needs_a_driver_for_its_gpu():
    first = {name: _downloads.driver_for(x).packages[0] for name, x in _system.SYSTEMS.items()}
    assert [name for name, package in first.items() if "moltenvk" in package] == ["darwin"]


@pytest.mark.slow
@cases("family", ["elementwise", "networks", "reduce", "linalg"])
def test_the_shaders_for_moltenvk_give_the_same_results(lavapipe, family):
    chip = replace(lavapipe._capabilities.chip, driver=Driver.MOLTENVK)
    device = lavapipe._without("float64")._with(kind="integrated", chip=chip)
    for case in family_cases(family):
        if case.kind == "float32":
            case.check(device)


@cases(("machine", "llvm", "aborts"), [("aarch64", 15, 1), ("aarch64", 19, 0), ("x86_64", 15, 0)])
def test_only_an_old_lavapipe_on_arm_is_worked_around(monkeypatch, machine, llvm, aborts):
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(machine=machine))
    adapter = SimpleNamespace(
        name=f"llvmpipe (LLVM {llvm}.0.6, 128 bits)", features=["exact_halves"]
    )
    assert _traits_of(adapter) == {Trait.ABORTS_ON_HALVES if aborts else Trait.EXACT_HALVES}


def test_that_workaround_converts_every_half_exactly(lavapipe):
    device = lavapipe._with(traits=frozenset({Trait.KEEPS_NAN, Trait.ABORTS_ON_HALVES}))
    halves = np.arange(2**16, dtype="uint16").view("float16")
    found = vk.asarray(halves, device=device).astype("float32").numpy()
    assert found.tobytes() == halves.astype("float32").tobytes()


def test_the_source_folder_alone_names_the_cure(tmp_path):
    (tmp_path / "vkops").mkdir()
    shutil.copy(vk.__file__, tmp_path / "vkops")
    command = [sys.executable, "-S", "-c", "import vkops"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "pip install --editable" in ran.stderr.splitlines()[-1]
