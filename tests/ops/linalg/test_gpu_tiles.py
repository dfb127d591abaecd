"""The tiles that only GPUs are given, run on the CPU."""

from unittest import mock

import pytest
from conftest import named_device
from harness import check

from vkops._kernels.products import tiles
from vkops.testing._cases import family_cases

CASES = family_cases("tiles")


def test_check_has_every_tile_whole_and_split():
    covered = {(case.variant.tile, case.variant.splits) for case in CASES}
    assert covered >= {(tile, splits) for tile in tiles.GPU_TILES for splits in (1, 2)}
    assert covered >= {(tile, 1) for tile in tiles.TUNED_TILES}


SMALLEST_MATRIX2_TILE = [tile for tile in tiles.TUNED_TILES if tile.matrix2][-1]


def runs():
    """Cooperative matrices also run at the sizes of GPUs. lavapipe is slow to build large ones."""
    for case in CASES:
        tile, name = case.variant.tile, f"{case.kind}, {case.variant}"
        if tile in tiles.GPU_TILES and case.kind != "bfloat16":
            yield pytest.param(case, "gpu", id=name)
        is_huge = tile.matrix2 and tile != SMALLEST_MATRIX2_TILE
        marks = pytest.mark.long if is_huge else pytest.mark.slow
        for model in ("nvidia", "amd"):
            yield pytest.param(case, model, id=f"{name}, {model}", marks=marks)


@pytest.mark.parametrize(("case", "model"), list(runs()))
def test_tile(case, model):
    gpu, tile = named_device(f"lavapipe-as-{model}"), case.variant.tile
    device = gpu._with(variant=case.variant)
    with mock.patch.object(tiles, "split_depth", wraps=tiles.split_depth) as splitting:
        check(device, case.op, *case.args, tolerance=case.tolerance, **case.kwargs)
    problem, used = splitting.call_args.args
    assert used == tile
    assert (tiles.split_depth(problem, tile) < problem.geometry.depth) == (case.variant.splits > 1)
