"""Questions about dtypes and devices, as NumPy and the Array API ask them."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import choice, is_array
from vkops._dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX64,
    COMPLEX128,
    COMPLEX_DTYPES,
    DTYPES,
    FLOAT16,
    FLOAT64,
    INT64,
    DType,
    as_dtype,
    integer_range,
    is_float,
    is_inexact,
    is_integer,
    kind_of,
    part_dtype,
    promote,
)
from vkops._errors import ArgumentError, DTypeError
from vkops._ops.decorators import op
from vkops._runtime.device import Device, check_device, default_device, devices
from vkops._spec import MAX_RANK
from vkops._tensor import Tensor, TensorLike

Kind: TypeAlias = Literal[
    "bool",
    "signed integer",
    "unsigned integer",
    "integral",
    "real floating",
    "complex floating",
    "numeric",
]
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

_NUMBERS = bool, int, float, complex
_KINDS = {
    "bool": ("bool",),
    "signed integer": ("signed",),
    "unsigned integer": ("unsigned",),
    "integral": ("signed", "unsigned"),
    "real floating": ("float",),
    "complex floating": ("complex",),
    "numeric": ("signed", "unsigned", "float", "complex"),
}


class FloatInfo(NamedTuple):
    """What `finfo` returns."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    tiny: float  # NumPy's other name for it
    resolution: float
    dtype: DType


class IntegerInfo(NamedTuple):
    """What `iinfo` returns."""

    bits: int
    max: int
    min: int
    dtype: DType


@op
def finfo(dtype: DTypeLike | Tensor) -> FloatInfo:
    """The range and precision of a float dtype, or of a tensor's, as Python numbers.

    >>> vk.finfo(vk.float16).max
    65504.0
    """
    found = part_dtype(_named(dtype))
    if not is_float(found):
        raise DTypeError(f"{found} is no float; for integers, use vk.iinfo")
    info = ml_dtypes.finfo(found)
    figures = (float(getattr(info, name)) for name in FloatInfo._fields[1:-1])
    return FloatInfo._make((info.bits, *figures, found))


@op
def iinfo(dtype: DTypeLike | Tensor) -> IntegerInfo:
    """The range of an integer dtype, or of a tensor's.

    >>> vk.iinfo(vk.int8).min
    -128
    """
    found = _named(dtype)
    if not is_integer(found):
        raise DTypeError(f"{found} is no integer; for floats, use vk.finfo")
    lowest, highest = integer_range(found)
    return IntegerInfo((highest - lowest).bit_length(), highest, lowest, found)


@op
def isdtype(dtype: DTypeLike, kind: Kind | DTypeLike | tuple[Kind | DTypeLike, ...]) -> bool:
    """Whether `dtype` is of `kind`: a dtype, the name of a group of them, or any of a tuple.

    >>> vk.isdtype(vk.uint8, ("integral", "real floating"))
    True
    """
    found = _named(dtype)
    if isinstance(kind, tuple):
        return any(isdtype(found, each) for each in kind)
    if not isinstance(kind, str):
        return found == _named(kind)
    return kind_of(found) in _KINDS[choice("kind", kind, _KINDS)]


@op
def result_type(*arrays_and_dtypes: TensorLike | DTypeLike) -> DType:
    """The dtype that these tensors, dtypes and Python numbers promote to, as in `add`.

    >>> vk.result_type(vk.int8, vk.uint8, 1)
    dtype('int16')
    """
    if not arrays_and_dtypes:
        raise ArgumentError("pass at least one tensor or dtype")
    numbers = [each for each in arrays_and_dtypes if type(each) in _NUMBERS]
    others = [each for each in arrays_and_dtypes if type(each) not in _NUMBERS]
    common = promote(BOOL, *(as_dtype(_named(each)) for each in others))
    if complex in map(type, numbers):
        return promote(common, COMPLEX64) if is_inexact(common) else COMPLEX128
    if float in map(type, numbers) and not is_inexact(common):
        return as_dtype(float)
    return as_dtype(int) if int in map(type, numbers) and common == BOOL else common


@op
def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, casting: Casting = "safe") -> bool:
    """Whether `to` holds every value of the dtype or tensor `from_`. `casting` is as in NumPy.

    >>> vk.can_cast(vk.uint8, vk.int16), vk.can_cast(vk.int32, vk.float32)
    (True, False)
    """
    choice("casting", casting, ("no", "equiv", "safe", "same_kind", "unsafe"))
    return np.can_cast(_named(from_), _named(to), casting)


def _named(value: Any) -> DType:
    """Any dtype, also one that no tensor has."""
    if is_array(value):
        value = getattr(value, "dtype", value)
    try:
        return as_dtype(value) if value is None else np.dtype(value)
    except (TypeError, ValueError):
        return as_dtype(value)  # for its error


class Inspection:
    """The Array API's questions about vkops. All devices have the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        """Which of the standard's optional parts there are."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        """As `vk.default_device`."""
        return default_device()

    def devices(self) -> tuple[Device, ...]:
        """As `vk.devices`."""
        return tuple(devices())

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        """What Python's numbers become, and what indices are."""
        check_device(device)
        return {
            "real floating": FLOAT64,
            "complex floating": COMPLEX128,
            "integral": INT64,
            "indexing": INT64,
        }

    def dtypes(
        self, *, device: Device | None = None, kind: Kind | tuple[Kind, ...] | None = None
    ) -> dict[str, DType]:
        """The dtypes of `kind` that both vkops and the standard have, by name."""
        check_device(device)
        standard = (each for each in (*DTYPES, *COMPLEX_DTYPES) if each not in (FLOAT16, BFLOAT16))
        return {each.name: each for each in standard if kind is None or isdtype(each, kind)}


__array_namespace_info__ = Inspection
