"""Time the cases of `vkops bench` beside their peers, then start-up and growth, in one run.
Prints tables, and writes results.json and chart.png."""

import argparse
import importlib.metadata
import json
import os
import platform
import statistics
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from tqdm import tqdm

import vkops as vk
from benchmarks import chart, deployment, growth, language_model, models, npbench, startup, workers
from benchmarks.comparison import Row, compare_overhead
from benchmarks.peers import Peer
from vkops._bench.case import Verdict
from vkops._bench.runner import Runner, matches
from vkops._cli.bench import HEADER, add_case_options, cells, chosen_runner, duration, figure
from vkops._cli.devices import describe
from vkops._cli.options import plain, print_table

_PEERS = (*workers.PEERS, *models.PEERS)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add_case_options(parser)
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        default=[],
        help="a .tflite or .onnx file; repeatable (default: the MobileNets of VKOPS_TEST_DATA)",
    )
    parser.add_argument(
        "--peers",
        type=lambda text: text.split(","),
        default=_PEERS,
        help=f"which to time, separated by commas (default: {','.join(_PEERS)})",
    )
    parser.add_argument(
        "--jobs",
        type=int,
        default=1,
        help="processes that compute references while one uses the device; for a GPU only",
    )
    parser.add_argument("--torch-device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--output", type=Path, default=Path("build/benchmarks"), help="a folder")
    arguments = parser.parse_args()
    if not (arguments.model or arguments.filters) and (data := os.environ.get("VKOPS_TEST_DATA")):
        arguments.model = sorted(Path(data, "models").glob("*mobilenet*.tflite"))
    if unknown := set(arguments.peers) - {*_PEERS, ""}:
        parser.error(f"no peer is named {plain(', '.join(unknown))}")
    for path in arguments.model:
        if not path.is_file():
            parser.error(f"{plain(str(path))} is not a file")
    return arguments


def compare(runner: Runner, peers: dict[str, Peer], arguments: argparse.Namespace) -> list[Row]:
    cases, overheads = workers.selected(arguments.filters)
    rows, as_gpu = [Row(runner.copy)], workers.gpu_rules(runner, arguments.peers)
    # Also in a log, as the run takes minutes.
    rows += tqdm(workers.rows(runner, peers, arguments), "cases", len(cases))
    for name in language_model.CASES:
        if matches(f"models {name}", arguments.filters):
            rows.append(language_model.compare(runner, peers, as_gpu, name))
    for path in tqdm(arguments.model, "models"):
        rows += models.compare_model(runner, arguments.peers, path)
    return rows + [compare_overhead(runner, peers, name) for name in overheads]


def standings(rows: Sequence[Row], who: str) -> list[list[str]]:
    """For each peer, in how many cases vkops is ahead, level and behind."""
    table = [[f"{who} beside", *get_args(Verdict), "median"]]
    for peer in dict.fromkeys(peer for row in rows for peer in row.verdicts()):
        counts = Counter(row.verdicts().get(peer) for row in rows)
        median = statistics.median(row.speedups()[peer] for row in rows if peer in row.speedups())
        table.append([peer, *(str(counts[each]) for each in get_args(Verdict)), f"{median:.2f}x"])
    return table


def print_rows(rows: Sequence[Row]) -> None:
    peers = list(dict.fromkeys(peer for row in rows for peer in row.peers))
    as_gpu = [each for row in rows if (each := row.on_gpu_kernels())]
    beside_ggml = {row.vkops.name: row.speedups().get("ggml") for row in as_gpu}
    table, failures = [[*HEADER, *peers, *["ggml / GPU kernels"] * bool(as_gpu)]], []
    for row in rows:
        ratios = {peer: f"{figure(ratio)}x" for peer, ratio in row.speedups().items()}
        failed = {peer: each.detail for peer, each in row.peers.items() if each.status == "failed"}
        marks = ("fails" if peer in failed else ratios.get(peer, "") for peer in peers)
        ratio = beside_ggml.get(row.vkops.name)
        last = [f"{figure(ratio)}x" if ratio else ""] * bool(as_gpu)
        table.append([*cells(row.vkops), *marks, *last])
        failed |= {"vkops": row.vkops.error} if row.vkops.error else {}
        failures += [f"{row.vkops.name}, {peer}: {why}" for peer, why in failed.items()]
    print("\nUnder a peer: its time over that of vkops, or nothing where it has no such op.\n")
    print_table(table)
    print()
    print_table(standings(rows, "vkops"))
    if as_gpu:
        print()
        print_table(standings(as_gpu, "its kernels for GPUs"))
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
    peers, versions = workers.find_peers(runner, arguments.peers, arguments.torch_device)
    versions["LiteRT"] = f"{importlib.metadata.version('ai-edge-litert')}, {os.cpu_count()} cores"
    print_table([["vkops", title], *map(list, versions.items())], left=2)
    rows = compare(runner, peers, arguments)
    print_rows(rows)
    report = {
        "command": ["python", "-m", "benchmarks", *sys.argv[1:]],
        "host": {"machine": platform.machine(), "cores": os.cpu_count(), "python": sys.version},
        "device": describe(runner.device),
        "size": runner.nbytes,
        "peers": versions,
        "cases": [
            asdict(row) | {"speedups": row.speedups(), "verdicts": row.verdicts()} for row in rows
        ],
    }
    try:
        report |= {} if arguments.filters else startup_and_growth(runner)
        if arguments.model or not arguments.filters:
            print("\nTiming new sizes and second starts...\n", flush=True)
            with runner.device:
                report["deployment"] = deployment.report(arguments.model)
        if not arguments.filters and (data := os.environ.get("VKOPS_TEST_DATA")):
            print("\nTiming NPBench's kernels...\n", flush=True)
            with runner.device:
                report["npbench"] = npbench.report(Path(data), runner.budget)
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
