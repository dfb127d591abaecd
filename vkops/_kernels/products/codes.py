"""Numbers that the planners and the shaders of products share."""

from enum import IntEnum, auto


class Access(IntEnum):
    """How an operand's vectors are loaded, fastest first."""

    VECTORS = 0
    SHIFTED = auto()  # contiguous, but starting anywhere
    WORDS = auto()
    ELEMENTS = auto()


class Rounding(IntEnum):
    """How a sum is brought to the output's scale."""

    NONE = 0
    FIXED_POINT = auto()
    SMALL_FIXED_POINT = auto()  # the same, where sums too large for small_rescale() saturate
    FLOAT64 = auto()
    FLOAT32 = auto()
    SHORT_MULTIPLIER = auto()  # what FIXED_POINT is for 64-bit sums


class Part(IntEnum):
    """What is multiplied of each element of x."""

    WHOLE = 0
    LOW_BYTE = auto()
    HIGH_BYTE = auto()
