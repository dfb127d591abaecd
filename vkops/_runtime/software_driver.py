"""Lavapipe and a Vulkan loader in the user's cache, as `vkops driver install` puts them there."""

from pathlib import Path

from vkops._errors import DeviceError

_DRIVER = "mesa-lavapipe"
_PACKAGES = (f"{_DRIVER} 26.*", "libvulkan-loader")


def folder() -> Path:
    import platformdirs  # only needed when the system has no device

    return platformdirs.user_cache_path("vkops") / "driver"


def loader() -> Path:
    return folder() / "lib" / "libvulkan.so.1"


def manifests() -> list[Path]:
    return sorted(folder().glob("share/vulkan/icd.d/lvp_icd*.json"))


def install(*, show_progress: bool = False) -> str:
    """Install the driver from conda-forge, or bring it up to date, and return its version."""
    import asyncio

    import rattler

    async def fetch() -> str:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], _PACKAGES, virtual_packages=virtual)
        await rattler.install(records, folder(), show_progress=show_progress)
        return next(str(each.version) for each in records if each.name.normalized == _DRIVER)

    try:
        return asyncio.run(fetch())
    except Exception as error:  # rattler's exceptions have no base class of their own
        cause = " ".join(str(error).split())
        raise DeviceError(
            f"could not install lavapipe from conda-forge into {folder()} ({cause}); check the "
            "connection and that folder, or install your system's mesa-vulkan-drivers package"
        ) from error
