"""All that differs between operating systems. The build runs it too, so it imports none of ours."""

import errno
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import mmap


class System(NamedTuple):
    loader: str  # the file of Vulkan's loader
    layer: str  # that of its validation layer
    driver_advice: str  # how to get a driver for a GPU
    glslang_advice: str
    loader_folders: tuple[str, ...] = ()  # where it may be, beside those that the system searches
    gpu_packages: tuple[str, ...] = ()  # from conda-forge, where the system has no driver itself
    # Where conda-forge's packages put their files.
    prefix: str = ""
    libraries: str = "lib"
    layer_manifests: str = "share/vulkan/explicit_layer.d"


SYSTEMS = {
    "linux": System(
        "libvulkan.so.1",
        "libVkLayer_khronos_validation.so",
        "install your GPU's Vulkan driver and loader (on Debian, mesa-vulkan-drivers, libvulkan1)",
        "install your system's package (on Debian, glslang-tools)",
    ),
    "darwin": System(
        "libvulkan.1.dylib",
        "libVkLayer_khronos_validation.dylib",
        "run `brew install molten-vk vulkan-loader`",
        "run `brew install glslang`",
        loader_folders=("/opt/homebrew/lib", "/usr/local/lib"),  # Homebrew's, and the Vulkan SDK's
        gpu_packages=("moltenvk >=1.4",),
    ),
    "win32": System(
        "vulkan-1.dll",
        "VkLayer_khronos_validation.dll",
        "install the current driver from your GPU's maker, which includes Vulkan",
        "install the Vulkan SDK",
        prefix="Library",
        libraries="bin",
        layer_manifests="bin",
    ),
}
SYSTEM = SYSTEMS.get(sys.platform, SYSTEMS["linux"])


def is_arm() -> bool:
    return sys.platform != "win32" and os.uname().machine in ("aarch64", "arm64")


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def around_forks(before: Callable[[], object], after: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(before=before, after_in_parent=after, after_in_child=after)


def release_pages(whole: "mmap.mmap") -> None:
    """Those of a file's map. Windows drops them by itself when memory is short."""
    if sys.platform != "win32":
        import mmap

        whole.madvise(mmap.MADV_DONTNEED)


def is_elevated() -> bool:
    """Whether this is an administrator's process, where the loader ignores paths in variables."""
    if sys.platform == "win32":
        import ctypes

        return bool(ctypes.windll.shell32.IsUserAnAdmin())
    return False


def is_closed_pipe(error: BaseException) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.filename is None:
        return error.errno in (errno.EINVAL, errno.EPIPE)
    return isinstance(error, BrokenPipeError)
