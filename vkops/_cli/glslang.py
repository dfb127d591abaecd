"""Install glslang, which compiles the GLSL of your own kernels, into the user's cache. It needs no
root, and vkops uses it whenever there is none on PATH."""

import argparse

from vkops._cli import installing
from vkops._downloads import GLSLANG

add_arguments = installing.add_action


def run(arguments: argparse.Namespace) -> None:
    installing.install(GLSLANG)
