"""Install lavapipe, a Vulkan driver that runs on the CPU, into the user's cache. It needs no
root, and vkops uses it whenever the system has no device of its own."""

import argparse
import sys

from vkops._cli.output import plain
from vkops._runtime import software_driver
from vkops._runtime.discovery import devices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["install"], help="download it from conda-forge")


def run(arguments: argparse.Namespace) -> None:
    version = software_driver.install(show_progress=sys.stderr.isatty())
    print(f"Installed lavapipe {version} in {plain(str(software_driver.folder()))}", flush=True)
    print(f"The best device is now {plain(devices()[0].name)}")
