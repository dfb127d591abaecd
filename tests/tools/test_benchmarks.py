"""The comparison with peers. No timing is a test."""

import json

import numpy as np
import pytest
from cli_harness import python
from PIL import Image

import vkops as vk
from benchmarks.comparison import compare_case
from benchmarks.peers.numpy_peer import NumpyPeer
from benchmarks.program import Value, program_of
from vkops._bench.case import BenchCase, Workload
from vkops._bench.runner import Runner

A, B = np.random.default_rng(0).standard_normal((2, 4, 6), np.float32)


def chain(a, b):
    return (a + b) * 0.5 - b


def numpy_result(function, reference, peer=None):
    case = BenchCase("case", lambda nbytes, rng: Workload(function, reference, (A, B)))
    row = compare_case(Runner(vk.default_device(), 1024, 1e-4), {"": peer or NumpyPeer()}, "", case)
    assert row.vkops.error is None
    return row.peers[""]


def test_a_compiled_case_is_traced_op_by_op():
    compiled = vk.compile(chain)
    compiled(A, B)
    program = program_of(Workload(compiled, chain, (A, B)), vk.default_device())
    a, b, total, half = (Value(index, vk.Spec((4, 6), "float32")) for index in range(4))
    calls = [(step.op, *step.args) for step in program.steps]
    assert calls == [("add", a, b), ("multiply", total, 0.5), ("subtract", half, b)]
    np.testing.assert_array_equal(program.inputs, [A, B])


def test_a_peer_gets_a_figure_only_for_the_right_result():
    class Careless(NumpyPeer):
        def download(self, x):
            return -x

    assert numpy_result(chain, chain).timing.seconds > 0
    wrong = numpy_result(chain, chain, Careless())
    assert (wrong.status, wrong.timing, wrong.detail[:12]) == ("failed", None, "wrong result")


def test_an_op_that_a_peer_lacks_is_reported_so():
    result = numpy_result(lambda a, b: vk.tile(a, 2), lambda a, b: np.tile(a, 2))
    assert (result.status, result.detail) == ("unsupported", "tile")


def test_a_run_writes_json_and_a_chart_and_names_missing_peers(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")  # found first, from the folder
    quick = ("--size", "16K", "--seconds", "0.001", "--output", tmp_path)
    ran = python("-m", "benchmarks", "subtract float32", *quick, cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    report = json.loads((tmp_path / "results.json").read_text())
    assert report["peers"]["PyTorch"] == "missing: torch is not installed"
    _, row = report["cases"]
    ours, theirs = row["vkops"]["timing"], row["peers"]["NumPy"]["timing"]
    assert row["speedups"]["NumPy"] == pytest.approx(theirs["seconds"] / ours["seconds"])
    with Image.open(tmp_path / "chart.png") as chart:
        assert chart.width > 500
