"""`vkops run`, on models and files that the tests make."""

import io
import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from model_files import classifier, like, one_op
from PIL import Image
from run_harness import PIXELS, SCORES, run_fixture, same  # noqa: F401

import vkops as vk
from vkops._bench.case import random_values
from vkops._bench.models import CASES
from vkops._cli import run_inputs
from vkops._cli.options import waiting
from vkops.testing import Quantized, assert_matches

cases = pytest.mark.parametrize


def image_model(dtype, shape=(1, 6, 5, 3), quant=None):
    x = np.zeros(shape, dtype)
    return same(x if quant is None else Quantized(x, quant))


def test_it_names_a_cat(run, public_data):
    models = public_data / "models"
    data = (models / "tf2_mobilenet_v2_1.0_224_ptq.tflite").read_bytes()
    out = run(data, f"{models}/chelsea.png --labels {models}/imagenet_labels.txt --top 1")
    assert out.endswith(" cat\n")


@cases(
    ("dtype", "quant", "options", "expected"),
    [
        ("uint8", vk.Quant(0.1), "", PIXELS),
        ("int8", vk.Quant(0.1), "", PIXELS - 128.0),
        ("float32", None, "--mean 127.5 --std 127.5", PIXELS / 127.5 - 1),
        ("float32", None, "--std 255", PIXELS / 255),
        ("float32", None, "--mean 1,2,3 --std 2", (PIXELS - [1, 2, 3]) / 2),
        ("int8", vk.Quant(0.5, -100), "--std 2", np.minimum(PIXELS - 100.0, 127)),
    ],
)
def test_pixels_are_scaled(run, dtype, quant, options, expected):
    run(image_model(dtype, quant=quant), f"photo.png --output out.npy {options}")
    assert_matches(np.load("out.npy"), expected[None].astype(dtype), atol=1e-6)


@cases(
    ("stored", "options", "fed"),
    [
        ((1, 9, 7, 1), "", (1, 9, 7, 1)),
        ((2, 3, 9, 7), "", (2, 3, 9, 7)),
        ((1, 9, 7), "", (1, 9, 7)),
        ((9, 7, 4), "", (9, 7, 4)),
        ((1, 1, 1, 3), "", (1, 6, 5, 3)),
        ((1, 1, 1, 3), "--size 4x12", (1, 4, 12, 3)),
    ],
)
def test_images_take_the_models_shape(run, stored, options, fed):
    report = run(image_model("uint8", stored), f"photo.png --json {options}")
    assert report["runs"][0]["outputs"][0]["shape"] == list(fed)


@cases(
    ("dtype", "shape", "options"),
    [
        ("uint8", (1, 6, 5, 3), ""),
        ("int8", (1, 3, 6, 5), ""),
        ("float32", (6, 5, 3), "--mean 9 --std 50"),
    ],
)
def test_an_image_survives_the_round_trip(run, dtype, shape, options):
    run(image_model(dtype, shape), f"photo.png --output out.png {options}")
    with Image.open("out.png") as image:
        assert_matches(np.asarray(image), PIXELS)


def test_a_float_image_is_stretched(run):
    np.save("mask.npy", np.float32([[[[-2], [0]], [[8], [np.nan]]]]))
    run(image_model("float32", (1, 2, 2, 1)), "mask.npy --output out.png")
    with Image.open("out.png") as image:
        assert np.asarray(image).tolist() == [[0, 51], [255, 51]]


def test_a_class_map_is_counted_and_coloured(run):
    np.save("map.npy", np.eye(5, dtype=np.float32)[np.int32([[[0, 4, 4, 4, 2]] * 6])])
    Path("labels.txt").write_text("a\nb\nc\nd\ne\n")
    x = np.load("map.npy")
    for model in (same(x), one_op("ARG_MAX", [x, 3], "int64", output_type="INT64")):
        out = run(model, "map.npy --labels labels.txt --output out.png")
        assert out.splitlines()[2].split() == ["60.0%", "4", "e"]
        with Image.open("out.png") as image:
            assert len(image.getcolors()) == 3


@cases("array", [SCORES[0], SCORES.astype(">f8"), np.asfortranarray(SCORES)])
def test_arrays_as_people_save_them(run, array):
    np.save("x.npy", array)
    run(same(SCORES), "x.npy --output OUT.NPY")
    assert_matches(np.load("OUT.NPY"), SCORES)


def test_real_values(run):
    model = image_model("int8", (1, 3), vk.Quant(0.25, 3))
    run(model, "scores.npy", fails="pass --real")
    run(model, "scores.npy --real --output out.npy")
    assert np.load("out.npy").tolist() == [[0, 0.75, 0.25]]


@cases("save", [np.savez, np.savez_compressed])
def test_an_archive_of_one_array(run, save):
    save("x.npz", anything=SCORES)
    run(same(SCORES), "x.npz --output out.npy")
    assert_matches(np.load("out.npy"), SCORES)


def test_the_output_may_replace_the_input(run):
    x = np.ones((64, 2**12), np.float32)
    np.save("x.npy", x)
    run(one_op("SUM", [x, [1]]), "x.npy --output x.npy --repeat 1")
    assert np.load("x.npy").tolist() == [2**12] * 64


@cases(("name", "expected"), [("photo.png", PIXELS[None]), ("x.npy", 255 - PIXELS[None])])
def test_a_pipe(run, name, expected):
    np.save("x.npy", 255 - PIXELS)
    os.mkfifo("pipe")
    writer = threading.Thread(target=Path("pipe").write_bytes, args=[Path(name).read_bytes()])
    writer.start()
    run(image_model("uint8"), "pipe --output out.npy")
    writer.join()
    assert_matches(np.load("out.npy"), expected)


def test_a_huge_input_is_not_read(run):
    with Path("scores.npy").open("ab") as file:
        file.truncate(run_inputs.MAX_INPUT_BYTES + 1)
    run(same(SCORES), "scores.npy", fails="past the limit of 2,147,483,648 bytes")


@cases("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_mean_and_std_apply_to_arrays(run, axes):
    x = PIXELS[None].transpose(axes)
    np.save("x.npy", x)
    run(image_model("float32", x.shape), "x.npy --mean 1,2,3 --std 4 --output out.npy")
    assert_matches(np.load("out.npy"), ((PIXELS[None] - [1, 2, 3]) / 4).transpose(axes))


def test_each_item_of_a_batch_gets_its_classes_and_its_picture(run):
    x = np.float32([[0.1, 0.7, 0.2], [0.9, 0, 0.1]])
    np.save("x.npy", x)
    Path("labels.txt").write_text("a\nb\nc\n")
    one_at_a_time = [one_op("RESHAPE", [x[:1], shape]) for shape in ([1, 3], [3])]
    for model in (same(x), one_op("ARG_MAX", [x, 1], "int32", output_type="INT32"), *one_at_a_time):
        (report,) = run(model, "x.npy --labels labels.txt --top 1 --repeat 1 --json")["runs"]
        assert [item["top"][0]["label"] for item in report["outputs"][0]["batch"]] == ["b", "a"]
    lines = run(same(x), "x.npy --top 1").splitlines()[2:]
    assert " ".join(lines).split() == ["item", "0", "0.7000", "1", "item", "1", "0.9000", "0"]
    np.save("x.npy", np.stack([PIXELS, 255 - PIXELS]))
    run(image_model("uint8"), "x.npy --output out.png")
    with Image.open("out.1.png") as image:
        assert_matches(np.asarray(image), 255 - PIXELS)


def test_a_size_that_an_op_refuses_names_the_right_one(run):
    flatten = one_op("RESHAPE", [PIXELS[None], [1, 90]])
    wanted = "input 't0' has a shape like (1, 6, 5, 3); "
    run(flatten, "photo.png --size 9", fails=wanted + "leave out --size")
    np.save("x.npy", np.zeros((7, 7, 3), np.uint8))
    run(flatten, "x.npy", fails=wanted + "save it in that shape")


def test_a_long_wait_shows_on_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    deadline = time.monotonic() + 30
    with waiting("building"):
        while not terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.05)
    assert "building: 00:" in terminal.getvalue()


def test_several_inputs_and_outputs(run):
    run(one_op("ADD", [SCORES, SCORES]), "scores.npy scores.npy --output sum.npy")
    assert_matches(np.load("sum.npy"), 2 * SCORES)
    run(one_op("ADD", [SCORES, SCORES]), "scores.npy", fails="each of its inputs, ['t0', 't1']")
    top = one_op("TOPK_V2", [SCORES, 2], like(SCORES), "int32")
    run(top, "scores.npy --output top.npy")
    run(top, "scores.npy --output top.npz")
    with np.load("top.npz") as both:
        assert both["arr_1"].tolist() == np.load("top.1.npy").tolist() == [[1, 2]]
    assert len(run(top, "scores.npy scores.npy --json")["runs"]) == 2
    run(top, "scores.npy scores.npy --output x.npy", fails="saves one run")


def test_timing_and_profile(run):
    (report,) = run(classifier(), "photo.png --repeat 3 --profile --json")["runs"]
    assert 0 < report["timing"]["best_seconds"] <= report["timing"]["median_seconds"]
    assert all(dispatch["seconds"] > 0 for dispatch in report["profile"])
    out = run(classifier(), "photo.png --repeat 3 --profile")
    assert "median of 3" in out
    assert f"{len(report['profile'])} dispatches" in out


@cases(
    ("line", "message"),
    [
        ("absent.png", "No such file"),
        ("model.tflite", "not an image"),
        ("scores.npy", "holds float32, but the model takes uint8"),
        ("cut.npy", "truncated"),
        ("text.npy", "not one NumPy array"),
        ("objects.npy", "not numbers"),
        ("large.npy", "300 does not fit uint8"),
        ("flat.npy", "has a shape like (1, 8, 8, 3)"),
        ("two.npz", "holds ['a', 'b'], not one array"),
        ("cut.npz", "truncated"),
        ("first.npy", "(1, 8, 8, 3); put its axes in that order"),
        ("first.npy --size 8", "--size resizes images"),
        ("photo.png --real", "--real is for .npy files"),
        ("photo.png --encoding cp1252", "add --labels"),
        ("photo.png --mean 1,2", "--mean has 2 numbers"),
        ("photo.png --std 0", "must not be 0"),
        ("photo.png --std nan", "not a number"),
        ("photo.png --size 0", "not a size"),
        ("photo.png --output out.png", "is no image"),
        ("photo.png --output absent/out.npy", "No such file"),
    ],
)
def test_failures_take_one_line(run, line, message):
    Path("cut.npy").write_bytes(Path("scores.npy").read_bytes()[:-1])
    Path("text.npy").write_text("1 2 3")
    np.save("objects.npy", np.array([{}]))
    np.save("large.npy", np.full((1, 8, 8, 3), 300))
    np.save("flat.npy", np.zeros(192, np.uint8))
    np.save("first.npy", np.zeros((1, 3, 8, 8), np.uint8))
    np.savez("two.npz", a=SCORES, b=SCORES)
    Path("cut.npz").write_bytes(Path("two.npz").read_bytes()[:-30])
    run(classifier(), line, fails=message)


def test_models_that_do_not_fit(run):
    Path("labels.txt").write_text("a\n")
    run(b"not a model", "photo.png", fails="model.tflite: this is not a .tflite model")
    run(same(SCORES), "photo.png", fails="no image's; pass a .npy file")
    run(image_model("uint8", (6, 5, 3)), "photo.png --labels labels.txt", fails="fits no output")
    run(image_model("uint8", (6, 5, 3)), "photo.png --top 3", fails="--top finds no classes")


def test_the_benchmark_is_mobilenet_v2(lavapipe):
    workload = CASES[0].build(2**20)
    assert round(workload.operations / 2e6) == 301  # million multiply-adds
    operands = random_values(workload.operands)
    scores = workload.function(*operands)
    assert len(np.unique(scores.numpy())) > 3
    assert_matches(scores, workload.reference(*operands))


def test_complex_outputs_are_saved_whole_and_summed_up_by_size(run):
    np.save("z.npy", z := np.complex64([3 + 4j, -2j]))
    report = run(same(z), "z.npy --json --real --output out.npy")
    assert report["runs"][0]["outputs"][0]["max"] == 5
    assert_matches(np.load("out.npy"), z)
