"""NumPy's and the Array API's other names for elementwise ops."""

from vkops._ops.elementwise import binary, bitwise, float_pairs, functions, unary
from vkops._ops.elementwise.rows import renamed

__all__ = [
    "absolute",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_right_shift",
    "mod",
    "pow",
    "true_divide",
]

absolute = renamed(unary.abs, "absolute")
arccos = renamed(functions.acos, "arccos")
arccosh = renamed(functions.acosh, "arccosh")
arcsin = renamed(functions.asin, "arcsin")
arcsinh = renamed(functions.asinh, "arcsinh")
arctan = renamed(functions.atan, "arctan")
arctan2 = renamed(float_pairs.atan2, "arctan2")
arctanh = renamed(functions.atanh, "arctanh")
bitwise_invert = renamed(bitwise.invert, "bitwise_invert")
bitwise_left_shift = renamed(bitwise.left_shift, "bitwise_left_shift")
bitwise_right_shift = renamed(bitwise.right_shift, "bitwise_right_shift")
mod = renamed(binary.remainder, "mod")
pow = renamed(binary.power, "pow")
true_divide = renamed(binary.divide, "true_divide")
