"""The tiles that only GPUs are given, run on the CPU."""

from unittest import mock

import pytest
from harness import as_gpu, check

from vkops._kernels.products import tiles
from vkops.testing._cases import family_cases

CASES = family_cases("tiles")


def test_check_has_every_tile_whole_and_split():
    covered = {(case.variant.tile, case.variant.splits) for case in CASES}
    assert covered >= {(tile, splits) for tile in tiles.GPU_TILES for splits in (1, 2)}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.kind}, {case.variant}")
def test_tile(lavapipe, case):
    device, tile = as_gpu(lavapipe)._with(variant=case.variant), case.variant.tile
    with mock.patch.object(tiles, "split_depth", wraps=tiles.split_depth) as splitting:
        check(device, case.op, *case.args, tolerance=case.tolerance, **case.kwargs)
    problem, used = splitting.call_args.args
    assert used == tile
    assert (tiles.split_depth(problem, tile) < problem.geometry.depth) == (case.variant.splits > 1)
