"""Numbers that Python and the shaders share.

build_shaders.py turns every enum in every `codes.py` below this folder into `#define`s, in a
header named after that file's folder: `Grid.ROW` here is `GRID_ROW` in "kernels_codes.glsl".
It runs these files alone, so they import nothing but the standard library.
"""

from enum import IntEnum, auto


class Grid(IntEnum):
    """How workgroups are laid out where one row cannot hold them."""

    ROW = 2**15


class Law(IntEnum):
    """How a draw's values are distributed."""

    UNIFORM = auto()
    NORMAL = auto()
    INTEGER = auto()  # of at most 2**32 choices
    LONG_INTEGER = auto()
    LOG_GAMMA = auto()  # the logarithm of a value of the gamma law
    POISSON = auto()
    BINOMIAL = auto()
