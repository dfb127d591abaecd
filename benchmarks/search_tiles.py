"""Times every tile that fits the default device on the products' benchmark cases.

    python benchmarks/search_tiles.py "matmul float16 square" --most 40

It prints the best tiles of each case beside the one that vkops/_kernels/products/tiles.py
chooses today; put the winners there. Every result that is timed is also checked.
"""

import argparse
import itertools
import random
from collections.abc import Iterator
from unittest import mock

from tqdm import tqdm

import vkops as vk
from vkops._bench.case import BenchCase
from vkops._bench.runner import Measurement, Prepared, Runner, default_size, select
from vkops._kernels.products import tiles
from vkops._kernels.products.geometry import Windows
from vkops._kernels.products.tiles import Kernel, Problem, Tile


def candidates(problem: Problem, kernel: Kernel) -> Iterator[Tile]:
    """The tiles of `kernel` that the device can run and the problem can fill.

    On a CPU, only those whose lanes share their weights, if there are rows enough for that.
    """
    device, geometry, fragment = problem.device, problem.geometry, problem.fragment
    cell, downs, acrosses = (1, 4), [1, 4, 8, 16, 32, 128], [1, 4, 8, 16, 32]
    if kernel is Kernel.COOPERATIVE and fragment is not None:
        cell, downs, acrosses = (fragment.m, fragment.n), [1, 2, 4], [1, 2, 4]
    if kernel is Kernel.DEPTHWISE and isinstance(geometry, Windows):
        depths = [{"taps": taps} for taps in sorted({1, geometry.window[1]})]
    elif kernel is Kernel.DIRECT:
        depths = [{"along": along} for along in (1, 8, 32, 128)]
    else:
        depths = [{"vectors": vectors} for vectors in (2, 4, 8)]
    each = (1, 2, 4, 8)
    for down, across, high, wide, depth in itertools.product(downs, acrosses, each, each, depths):
        tile = Tile(kernel, down * high * cell[0], across * wide * cell[1], down, across, **depth)
        workgroup = tile.workgroup(device)
        if (
            problem.fits(tile)
            and device.limits.subgroup_size <= workgroup <= 32 * device.limits.subgroup_size
            and (device.kind != "cpu" or across == 1 or geometry.rows < device.limits.subgroup_size)
            and tile.rows < 2 * geometry.rows
            and tile.columns < 2 * geometry.columns + 4
        ):
            yield tile


def described(tile: Tile) -> str:
    return " ".join(f"{name}={value}" for name, value in vars(tile).items() if value != 1)


def search(runner: Runner, case: BenchCase, kernels: list[Kernel], most: int, top: int) -> None:
    prepared = Prepared.of(case, runner.nbytes)

    def timed(tile: Tile) -> Measurement:
        with mock.patch.object(tiles, "choose", return_value=tile):
            return runner.case("products", case, prepared)

    with mock.patch.object(tiles, "choose", wraps=tiles.choose) as choose:
        first = runner.case("products", case, prepared)
    (problem,) = choose.call_args.args
    chosen = tiles.choose(problem)
    found = [
        tile
        for kernel in kernels
        if (kernel is Kernel.DEPTHWISE) == problem.geometry.depthwise
        for tile in candidates(problem, kernel)
        if tile != chosen
    ]
    sample = random.Random(0).sample(found, min(most, len(found)))
    results = {chosen: first} | {
        tile: timed(tile) for tile in tqdm(sample, case.name, leave=False, disable=None)
    }

    print(f"{case.name}: {len(sample)} of {len(found)} other tiles")
    for tile, result in results.items():
        if result.error:
            print(f"  FAILED {described(tile)}: {result.error}")
    timings = {tile: result.timing for tile, result in results.items() if result.timing}
    ranked = sorted(timings, key=lambda tile: timings[tile].seconds)
    for tile in dict.fromkeys([*ranked[:top], *{chosen}.intersection(ranked)]):
        result = results[tile]
        label = described(tile) + "  <- today" * (tile == chosen)
        print(f"  {result.rate:9.4g} {result.unit} +-{timings[tile].spread:4.0%}  {label}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("filters", nargs="*", help="words of case names, as for `vkops bench`")
    parser.add_argument("--kernel", action="append", type=Kernel, choices=list(Kernel))
    parser.add_argument("--most", type=int, default=60, help="tiles to try for each case")
    parser.add_argument("--top", type=int, default=5, help="tiles to print for each case")
    parser.add_argument("--seconds", type=float, default=0.2, help="of timing for each tile")
    arguments = parser.parse_args()
    device = vk.default_device()
    runner = Runner(device, default_size(device), arguments.seconds)
    print(device.name)
    for family, case in select(arguments.filters)[0]:
        if family == "products":
            search(runner, case, arguments.kernel or list(Kernel), arguments.most, arguments.top)


if __name__ == "__main__":
    main()
