"""Linear algebra, as in `numpy.linalg` and the Array API."""

from vkops._errors import LinAlgError
from vkops._ops.linalg.eigen import eig, eigh, eigvals, eigvalsh
from vkops._ops.linalg.matmul import matmul
from vkops._ops.linalg.matrices import (
    diagonal,
    matrix_norm,
    matrix_power,
    multi_dot,
    norm,
    outer,
    trace,
    vector_norm,
)
from vkops._ops.linalg.products import cross, tensordot, vecdot
from vkops._ops.linalg.qr import qr
from vkops._ops.linalg.singular import cond, lstsq, matrix_rank, pinv, svd, svdvals
from vkops._ops.linalg.systems import cholesky, det, inv, slogdet, solve, tensorinv, tensorsolve
from vkops._ops.manipulation.shape import matrix_transpose

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]
