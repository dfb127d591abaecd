"""`vkops tune`. Timings are made up, so that no real one is a test."""

import json

import numpy as np
import onnx
import pytest
from cli_harness import assert_fails_in_one_line, python, vkops

import vkops as vk
from vkops._bench.case import Timing
from vkops._runtime import tuned
from vkops._tuning import Trial, Tuner, Workload
from vkops._variants import Variant
from vkops.testing import assert_matches

ADD = ("tune", "--case", "add uint32", "--size", "64K", "--seconds", "0.001")
SMALL = Variant(workgroup=64, run=1)
WORKGROUPS = """
import vkops as vk
x = vk.zeros(2**14, "uint32")
print(vk.compile(vk.add).explain(x, x + 1)[0].grid[0])
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def fake_times(monkeypatch, seconds):
    def time(trial, variant, budget):
        return Timing(seconds(trial, variant), 0, 9)

    monkeypatch.setattr(Trial, "time", time)


def workgroups_in_a_new_process(**variables):
    ran = python("-c", WORKGROUPS, **variables)
    assert (ran.returncode, ran.stderr) == (0, "")
    return int(ran.stdout)


def test_later_runs_use_the_winner_unless_its_table_is_damaged_or_stale(capsys, monkeypatch):
    fake_times(monkeypatch, lambda trial, variant: 0.5 if variant == SMALL else 1)
    assert workgroups_in_a_new_process() == 16
    ran = vkops(capsys, *ADD)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert str(SMALL) in ran.stdout
    assert workgroups_in_a_new_process() == 64
    assert workgroups_in_a_new_process(VKOPS_DISABLE="int16") == 16

    path = tuned.table_path(vk.default_device()._capabilities)
    (name,) = json.loads(good := path.read_text())
    for text in (good[:-9], "[1]", json.dumps({name: "workgroup 7"}), json.dumps({name: [{}]})):
        path.write_text(text)
        assert workgroups_in_a_new_process() == 16


def test_a_table_belongs_to_one_version(monkeypatch):
    capabilities = vk.default_device()._capabilities
    tuned.save_table(capabilities, {"class": "variant"})
    assert tuned.load_table(capabilities) == {"class": "variant"}
    monkeypatch.setattr(tuned, "VERSION", "99.0")
    assert tuned.load_table(capabilities) == {}


def test_a_gain_within_the_noise_is_not_kept(capsys, monkeypatch):
    fake_times(monkeypatch, lambda trial, variant: 0.95 if variant == SMALL else 1)
    (row,) = json.loads(vkops(capsys, *ADD, "--json").stdout)["shape_classes"]
    assert (row["winner"], row["tried"] > 2) == (None, True)


def test_a_variant_that_slows_any_member_of_its_class_is_not_kept(monkeypatch):
    def seconds(trial, variant):
        return 1 if variant != SMALL else 0.5 if trial.task.output.size == 5000 else 2

    fake_times(monkeypatch, seconds)
    tuner, tables = Tuner(vk.default_device(), {}, 0), []
    for size in (5000, 6000, 5000):
        (members,) = tuner.classes(Workload(vk.compile(vk.negative), [vk.ones(size, "float32")]))
        tuner.choose(members)
        tables.append(list(tuner.table.values()))
    assert tables == [[str(SMALL)], [], []]


def test_a_wrong_variant_is_named_and_not_kept(capsys, monkeypatch):
    fake_times(monkeypatch, lambda trial, variant: 0.5 if variant == SMALL else 1)
    # Workgroups of 64 then cover only part of the output.
    monkeypatch.setattr(
        "vkops._kernels.elementwise.task.ceil_div",
        lambda count, each: -(-count // max(each, 512)),
    )
    assert_fails_in_one_line(vkops(capsys, *ADD), f"{SMALL} gave a wrong result")
    assert tuned.load_table(vk.default_device()._capabilities) == {}


def test_real_variants_of_a_product_are_right_and_timed(lavapipe):
    x = np.random.default_rng(0).standard_normal((24, 200), np.float32)
    tuner = Tuner(lavapipe, {}, 0.001)
    (members,) = tuner.classes(Workload(vk.compile(vk.linear), [vk.asarray(x), vk.asarray(x)]))
    outcome = tuner.choose(members)
    assert any(variant.splits > 1 for variant in members[0].variants())
    assert (outcome.wrong, outcome.tried > 5, outcome.seconds > 0) == ([], True, True)
    with lavapipe._with(tuned=tuner.table):
        assert_matches(vk.linear(x, x), x @ x.T, atol=1e-3)


def test_a_model_is_tuned_layer_by_layer(capsys, monkeypatch, public_data):
    fake_times(monkeypatch, lambda trial, variant: 1)
    monkeypatch.setattr(Trial, "variants", lambda trial: [SMALL])
    ran = vkops(capsys, "tune", str(public_data / "models/pretrainedResnet.tflite"), "--json")
    assert (ran.returncode, len(json.loads(ran.stdout)["shape_classes"]) > 8) == (0, True)


def test_open_sizes_are_tuned_at_the_shape_given(capsys, monkeypatch, tmp_path):
    fake_times(monkeypatch, lambda trial, variant: 1)
    monkeypatch.setattr(Trial, "variants", lambda trial: [SMALL])
    text = '<opset_import: ["" : 21]> g (float[n, k] x) => (float[n, k] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), path := str(tmp_path / "open.onnx"))
    assert_fails_in_one_line(vkops(capsys, "tune", path), "--shape 1x64")
    assert_fails_in_one_line(vkops(capsys, "tune", path, *["--shape", "2x3"] * 2), "one --shape")
    assert_fails_in_one_line(vkops(capsys, "tune", path, "--shape", "5"), "(5,)")
    ran = vkops(capsys, "tune", path, "--shape", "40x64", "--json")
    (only,) = json.loads(ran.stdout)["shape_classes"]
    assert "(40, 64)" in str(only)


def test_indices_are_in_range_in_cases_and_in_models(capsys, monkeypatch, tmp_path):
    fake_times(monkeypatch, lambda trial, variant: 1)
    monkeypatch.setattr(Trial, "variants", lambda trial: [SMALL])
    text = '<opset_import: ["" : 21]> g (float[9] x, int64[4] i) => (float[4] y) {y = Gather(x, i)}'
    onnx.save(onnx.parser.parse_model(text), path := str(tmp_path / "tokens.onnx"))
    ran = vkops(capsys, "tune", path, "--case", "add_at", "--size", "64K")
    assert (ran.returncode, ran.stderr) == (0, "")


@pytest.mark.parametrize(
    ("argv", "phrase"),
    [
        (["nowhere.tflite"], "nowhere.tflite"),
        (["--case", "addd"], "'addd'"),
        (["--shape", "1x0"], "not a shape"),
        (["--shape", "1x4"], "for a model's inputs"),
    ],
)
def test_bad_arguments(capsys, argv, phrase):
    assert_fails_in_one_line(vkops(capsys, "tune", *argv), phrase)


def test_two_runs_keep_each_others_winners():
    capabilities, before = vk.default_device()._capabilities, {"old": "a", "dropped": "b"}
    tuned.save_table(capabilities, before)
    tuned.save_table(capabilities, {"old": "a", "first's": "c"}, before)
    tuned.save_table(capabilities, before | {"second's": "d"}, before)
    assert tuned.load_table(capabilities) == {"old": "a", "first's": "c", "second's": "d"}
