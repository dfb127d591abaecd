"""Lavapipe and a Vulkan loader in the user's cache, as `vkops driver install` puts them there."""

from pathlib import Path

from vkops._downloads import DRIVER


def loader() -> Path:
    return DRIVER.folder / "lib" / "libvulkan.so.1"


def manifests() -> list[Path]:
    return sorted(DRIVER.folder.glob("share/vulkan/icd.d/lvp_icd*.json"))
