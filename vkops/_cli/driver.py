"""Install lavapipe, a Vulkan driver that runs on the CPU, into the user's cache. It needs no
root, and vkops uses it whenever the system has no device of its own."""

import argparse

from vkops._cli import installing
from vkops._cli.output import plain
from vkops._downloads import DRIVER
from vkops._runtime.discovery import devices

add_arguments = installing.add_action


def run(arguments: argparse.Namespace) -> None:
    installing.install(DRIVER)
    print(f"The best device is now {plain(devices()[0].name)}")
