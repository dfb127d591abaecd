"""Numbers that the planner and shaders/random/ share."""

from enum import IntEnum, auto


class Law(IntEnum):
    """How a draw's values are distributed."""

    UNIFORM = auto()
    NORMAL = auto()
    INTEGER = auto()  # of at most 2**32 choices
    LONG_INTEGER = auto()
