"""Mesa's GPU drivers on stubs of the kernel's interface.

They report a chip's true features and limits and compile to its machine code, but run nothing.
"""

import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import toolchain
from ci.commands import run

_FOLDER = toolchain.CACHE / "mesa-drivers"
_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"
_RELEASE = "trixie"  # its backports have Mesa 26


class Chip(NamedTuple):
    driver: str
    stub: str
    variables: dict[str, str]


CHIPS = {
    "ampere": Chip("nouveau", "nouveau", {"NOUVEAU_CHIPSET": "170"}),
    "turing": Chip("nouveau", "nouveau", {"NOUVEAU_CHIPSET": "162"}),
    "rdna4": Chip("radeon", "amdgpu", {"AMDGPU_GPU_ID": "gfx1201"}),
    "rdna3": Chip("radeon", "amdgpu", {"AMDGPU_GPU_ID": "navi31"}),
    "vega": Chip("radeon", "amdgpu", {"AMDGPU_GPU_ID": "renoir"}),
    "adreno": Chip("freedreno", "freedreno", {"FD_GPU_ID": "740"}),
    "m1": Chip("asahi", "asahi", {}),
}


def fetch() -> None:
    """Unpack Debian's drivers, with the C library that they need, into the user's cache."""
    if _FOLDER.exists():
        return
    # Which mirror apt uses, whether or not it has fetched its lists.
    known = run(Path.cwd(), "apt-get", "--print-uris", "update")
    mirror = re.search(r"'(\S+/debian/)dists/", known)
    if mirror is None or platform.machine() != "x86_64":
        raise OSError("Mesa's GPU drivers come from Debian on x86-64; use a container of it")
    _FOLDER.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_FOLDER.parent) as name:
        scratch = Path(name)
        for folder in ("lists", "archives"):
            (scratch / folder / "partial").mkdir(parents=True)
        (scratch / "status").touch()
        suites = (_RELEASE, f"{_RELEASE}-backports")
        lines = (f"deb [signed-by={_KEYS}] {mirror[1]} {suite} main\n" for suite in suites)
        (scratch / "sources.list").write_text("".join(lines))
        apt = [
            *("apt-get", "-qq", f"-oDir::Etc::SourceList={scratch}/sources.list"),
            *("-oDir::Etc::SourceParts=-", f"-oDir::State={scratch}", f"-oDir::Cache={scratch}"),
            f"-oDir::State::status={scratch}/status",
        ]
        run(scratch, *apt, "update")
        only = ("--download-only", "--no-install-recommends", "-t", suites[1])
        run(scratch, *apt, *only, "install", "mesa-vulkan-drivers", "mesa-drm-shim")
        for package in scratch.glob("archives/*.deb"):
            run(scratch, "dpkg", "--extract", str(package), "unpacked")
        (scratch / "unpacked").rename(_FOLDER)


def python_on(name: str, *argv: str, **variables: str) -> subprocess.CompletedProcess[str]:
    """Run Python with this chip as its only device."""
    chip, libraries = CHIPS[name], _FOLDER / "usr/lib/x86_64-linux-gnu"
    inherited = {key: text for key, text in os.environ.items() if not key.startswith("VKOPS_D")}
    variables |= chip.variables | {
        "VK_DRIVER_FILES": str(_FOLDER / f"usr/share/vulkan/icd.d/{chip.driver}_icd.json"),
        "MESA_SHADER_CACHE_DISABLE": "true",
        "NVK_I_WANT_A_BROKEN_VULKAN_DRIVER": "1",
    }
    loader = [str(libraries / "ld-linux-x86-64.so.2"), "--library-path", str(libraries)]
    stub = ["--preload", str(libraries / f"lib{chip.stub}_noop_drm_shim.so")]
    return subprocess.run(
        [*loader, *stub, sys.executable, *argv],
        env=inherited | variables,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
