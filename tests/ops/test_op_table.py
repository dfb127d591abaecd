"""The table of ops by dtype in docs/ops.md is true. Running this file as a script rewrites it."""

import collections
import functools
import inspect
import operator
import re
from pathlib import Path

import numpy as np
import pytest
from harness import specs

import vkops as vk
from ci.public_api import functions
from vkops._dtypes import DTYPES, QUANTIZED_DTYPES
from vkops.testing import Quantized, reference
from vkops.testing._cases import all_cases, families, family_cases
from vkops.testing._cases.elementwise import SAMPLED_OPS

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"
TABLE = re.compile(r"(?<=<!-- op table -->\n).*(?=<!-- end of op table -->)", re.DOTALL)
KINDS = [dtype.name for dtype in DTYPES] + [f"quantized {dtype}" for dtype in QUANTIZED_DTYPES]
# They compute nothing, or they make ops.
NOT_OPS = """asnumpy broadcast_shapes can_cast compile default_device devices elementwise finfo
iinfo isdtype kernel load result_type save savez shares_memory synchronize validate""".split()
# These try a few dtypes of each op, and so are not in the table.
SAMPLES = "composites", "complex", "fft", "linalg"


@functools.cache
def cases_by_op():
    by_op = collections.defaultdict(dict)
    for case in (each for name in families() if name not in SAMPLES for each in family_cases(name)):
        if case.kind in KINDS and case.op not in SAMPLED_OPS:
            by_op[case.op].setdefault(case.kind, case)
    return dict(sorted(by_op.items()))


def table():
    groups = collections.defaultdict(list)
    for op, cases in cases_by_op().items():
        groups[tuple(kind in cases for kind in KINDS)].append(f"`{op}`")
    rows = [
        ["ops", *(kind.replace("quantized", "q") for kind in KINDS)],
        ["---"] + [":-:"] * len(KINDS),
    ]
    for cells, ops in sorted(groups.items(), key=lambda item: -sum(item[0])):
        rows.append([" ".join(ops), *("✓" if cell else "" for cell in cells)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def test_the_page_shows_the_cases():
    assert TABLE.search(PAGE.read_text(encoding="utf-8"))[0] == table()


def test_every_public_function_has_a_case_and_a_reference():
    inner = (
        f"{each}.{name}" for each in ("fft", "linalg") for name in functions(getattr(vk, each))
    )
    names = {*functions(), *inner}
    assert names - {case.op for case in all_cases()} == set(NOT_OPS)
    assert all(callable(operator.attrgetter(name)(reference)) for name in names - set(NOT_OPS))


@pytest.mark.parametrize("family", SAMPLES)
def test_the_other_families_match_their_references(driver, family):
    for case in family_cases(family):
        case.check(driver)


def test_another_name_for_an_op_has_its_reference():
    assert (reference.mod, reference.amax) == (reference.remainder, reference.max)
    assert not hasattr(reference, "synchronize")


def recast(value, old, kind):
    """`value`, with specs of `kind` in place of its operands of the dtype `old`."""
    if type(value) in (list, tuple):
        return type(value)(recast(item, old, kind) for item in value)
    if isinstance(value, np.ndarray | Quantized) and value.dtype == old:
        quant = vk.Quant(0.1) if kind.startswith("quantized") else None
        return vk.Spec(value.shape, kind.split()[-1], quant)
    return specs(value)


@pytest.mark.parametrize("op", cases_by_op())
def test_marked_cells_validate_and_blank_ones_are_refused(op):
    cases = cases_by_op()[op]
    function = next(iter(cases.values())).function
    for kind in KINDS:
        alike = [
            case for name, case in cases.items() if ("quantized" in name) == ("quantized" in kind)
        ]
        case = cases.get(kind) or (alike or list(cases.values()))[-1]
        args, kwargs = case.args, {name: specs(value) for name, value in case.kwargs.items()}
        if kind not in cases:
            args = recast(args, case.kind.split()[-1], kind)
            if "dtype" in kwargs and op in ("arange", "linspace"):
                kwargs["dtype"] = kind
            if "quantized" in kind and "out_quant" in inspect.signature(function).parameters:
                kwargs["out_quant"] = vk.Quant(0.1)
        assert bool(vk.validate(function, *specs(args), **kwargs)) == (kind in cases), kind


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(table(), PAGE.read_text(encoding="utf-8")), encoding="utf-8")
