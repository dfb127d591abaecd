"""The dtypes that tensors have. build_shaders.py runs this file, so it imports nothing of ours."""

from typing import NamedTuple

KINDS = ("bool", "signed", "unsigned", "float", "complex")


class Row(NamedTuple):
    kind: str
    bits: int  # on the device
    ordinal: int = 0  # among those of its kind and its number of bytes

    @property
    def code(self) -> int:
        """Its TYPE_ in the shaders: 3 bits of kind, 2 of ordinal, and 3 of its bytes' logarithm."""
        return KINDS.index(self.kind) | self.ordinal << 3 | max(self.bits, 8).bit_length() - 4 << 5


TABLE = {
    "bool": Row("bool", 8),
    "int8": Row("signed", 8),
    "uint8": Row("unsigned", 8),
    "int16": Row("signed", 16),
    "uint16": Row("unsigned", 16),
    "int32": Row("signed", 32),
    "uint32": Row("unsigned", 32),
    "int64": Row("signed", 64),
    "uint64": Row("unsigned", 64),
    "float16": Row("float", 16),
    "bfloat16": Row("float", 16, 1),
    "float32": Row("float", 32),
    "float64": Row("float", 64),
    "complex64": Row("complex", 64),
    "complex128": Row("complex", 128),
    "int4": Row("signed", 4, 1),
    "uint4": Row("unsigned", 4, 1),
}
