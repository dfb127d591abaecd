"""Finds the devices, and chooses the default one."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vkops import _native
from vkops._downloads import DRIVER
from vkops._errors import DeviceError, NoDeviceError
from vkops._runtime import software_driver
from vkops._runtime.device import Device, capabilities_of, entered
from vkops._runtime.forks import opening

_BEST_FIRST = ("discrete", "integrated", "virtual", "cpu")
_SYSTEM_LOADER = "libvulkan.so.1"
_DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")

_found: list[Device] = []


def devices() -> list[Device]:
    """The Vulkan devices, best first. Raises NoDeviceError if there is none."""
    if not _found:
        with opening:
            _found[:] = _found or _search()
    return list(_found)


def default_device() -> Device:
    """The device of the innermost `with device:`, else VKOPS_DEVICE's choice, else the best."""
    stack = entered.get()
    return stack[-1] if stack else find_device(os.environ.get("VKOPS_DEVICE", ""))


def synchronize() -> None:
    """Wait until all ops called so far, on any device, have finished."""
    for device in _found:
        device.synchronize()


@functools.lru_cache(16)
def find_device(choice: str) -> Device:
    """The device with this index, or the best one with this text in its name."""
    choice = choice.strip()
    # lavapipe calls its device llvmpipe.
    text = choice.casefold().replace("lavapipe", "llvmpipe")
    found = devices()
    by_index = {str(index): device for index, device in enumerate(found)}
    if choice in by_index:
        return by_index[choice]
    is_index = choice.isdecimal() and len(choice) <= 2  # longer numbers are models, as 4090
    for device in found:
        if not is_index and text in device.name.casefold():
            return device
    listing = "; ".join(f"{index}: {device.name}" for index, device in by_index.items())
    raise NoDeviceError(
        f"no device matches {choice!r}; set VKOPS_DEVICE to an index or to part of a name "
        f"({listing})"
    )


def _search() -> list[Device]:
    disabled = os.environ.get("VKOPS_DISABLE", "").replace(",", " ").lower().split()
    found = [_device(adapter, disabled) for adapter in _adapters()]
    # SwiftShader is the slower of the two software drivers.
    return sorted(found, key=lambda each: (_BEST_FIRST.index(each.kind), "Swift" in each.name))


def _device(adapter: _native.Adapter, disabled: Sequence[str]) -> Device:
    from vkops._runtime.tuned import load_table  # its imports would slow `import vkops`

    capabilities = capabilities_of(adapter).without(disabled)
    return Device(adapter, replace(capabilities, tuned=load_table(capabilities)))


def _adapters() -> Sequence[_native.Adapter]:
    try:
        return _usable_adapters(_SYSTEM_LOADER)
    except DeviceError as error:
        cause = error
    if manifests := software_driver.manifests():
        try:
            with _added_drivers(os.pathsep.join(map(str, manifests))):
                return _usable_adapters(str(software_driver.loader()))
        except DeviceError as error:
            cause = error
    limiting = [
        f"check {name}={os.environ[name]}, " for name in _DRIVER_VARIABLES if name in os.environ
    ]
    raise NoDeviceError(
        f"found no Vulkan device; {''.join(limiting)}install your GPU's Vulkan driver and loader "
        f"(libvulkan1), or {DRIVER.cure} for a software driver ({cause})"
    )


def _usable_adapters(loader: str) -> Sequence[_native.Adapter]:
    usable = [adapter for adapter in _native.adapters(loader) if adapter.queue_family is not None]
    if not usable:
        raise NoDeviceError("no device offers Vulkan 1.1 compute")
    return usable


@contextlib.contextmanager
def _added_drivers(manifests: str) -> Iterator[None]:
    """The loader reads this variable as it creates the instance. VK_DRIVER_FILES overrides it."""
    before = os.environ.get("VK_ADD_DRIVER_FILES")
    os.environ["VK_ADD_DRIVER_FILES"] = os.pathsep.join(filter(None, (before, manifests)))
    try:
        yield
    finally:
        del os.environ["VK_ADD_DRIVER_FILES"]
        if before is not None:
            os.environ["VK_ADD_DRIVER_FILES"] = before
