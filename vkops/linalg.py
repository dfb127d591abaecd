"""Linear algebra, as in `numpy.linalg` and the Array API, without the decompositions."""

import typing as _typing

import numpy as _numpy

from vkops._ops.linalg.matmul import matmul
from vkops._ops.linalg.matrices import (
    diagonal,
    matrix_norm,
    matrix_power,
    norm,
    outer,
    trace,
    vector_norm,
)
from vkops._ops.linalg.products import cross, tensordot, vecdot
from vkops._ops.manipulation.shape import matrix_transpose

__all__ = [
    "cross",
    "diagonal",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_transpose",
    "norm",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        hint = (
            f"; call numpy.linalg.{name} on tensor.numpy()" if name in _numpy.linalg.__all__ else ""
        )
        raise AttributeError(f"module 'vkops.linalg' has no attribute {name!r}{hint}")
