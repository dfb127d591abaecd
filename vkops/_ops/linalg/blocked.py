"""LU, Cholesky and triangular systems: small blocks by their kernels, and the rest by products."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from vkops._kernels.common import ceil_div
from vkops._kernels.faults import Site
from vkops._kernels.index_map import IndexMap
from vkops._kernels.linalg.factors import (
    LARGEST_TRIANGLE,
    WIDEST_PANEL,
    Cholesky,
    Lu,
    Solve,
    Substitute,
)
from vkops._kernels.linalg.matrices import small_side
from vkops._ops.checks import require
from vkops._ops.creation.basic import zeros_like
from vkops._ops.creation.grids import diagonal
from vkops._ops.creation.ranges import positions
from vkops._ops.engine import apply, takes_complex
from vkops._ops.indexing.take import taken
from vkops._ops.linalg.batches import adjoint, identities, run
from vkops._ops.manipulation.joining import concatenate
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.operands import device_of
from vkops._spec import Spec
from vkops._tensor import Tensor

_BANDS = 8  # of Cholesky's factor. Fewer would waste more of each product on the other triangle
_LU_BAND = 512  # rows; a product with fewer terms is slower


class Band(NamedTuple):
    """Some rows of U."""

    corner: Tensor  # on the diagonal, with L below that
    rest: Tensor  # to its right
    sign: Tensor  # of the exchanges of rows that it took


def _part(size: int, unit: int, parts: int = 2) -> int:
    """A share of `size`, in whole units."""
    return ceil_div(size, parts * unit) * unit


def _rows(x: Tensor, order: Tensor) -> Tensor:
    matrices, rows = order.shape
    if matrices == 1:
        return taken(x, order[0], 1)
    starts = positions(matrices, device_of(x))[:, None] * rows
    return taken(x.reshape(matrices * rows, *x.shape[2:]), order + starts, 0)


def _panel(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """L and U in one matrix, the row of `a` that each row stands for, and that order's sign."""
    if a.shape[2] <= WIDEST_PANEL:
        factors, order, sign = run(Lu, a)
        return factors, order, sign
    half = _part(a.shape[2], WIDEST_PANEL)
    left, order, sign = _panel(a[:, :, :half])
    upper, rest = _eliminated(left, _rows(a[:, :, half:], order))
    corner, later, other_sign = _panel(rest)
    later = concatenate(
        [broadcast_to(positions(half, device_of(a)), (len(a), half)), later + half], 1
    )
    factors = concatenate([_rows(left, later), concatenate([upper, corner], 1)], 2)
    return factors, _rows(order, later), sign * other_sign


def _eliminated(panel: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """What the columns after a factored panel become: rows of U, and what is left to factor."""
    width = panel.shape[2]
    upper = lower_solved(panel[:, :width], right[:, :width], is_unit=True)
    return upper, right[:, width:] - panel[:, width:] @ upper


def bands_of_u(a: Tensor) -> Iterator[Band]:
    """From the top. Any columns past the square are right-hand sides, so L need not be kept."""
    while rows := a.shape[1]:
        width = min(rows, _LU_BAND)
        panel, order, sign = _panel(a[:, :, :width])
        right = a[:, :, width:]
        upper, a = _eliminated(panel, _rows(right, order)) if right.size else (right, right[:, :0])
        yield Band(panel[:, :width], upper, sign)


def lower_solved(lower: Tensor, b: Tensor, *, is_unit: bool = False) -> Tensor:
    """The x for which `lower @ x` is `b`. What lies above the diagonal is not read."""
    if lower.shape[1] <= LARGEST_TRIANGLE:
        return apply(_check_substitute, (lower, b), is_unit)
    half = _part(lower.shape[1], LARGEST_TRIANGLE)
    top = lower_solved(lower[:, :half, :half], b[:, :half], is_unit=is_unit)
    rest = b[:, half:] - lower[:, half:, :half] @ top
    return concatenate([top, lower_solved(lower[:, half:, half:], rest, is_unit=is_unit)], 1)


@takes_complex
def _check_substitute(a: Spec, b: Spec, is_unit: bool) -> Substitute:
    return Substitute(a.dtype, IndexMap.dense(a.shape), IndexMap.dense(b.shape), is_unit)


def solved(a: Tensor, b: Tensor | None, site: Site | None) -> Tensor:
    """The x for which `a @ x` is `b`, or the identity. `site` is for a singular matrix."""
    if (side := a.shape[1]) <= small_side(a.dtype):
        return apply(_check_solve, (a,) if b is None else (a, b), site)
    b = identities(a, side, side) if b is None else b
    x = b[:, :0]
    for corner, rest, _ in reversed([*bands_of_u(concatenate([a, b], 2))]):
        if site:
            require(diagonal(corner, 0, 1, 2) != 0, *site)
        known = x.shape[1]
        given = rest[:, :, known:] - rest[:, :, :known] @ x if known else rest
        x = concatenate([lower_solved(corner[:, ::-1, ::-1], given[:, ::-1])[:, ::-1], x], 1)
    return x


@takes_complex
def _check_solve(a: Spec, *arguments: Any) -> Solve:
    *b, site = arguments
    return Solve(a.dtype, IndexMap.dense(a.shape), IndexMap.dense(b[0].shape) if b else None, site)


def upper_cholesky(a: Tensor, site: Site) -> Tensor:
    """From the upper triangle, one band of rows after another."""
    if (side := a.shape[1]) <= (unit := small_side(a.dtype)):
        return run(Cholesky, a, True, site)[0]
    factor, height = zeros_like(a), _part(side, unit, _BANDS)
    for start in range(0, side, height):
        end = min(start + height, side)
        band = a[:, start:end, start:]
        if start:
            band = band - adjoint(factor[:, :start, start:end]) @ factor[:, :start, start:]
        factor[:, start:end, start:end] = corner = upper_cholesky(band[:, :, :height], site)
        if end < side:
            factor[:, start:end, end:] = lower_solved(adjoint(corner), band[:, :, height:])
    return factor
