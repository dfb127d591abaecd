"""Numbers that Python and the shaders share.

build_shaders.py turns every enum in every `codes.py` below this folder into `#define`s, in a
header named after that file's folder: `Grid.ROW` here is `GRID_ROW` in "kernels_codes.glsl".
It runs these files alone, so they import nothing but the standard library.
"""

from enum import IntEnum


class Grid(IntEnum):
    """How workgroups are laid out where one row cannot hold them."""

    ROW = 2**15
