"""Each product for each kind of operands, and on each tile that a GPU may be given."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vkops._capabilities import Capabilities
from vkops._kernels.products.tiles import COOPERATIVE_TILES, GPU_TILES, PLANAR_TILE, TUNED_TILES
from vkops._variants import Kernel, Tile, Variant
from vkops.testing._case import KINDS, SIXTEEN_BY_EIGHT, Case, Kind, random_case

_OTHER_KINDS = [Kind(name, name) for name in ("int16", "uint16", "bfloat16", "float64")]

# The thin tiles are made to measure. These are the forms that they take.
THIN_TILES = (
    Tile(Kernel.DIRECT, rows=1, columns=4, down=1, along=128),
    Tile(Kernel.DIRECT, rows=4, columns=32, down=1, across=8, along=16),
    Tile(Kernel.DIRECT, rows=8, columns=8, down=2, across=2, along=2, stack=16),
    Tile(Kernel.DIRECT, rows=16, columns=8, down=2, across=2, along=16),
)


def products_cases(rng: np.random.Generator) -> Iterator[Case]:
    for kind in (*KINDS.values(), *_OTHER_KINDS, SIXTEEN_BY_EIGHT):
        image, same = (2, 7, 6, 16), {"padding": "same"}
        for case in (
            random_case(rng, "matmul", kind, (2, 37, 48), (2, 48, 20), (20,)),
            random_case(rng, "linear", kind, (2, 45), (7, 45), (7,)),
            random_case(rng, "conv2d", kind, image, (12, 3, 3, 16), (12,), **same),
            random_case(rng, "depthwise_conv2d", kind, image, (1, 3, 3, 16), (16,), **same),
            random_case(rng, "conv2d_transpose", kind, image, (12, 3, 3, 16), (12,), stride=2),
            random_case(rng, "conv1d", kind, (2, 42, 16), (12, 9, 16), (12,), **same),
            random_case(rng, "conv1d_transpose", kind, (2, 42, 16), (12, 9, 16), (12,), stride=2),
        ):
            yield case
            if kind.quantized and case.op == "conv2d":
                yield replace(case, kwargs={**case.kwargs, "rounding": "xnnpack"})
    for kind in (Kind(name, name) for name in ("float64", "int64", "uint64", "uint32", "bool")):
        yield random_case(rng, "matmul", kind, (2, 67, 48), (2, 48, 50), None)
        yield random_case(rng, "linear", kind, (45,), (7, 45), None)


def tiles_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Where a device cannot run a tile, its case runs on the usual one."""
    for turn, tile in enumerate((*GPU_TILES, *THIN_TILES)):
        on_matrices = tile.kernel is Kernel.COOPERATIVE
        kinds = "float16" if on_matrices else "float32", "per-channel int8"
        for name, splits in zip(kinds, (1, 2) if turn % 2 else (2, 1), strict=True):
            yield replace(
                _tile_case(rng, tile, KINDS[name]), variant=Variant(tile=tile, splits=splits)
            )
    for turn, tile in enumerate(TUNED_TILES):
        floats = "float16" if tile.kernel is Kernel.COOPERATIVE else "float32"
        kind = KINDS["per-channel int8" if turn % 3 == 1 else floats]
        variant = Variant(tile=tile, splits=1)
        yield replace(_tile_case(rng, tile, kind), variant=variant, as_if=_with_few_matrices)
    tile, kind = COOPERATIVE_TILES[-1], Kind("bfloat16", "bfloat16")
    yield replace(_tile_case(rng, tile, kind), variant=Variant(tile=tile, splits=1))


def _with_few_matrices(device: Capabilities) -> dict[str, Any]:
    """A CPU would take minutes to build these, and is never tuned to them."""
    return {"fragments": ()} if device.kind == "cpu" else {}


def _tile_case(rng: np.random.Generator, tile: Tile, kind: Kind) -> Case:
    """It has two tiles each way, the second of them part full."""
    if tile.kernel is Kernel.DEPTHWISE:
        layout, image = (
            ("NCHW", (2, 20, 9, 11)) if tile is PLANAR_TILE else ("NHWC", (2, 9, 11, 20))
        )
        shapes = image, (1, 5, 3, 20), (20,)
        return random_case(rng, "depthwise_conv2d", kind, *shapes, padding="same", layout=layout)
    rows, columns, depth = tile.rows + 3, tile.columns + 16, 16 * max(2 * tile.along + 1, 19)
    return random_case(rng, "matmul", kind, (2, rows, depth), (2, depth, columns), (columns,))
