"""The wheel for Windows, by MinGW, under wine. Wine's Vulkan passes calls to our lavapipe."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import toolchain
from ci.platforms import tools, trial
from vkops._runtime import drivers

DEBIAN_PACKAGES = "g++-mingw-w64-x86-64-posix", "wine", "wine64", "xvfb", "xauth"

_WINE = {
    "WINEPREFIX": str(toolchain.CACHE / "wine"),
    "WINEDEBUG": "-all",
    # NumPy needs a function that wine 8's C library lacks, so it gets the one beside python.exe.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=;ucrtbase=n,b",
    "LC_ALL": "C.UTF-8",
}


def check() -> str:
    python = tools.foreign_python("win-64")
    library = python / "libs" / "python3.lib"
    defines = {
        "CMAKE_SYSTEM_NAME": "Windows",
        "CMAKE_CXX_COMPILER": "x86_64-w64-mingw32-g++-posix",
        "Python_INCLUDE_DIR": python / "include",
        "Python_SABI_LIBRARY": library,
        "Python_LIBRARY": library.with_stem("python312"),
        "SKBUILD_SOABI": "",
    }
    wheel = tools.wheel("win_amd64", defines)
    # pip reads requirements' markers as on this system, so it would leave colorama out.
    options = "colorama", "--platform", "win_amd64", "--python-version", "3.12"
    return trial.compared(launcher, wheel, *options)


def launcher(folder: Path) -> tuple[Sequence[str], Mapping[str, str]]:
    python = tools.foreign_python("win-64")
    (python / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)  # it calls what wine 8 lacks
    if not Path(_WINE["WINEPREFIX"]).exists():
        for command in ["wine", "winecfg", "-v", "win10"], ["wineserver", "--wait"]:
            subprocess.run(command, env=os.environ | _WINE, stderr=subprocess.DEVNULL, check=True)
    variables = {
        "VK_DRIVER_FILES": str(drivers.installed_manifests()[0]),
        "PYTHONPATH": f"Z:{folder / 'site'}",
        "WINEPATH": f"Z:{python / 'Library' / 'bin'}",
    }
    # Wine 8 has Vulkan only with a display.
    return ["xvfb-run", "-a", "wine", str(python / "python.exe")], _WINE | variables
