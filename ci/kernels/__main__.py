"""Build the kernels of `vkops check`, `vkops bench`, the examples and the models of VKOPS_TEST_DATA
with real GPUs' compilers. It fails on a crash, on private memory, on too many instructions, and on
everyday calls that would leave a chip idle."""

import argparse
import json
import os
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ci.kernels import drivers
from ci.kernels.budget import Cost
from ci.kernels.filling import Filling
from ci.kernels.survey import Finding
from vkops._cli.options import print_table

# Per byte moved. An H200 can issue about this many for each byte of its bandwidth.
BUDGET, BUDGETED_CHIP = 8.0, "ampere"
FILLED_CHIPS = "rdna3", "vega"  # a large one and a small one
_RECORDS = {"budget": Cost, "filling": Filling, "survey": Finding}
_ALLOWANCES = Path(__file__).with_name("allowances.toml")
_REPORT = Path("build/kernels.json")


def judged(part: str, chip: str, filters: Sequence[str]) -> list[Any]:
    """What one of this package's programs finds on a chip."""
    ran = drivers.python_on(chip, "-m", f"ci.kernels.{part}", *filters)
    if ran.returncode:
        last_lines = "\n".join(ran.stderr.splitlines()[-12:])
        sys.exit(f"the {part} on {chip} crashed with status {ran.returncode}:\n{last_lines}")
    print(f"the {part} on {chip} is done", file=sys.stderr, flush=True)
    return [_RECORDS[part](**json.loads(line)) for line in ran.stdout.splitlines()]


def spills(chip: str, findings: Sequence[Finding]) -> Iterator[str]:
    for each in findings:
        if each.by_default and each.private_memory:
            yield f"{chip}: {each.name} has {each.private_memory} of private memory"


def overruns(costs: Sequence[Cost], allowances: Mapping[str, float]) -> Iterator[str]:
    for each in costs:
        allowed = (most for pattern, most in allowances.items() if fnmatchcase(each.name, pattern))
        if round(each.per_byte, 1) > (limit := next(allowed, BUDGET)):
            yield f"{each.name} takes {each.per_byte:.1f} instructions a byte, not {limit}"


def print_cases(
    found: Mapping[str, Sequence[Finding]], costs: Sequence[Cost], *, everything: bool
) -> None:
    rows: dict[str, list[str]] = {}
    for column, findings in enumerate(found.values()):
        for each in findings:
            if everything or not each.name.startswith("check"):
                cell = f"{each.registers} {each.private_memory}"
                rows.setdefault(each.name, [""] * len(found))[column] = cell
    per_byte = {each.name: f"{each.per_byte:.1f}" for each in costs}
    print(f"Instructions a byte on {BUDGETED_CHIP}; each chip's registers and private memory\n")
    table = [[name, per_byte.get(name, ""), *cells] for name, cells in rows.items()]
    print_table([["case", "a byte", *found], *table])


def print_builds(found: Mapping[str, Sequence[Finding]]) -> None:
    table = [["chip", "slowest to build", "its seconds", "pipelines", "seconds in all"]]
    for chip, findings in found.items():
        if findings:
            slowest = max(findings, key=lambda each: each.slowest_build)
            count = sum(each.new_pipelines for each in findings)
            seconds = sum(each.build_seconds for each in findings)
            figures = f"{slowest.slowest_build:.2f}", str(count), f"{seconds:.0f}"
            table.append([chip, slowest.name, *figures])
    print()
    print_table(table, left=2)


def print_fillings(chip: str, fillings: Sequence[Filling]) -> None:
    shares = "waves a SIMD", "loads in flight", "workgroups a core"
    table = [[f"on {chip}", *shares, "dispatches", "pieces", "barriers", "multiplies"]]
    for each in fillings:
        counts = each.dispatches, each.pieces, each.barriers
        figures = each.waves, each.loads, f"{each.per_core:.1f}", *counts
        multiplies = f"{each.multiplies:.0%}" if each.multiplies else ""
        table.append([each.name, *map(str, figures), multiplies])
    print()
    print_table(table)


def main() -> int:
    parser = argparse.ArgumentParser("python -m ci.kernels", description=__doc__)
    parser.add_argument("filters", nargs="*", metavar="FILTER", help="only cases with these words")
    every_chip = ",".join(drivers.CHIPS)
    parser.add_argument("--chips", default=every_chip, help=f"some of {every_chip}")
    arguments = parser.parse_args()
    chips = arguments.chips.split(",")
    if not set(chips) <= set(drivers.CHIPS):
        parser.error(f"the chips are {every_chip}")
    try:
        drivers.fetch()
    except OSError as error:
        sys.exit(f"could not fetch the compilers: {error}")
    parts = {"budget": [BUDGETED_CHIP], "filling": FILLED_CHIPS, "survey": chips}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = {
            part: {c: pool.submit(judged, part, c, arguments.filters) for c in where if c in chips}
            for part, where in parts.items()
        }
    found = {part: {c: job.result() for c, job in jobs.items()} for part, jobs in started.items()}
    _REPORT.parent.mkdir(exist_ok=True)
    _REPORT.write_text(json.dumps(found, default=vars, indent=1))
    costs = found["budget"].get(BUDGETED_CHIP, [])
    print_cases(found["survey"], costs, everything=bool(arguments.filters))
    print_builds(found["survey"])
    problems = [fault for chip in chips for fault in spills(chip, found["survey"][chip])]
    problems += overruns(costs, tomllib.loads(_ALLOWANCES.read_text(encoding="utf-8")))
    for chip, fillings in found["filling"].items():
        print_fillings(chip, fillings)
        problems += [
            f"{chip}: {each.name} has {fault}" for each in fillings for fault in each.faults
        ]
    print("", *dict.fromkeys(problems), f"{_REPORT} has every case.", sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
