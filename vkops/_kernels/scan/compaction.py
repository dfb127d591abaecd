"""Finds a mask's true elements in two tasks, between which the host can read how many there are."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._dtypes import INT32
from vkops._kernels.common import ceil_div, with_subgroups
from vkops._kernels.reduce.codes import Fold
from vkops._kernels.reduce.folding import Folding
from vkops._kernels.scan.scan import Scan
from vkops._plan import OUTPUT, Dispatch, Input, Scratch, Task
from vkops._spec import Spec

_WORKGROUP = 128
_TILE = 16 * _WORKGROUP
_CONSTANTS = {"WORKGROUP": _WORKGROUP}


@dataclass(frozen=True)
class TileStarts(Task):
    """How many of a mask's `count` elements are true before each tile, and then in all."""

    count: int

    @property
    def output(self) -> Spec:
        return Spec(_tiles(self.count) + 1, INT32)

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        tiles, tallies = _tiles(self.count), Scratch(self.output.nbytes)
        tally = Dispatch(
            "scan/tally", [Input(0), tallies], tiles, _CONSTANTS, {"count": self.count}
        )
        scan = Scan(self.output, 0, tiles, INT32, Folding(Fold.INTEGER_SUM), delayed=True)
        return [with_subgroups(tally, device), *scan.between(tallies, OUTPUT, device)]


@dataclass(frozen=True)
class Compaction(Task):
    """The first indices at which a mask is true, and then `fill`. It takes `TileStarts` too."""

    output: Spec
    count: int
    fill: int

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        size = self.output.size
        push = {"count": self.count, "tiles": _tiles(self.count), "size": size, "fill": self.fill}
        buffers, workgroups = (Input(0), Input(1), OUTPUT), _tiles(max(self.count, size))
        compact = Dispatch("scan/compact", buffers, workgroups, _CONSTANTS, push)
        return [with_subgroups(compact, device)]


def _tiles(count: int) -> int:
    return max(ceil_div(count, _TILE), 1)
