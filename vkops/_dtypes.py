"""The dtypes that tensors have, and how they promote."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vkops._errors import DTypeError

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = NDArray[Any]

BOOL: DType = np.dtype("bool")
INT8: DType = np.dtype("int8")
UINT8: DType = np.dtype("uint8")
INT16: DType = np.dtype("int16")
UINT16: DType = np.dtype("uint16")
INT32: DType = np.dtype("int32")
UINT32: DType = np.dtype("uint32")
FLOAT16: DType = np.dtype("float16")
FLOAT32: DType = np.dtype("float32")

DTYPES = (BOOL, INT8, UINT8, INT16, UINT16, INT32, UINT32, FLOAT16, FLOAT32)
QUANTIZED_DTYPES = (UINT8, INT8, INT16)
NARROWED = {"f": FLOAT32, "i": INT32, "u": UINT32}  # what 64-bit data becomes, by kind

_BY_KIND_AND_SIZE = {(dtype.kind, dtype.itemsize): dtype for dtype in DTYPES}


def as_dtype(dtype: DTypeLike | None) -> DType:
    """The supported dtype that `dtype` names, in native byte order."""
    names = ", ".join
    try:
        if dtype is None:
            raise TypeError  # NumPy would read it as float64
        asked = np.dtype(dtype)
    except (TypeError, ValueError):
        raise DTypeError(f"{dtype!r} is not a dtype; use {names(map(str, DTYPES))}") from None
    found = _BY_KIND_AND_SIZE.get((asked.kind, asked.itemsize))
    if found is None:
        cure = NARROWED.get(asked.kind) or f"one of {names(map(str, DTYPES))}"
        raise DTypeError(f"dtype {asked} is not supported; use {cure}")
    return found


def promote(*dtypes: DType) -> DType:
    """NumPy's common dtype, with float32 in place of float64."""
    common = np.result_type(*dtypes)
    if common.itemsize <= 4:
        return as_dtype(common)
    if common.kind == "f":
        return FLOAT32
    mix = " and ".join(map(str, dict.fromkeys(dtypes)))
    raise DTypeError(f"no 32-bit dtype holds both {mix}; convert one with astype")


def integer_range(dtype: DType) -> tuple[int, int]:
    """The lowest and highest value of an integer or bool dtype."""
    if dtype == BOOL:
        return 0, 1
    info = np.iinfo(dtype)
    return int(info.min), int(info.max)
