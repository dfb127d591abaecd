"""Numbers that the layout planners and shaders share."""

from enum import IntEnum, auto


class Border(IntEnum):
    """What a padded axis holds outside the source, under the names of NumPy's pad modes."""

    NONE = 0
    CONSTANT = auto()
    EDGE = auto()
    REFLECT = auto()
    SYMMETRIC = auto()
    WRAP = auto()


class Walk(IntEnum):
    """How the copy engine fills a vector: unit by unit, or a run of units at a time."""

    UNITS = 0
    CONTIGUOUS_RUNS = auto()
    STRIDED_RUNS = auto()


class Push(IntEnum):
    """Room in the push constants."""

    MAP_WORDS = 24
