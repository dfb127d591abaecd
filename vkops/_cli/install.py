"""Install a program from conda-forge into the user's cache. It needs no root.

vkops uses lavapipe, a driver that runs on the CPU, whenever the system has no device of its own,
and on a Mac also MoltenVK for its GPU; glslang, which compiles your own kernels, whenever there is
none on PATH; and the validation layer for `pytest --vk-validation`."""

import argparse
import sys

from vkops._cli.options import plain
from vkops._downloads import DRIVER, GLSLANG, VALIDATION
from vkops._runtime.device import devices

DOWNLOADS = {"driver": DRIVER, "glslang": GLSLANG, "validation": VALIDATION}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["install"], help="download it from conda-forge")


def run(arguments: argparse.Namespace) -> None:
    download = DOWNLOADS[arguments.command]
    version = download.install(show_progress=sys.stderr.isatty())
    print(f"Installed {download.title} {version} in {plain(str(download.folder))}", flush=True)
    if download is DRIVER:
        print(f"The best device is now {plain(devices()[0].name)}")
