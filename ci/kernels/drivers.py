"""Mesa's GPU drivers on stubs of the kernel's interface.

They report a chip's true features and limits and compile to its machine code, but run nothing.
"""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from ci import debian


class Chip(NamedTuple):
    driver: str
    stub: str
    variables: dict[str, str]


_MATRIX2 = {"radv_cooperative_matrix2_nv": "true"}  # AMD's driver hides the extension by default
CHIPS = {
    "ampere": Chip("nouveau", "nouveau", {"NOUVEAU_CHIPSET": "170"}),
    "turing": Chip("nouveau", "nouveau", {"NOUVEAU_CHIPSET": "162"}),
    "rdna4": Chip("radeon", "amdgpu", {"AMDGPU_GPU_ID": "gfx1201", **_MATRIX2}),
    "rdna3": Chip("radeon", "amdgpu", {"AMDGPU_GPU_ID": "navi31", **_MATRIX2}),
    "vega": Chip("radeon", "amdgpu", {"AMDGPU_GPU_ID": "renoir"}),
    "adreno": Chip("freedreno", "freedreno", {"FD_GPU_ID": "740"}),
    "m1": Chip("asahi", "asahi", {}),
}


def fetch() -> Path:
    return debian.unpacked("mesa-drivers", "mesa-vulkan-drivers", "mesa-drm-shim")


def python_on(name: str, *argv: str, **variables: str) -> subprocess.CompletedProcess[str]:
    """Run Python with this chip as its default device, and lavapipe as its only other one."""
    chip, folder = CHIPS[name], fetch()
    inherited = {key: text for key, text in os.environ.items() if not key.startswith("VKOPS_D")}
    manifests = (folder / f"usr/share/vulkan/icd.d/{n}_icd.json" for n in (chip.driver, "lvp"))
    variables |= chip.variables | {
        "VK_DRIVER_FILES": os.pathsep.join(map(str, manifests)),
        "MESA_SHADER_CACHE_DISABLE": "true",
        "NVK_I_WANT_A_BROKEN_VULKAN_DRIVER": "1",
    }
    return subprocess.run(
        [*debian.python(folder, f"lib{chip.stub}_noop_drm_shim.so"), *argv],
        env=inherited | variables,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
