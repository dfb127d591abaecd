"""Vulkan's validation layer in this process, with its messages going to a file."""

import ctypes
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vkops._downloads import VALIDATION
from vkops._errors import DeviceError
from vkops._native import Region
from vkops._runtime.device import Device
from vkops._system import SYSTEM, is_elevated
from vkops.testing._indices import MOST_SHADERS, IndexCheck

_MANIFEST = "VkLayer_khronos_validation.json"
_SETTINGS = {
    "validate_sync": "true",
    "syncval_shader_accesses_heuristic": "true",  # or it sees no hazard that involves a shader
    "report_flags": "error,warn",
    "enable_message_limit": "false",  # or a fault would fail only the first tests that have it
    "debug_action": "VK_DBG_LAYER_ACTION_LOG_MSG",
}
_START = re.compile(r"^(?=Validation (?:Error|Warning))", re.MULTILINE)
# The layer also warns of how it has set itself up, which says nothing of any test.
_ABOUT_ITSELF = re.compile(r"Validation Warning: .*\n?vkCreate(Instance|Device)\(\)")


class Layer:
    def __init__(self, folder: Path) -> None:
        self._folder, self._log = folder, folder / "messages.txt"
        self._read_bytes = 0
        self._checks: list[tuple[IndexCheck, Region]] = []
        (folder / _MANIFEST).write_text(_manifest())

    def variables(self) -> dict[str, str]:
        """The environment in which to look for devices, as that is when the layer is loaded."""
        settings = {**_SETTINGS, "log_filename": str(self._log)}
        variables = {f"VK_KHRONOS_VALIDATION_{key.upper()}": text for key, text in settings.items()}
        variables["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
        variables["VK_LAYER_PATH"] = str(self._folder)
        return variables

    def require_loaded(self) -> None:
        if not self._log.exists():
            cure = "run without admin rights" if is_elevated() else "unset VK_LOADER_LAYERS_DISABLE"
            raise DeviceError(f"the Vulkan loader left the layer out; {cure}")

    def check_indices(self, device: Device) -> None:
        """Have all the kernels that `device` builds from now on check theirs."""
        region = device._backend.host_memory(4 * (1 + MOST_SHADERS))
        check = IndexCheck(region.mapped().view(np.uint32), region.address())
        check.strays[:] = 0
        self._checks.append((check, region))
        rewrites: Any = *device._capabilities.rewrites, check
        device._capabilities = replace(device._capabilities, rewrites=rewrites)

    def messages(self) -> list[str]:
        """Those since the last call."""
        with self._log.open("rb") as log:
            log.seek(self._read_bytes)
            news = log.read()
        self._read_bytes += len(news)
        found = map(str.strip, _START.split(news.decode(errors="replace")))
        strays = [f"access out of bounds: {x}" for check, _ in self._checks for x in check.news()]
        return [each for each in found if each and not _ABOUT_ITSELF.match(each)] + strays


def _manifest() -> str:
    """The installed one names its library as if that were the system's."""
    installed = VALIDATION.prefix / SYSTEM.layer_manifests / _MANIFEST
    library = VALIDATION.prefix / SYSTEM.libraries / SYSTEM.layer
    if not (installed.exists() and library.exists()):
        raise DeviceError(f"the validation layer is not installed; {VALIDATION.hint}")
    try:
        ctypes.CDLL(str(library))
    except OSError as error:
        cure = VALIDATION.hint
        if library.with_name("libstdc++.so.6").exists():  # which only Linux's package brings
            setting = f"LD_LIBRARY_PATH={shlex.quote(str(library.parent))}"
            cure = f"if the system's C++ library is older than GCC 14's, set {setting}"
        raise DeviceError(f"the validation layer does not load ({error}); {cure}") from None
    manifest = json.loads(installed.read_bytes())
    manifest["layer"]["library_path"] = str(library)
    return json.dumps(manifest)
