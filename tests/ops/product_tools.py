"""Forces each product kernel in turn, and checks cases on it."""

import contextlib
from dataclasses import dataclass, replace
from unittest import mock

import harness
import numpy as np

import vkops as vk
from ci.as_gpu import as_gpu
from vkops._kernels.products import tiles
from vkops._variants import Kernel, Tile, Variant
from vkops.testing import Quantized
from vkops.testing._case import accumulators


@dataclass(frozen=True)
class Forced:
    """A kernel. The tiles are small, as software drivers take long to compile large ones."""

    tile: Tile
    without: tuple[str, ...] = ()
    as_gpu: bool = True  # with its wide loads, subgroups and unrolled epilogues

    def takes(self, kind):
        if self.tile.kernel is Kernel.COOPERATIVE:
            return kind.x in ("float16", "int8", "uint8")
        # Elsewhere, features matter to 8-bit operands only.
        return bool(self.without) or kind.x.endswith("int8")


_TILED = Tile(Kernel.TILED, rows=16, columns=16, down=8, across=2, vectors=2)
KERNELS = {
    "portable": Forced(_TILED, ("all",)),
    "dot": Forced(replace(_TILED, stages=2)),
    "cooperative": Forced(Tile(Kernel.COOPERATIVE, 32, 32, down=2, across=2, vectors=2)),
    "direct": Forced(
        Tile(Kernel.DIRECT, rows=16, columns=8, down=8), ("cooperative_matrix",), as_gpu=False
    ),
    "vector": Forced(Tile(Kernel.DIRECT, 2, 8, down=2, across=2, along=4, stack=2), ("all",)),
    "subgroups": Forced(Tile(Kernel.DIRECT, 2, 8, down=1, across=2, along=8), ("float64",)),
}


@contextlib.contextmanager
def forced(device, kernel, splits=0):
    """A device whose products all run on `kernel`, with their sums in so many parts."""
    chosen, choose = [], tiles.choose

    def watched(problem):
        chosen.append(choose(problem))
        return chosen[-1]

    device = as_gpu(device) if kernel.as_gpu else device
    with mock.patch.object(tiles, "choose", watched):
        yield device._without(*kernel.without)._with(
            variant=Variant(tile=kernel.tile, splits=splits)
        )
    assert set(chosen) == {kernel.tile}


def check(device, case):
    return harness.check(device, case.op, *case.args, tolerance=case.tolerance, **case.kwargs)


def with_options(case, **options):
    return replace(case, kwargs={**case.kwargs, **options})


def clamped(case):
    """The case with a clamp that cuts into its results from both ends."""
    x = case.args[0]
    if isinstance(x, Quantized):
        values = accumulators(case) * x.quant.scale * np.mean(case.args[1].quant.scale)
    else:
        values = getattr(vk.testing.reference, case.op)(*case.args, **case.kwargs)
    low, high = np.quantile(values.astype(np.float64), (0.25, 0.75)).tolist()
    return with_options(case, activation=(low, high))
