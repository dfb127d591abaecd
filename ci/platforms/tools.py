"""The compilers and Pythons for other systems, and a wheel built with them."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

import toolchain
from ci.commands import run
from ci.wheels import PIP, ROOT, check_contents, keep

_building = threading.Lock()  # each build writes the shaders' headers into the checkout


def install(packages: Sequence[str]) -> None:
    """Unlike the tests' tools, these cannot run from a folder of their own, so this takes root."""
    known = subprocess.run(["dpkg", "--status", *packages], capture_output=True, check=False)
    if packages and known.returncode:
        apt = [*["sudo"] * bool(os.geteuid()), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        run(ROOT, *apt, "update")
        run(ROOT, *apt, "install", "--yes", "--no-install-recommends", *packages)


def building_python() -> Path:
    """It must be 3.12 to make a wheel for that and later."""
    return toolchain.conda_prefix("python", ("python 3.12.*", "pip")) / "bin" / "python"


def foreign_python(platform: str) -> Path:
    """The folder of Python 3.12 for one of conda-forge's platforms."""
    folder = toolchain.CACHE / f"python-{platform}"
    if not (complete := folder / "complete").exists():
        script = Path(__file__).with_name("conda_python.py")
        run(ROOT, sys.executable, "-P", str(script), str(folder), platform)
        complete.touch()
    return folder


def wheel(tag: str, defines: Mapping[str, object]) -> Path:
    """By pip and the project's own CMake, which gets these `defines`."""
    settings = {f"cmake.define.{name}": value for name, value in defines.items()}
    settings["build-dir"] = f"build/native/{tag}"
    options = [f"--config-settings={name}={value}" for name, value in settings.items()]
    with _building, tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), str(building_python()), *PIP, "wheel", "--no-deps", *options, str(ROOT))
        (own,) = Path(scratch).glob("*.whl")  # which pip has named for this system
        retag = "-m", "wheel", "tags", "--platform-tag", tag, own.name
        made = keep(Path(scratch), run(Path(scratch), sys.executable, *retag).strip())
    check_contents(made)
    return made
