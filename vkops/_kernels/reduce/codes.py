"""Numbers that the planners share with shaders/reduce/."""

from enum import IntEnum, auto


class Fold(IntEnum):
    """What a reduction keeps as it goes."""

    FLOAT_SUM = 0
    INTEGER_SUM = auto()  # 32 bits, wrapping
    WIDE_SUM = auto()  # 64 bits
    EXTREME = auto()
    WIDE_EXTREME = auto()  # of 64-bit elements
    EXTREME_AT = auto()  # the extreme, and the first place that holds it
    TRUTH = auto()
    INTEGER_PRODUCT = auto()  # wrapping
    WIDE_PRODUCT = auto()
    FLOAT_PRODUCT = auto()  # a mantissa and an exponent
    MOMENTS = auto()  # the sum, and the sum of squares
    DOUBLE_SUM = auto()
    DOUBLE_MANTISSA = auto()  # of the product; a state has no room for its exponent


class Finish(IntEnum):
    """What a pass stores."""

    STATE = 0  # for a later pass
    PLAIN = auto()
    MEAN = auto()
    RESCALED = auto()  # a quantized sum or mean


class Mask(IntEnum):
    """What a pass over rows drops of the loads that run past a chunk's end."""

    NONE = 0  # none does
    REPEATS = auto()  # nothing, as reading an element again changes no maximum
    LOADS = auto()
    LANES = auto()


class Stage(IntEnum):
    """What a dispatch does of a softmax whose lines are in parts."""

    ALL = 0
    PEAKS = auto()
    TOTALS = auto()
    SHARES = auto()


class Blend(IntEnum):
    """How a resize combines the pixels around a sample."""

    NEAREST = 0
    FLOAT = auto()
    FIXED = auto()
