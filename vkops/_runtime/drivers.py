"""Finds Vulkan's adapters: through the system's loader, or else those of `vkops driver install`."""

import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PureWindowsPath

from vkops import _native, _system
from vkops._downloads import DRIVER
from vkops._errors import DeviceError, NoDeviceError
from vkops._system import SYSTEM

_DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")


def installed_loader() -> Path:
    return DRIVER.prefix / SYSTEM.libraries / SYSTEM.loader


def installed_manifests() -> list[Path]:
    return sorted(DRIVER.prefix.glob("share/vulkan/icd.d/*.json"))


def adapters() -> Sequence[_native.Adapter]:
    cause = None
    for search in _searches():
        try:
            return search()
        except DeviceError as error:
            cause = error
    limiting = [
        f"check {name}={os.environ[name]}, " for name in _DRIVER_VARIABLES if name in os.environ
    ]
    raise NoDeviceError(
        f"found no Vulkan device; {''.join(limiting)}{SYSTEM.driver_advice}, or {DRIVER.hint} for "
        f"{'that driver' if SYSTEM.gpu_packages else 'a software driver'} ({cause})"
    )


def _searches() -> Iterator[Callable[[], Sequence[_native.Adapter]]]:
    yield lambda: _usable(SYSTEM.loader)
    for path in (Path(folder, SYSTEM.loader) for folder in SYSTEM.loader_folders):
        if path.exists():
            yield functools.partial(_usable, str(path))
    if manifests := installed_manifests():
        yield functools.partial(_with_added, manifests)
        if _system.is_elevated():
            yield functools.partial(_with_no_loader, manifests[0])


def _usable(library: str) -> Sequence[_native.Adapter]:
    usable = [adapter for adapter in _native.adapters(library) if adapter.queue_family is not None]
    if not usable:
        raise NoDeviceError("no device offers Vulkan 1.1 compute")
    return usable


def _with_added(manifests: Sequence[Path]) -> Sequence[_native.Adapter]:
    """The loader reads this variable as it creates the instance. VK_DRIVER_FILES overrides it."""
    before = os.environ.get("VK_ADD_DRIVER_FILES")
    os.environ["VK_ADD_DRIVER_FILES"] = os.pathsep.join(
        map(str, filter(None, (before, *manifests)))
    )
    try:
        return _usable(str(installed_loader()))
    finally:
        del os.environ["VK_ADD_DRIVER_FILES"]
        if before is not None:
            os.environ["VK_ADD_DRIVER_FILES"] = before


def _with_no_loader(manifest: Path) -> Sequence[_native.Adapter]:
    """A driver's own library answers the same calls. Only layers need the loader."""
    named = json.loads(manifest.read_bytes())["ICD"]["library_path"]
    return _usable(str(DRIVER.prefix / SYSTEM.libraries / PureWindowsPath(named).name))
