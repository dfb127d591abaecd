"""The comparison with peers. No timing is a test."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
from cli_harness import python
from PIL import Image

import vkops as vk
from benchmarks import chart, models, workers
from benchmarks.comparison import PeerResult, Row, compare_case
from benchmarks.peers.numpy_peer import NumpyPeer
from benchmarks.series import Value, series_of
from vkops._bench import indexing
from vkops._bench.case import BenchCase, Timing, Workload
from vkops._bench.runner import Measurement, Prepared, Runner

A, B = np.random.default_rng(0).standard_normal((2, 4, 6), np.float32)


def chain(a, b):
    return (a + b) * 0.5 - b


def numpy_result(function, reference, peer=None):
    specs = [vk.Spec(A.shape, A.dtype)] * 2
    case = BenchCase("case", lambda nbytes: Workload(function, reference, specs))
    runner, peers = Runner(vk.default_device(), 1024, 1e-4), {"": peer or NumpyPeer()}
    row = compare_case(runner, peers, "", case, Prepared.of(case, 1024), nullcontext())
    assert row.vkops.error is None
    return row.peers[""]


def test_a_compiled_case_is_traced_op_by_op():
    compiled = vk.compile(chain)
    compiled(A, B)
    series = series_of(compiled, (A, B))
    a, b, total, half = (Value(index, vk.Spec((4, 6), "float32")) for index in range(4))
    calls = [(step.op, *step.args) for step in series.steps]
    assert calls == [("add", a, b), ("multiply", total, 0.5), ("subtract", half, b)]
    np.testing.assert_array_equal(series.inputs, [A, B])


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


@pytest.mark.parametrize("case", indexing.CASES, ids=lambda case: case.name)
def test_numpy_does_each_case_of_indexing(lavapipe, case):
    runner, prepared = Runner(lavapipe, 2**14, 1e-4), Prepared.of(case, 2**14)
    row = compare_case(runner, {"": NumpyPeer()}, "", case, prepared, nullcontext())
    assert (row.vkops.error, row.peers[""].detail) == (None, None)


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
    with Image.open(tmp_path / "chart.png") as image:
        assert image.width > 500


def test_the_chart_can_be_drawn_with_every_peer(tmp_path):
    second = Timing.of([1.0])
    peers = dict.fromkeys((*workers.PEERS, *models.PEERS), PeerResult("ok", second))
    chart.draw([Row(Measurement("models", "any", second), peers)], "title", tmp_path / "chart.png")
    with Image.open(tmp_path / "chart.png") as image:
        assert image.width > 500


@pytest.mark.slow
@pytest.mark.usefixtures("lavapipe", "needs_debian")
def test_ggml_and_the_kernels_for_gpus_have_columns(tmp_path):
    options = "--size", "64K", "--seconds", "0.001", "--peers", "ggml,GPU kernels"
    filters = "subtract float32", "argmax float32", "argsort float32", "top_k"
    ran = python("-m", "benchmarks", *filters, *options, "--output", tmp_path)
    assert ran.returncode == 0, ran.stderr
    _, *rows = json.loads((tmp_path / "results.json").read_text())["cases"]
    assert [{*row["speedups"]} for row in rows] == [{"ggml", "GPU kernels"}] * len(filters)
    assert "its kernels for GPUs beside" in ran.stdout


@pytest.mark.slow
@pytest.mark.usefixtures("lavapipe", "needs_debian")
def test_vkfft_gives_our_transforms(tmp_path):
    options = "--size", "64K", "--seconds", "0.001", "--peers", "VkFFT", "--output", tmp_path
    ran = python("-m", "benchmarks", "fft 1000", "fft2 square", *options)
    assert ran.returncode == 0, ran.stderr
    _, *rows = json.loads((tmp_path / "results.json").read_text())["cases"]
    assert [list(row["speedups"]) for row in rows] == [["VkFFT"]] * 2
