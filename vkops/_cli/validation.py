"""Install Vulkan's validation layer into the user's cache. It needs no root, and
`pytest --vk-validation` then uses it."""

import argparse

from vkops._cli import installing
from vkops._downloads import VALIDATION

add_arguments = installing.add_action


def run(arguments: argparse.Namespace) -> None:
    installing.install(VALIDATION)
