"""Linear algebra, as in `numpy.linalg` and the Array API, without the decompositions."""

import typing as _typing

import numpy as _numpy

from vkops._ops.algebra import cross, tensordot, vecdot
from vkops._ops.algebra.matrices import diagonal, matrix_power, outer, trace
from vkops._ops.algebra.norms import matrix_norm, norm, vector_norm
from vkops._ops.arranging import matrix_transpose
from vkops._ops.products import matmul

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
        cure = (
            f"; call numpy.linalg.{name} on tensor.numpy()" if name in _numpy.linalg.__all__ else ""
        )
        raise AttributeError(f"module 'vkops.linalg' has no attribute {name!r}{cure}")
