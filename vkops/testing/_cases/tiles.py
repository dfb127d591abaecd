"""A product on each tile that a GPU may be given, by the rules or by tuning."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vkops._capabilities import Capabilities
from vkops._kernels.products.tiles import COOPERATIVE_TILES, GPU_TILES, PLANAR_TILE, TUNED_TILES
from vkops._variants import Kernel, Tile, Variant
from vkops.testing._case import Case
from vkops.testing._products import KINDS, Kind, random_case

# The thin tiles are made to measure. These are the forms that they take.
THIN_TILES = (
    Tile(Kernel.DIRECT, rows=1, columns=4, down=1, along=128),
    Tile(Kernel.DIRECT, rows=4, columns=32, down=1, across=8, along=16),
    Tile(Kernel.DIRECT, rows=8, columns=8, down=2, across=2, along=2, stack=16),
    Tile(Kernel.DIRECT, rows=16, columns=8, down=2, across=2, along=16),
)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    """Where a device cannot run a tile, its case runs on the usual one."""
    for turn, tile in enumerate((*GPU_TILES, *THIN_TILES)):
        on_matrices = tile.kernel is Kernel.COOPERATIVE
        kinds = "float16" if on_matrices else "float32", "per-channel int8"
        for name, splits in zip(kinds, (1, 2) if turn % 2 else (2, 1), strict=True):
            yield replace(_case(rng, tile, KINDS[name]), variant=Variant(tile=tile, splits=splits))
    for turn, tile in enumerate(TUNED_TILES):
        floats = "float16" if tile.kernel is Kernel.COOPERATIVE else "float32"
        kind = KINDS["per-channel int8" if turn % 3 == 1 else floats]
        variant = Variant(tile=tile, splits=1)
        yield replace(_case(rng, tile, kind), variant=variant, as_if=_with_few_matrices)
    tile, kind = COOPERATIVE_TILES[-1], Kind("bfloat16", "bfloat16")
    yield replace(_case(rng, tile, kind), variant=Variant(tile=tile, splits=1))


def _with_few_matrices(device: Capabilities) -> dict[str, Any]:
    """A CPU would take minutes to build these, and is never tuned to them."""
    return {"fragments": ()} if device.kind == "cpu" else {}


def _case(rng: np.random.Generator, tile: Tile, kind: Kind) -> Case:
    """It has two tiles each way, the second of them part full."""
    if tile.kernel is Kernel.DEPTHWISE:
        layout, image = (
            ("NCHW", (2, 20, 9, 11)) if tile is PLANAR_TILE else ("NHWC", (2, 9, 11, 20))
        )
        shapes = image, (1, 5, 3, 20), (20,)
        return random_case(rng, "depthwise_conv2d", kind, *shapes, padding="same", layout=layout)
    rows, columns, depth = tile.rows + 3, tile.columns + 16, 16 * max(2 * tile.along + 1, 19)
    return random_case(rng, "matmul", kind, (2, rows, depth), (2, depth, columns), (columns,))
