"""Numbers that Python and the shaders share.

build_shaders.py turns every enum in every `codes.py` below this folder into `#define`s, in a
header named after that file's folder: `Type.INT8` here is `TYPE_INT8` in "kernels_codes.glsl".
It runs these files alone, so they import nothing but the standard library.
"""

from enum import IntEnum, auto


class Type(IntEnum):
    """The dtypes, under NumPy's names."""

    BOOL = 0
    INT8 = auto()
    UINT8 = auto()
    INT16 = auto()
    UINT16 = auto()
    INT32 = auto()
    UINT32 = auto()
    FLOAT16 = auto()
    FLOAT32 = auto()
