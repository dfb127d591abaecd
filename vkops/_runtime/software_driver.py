"""Where `vkops driver install` puts lavapipe and a Vulkan loader."""

from pathlib import Path


def folder() -> Path:
    import platformdirs  # only needed when the system has no device

    return platformdirs.user_cache_path("vkops") / "driver"


def loader() -> Path:
    return folder() / "lib" / "libvulkan.so.1"


def manifests() -> list[Path]:
    return sorted(folder().glob("share/vulkan/icd.d/lvp_icd*.json"))
