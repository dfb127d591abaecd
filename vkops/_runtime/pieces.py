"""Divides a dispatch into pieces that a grid can hold and that no driver takes for a hang.

Work is counted in operations, where a multiply and an add are two.
"""

from collections.abc import Iterator
from typing import NamedTuple

from vkops._capabilities import Capabilities
from vkops._kernels.codes import Grid

WORK_PER_BYTE = 16  # a laptop's chip does about this many operations while it moves a byte

# Drivers reset a GPU after as little as 2 s. A board's chip does 4e9 in under 1 s.
_LEAST, _PER_CORE, _DISCRETE, _MOST = 4 * 10**9, 15 * 10**8, 32 * 10**9, 200 * 10**9
_UNWATCHED = 2**62


class Piece(NamedTuple):
    base: tuple[int, int]
    grid: tuple[int, ...]
    work: int


def most_work(device: Capabilities) -> int:
    """How much one submission may hold."""
    if device.kind == "cpu":
        return _UNWATCHED
    if device.kind != "discrete":
        return _LEAST
    return min(device.chip.cores * _PER_CORE, _MOST) or _DISCRETE


def pieces(workgroups: int, work: int, device: Capabilities) -> Iterator[Piece]:
    """Workgroup n is at (n % Grid.ROW, n // Grid.ROW), unless one piece holds them all."""
    most = max(workgroups * most_work(device) // max(work, 1), 1)
    if workgroups <= min(most, device.limits.max_workgroups[0]):
        yield Piece((0, 0), (workgroups, 1), work)
        return
    first = 0
    while first < workgroups:
        y, x = divmod(first, Grid.ROW)
        count = min(most, workgroups - first)
        rows = 1 if x else max(count // Grid.ROW, 1)
        columns = min(count, Grid.ROW - x)
        yield Piece((x, y), (columns, rows), work * columns * rows // workgroups)
        first += columns * rows
