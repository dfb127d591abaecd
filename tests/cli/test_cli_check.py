"""`vkops check`. That the real cases pass is for the tests of each family."""

import json
import re

import numpy as np
import pytest
from cli_harness import assert_fails_in_one_line, vkops

import vkops as vk
from vkops.testing import Quantized, assert_matches
from vkops.testing._case import Case
from vkops.testing._cases import _FAMILIES, all_cases, families, family_cases


def two_cases(rng):
    for dtype in ("int8", "float32"):
        yield Case("add", dtype, tuple(rng.integers(1, 9, (2, 3, 5)).astype(dtype)))


@pytest.fixture
def few_cases(monkeypatch):
    for family in families():
        cases = two_cases if family == "elementwise" else lambda rng: ()
        monkeypatch.setitem(_FAMILIES, family, cases)


def test_real_cases_pass(capsys, driver):
    ran = vkops(capsys, "check", "copy", "quantize", "--device", driver.name, "--json")
    report = json.loads(ran.stdout)
    assert (ran.returncode, report["failed"], report["device"]["name"]) == (0, 0, driver.name)
    assert {case["op"] for case in report["cases"]} == {"copy", "quantize"}
    assert report["passed"] == len(report["cases"])


@pytest.mark.usefixtures("few_cases")
def test_the_table_has_a_row_per_op_and_a_column_per_dtype(capsys):
    ran = vkops(capsys, "check", "elementwise")
    header, row, _, verdict = ran.stdout.splitlines()
    assert (header.split(), row.split()) == (["op", "int8", "float32"], ["add", "ok", "ok"])
    assert (ran.returncode, verdict[:17]) == (0, "All 2 cases match")


@pytest.mark.usefixtures("few_cases")
def test_a_mismatch_fails_with_lines_that_reproduce_it(capsys, monkeypatch):
    add = vk.add
    monkeypatch.setattr(vk, "add", lambda a, b: add(a, a if a.dtype == np.float32 else b))
    ran = vkops(capsys, "check", "--seed", "5")
    assert_fails_in_one_line(ran, "1 of 2 cases fail")
    assert ran.stdout.splitlines()[1].split() == ["add", "ok", "FAIL"]
    message, lines = re.search(
        r"on float32: (.*)\. To reproduce it:(.*)", ran.stdout, re.S
    ).groups()
    assert "# vk.add(float32[3, 5], float32[3, 5])" in lines
    with pytest.raises(AssertionError, match=re.escape(message)):
        exec(lines, {})


@pytest.mark.usefixtures("few_cases")
def test_a_device_error_is_a_failure_and_the_rest_still_run(capsys, monkeypatch):
    def add(a, b):
        raise vk.DeviceError("no pipeline")

    monkeypatch.setattr(vk, "add", add)
    ran = vkops(capsys, "check", "--json")
    assert ran.returncode == 1
    assert [case["error"] for case in json.loads(ran.stdout)["cases"]] == ["no pipeline"] * 2


@pytest.mark.usefixtures("few_cases")
def test_an_unknown_op_gets_a_suggestion(capsys):
    assert_fails_in_one_line(vkops(capsys, "check", "addd"), "'addd'; try add")


@pytest.mark.usefixtures("few_cases")
def test_the_seed_decides_the_data():
    first, again, other = (family_cases("elementwise", seed)[1].args for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def zeroed(value):
    if isinstance(value, list | tuple):
        return list(map(zeroed, value))
    if isinstance(value, Quantized):
        return Quantized(zeroed(value.stored), value.quant)
    return np.zeros_like(value)


def are_zeros_the_point(case):
    never_special = case.op in ("isnan", "isinf") and "float" not in case.kind
    return (
        never_special
        or case.op.startswith(("zeros", "empty", "imag"))
        or (case.op, case.kind) == ("remainder", "bool")
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_a_device_that_returns_only_zeros_fails_every_case(seed):
    for case in all_cases(seed):
        if not are_zeros_the_point(case):
            expected = case.expected()
            with pytest.raises(AssertionError, match="differ"):
                assert_matches(zeroed(expected), expected, **case.tolerance)
