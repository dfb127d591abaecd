"""Time the cases of `vkops bench` beside their peers, then start-up and growth, in one run.
Prints tables, and writes results.json and chart.png."""

import argparse
import functools
import json
import os
import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

import vkops as vk
from benchmarks import chart, growth, models, startup
from benchmarks.comparison import Row, compare_case, compare_overhead
from benchmarks.peers import MissingError, Peer
from benchmarks.peers.ncnn_peer import NcnnPeer
from benchmarks.peers.numpy_peer import NumpyPeer
from benchmarks.peers.torch_peer import TorchPeer
from vkops._bench.runner import Runner, select
from vkops._cli.bench import HEADER, add_case_options, cells, chosen_runner, duration, figure
from vkops._cli.devices import describe
from vkops._cli.output import plain, print_table


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add_case_options(parser)
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        default=[],
        help="a .tflite file to time; repeatable (default: the MobileNets of VKOPS_TEST_DATA)",
    )
    parser.add_argument("--torch-device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--output", type=Path, default=Path("build/benchmarks"), help="a folder")
    arguments = parser.parse_args()
    if not (arguments.model or arguments.filters) and (data := os.environ.get("VKOPS_TEST_DATA")):
        arguments.model = sorted(Path(data, "models").glob("*mobilenet*.tflite"))
    for path in arguments.model:
        if not path.is_file():
            parser.error(f"{plain(str(path))} is not a file")
    return arguments


def find_peers(runner: Runner, torch_device: str) -> tuple[dict[str, Peer], dict[str, str]]:
    """The peers that can run ops, and the version of every peer or why it is missing."""
    makers: dict[str, Callable[[], Peer]] = {
        "NumPy": NumpyPeer,
        "PyTorch": lambda: TorchPeer(torch_device),
        "ncnn": lambda: NcnnPeer(runner.device.name),
    }
    peers, versions = {}, {"LiteRT": models.litert_version()}
    for name, make in makers.items():
        try:
            peers[name] = make()
            versions[name] = peers[name].version
        except MissingError as why:
            versions[name] = f"missing: {why}"
    return peers, versions


def compare(runner: Runner, peers: dict[str, Peer], arguments: argparse.Namespace) -> list[Row]:
    cases, overheads = select(arguments.filters)
    steps = [functools.partial(compare_case, runner, peers, *each) for each in cases]
    steps += [functools.partial(models.compare_model, runner, path) for path in arguments.model]
    steps += [functools.partial(compare_overhead, runner, peers, name) for name in overheads]
    # Also in a log, as the run takes minutes.
    return [Row(runner.copy), *(step() for step in tqdm(steps, "timing", unit="case"))]


def print_rows(rows: Sequence[Row]) -> None:
    peers = list(dict.fromkeys(peer for row in rows for peer in row.peers))
    table, failures = [[*HEADER, *peers]], []
    for row in rows:
        ratios = {peer: f"{figure(ratio)}x" for peer, ratio in row.speedups().items()}
        failed = {peer: each.detail for peer, each in row.peers.items() if each.status == "failed"}
        marks = ("fails" if peer in failed else ratios.get(peer, "") for peer in peers)
        table.append([*cells(row.vkops), *marks])
        failed |= {"vkops": row.vkops.error} if row.vkops.error else {}
        failures += [f"{row.vkops.name}, {peer}: {why}" for peer, why in failed.items()]
    print("\nUnder a peer: its time over that of vkops, or nothing where it has no such op.\n")
    print_table(table)
    print(*map(plain, ["", *failures]), sep="\n", flush=True)


def startup_and_growth(runner: Runner) -> dict[str, Any]:
    print("\nTiming start-up and growth...\n", flush=True)
    timings = startup.startup_timings(runner.device)
    print_table([[name, duration(t.seconds), f"{t.spread:.0%}"] for name, t in timings.items()])
    points = [*growth.by_size(runner), *growth.by_live_tensors(runner.device)]
    table = [["growth", "count", "time", "ns each", "device bytes each"]]
    for point in points:
        each = (
            figure(total / point.count) for total in (point.seconds * 1e9, point.reserved_bytes)
        )
        table.append([point.name, f"{point.count:,} {point.unit}", duration(point.seconds), *each])
    print()
    print_table(table)
    return {
        "startup": {name: asdict(timing) for name, timing in timings.items()},
        "growth": list(map(asdict, points)),
    }


def main() -> int:
    arguments = parse_arguments()
    runner = chosen_runner(arguments)
    arguments.output.mkdir(parents=True, exist_ok=True)
    title = f"{runner.device.name}, operands of {runner.nbytes / 2**20:.4g} MiB"
    peers, versions = find_peers(runner, arguments.torch_device)
    print_table([["vkops", title], *map(list, versions.items())], left=2)
    rows = compare(runner, peers, arguments)
    print_rows(rows)
    report = {
        "command": ["python", "-m", "benchmarks", *sys.argv[1:]],
        "host": {"machine": platform.machine(), "cores": os.cpu_count(), "python": sys.version},
        "device": describe(runner.device),
        "size": runner.nbytes,
        "peers": versions,
        "cases": [asdict(row) | {"speedups": row.speedups()} for row in rows],
    }
    try:
        report |= {} if arguments.filters else startup_and_growth(runner)
    finally:  # keep the minutes of work above, whatever happens
        (arguments.output / "results.json").write_text(json.dumps(report, indent=2))
        chart.draw(rows, title, arguments.output / "chart.png")
    print(f"\nWrote results.json and chart.png in {plain(str(arguments.output))}")
    return int(any(row.vkops.error for row in rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (vk.VkopsError, OSError) as error:
        sys.exit(f"benchmarks: {plain(str(error))}")
