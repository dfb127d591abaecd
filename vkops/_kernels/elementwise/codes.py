"""Numbers that the elementwise planner and shaders/elementwise/ share."""

from enum import IntEnum, auto


class Op(IntEnum):
    """What a step computes. Each domain's shader has a case for the ops that it serves.

    There is room for 63: a program has a bit for each in two 32-bit constants.
    """

    CONVERT = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    FLOOR_DIVIDE = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    SQUARED_DIFFERENCE = auto()
    POWER = auto()
    QUANTIZE = auto()
    DEQUANTIZE = auto()
    REAL_ADD = auto()
    REAL_MULTIPLY = auto()
    REAL_SQUARED_DIFFERENCE = auto()
    REMAINDER = auto()
    ABS = auto()
    NEGATIVE = auto()
    SIGN = auto()
    FLOOR = auto()
    CEIL = auto()
    ROUND = auto()
    ROUND_TO_DECIMALS = auto()
    ROUND_TO_MULTIPLE = auto()
    EXP = auto()
    LOG = auto()
    SQRT = auto()
    RSQRT = auto()
    SIN = auto()
    COS = auto()
    TANH = auto()
    SIGMOID = auto()
    HARD_SWISH = auto()
    GELU = auto()
    APPROXIMATE_GELU = auto()
    PRELU = auto()
    COMPARE = auto()
    LOGICAL = auto()
    IS_NAN = auto()
    IS_INFINITE = auto()
    IS_FINITE = auto()
    WHERE = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    LEFT_SHIFT = auto()
    RIGHT_SHIFT = auto()


class Domain(IntEnum):
    """The arithmetic that a step works in."""

    FLOAT = 0
    INTEGER = auto()
    QUANTIZED = auto()
    TABLE = auto()  # the first source's 8 or 16 bits pick one of the second's entries
    PREDICATE = auto()
    BITS = auto()
    RAMP = auto()


class Order(IntEnum):
    """How a value compares with another: the rows of a comparison's truth table."""

    LESS = 0
    EQUAL = auto()
    GREATER = auto()
    NONE = auto()  # one is NaN


class Access(IntEnum):
    """How an invocation reads an operand."""

    NONE = 0  # unused, or a table that a step reads itself
    CONTIGUOUS = auto()  # the vectors at the output's own position
    RUN = auto()  # vectors, at a position computed once
    REPEATED = auto()  # one element, at a position computed once
    GATHER = auto()  # each element at its own position
    PICK = auto()  # likewise, from an operand that is all in one vector


class Source(IntEnum):
    """Where a step's source is: an operand's number, or one of these plus a number."""

    STEP = 8
    WORD = 16
    INDEX = 255


class Room(IntEnum):
    """What one dispatch has room for."""

    WORDS = 30
    STEPS = 8


class StepField(IntEnum):
    """The first bit of each field of a step's constant."""

    OP = 0
    DOMAIN = 8
    A_TYPE = 12
    B_TYPE = 16
    C_TYPE = 20
    TYPE = 24
    SATURATES = 28
    CLAMPS = 29


class OperandField(IntEnum):
    """The first bit of each field of an operand's constant."""

    ACCESS = 0
    TYPE = 4
    AXES = 8


class Quantized(IntEnum):
    """The order of a quantized step's parameters."""

    LOW = 0
    HIGH = auto()
    ZERO = auto()
    A_ZERO = auto()
    B_ZERO = auto()
    OWN = auto()


class Headroom(IntEnum):
    """How far LiteRT shifts operands left before it brings them to one scale."""

    ADD_8 = 20
    ADD_16 = 15
    SQUARED_DIFFERENCE = 7
