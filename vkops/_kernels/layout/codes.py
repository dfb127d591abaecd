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
    CONTIGUOUS_WORDS = auto()
    CONTIGUOUS_VECTORS = auto()  # the two around a run; a CPU would pay for each of their words
    STRIDED_RUNS = auto()


class Push(IntEnum):
    """Room in the push constants."""

    MAP_WORDS = 24
    PICK_MAP_WORDS = 23
    SCATTER_MAP_WORDS = 21


class Fault(IntEnum):
    """What a kernel reports: an index out of range, or a condition that does not hold."""

    SIGNED = 1
    UNSIGNED = auto()
    CONDITION = auto()


class Place(IntEnum):
    """A pick's place is where its arrays of indices lead, together."""

    DROPPED = 2**31 - 1


class Accumulate(IntEnum):
    """Up to a block of values for one element are always added one by one, as in NumPy."""

    BLOCK = 1024


class Combine(IntEnum):
    """How the values for one element accumulate."""

    ADD = 0
    MULTIPLY = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
