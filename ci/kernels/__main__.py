"""Build the kernels of `vkops check`, `vkops bench` and the models of VKOPS_TEST_DATA with real
GPUs' compilers. It fails on a crash, on private memory, and on too many instructions."""

import argparse
import functools
import json
import os
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

from ci.kernels import drivers, listings
from ci.kernels.survey import Finding
from vkops._cli.output import print_table

# Per byte moved. An H200 can issue about this many for each byte of its bandwidth.
BUDGET, BUDGETED_CHIP = 8.0, "ampere"
LEAST_MULTIPLY_SHARE = 0.75  # of the plain products on RDNA3
_ALLOWANCES = Path(__file__).with_name("allowances.toml")
_REPORT = Path("build/kernels.json")


def surveyed(filters: Sequence[str], chip: str) -> list[Finding]:
    ran = drivers.python_on(chip, "-m", "ci.kernels.survey", *filters)
    if ran.returncode:
        last_lines = "\n".join(ran.stderr.splitlines()[-12:])
        sys.exit(f"{chip} crashed with status {ran.returncode}:\n{last_lines}")
    print(f"{chip} is done", file=sys.stderr, flush=True)
    return [Finding(**json.loads(line)) for line in ran.stdout.splitlines()]


def faults(
    chip: str, findings: Sequence[Finding], allowances: Mapping[str, float]
) -> Iterator[str]:
    for each in findings:
        if each.by_default and each.private_memory:
            yield f"{chip}: {each.name} has {each.private_memory} of private memory"
        allowed = (most for pattern, most in allowances.items() if fnmatchcase(each.name, pattern))
        limit = next(allowed, BUDGET)
        if chip == BUDGETED_CHIP and each.per_byte and round(each.per_byte, 1) > limit:
            yield f"{chip}: {each.name} takes {each.per_byte:.1f} instructions a byte, not {limit}"


def print_cases(found: Mapping[str, Sequence[Finding]], *, everything: bool) -> None:
    rows: dict[str, list[str]] = {}
    for column, findings in enumerate(found.values()):
        for each in findings:
            if everything or not each.name.startswith("check"):
                per_byte = "-" if each.per_byte is None else f"{each.per_byte:.1f}"
                cell = f"{each.registers} {each.private_memory} {per_byte}"
                rows.setdefault(each.name, [""] * len(found))[column] = cell
    print("Registers, private memory, and instructions for each byte that a streaming case moves\n")
    print_table([["case", *found], *([name, *cells] for name, cells in rows.items())])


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


def multiply_faults() -> Iterator[str]:
    print("\nThe share of multiplications in the main loop of a 4096-cubed product, on RDNA3\n")
    for product in listings.PRODUCTS:
        share = listings.multiply_share("rdna3", product)
        print(f"{product:24}{share:.0%}")
        if "cooperative" not in product and share < LEAST_MULTIPLY_SHARE:
            yield f"rdna3: only {share:.0%} of the {product} product's loop multiplies"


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
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        surveys = pool.map(functools.partial(surveyed, arguments.filters), chips)
        found = dict(zip(chips, surveys, strict=True))
    _REPORT.parent.mkdir(exist_ok=True)
    _REPORT.write_text(json.dumps(found, default=vars, indent=1))
    print_cases(found, everything=bool(arguments.filters))
    print_builds(found)
    allowances = tomllib.loads(_ALLOWANCES.read_text(encoding="utf-8"))
    problems = [fault for chip in found for fault in faults(chip, found[chip], allowances)]
    if "rdna3" in found and not arguments.filters:
        problems += multiply_faults()
    print("", *dict.fromkeys(problems), f"{_REPORT} has every case.", sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
