"""The wheel for Arm Linux, by Debian's cross compiler, under qemu with Debian's lavapipes."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from ci import debian
from ci.platforms import tools, trial

DEBIAN_PACKAGES = "g++-aarch64-linux-gnu", "qemu-user"

_LIBRARIES = "usr/lib/aarch64-linux-gnu"
_DRIVER = "mesa-vulkan-drivers"


def check() -> str:
    # The stable ABI's headers are the same for both processors.
    defines = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_CXX_COMPILER": "aarch64-linux-gnu-g++",
    }
    wheel = tools.wheel("linux_aarch64", defines)
    platforms = "linux_aarch64", "manylinux2014_aarch64", "manylinux_2_28_aarch64"
    options = *(f"--platform={each}" for each in platforms), "--python-version=3.13"
    launchers = (functools.partial(launcher, drivers=each) for each in (_debian_13(), _debian_12()))
    return "; ".join(trial.compared(each, wheel, *options) for each in launchers)


def _debian_13() -> Path:
    root = debian.unpacked("arm64", "python3.13", "libvulkan1", _DRIVER, architecture="arm64")
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    return root


def _debian_12() -> Path:
    """Its lavapipe aborts on float16, but for a workaround of ours."""
    return debian.unpacked("arm64-debian12", _DRIVER, architecture="arm64", suites=["bookworm"])


def launcher(folder: Path, drivers: Path) -> tuple[Sequence[str], Mapping[str, str]]:
    root, manifest = _debian_13(), folder / "lavapipe.json"
    driver = {
        "library_path": str(drivers / _LIBRARIES / "libvulkan_lvp.so"),
        "api_version": "1.3.0",
    }
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    libraries = f"LD_LIBRARY_PATH={root / _LIBRARIES}:{drivers / _LIBRARIES}"
    qemu = "qemu-aarch64", "-cpu", "cortex-a76", "-L", str(root), "-E", libraries
    variables = {"PYTHONPATH": str(folder / "site"), "VK_DRIVER_FILES": str(manifest)}
    return [*qemu, str(root / "usr/bin/python3.13")], variables
