"""`vkops bench`: its arithmetic and its checks. No real timing is a test."""

import itertools
import json

import numpy as np
import pytest
from cli_harness import assert_fails_in_one_line, vkops

import vkops as vk
from vkops._bench import cases_by_family, overheads, runner
from vkops._bench.case import BenchCase, Timing, Workload, measure

QUICK = ("--size", "16K", "--seconds", "0.001")


def case(name, function=vk.add, operations=None):
    def build(nbytes):
        operands = [vk.Spec(nbytes // 4, "float32")] * 2
        return Workload(function, np.add, operands, operations=operations)

    return BenchCase(name, build, 0.95)


@pytest.fixture
def fake_cases(monkeypatch):
    calls = itertools.count()
    cases = [
        case("right sum"),
        case("right product", operations=10**9),
        case("wrong when timed", lambda a, b: vk.add(a, a if next(calls) else b)),
        case("refused", lambda a, b: vk.add(a, [1, 2])),
    ]
    monkeypatch.setattr(runner, "cases_by_family", lambda: {"fake": cases})


@pytest.mark.parametrize(("cost", "samples"), [(1e-4, 9), (5.0, 3)])
def test_timing_leaves_out_the_warm_up_and_spreads_the_wait(monkeypatch, cost, samples):
    clock, calls = [0.0], itertools.count(1)

    def spend(seconds):
        clock[0] += seconds

    def call():
        count = next(calls)
        spend(100 if count == 1 else cost)
        return count

    monkeypatch.setattr("vkops._bench.case.perf_counter", lambda: clock[0])
    measured, last = measure(call, 1.0, lambda: spend(1e-3))
    assert cost < measured.seconds < cost * 1.02
    assert (measured.samples, last) == (samples, next(calls) - 1)


@pytest.mark.parametrize("name", ["add uint64", "add bfloat16"])
def test_operands_keep_the_dtypes_of_their_specs(lavapipe, name):
    (found,) = (each for each in cases_by_family()["elementwise"] if each.name == name)
    prepared = runner.Prepared.of(found, 256)
    assert prepared.call_on(lavapipe)().dtype == prepared.expected.dtype == name.split()[1]


def test_an_outlier_moves_neither_median_nor_spread():
    assert Timing.of([4, 900, 3, 5, 1]) == Timing(4, 0.5, 5)


@pytest.mark.parametrize(
    ("seconds", "spread", "verdicts"),
    [(1.09, 0, {"level"}), (1.11, 0, {"ahead", "behind"}), (1.3, 0.2, {"level"})],
)
def test_one_rule_gives_wins_and_losses(seconds, spread, verdicts):
    quick, slow = Timing(1, spread, 9), Timing(seconds, spread, 9)
    assert {quick.beside(slow), slow.beside(quick)} == verdicts
    assert quick.beside(slow) != "behind"


@pytest.mark.usefixtures("fake_cases")
def test_rates_count_each_operand_and_result_once(capsys):
    ran = vkops(capsys, "bench", "fake RIGHT", *QUICK, "--json")
    copy, added, product = json.loads(ran.stdout)["cases"]
    for row, work, unit in (
        (copy, 2 * 2**14 / 1e9, "GB/s"),
        (added, 3 * 2**14 / 1e9, "GB/s"),
        (product, 1e-3, "TFLOP/s"),
    ):
        assert (row["rate"] * row["timing"]["seconds"], row["unit"]) == (pytest.approx(work), unit)
    assert added["share"] == pytest.approx(added["rate"] / copy["rate"])
    assert (ran.returncode, product["share"]) == (0, None)


@pytest.mark.usefixtures("fake_cases")
@pytest.mark.parametrize(("name", "phrase"), [("wrong", "wrong result"), ("refused", "broadcast")])
def test_a_failing_case_gets_no_figure(capsys, name, phrase):
    ran = vkops(capsys, "bench", name, "right sum", *QUICK)
    assert_fails_in_one_line(ran, phrase)
    good, bad = ran.stdout.splitlines()[-2:]
    assert "GB/s" in good
    assert bad.split()[-1] == "FAIL"


@pytest.mark.usefixtures("fake_cases")
def test_overheads_are_timed(capsys):
    ran = vkops(capsys, "bench", "host", *QUICK, "--json")
    rows = json.loads(ran.stdout)["cases"]
    assert [row["name"] for row in rows[1:]] == [*overheads.TRANSFERS, *overheads.LATENCIES]
    assert [row["error"] for row in rows] == [None] * len(rows)


def test_real_cases_have_names_of_their_own(capsys):
    names = [row["name"] for row in json.loads(vkops(capsys, "bench", "--list", "--json").stdout)]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize("family", cases_by_family())
def test_a_real_case_of_each_family_runs(family):
    row = runner.Runner(vk.default_device(), 2**14, 0.001).case(
        family, cases_by_family()[family][0]
    )
    assert row.error is None
    assert row.rate > 0
