"""Numbers that the elementwise planner and shaders/elementwise/ share."""

from enum import IntEnum, auto


class Op(IntEnum):
    """What a step computes, of at most 255. Each domain's shader has a case for its ops."""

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
    CUBE = auto()
    QUANTIZE = auto()
    DEQUANTIZE = auto()
    FITTED = auto()
    FITTED_BY_SIGN = auto()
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
    TRUNCATE = auto()
    ATAN2 = auto()
    HYPOT = auto()
    LOGADDEXP = auto()
    COPY_SIGN = auto()
    NEXT_AFTER = auto()
    HAS_SIGN = auto()
    ACOS = auto()
    ACOSH = auto()
    ASIN = auto()
    ASINH = auto()
    ATAN = auto()
    ATANH = auto()
    COSH = auto()
    ERF = auto()
    ERFC = auto()
    EXPM1 = auto()
    LOG10 = auto()
    LOG1P = auto()
    LOG2 = auto()
    RECIPROCAL = auto()
    SILU = auto()
    SINH = auto()
    TAN = auto()
    FIRST_OF_PAIR = auto()  # these three move values between lanes; see pairs.py
    SECOND_OF_PAIR = auto()
    SWAP_PAIR = auto()


class Domain(IntEnum):
    """The arithmetic that a step works in."""

    FLOAT = 0
    FUNCTION = auto()  # smooth functions of one float
    INTEGER = auto()
    QUANTIZED = auto()
    TABLE = auto()  # the first source's 8 or 16 bits pick one of the second's entries
    PREDICATE = auto()
    BITS = auto()
    RAMP = auto()
    # The forms of those for 64-bit integers, and then for float64. Other domains take a 64-bit
    # source as a float32.
    LONG = auto()
    LONG_BITS = auto()
    LONG_COMPARISON = auto()
    LONG_RAMP = auto()
    DOUBLE = auto()
    DOUBLE_FUNCTION = auto()
    DOUBLE_PREDICATE = auto()


class Order(IntEnum):
    """How a value compares with another: the rows of a comparison's truth table."""

    LESS = 0
    EQUAL = auto()
    GREATER = auto()
    NONE = auto()  # one is NaN


class Read(IntEnum):
    """How an invocation reads an operand."""

    NONE = 0  # unused, or a table that a step reads itself
    CONTIGUOUS = auto()  # the vectors at the output's own position
    RUN = auto()  # vectors, at a position computed once
    REPEATED = auto()  # one element, at a position computed once
    STEPPED = auto()  # evenly spaced elements, from a position computed once
    GATHER = auto()  # each element at its own position
    CYCLE = auto()  # bytes that repeat along the output, a word at a time
    PICK = auto()  # each element, from an operand that is all in one vector


class Slot(IntEnum):
    """Where a step's source is: at an operand's number, at one of these, or past one of them."""

    INDEX = 10
    SUPPLIED = 11
    SIBLING = 12  # what a sibling product supplies
    STEP = 13
    WORD = 37


class Room(IntEnum):
    """What one chain has room for: on its own, beside another kernel, and with no buffer."""

    STEPS = 16
    WORDS = 216
    OPERANDS = 10
    EMBEDDED_OPERANDS = 4
    PUSHED_WORDS = 30
    PUSHED_OPERANDS = 3
    # With several outputs. More steps would take drivers too long to build.
    OUTPUTS = 4
    SEVERAL_STEPS = 24
    SEVERAL_OPERANDS = 7


class StepField(IntEnum):
    """The first bit of each field of a step's constant."""

    OP = 0
    DOMAIN = 8
    SATURATES = 16
    CLAMPS = 17


class OperandField(IntEnum):
    """The first bit of each field of an operand's constant."""

    READ = 0
    TYPE = 4
    BOUND = 12
    AXES = 13
    VIEW = 23  # where its parameters start; 0 if it is dense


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
