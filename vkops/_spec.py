"""A tensor without data, and the limits on its size."""

from __future__ import annotations

import math
import sys
import threading
from typing import NoReturn, final
from weakref import WeakValueDictionary

from numpy.typing import DTypeLike

from vkops._arguments import Shape, ShapeLike, integers
from vkops._dtypes import FOUR_BIT_DTYPES, DType, as_dtype, byte_count
from vkops._errors import LimitError, ShapeError
from vkops._quant import Quant, as_quant, fitted

MAX_RANK = 10
MAX_ELEMENTS = 2**31 - 1  # shaders index with 32-bit integers
MAX_BYTES = 2**32 - 2**16  # Kompute holds a buffer's size in 32 bits

_interned: WeakValueDictionary[tuple[Shape, DType, Quant | None], Spec] = WeakValueDictionary()
interning = threading.RLock()
_PLAIN = frozenset({int})


@final
class Spec:
    """A tensor without its data: what `vk.validate` takes, and `Tensor.spec` gives.

    It is made as `Spec(shape, dtype, quant=None)`, cannot be changed, and is hashable. Its
    attributes mean what a tensor's do.

    >>> vk.Spec((2, 3), "float16").nbytes
    12
    """

    # Equal specs are one object, so looking a plan up hashes and compares only addresses.
    __slots__ = ("__weakref__", "dtype", "nbytes", "ndim", "quant", "shape", "size")

    shape: Shape
    dtype: DType
    quant: Quant | None
    ndim: int
    size: int
    nbytes: int

    def __new__(cls, shape: ShapeLike, dtype: DTypeLike, quant: Quant | None = None) -> Spec:
        if type(shape) is not tuple or not _PLAIN.issuperset(map(type, shape)):
            shape = integers("shape", shape)
        dtype = as_dtype(dtype)
        if shape and min(shape) < 0:
            raise ShapeError(f"shape {shape} has a negative size")
        if quant is not None:
            quant = fitted(as_quant("quant", quant), shape, dtype)
        if (known := _interned.get(key := (shape, dtype, quant))) is not None:
            return known
        spec, size = object.__new__(cls), math.prod(shape)
        values = dtype, byte_count(dtype, size), len(shape), quant, shape, size
        for fill, value in zip(_FILLERS, values, strict=True):
            fill(spec, value)
        with interning:
            return _interned.setdefault(key, spec)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a Spec cannot be changed; make a new one")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        quant = "" if self.quant is None else f", {self.quant}"
        return f"Spec({self.shape}, '{self.dtype}'{quant})"


_FILLERS = [getattr(Spec, name).__set__ for name in Spec.__slots__[1:]]


def is_compressed(spec: Spec) -> bool:
    """Whether it has 4-bit elements or scales in blocks, which only a few ops take."""
    return spec.dtype in FOUR_BIT_DTYPES or bool(spec.quant and spec.quant.block_size)


def check_limits(spec: Spec) -> Spec:
    """`spec`, if a tensor can be that large on any device."""
    if spec.ndim > MAX_RANK:
        raise LimitError(f"rank {spec.ndim} is past the limit of {MAX_RANK}; merge some axes")
    # NumPy refuses an empty array whose other sizes multiply past its own range.
    beyond_numpy = math.prod(filter(None, spec.shape)) * spec.dtype.itemsize > sys.maxsize
    if max((spec.size, *spec.shape)) > MAX_ELEMENTS or beyond_numpy:
        raise LimitError(
            f"shape {spec.shape} is past the limit of {MAX_ELEMENTS:,} elements; work in pieces"
        )
    if spec.nbytes > MAX_BYTES:
        raise LimitError(
            f"{spec.dtype} of shape {spec.shape} takes {spec.nbytes:,} bytes, past the limit of "
            f"{MAX_BYTES:,}; work in pieces"
        )
    return spec
