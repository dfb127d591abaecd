"""Runs a command with the test drivers and tools in reach: `python -m ci.with_tools pytest`.

Each is fetched once, into the user's cache, without root. One that cannot be had is left out, and
its tests skip, unless VKOPS_TEST_REQUIRE_ALL is set. The system's own devices stay visible.
"""

import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

import toolchain
from ci.commands import run
from ci.kernels import drivers as gpu_drivers
from vkops import DeviceError
from vkops._downloads import DRIVER
from vkops._runtime import drivers

QUANTIZER = "ai-edge-quantizer==0.10.0"  # what it imports is in requirements.txt


def prepend(variable: str, path: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, (str(path), os.environ.get(variable))))


def add_driver(manifest: Path) -> None:
    # Where the first variable is set, the loader ignores the second.
    variable = "VK_DRIVER_FILES" if os.environ.get("VK_DRIVER_FILES") else "VK_ADD_DRIVER_FILES"
    if str(manifest) not in os.environ.get(variable, "").split(os.pathsep):
        prepend(variable, manifest)


def lavapipe() -> None:
    if not (drivers.installed_manifests() and drivers.installed_loader().exists()):
        DRIVER.install()
    add_driver(drivers.installed_manifests()[0])
    # The loader gets a folder of its own, as its neighbours would replace the system's libraries.
    link = toolchain.CACHE / "loader" / drivers.installed_loader().name
    if not link.exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(drivers.installed_loader())
    prepend("LD_LIBRARY_PATH", link.parent)


def swiftshader() -> None:
    folder = toolchain.CACHE / f"swiftshader-{platform.machine()}"
    manifest = folder / "vk_swiftshader_icd.json"
    if not manifest.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            chromium = unpack_debian_package("chromium-common", Path(scratch)) / "usr/lib/chromium"
            shutil.copy(chromium / "libvk_swiftshader.so", folder)
            shutil.copy(chromium / manifest.name, folder)
    add_driver(manifest)


def unpack_debian_package(name: str, scratch: Path) -> Path:
    """With package lists of its own, apt needs no root and leaves the system as it is."""
    (scratch / "partial").mkdir()
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch}", f"-oDir::Cache={scratch}"]
    run(scratch, *apt, "update")
    run(scratch, *apt, "download", name)
    run(scratch, "dpkg", "--extract", next(scratch.glob("*.deb")).name, "unpacked")
    return scratch / "unpacked"


def validation_layer() -> None:
    prefix = toolchain.conda_prefix("validation", ("vulkan-validation-layers ==1.4.341.0",))
    os.environ["VKOPS_TEST_VALIDATION_LAYER"] = str(prefix)


def glslang() -> None:
    prepend("PATH", toolchain.prefix() / "bin")


def actionlint() -> None:
    prepend("PATH", toolchain.conda_prefix("actionlint", ("actionlint ==1.7.12",)) / "bin")


def quantizer() -> None:
    """It pins an older LiteRT than the tests', so pip cannot put the two in one environment."""
    folder = toolchain.CACHE / QUANTIZER.replace("==", "-")
    if not folder.exists():
        toolchain.CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=toolchain.CACHE) as scratch:
            pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site"]
            run(Path(scratch), *pip, QUANTIZER)
            Path(scratch, "site").rename(folder)
    prepend("PYTHONPATH", folder)


def gpu_compilers() -> None:
    gpu_drivers.fetch()
    os.environ["VKOPS_TEST_GPU_COMPILERS"] = "1"


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    drivers_and_layer = swiftshader, lavapipe, validation_layer
    for provide in (*drivers_and_layer, glslang, actionlint, quantizer, gpu_compilers):
        try:
            provide()
        except (OSError, DeviceError) as error:
            if os.environ.get("VKOPS_TEST_REQUIRE_ALL"):
                sys.exit(f"{provide.__name__} is required, but could not be fetched: {error}")
            print(f"Going on without {provide.__name__}: {error}", file=sys.stderr, flush=True)
    prepend("PATH", Path(sys.executable).parent)
    os.execvp(sys.argv[1], sys.argv[1:])


if __name__ == "__main__":
    main()
