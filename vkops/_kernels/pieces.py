"""Divides a dispatch into pieces that a grid can hold and that no driver takes for a hang.

Work is counted in operations, where a multiply and an add are two.
"""

from collections.abc import Iterator
from typing import NamedTuple

from vkops._capabilities import Capabilities, Vendor
from vkops._kernels.codes import Grid

WORK_PER_BYTE = 16  # a laptop's chip does about this many operations while it moves a byte
WORK_PER_DOUBLE = 16  # and about this many in the time of one on float64

# Drivers reset a GPU after 2 s, and those of boards such as the Raspberry Pi after 0.5 s. These
# amounts are meant to take the slowest chip of each kind a quarter of that.
_PER_CORE, _MOST, _DISCRETE = 15 * 10**8, 200 * 10**9, 32 * 10**9
_INTEGRATED: dict[int, int] = {
    Vendor.APPLE: 16 * 10**9,
    Vendor.INTEL: 4 * 10**9,
    Vendor.AMD: 4 * 10**9,
    Vendor.QUALCOMM: 4 * 10**9,
    Vendor.BROADCOM: 25 * 10**7,
}
_BOARD, _UNWATCHED = 10**9, 2**62
_WAVE = 2  # workgroups for each core
_MOST_PARTS_BYTES = 2**28


class Piece(NamedTuple):
    base: tuple[int, int]
    grid: tuple[int, ...]
    work: int


def most_work(device: Capabilities) -> int:
    """How much one submission may hold."""
    if device.work_limit or device.kind == "cpu":
        return device.work_limit or _UNWATCHED
    usual = _DISCRETE if device.kind == "discrete" else _INTEGRATED.get(device.chip.maker, _BOARD)
    return min(device.chip.cores * _PER_CORE, _MOST) or usual


def splits_for_full_waves(work: int, part_bytes: int, device: Capabilities) -> int:
    """Among how many workgroups to share one's `work`, so that every piece fills the device.

    Each split leaves `part_bytes` of partial results, which bounds their number.
    """
    wanted = -(-work * _WAVE * device.cores // most_work(device))
    room = min(_MOST_PARTS_BYTES, device.limits.max_buffer_range)
    return max(min(wanted, room // max(part_bytes, 1)), 1)


def pieces(workgroups: int, work: int, device: Capabilities) -> Iterator[Piece]:
    """Workgroup n is at (n % Grid.ROW, n // Grid.ROW), unless one piece holds them all."""
    most = max(workgroups * most_work(device) // max(work, 1), 1)
    if workgroups <= min(most, device.limits.max_workgroups[0]):
        yield Piece((0, 0), (workgroups, 1), work)
        return
    first = 0
    while left := workgroups - first:
        y, x = divmod(first, Grid.ROW)
        count = -(-left // -(-left // most))  # evenly, as a small last piece would idle most cores
        rows = 1 if x else max(count // Grid.ROW, 1)
        columns = min(count, Grid.ROW - x)
        yield Piece((x, y), (columns, rows), work * columns * rows // workgroups)
        first += columns * rows
