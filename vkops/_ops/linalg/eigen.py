"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from vkops._arguments import choice
from vkops._dtypes import is_complex
from vkops._errors import LimitError, LinAlgError, NoValuesError
from vkops._kernels.linalg.iterations import LARGEST_EIG, Eigen
from vkops._ops.checks import require
from vkops._ops.decorators import op
from vkops._ops.linalg.batches import adjoint, arranged, as_batch, raising_at_once, run
from vkops._ops.linalg.jacobi import diagonalized
from vkops._ops.logic import isnan
from vkops._ops.operands import has_values
from vkops._tensor import Tensor, TensorLike


class EigResult(NamedTuple):
    """What `eig` and `eigh` return. Column i of the vectors goes with value i."""

    eigenvalues: Tensor
    eigenvectors: Tensor


@op
def eigh(x: TensorLike, UPLO: Literal["L", "U"] = "L") -> EigResult:  # noqa: N803
    """The rising eigenvalues of each symmetric or Hermitian matrix, and orthonormal eigenvectors.

    It reads only the lower triangle, or with "U" the upper one. A vector's sign may not be NumPy's.

    >>> vk.linalg.eigh([[2, 1], [1, 2]]).eigenvalues.tolist()
    [1.0, 3.0]
    """
    return EigResult(*_of_hermitian(x, UPLO, "eigh"))


@op
def eigvalsh(x: TensorLike, UPLO: Literal["L", "U"] = "L") -> Tensor:  # noqa: N803
    """The eigenvalues of `eigh` alone."""
    return _of_hermitian(x, UPLO, "eigvalsh")[0]


def _of_hermitian(x: TensorLike, triangle: str, name: str) -> Sequence[Tensor]:
    a, batch = as_batch(x, is_square=True)
    a = a if choice("UPLO", triangle, ("L", "U", "l", "u")) in "Ll" else adjoint(a)
    with raising_at_once(a):
        found = diagonalized(a, name, is_hermitian=True, has_vectors=name == "eigh")
    return [arranged(each, batch) for each in found if each is not None]


@op
def eig(x: TensorLike) -> EigResult:
    """The eigenvalues of each square matrix, in no set order, and eigenvectors of length 1.

    Both are real if the matrices and all the values are. So for `vk.compile`, make `x` complex.

    >>> vk.linalg.eig([[0, -1], [1, 0]]).eigenvalues.imag.tolist()
    [1.0, -1.0]
    """
    return EigResult(*_of_any(x, "eig"))


@op
def eigvals(x: TensorLike) -> Tensor:
    """The eigenvalues of `eig` alone."""
    return _of_any(x, "eigvals")[0]


def _of_any(x: TensorLike, name: str) -> Sequence[Tensor]:
    a, batch = as_batch(x, is_square=True)
    if a.shape[1] > LARGEST_EIG:
        raise LimitError(
            f"a side of {a.shape[1]:,} is past the limit of {LARGEST_EIG:,}; use eigh if the "
            "matrix is symmetric, or NumPy on x.numpy()"
        )
    if not is_complex(a.dtype) and not has_values(a):
        raise NoValuesError(
            "whether the results are real depends on values, which vk.compile and vk.validate "
            "lack; convert the matrix to a complex dtype"
        )
    with raising_at_once(a):
        found = run(Eigen, a, name == "eig")
        message = "Eigenvalues did not converge; look for NaN and inf in the matrix"
        require(~isnan(found[0].real), name, LinAlgError, message)
    if not is_complex(a.dtype) and not found[0].imag.any():
        found = [each.real for each in found]
    return [arranged(each, batch) for each in found]
