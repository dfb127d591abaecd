"""QR by Householder's reflections, with LAPACK's signs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from vkops._arguments import choice
from vkops._kernels.common import ceil_div
from vkops._kernels.linalg.factors import LONGEST_REFLECTED, Qr
from vkops._kernels.linalg.matrices import small_side
from vkops._ops.creation.basic import zeros_like
from vkops._ops.creation.grids import tril, triu
from vkops._ops.decorators import op
from vkops._ops.linalg.batches import adjoint, arranged, as_batch, identities, run
from vkops._ops.linalg.blocked import lower_solved
from vkops._ops.manipulation.joining import concatenate
from vkops._ops.manipulation.padding import pad
from vkops._tensor import Tensor, TensorLike

Mode: TypeAlias = Literal["reduced", "complete", "r", "raw"]


class QRResult(NamedTuple):
    """What `qr` returns."""

    Q: Tensor
    R: Tensor


@op
def qr(x: TensorLike, mode: Mode = "reduced") -> Any:
    """A Q with orthonormal columns and an upper triangle R, for which `Q @ R` is `x`.

    Q has as many columns as the shorter side of `x`, or with the `mode` "complete" it is square.
    "r" gives R alone, and "raw" LAPACK's reflections and their factors.

    >>> vk.linalg.qr([[3], [4]]).R.tolist()
    [[-5.0]]
    """
    (a, batch), mode = as_batch(x), choice("mode", mode, get_args(Mode))  # type: ignore[assignment]
    inner = a.shape[1] if mode == "complete" else min(a.shape[1:])
    packed, q, r = factored(a, 0 if mode in ("r", "raw") else inner, inner)
    if mode == "raw":
        return arranged(packed[:, :-1].mT, batch), arranged(packed[:, -1, :inner], batch)
    return arranged(r, batch) if mode == "r" else QRResult(arranged(q, batch), arranged(r, batch))


def factored(a: Tensor, q_columns: int, r_rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """As the task `Qr` gives them, for any size."""
    matrices, rows, columns = a.shape
    if a.size and rows <= LONGEST_REFLECTED and max(columns, q_columns) <= small_side(a.dtype):
        packed, q, r = run(Qr, a, q_columns, r_rows)
        return packed, q, r
    packed, q = (
        zeros_like(a, shape=(matrices, rows + 1, columns)),
        identities(a, rows, q_columns).copy(),
    )
    for start, vectors, weights in reversed([*_blocks(a, packed)] if a.size else []):
        if start < q_columns:
            part = q[:, start:, start:]
            part -= vectors @ (adjoint(weights) @ (adjoint(vectors) @ part))
    return packed, q, triu(packed[:, :r_rows])


def _blocks(rest: Tensor, packed: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Fills `packed`. A block's reflections together are `I - V @ W @ V*`: it gives V and W."""
    steps, side = min(rest.shape[1:]), small_side(rest.dtype)
    for start in range(0, steps, side):
        end = start + (width := min(side, steps - start))
        packed[:, start:, start:end] = panel = _panel(rest[:, :, :width])
        vectors = tril(panel[:, :-1], -1) + identities(rest, rest.shape[1], width)
        taus = adjoint(panel[:, -1:])
        overlaps = taus * (adjoint(vectors) @ vectors)
        weights = lower_solved(overlaps, taus * identities(rest, width, width), is_unit=True)
        if (rest := rest[:, :, width:]).size:
            rest = rest - vectors @ (weights @ (adjoint(vectors) @ rest))
            packed[:, start:end, end:], rest = rest[:, :width], rest[:, width:]
        yield start, vectors, weights


def _panel(a: Tensor) -> Tensor:
    """The packed form of a few columns.

    Turning the rows below the top square changes nothing but the vectors' directions there. So
    those of a tall panel are first made short, by many teams at once.
    """
    matrices, rows, width = a.shape
    if rows <= LONGEST_REFLECTED:
        return run(Qr, a, 0, 0)[0]
    below = rows - width
    height = ceil_div(below, count := ceil_div(below, LONGEST_REFLECTED))
    blocks = pad(a[:, width:], [(0, 0), (0, count * height - below), (0, 0)])
    _, q, r = run(Qr, blocks.reshape(-1, height, width), width, width)
    short = _panel(concatenate([a[:, :width], r.reshape(matrices, -1, width)], 1))
    vectors = (q @ short[:, width:-1].reshape(r.shape)).reshape(blocks.shape)
    return concatenate([short[:, :width], vectors[:, :below], short[:, -1:]], 1)
