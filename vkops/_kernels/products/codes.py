"""Numbers that the planners and the shaders of products share."""

from enum import IntEnum, auto


class Access(IntEnum):
    """How an operand's vectors are loaded, fastest first."""

    VECTORS = 0
    WORDS = auto()
    SHIFTED_WORDS = auto()  # contiguous, but starting anywhere in a word
    ELEMENTS = auto()


class Rounding(IntEnum):
    """How an int32 sum is brought to the output's scale."""

    NONE = 0
    FIXED_POINT = auto()
    FLOAT64 = auto()
    FLOAT32 = auto()
