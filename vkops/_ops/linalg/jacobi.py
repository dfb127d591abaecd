"""Makes square matrices diagonal by Jacobi's method: small ones by a kernel, others in blocks."""

from typing import NamedTuple

import numpy as np

from vkops import _registry as ops
from vkops._dtypes import INT32, Array, is_complex
from vkops._errors import LinAlgError
from vkops._kernels.dispatch import round_up
from vkops._kernels.faults import Site
from vkops._kernels.linalg.codes import Jacobi
from vkops._kernels.linalg.iterations import Diagonalize
from vkops._kernels.linalg.matrices import small_side
from vkops._ops.checks import require
from vkops._ops.indexing.take import taken
from vkops._ops.linalg.batches import adjoint, identities, run
from vkops._ops.operands import as_tensor, device_of, has_values
from vkops._tensor import Tensor

_MOST_SWEEPS = 100


class Diagonal(NamedTuple):
    """The matrices are `left * values[:, None] @ right`. A Hermitian one has only `left`."""

    values: Tensor
    left: Tensor | None = None
    right: Tensor | None = None


def diagonalized(a: Tensor, op: str, *, is_hermitian: bool, has_vectors: bool) -> Diagonal:
    """A Hermitian matrix is read from its lower triangle."""
    what = "Eigenvalues" if is_hermitian else "SVD"
    site = Site(op, LinAlgError, f"{what} did not converge; look for NaN and inf in the matrix")
    if a.shape[1] > small_side(a.dtype) and a.size:
        return _in_blocks(a, site, is_hermitian, has_vectors)
    values, *vectors = run(Diagonalize, a, is_hermitian, has_vectors, site)
    return Diagonal(values, *(vectors[0] if vectors else ()))


def _in_blocks(a: Tensor, site: Site, is_hermitian: bool, has_vectors: bool) -> Diagonal:
    side = a.shape[1]
    if is_hermitian:
        a = ops.tril(a, -1) + adjoint(ops.tril(a, -1)) + ops.triu(ops.tril(a.real))
    require(is_finite := ops.isfinite(a), *site)
    a, scale = _moderated(ops.where(is_finite, a, 0))
    full = round_up(side, small_side(a.dtype))
    a = ops.pad(a, [(0, 0), (0, full - side), (0, full - side)])
    turns = [identities(a, full, full)] * (has_vectors * (2 - is_hermitian))  # U*, and V*
    a, turns = _in_order(a, turns, side, is_hermitian)
    # A trace cannot ask when to stop. Its further sweeps change no bit.
    for _ in range(_MOST_SWEEPS if has_values(a) else 12 + 3 * side.bit_length()):
        if has_values(a) and _is_diagonal(a):
            break
        a, turns = _in_order(*_swept(a, turns, is_hermitian), side, is_hermitian)
    else:
        require(_is_diagonal(a), *site)
    entries = ops.diagonal(a, 0, 1, 2)[:, :side]
    values = (entries.real if is_hermitian else abs(entries)) * scale[:, 0]
    if not has_vectors:
        return Diagonal(values)
    left, *right = (_orthonormal(each[:, :side, :side]) for each in turns)
    if not is_hermitian:
        left = left * ops.where(entries == 0, 1, ops.sign(entries)).conj()[:, :, None]
    return Diagonal(values, adjoint(left), *right)


def _in_order(
    a: Tensor, turns: list[Tensor], side: int, is_hermitian: bool
) -> tuple[Tensor, list[Tensor]]:
    """With the diagonal sorted, and the padding last. Close values then converge sooner."""
    entries = ops.diagonal(a, 0, 1, 2)[:, :side]
    keys = entries.real if is_hermitian else -abs(entries)
    order = ops.argsort(ops.pad(keys, [(0, 0), (0, a.shape[1] - side)], constant_values=np.inf))
    a = ops.take_along_axis(a, order[:, None], 2)
    a, *turns = (ops.take_along_axis(each, order[:, :, None], 1) for each in (a, *turns))
    return a, turns


def _moderated(a: Tensor) -> tuple[Tensor, Tensor]:
    """`a` over a power of two that leaves its longest row about 1 long, and that power."""
    most = np.finfo(a.dtype).maxexp - 2

    def power_near(sizes: Tensor) -> Tensor:
        return 2.0 ** ops.ceil(ops.log2(sizes.max((1, 2), keepdims=True))).clip(-most, most)

    rough = power_near(_sizes(a))
    scale = power_near(ops.linalg.vector_norm(a / rough, axis=2, keepdims=True) * rough)
    return a / scale, scale


def _sizes(a: Tensor) -> Tensor:
    return ops.maximum(abs(a.real), abs(a.imag)) if is_complex(a.dtype) else abs(a)


def _is_diagonal(a: Tensor) -> Tensor:
    """Whether the kernel would rotate no pair."""
    sizes, eps = _sizes(a), float(np.finfo(a.dtype).eps)
    beside = (ops.diagonal(sizes, 0, 1, 2) * int(Jacobi.SLACK)).clip(1) * eps
    is_small = (sizes <= beside[:, None]) | (sizes <= beside[:, :, None])
    return (is_small | ops.eye(a.shape[1], dtype=bool, device=device_of(a))).all()


def _swept(a: Tensor, turns: list[Tensor], is_hermitian: bool) -> tuple[Tensor, list[Tensor]]:
    """Each two bands of rows and columns meet once as neighbours, and all end where they began."""
    matrices, side, _ = a.shape
    width = small_side(a.dtype)
    pairs = side // width
    moved = as_tensor(_tournament(2 * pairs), device_of(a))

    def turned(by: Tensor, x: Tensor) -> Tensor:
        bands = by @ x.reshape(matrices * pairs, width, side)
        return taken(bands.reshape(matrices, 2 * pairs, -1), moved, 1).reshape(a.shape)

    for _ in range(2 * pairs - 1):
        squares = ops.diagonal(a.reshape(matrices, pairs, width, pairs, width), 0, 1, 3)
        blocks = ops.moveaxis(squares, -1, 1).reshape(-1, width, width)
        rotations = list(run(Diagonalize, blocks, is_hermitian, True, None)[1])
        a = turned(rotations[-1], adjoint(turned(rotations[0], a)))
        a = a if is_hermitian else adjoint(a)
        turns = [turned(by, each) for by, each in zip(rotations, turns, strict=False)]
    return (a + adjoint(a)) * 0.5 if is_hermitian else a, turns


def _tournament(players: int) -> Array:
    """Where each one comes from: the first stays, and the others move round a circle."""
    circle = [*range(2, players, 2), *range(players - 1, 0, -2)]
    origins = np.zeros(players, INT32)
    origins[circle] = np.roll(circle, 1)
    return origins


def _orthonormal(rows: Tensor) -> Tensor:
    """One step of Newton's method takes out the roundings of hundreds of products."""
    excess = rows @ adjoint(rows) - identities(rows, *rows.shape[1:])
    return rows - (excess * 0.5) @ rows
