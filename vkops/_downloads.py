"""The programs from conda-forge that the `install` commands put in the user's cache."""

import sys
from pathlib import Path
from typing import NamedTuple

from vkops._errors import DeviceError
from vkops._system import SYSTEM, System

_CONDA_FETCH = Path(__file__).with_name("_conda_fetch.py")


def cache_folder() -> Path:
    import platformdirs  # it would slow `import vkops`

    return platformdirs.user_cache_path("vkops", appauthor=False)


class Download(NamedTuple):
    command: str  # of `vkops COMMAND install`
    title: str
    packages: tuple[str, ...]  # the first is the program itself
    advice: str = ""  # another way to get it

    @property
    def folder(self) -> Path:
        return cache_folder() / self.command

    @property
    def prefix(self) -> Path:
        """The folder that has bin/ and share/."""
        return self.folder / SYSTEM.prefix

    @property
    def hint(self) -> str:
        return f'run `pip install "vkops[cpu]"` and `vkops {self.command} install`'

    def install(self, *, show_progress: bool = False) -> str:
        """Install it, or bring it up to date, and return its version."""
        import json
        import subprocess

        import rattler  # noqa: F401  (a missing extra is then reported as that)

        options = ["--progress"] if show_progress else []
        command = [
            sys.executable,
            "-P",
            "-X",
            "utf8",
            str(_CONDA_FETCH),
            *options,
            str(self.folder),
        ]
        fetch = subprocess.run([*command, *self.packages], stdout=subprocess.PIPE, encoding="utf-8")
        if fetch.returncode:
            cause = fetch.stdout.strip() or f"the download ended with status {fetch.returncode}"
            raise DeviceError(
                f"could not install {self.title} from conda-forge into {self.folder} ({cause}); "
                f"check the connection and that folder{', or ' * bool(self.advice)}{self.advice}"
            )
        return str(json.loads(fetch.stdout)[self.packages[0].split()[0]])


def driver_for(system: System) -> Download:
    title = "MoltenVK" if system.gpu_packages else "lavapipe"
    packages = *system.gpu_packages, "mesa-lavapipe 26.*", "libvulkan-loader"
    return Download("driver", title, packages, system.driver_advice)


DRIVER = driver_for(SYSTEM)
GLSLANG = Download("glslang", "glslang", ("glslang 16.*",), SYSTEM.glslang_advice)
VALIDATION = Download(
    "validation",
    "the validation layer",
    ("vulkan-validation-layers 1.4.341.*",),  # older ones get the sizes of our bindings wrong
)
