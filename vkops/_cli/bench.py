"""Time ops on a device, on random data, and check the timed results. Memory-bound cases are given
in GB/s and as a share of a device-to-device copy; products in TFLOP/s or TOP/s."""

import argparse
import functools
import math
import sys
from dataclasses import asdict

from vkops._bench.runner import Measurement, Runner, default_size, select
from vkops._cli import options
from vkops._cli.devices import describe
from vkops._cli.options import plain, print_json, print_table, progress

HEADER = ("case", "time", "spread", "rate", "of copy", "GPU target", "dispatches")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_options(parser)
    parser.add_argument("--list", action="store_true", help="name the cases, and time none")
    options.add_json(parser)


def add_case_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "filters", nargs="*", metavar="FILTER", help="only cases with these words, as 'add int8'"
    )
    options.add_device(parser)
    parser.add_argument(
        "--size",
        type=options.byte_size,
        help="of each case's largest operand (default: 256M on a GPU, 4M on a CPU)",
    )
    parser.add_argument(
        "--seconds",
        type=options.seconds,
        default=0.25,
        help="of timing for each case (default: 0.25)",
    )


def chosen_runner(arguments: argparse.Namespace) -> Runner:
    device = options.chosen_device(arguments)
    return Runner(device, arguments.size or default_size(device), arguments.seconds)


def run(arguments: argparse.Namespace) -> int:
    cases, overheads = select(arguments.filters)
    if arguments.list:
        names = [(family, case.name) for family, case in cases] + [("host", n) for n in overheads]
        if arguments.json:
            print_json([{"family": family, "name": name} for family, name in names])
        else:
            print_table(names, left=2)
        return 0
    runner = chosen_runner(arguments)
    steps = [functools.partial(runner.case, family, case) for family, case in cases]
    steps += [functools.partial(runner.overhead, name) for name in overheads]
    rows = [runner.copy, *(step() for step in progress(steps, "timing"))]
    if arguments.json:
        cases_json = list(map(asdict, rows))
        print_json({"device": describe(runner.device), "size": runner.nbytes, "cases": cases_json})
    else:
        print(f"{plain(runner.device.name)}, operands of {runner.nbytes / 2**20:.4g} MiB\n")
        print_table([HEADER, *map(cells, rows)])
    failures = [row for row in rows if row.error is not None]
    sys.stdout.flush()
    for row in failures:
        print(plain(f"vkops: {row.name}: {row.error}"), file=sys.stderr)
    return 1 if failures else 0


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{figure(seconds * scale)} {unit}"


def figure(value: float) -> str:
    """At least three significant digits, and never an exponent."""
    return f"{value:,.{max(2 - math.floor(math.log10(value or 1)), 0)}f}"


def cells(row: Measurement) -> list[str]:
    """A line of the table, under HEADER."""
    timing = row.timing
    time = [duration(timing.seconds), f"{timing.spread:.0%}"] if timing else ["FAIL", ""]
    rate = "" if row.rate is None else f"{figure(row.rate)} {row.unit}"
    shares = ["" if share is None else f"{share:.0%}" for share in (row.share, row.target)]
    return [row.name, *time, rate, *shares, "" if row.dispatches is None else str(row.dispatches)]
