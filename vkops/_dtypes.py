"""The dtypes that tensors have, questions about them, and how they promote.

Ask `is_float` and its kin, never NumPy's `dtype.kind`, which is "V" for the dtypes of ml_dtypes.
"""

import functools
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from vkops._dtype_codes import TABLE
from vkops._errors import DTypeError

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = NDArray[Any]

ROWS = {np.dtype(name): row for name, row in TABLE.items()}

BOOL: DType = np.dtype("bool")
INT4: DType = np.dtype(ml_dtypes.int4)
UINT4: DType = np.dtype(ml_dtypes.uint4)
INT8: DType = np.dtype("int8")
UINT8: DType = np.dtype("uint8")
INT16: DType = np.dtype("int16")
UINT16: DType = np.dtype("uint16")
INT32: DType = np.dtype("int32")
UINT32: DType = np.dtype("uint32")
INT64: DType = np.dtype("int64")
UINT64: DType = np.dtype("uint64")
FLOAT16: DType = np.dtype("float16")
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
COMPLEX64: DType = np.dtype("complex64")
COMPLEX128: DType = np.dtype("complex128")

COMPLEX_DTYPES = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}  # each with the dtype of its parts
# Those that kernels compute in.
DTYPES = tuple(each for each, row in ROWS.items() if row.bits >= 8 and row.kind != "complex")
QUANTIZED_DTYPES = (UINT8, INT8, INT16)
FOUR_BIT_DTYPES = {INT4: INT8, UINT4: UINT8}  # each with the byte that it unpacks to

_HOST_KINDS = {"b": "bool", "i": "signed", "u": "unsigned", "f": "float", "c": "complex"}
_CANONICAL = {dtype: dtype for dtype in ROWS}  # equal dtypes need not be one object
_OWN = frozenset(map(id, ROWS))


def kind_of(dtype: DType) -> str | None:
    """The table's kind, for a dtype such as longdouble too. None if it holds no numbers."""
    row = ROWS.get(dtype)
    return row.kind if row else _HOST_KINDS.get(dtype.kind)


def is_float(dtype: DType) -> bool:
    return kind_of(dtype) == "float"


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def is_inexact(dtype: DType) -> bool:
    """Whether it is a float or complex."""
    return kind_of(dtype) in ("float", "complex")


def is_signed(dtype: DType) -> bool:
    """Whether it is a signed integer."""
    return kind_of(dtype) == "signed"


def is_unsigned(dtype: DType) -> bool:
    return kind_of(dtype) == "unsigned"


def is_integer(dtype: DType) -> bool:
    """Whether it is a signed or an unsigned integer. bool is neither."""
    return kind_of(dtype) in ("signed", "unsigned")


def is_long(dtype: DType) -> bool:
    """Whether it is int64 or uint64."""
    return dtype.itemsize == 8 and is_integer(dtype)


def is_wide(dtype: DType) -> bool:
    """Whether an element takes more than one 32-bit word."""
    return dtype.itemsize > 4


def byte_count(dtype: DType, elements: int) -> int:
    """What that many elements take on the device."""
    return -(-elements * ROWS[dtype].bits // 8)


def as_dtype(dtype: DTypeLike | None) -> DType:
    """The supported dtype that `dtype` names, in native byte order."""
    if id(dtype) in _OWN:
        return dtype  # type: ignore[return-value]
    try:
        if dtype is None:
            raise TypeError  # NumPy would read it as float64
        asked = np.dtype(dtype)
    except (TypeError, ValueError):
        raise DTypeError(f"{dtype!r} is not a dtype; use {_names()}") from None
    found = _CANONICAL.get(asked if asked.isnative else asked.newbyteorder())
    if found is None:
        hint = {"f": "float64", "c": "complex128"}.get(asked.kind, f"one of {_names()}")
        raise DTypeError(f"dtype {asked} is not supported; use {hint}")
    return found


def _names() -> str:
    return ", ".join(map(str, ROWS))


@functools.lru_cache(1024)
def promote(*dtypes: DType) -> DType:
    """NumPy's common dtype. bfloat16 mixes as float16 does."""
    common = np.result_type(*(FLOAT16 if each == BFLOAT16 else each for each in dtypes))
    if common == FLOAT16 and BFLOAT16 in dtypes:
        return FLOAT32 if FLOAT16 in dtypes else BFLOAT16
    return as_dtype(common)


def as_float(dtype: DType) -> DType:
    """A float as it is, and for integers NumPy's choice: the narrowest float that holds them."""
    return dtype if is_inexact(dtype) else promote(dtype, FLOAT16)


def at_least_float32(dtype: DType) -> DType:
    """What results of this float dtype are computed in."""
    return dtype if dtype == FLOAT64 or is_complex(dtype) else FLOAT32


def part_dtype(dtype: DType) -> DType:
    """That of the real and the imaginary parts. A real dtype is its own."""
    return COMPLEX_DTYPES.get(dtype, dtype)


def integer_range(dtype: DType) -> tuple[int, int]:
    """The lowest and highest value of an integer or bool dtype."""
    if dtype == BOOL:
        return 0, 1
    count: int = 2 ** (ROWS[dtype].bits if dtype in ROWS else 8 * dtype.itemsize)
    lowest = -count // 2 if is_signed(dtype) else 0
    return lowest, lowest + count - 1


def value_range(dtype: DType) -> tuple[float, float]:
    """The values that lose to all others in a maximum, and in a minimum."""
    return (-np.inf, np.inf) if is_float(dtype) else integer_range(dtype)
