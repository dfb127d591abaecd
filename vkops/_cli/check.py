"""Run every op on every dtype on a device, and compare each result with the op's NumPy
reference. The exit status is 1 if any differs."""

import argparse
import difflib
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from vkops._cli import options
from vkops._cli.devices import describe
from vkops._cli.options import plain, print_json, print_table, progress
from vkops._dtypes import DTYPES
from vkops._errors import ArgumentError, DeviceLostError, VkopsError
from vkops._runtime.device import Device, devices
from vkops.testing._case import Case
from vkops.testing._cases import families, family_cases
from vkops.testing._values import Quantized

_MOST_REPRODUCED = 3  # in the text report; --json has them all


@dataclass(frozen=True)
class _Sample:
    family: str
    index: int
    case: Case


@dataclass(frozen=True)
class _Outcome:
    op: str
    kind: str
    error: str | None = None
    reproduce: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ops", nargs="*", metavar="OP", help="only these ops or families of ops")
    options.add_device(parser)
    parser.add_argument(
        "--seed", type=options.whole_number, default=0, help="of the random data (default: 0)"
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    device, seed = options.chosen_device(arguments), arguments.seed
    samples = _chosen(arguments.ops, seed)
    outcomes = [_outcome(sample, device, seed) for sample in progress(samples, "checking")]
    failures = [outcome for outcome in outcomes if outcome.error is not None]
    verdict = f"{len(failures):,} of {len(outcomes):,} cases fail on {plain(device.name)}"
    if arguments.json:
        counts = {"passed": len(outcomes) - len(failures), "failed": len(failures)}
        cases = list(map(asdict, outcomes))
        print_json({"device": describe(device), "seed": seed, **counts, "cases": cases})
    else:
        _print_outcomes(outcomes)
        for failure in failures[:_MOST_REPRODUCED]:
            print(f"\n{failure.op} on {failure.kind}: {failure.error}. To reproduce it:\n")
            print(failure.reproduce)
        if not failures:
            print(f"\nAll {len(outcomes):,} cases match the reference on {plain(device.name)}")
    if failures:
        sys.stdout.flush()
        print(f"vkops: {verdict}", file=sys.stderr)
    return 1 if failures else 0


def _chosen(names: Sequence[str], seed: int) -> list[_Sample]:
    samples = [
        _Sample(family, index, case)
        for family in families()
        for index, case in enumerate(family_cases(family, seed))
    ]
    known = {*families(), *(sample.case.op for sample in samples)}
    for name in names:
        if name not in known:
            hints = difflib.get_close_matches(name, known) or families()
            raise ArgumentError(f"no op or family is named {name!r}; try {', '.join(hints)}")
    return [each for each in samples if not names or {each.family, each.case.op} & {*names}]


def _outcome(sample: _Sample, device: Device, seed: int) -> _Outcome:
    case = sample.case
    try:
        case.check(device)
    except DeviceLostError:
        raise  # every later case would fail for this one's fault
    except (AssertionError, VkopsError) as error:
        return _Outcome(case.op, case.kind, plain(str(error)), _reproduction(sample, device, seed))
    return _Outcome(case.op, case.kind)


def _reproduction(sample: _Sample, device: Device, seed: int) -> str:
    case = sample.case
    keywords = (f"{name}={_sketch(value)}" for name, value in case.kwargs.items())
    disabled = os.environ.get("VKOPS_DISABLE")
    lines = [
        *([f"import os; os.environ['VKOPS_DISABLE'] = {disabled!r}"] if disabled else []),
        "import vkops as vk",
        "from vkops.testing._cases import family_cases",
        f"# vk.{case.op}({', '.join([*map(_sketch, case.args), *keywords])})",
        f"case = family_cases({sample.family!r}, seed={seed})[{sample.index}]  # see case.args",
        f"case.check(vk.devices()[{devices().index(device)}])  # {device.name}",
    ]
    return "\n".join(map(plain, lines))


def _sketch(value: Any) -> str:
    """An argument without its data, as in int8[3, 5]."""
    if isinstance(value, Quantized):
        return f"{_sketch(value.stored)} at {value.quant}"
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_sketch, value))}]"
    return repr(value)


def _print_outcomes(outcomes: Sequence[_Outcome]) -> None:
    cells: dict[str, dict[str, str]] = {}
    for outcome in outcomes:
        row = cells.setdefault(outcome.op, {})
        if row.get(outcome.kind) != "FAIL":
            row[outcome.kind] = "ok" if outcome.error is None else "FAIL"
    found = {outcome.kind for outcome in outcomes}
    dtypes = [dtype.name for dtype in DTYPES if dtype.name in found]
    kinds = [*dtypes, *sorted(found.difference(dtypes))]
    header = ["op", *(kind.replace("quantized ", "q-") for kind in kinds)]
    rows = [[op, *(row.get(kind, ".") for kind in kinds)] for op, row in sorted(cells.items())]
    print_table([header, *rows])
